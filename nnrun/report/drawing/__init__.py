"""Draws the network diagram, in three steps.

1. `schematic` chooses what to show: columns of `glyphs`, and the `connectors` between them.
2. `scene_builder` turns that into a `scene` of plain shapes, with `positions`, `line_styles` and a `legend`.
3. `svg_writer` or `matplotlib_writer` writes the scene as a file.
"""
