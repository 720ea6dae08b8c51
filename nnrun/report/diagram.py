"""Draws a network as SVG, PNG or PDF, for `nnrun inspect`. The work is done in `drawing/`."""

from collections.abc import Sequence
from typing import Literal

from nnrun.arrays import Array
from nnrun.network.topology import Topology
from nnrun.report.drawing.scene_builder import build_scene
from nnrun.report.drawing.schematic import make_schematic
from nnrun.report.drawing.svg_writer import scene_to_svg


def draw_network(
    topology: Topology,
    parameters: Array | None,
    input_names: Sequence[str],
    output_names: Sequence[str],
    title: str,
    format: Literal["svg", "png", "pdf"],
) -> bytes:
    """The file's bytes. `parameters` is None before training. Give a name per input and output neuron, or none."""
    schematic = make_schematic(topology, parameters, input_names, output_names)
    scene = build_scene(schematic, title)
    if format == "svg":
        return scene_to_svg(scene).encode()
    from nnrun.report.drawing.matplotlib_writer import scene_to_image  # Matplotlib is slow to import

    return scene_to_image(scene, format)
