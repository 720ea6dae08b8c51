"""Turns a schematic into a scene of boxes, curves and texts: the one layout behind every file format."""

from dataclasses import replace

from nnrun.errors import counted
from nnrun.report import palette
from nnrun.report.drawing.connectors import Connector
from nnrun.report.drawing.glyphs import MAX_NAME_LENGTH, Glyph, GlyphColumn
from nnrun.report.drawing.legend import add_legend
from nnrun.report.drawing.line_styles import LineStyles
from nnrun.report.drawing.positions import SHEET_OFFSET, GlyphPosition, position_glyphs, route, sheet_count
from nnrun.report.drawing.scene import FONT_SIZE, LINE_HEIGHT, NAME_FONT_SIZE, SMALL_FONT_SIZE, Box, Scene, TextLine
from nnrun.report.drawing.schematic import Schematic
from nnrun.report.formatting import display_text, text_width

# The page, in pixels. From the top: title, subtitle, column headings, glyphs, legend.
MARGIN = 24
MIN_WIDTH = 480  # leaves the legend room beside a tiny network
TITLE_Y = 28
SUBTITLE_Y = 49
HEADINGS_Y = 80
DETAILS_GAP = 1  # under a heading, whose letters are larger than those of its details
GAP_BELOW_HEADINGS = 22
GAP_ABOVE_LEGEND = 10
TITLE_FONT_SIZE = 19
MAX_TITLE_LENGTH = 70  # characters: a longer title would widen the page

# In and around a glyph, in pixels.
BOX_RADIUS = 7
SHEET_RADIUS = 2
NODE_NUMBER_X = 15  # from its left end
NODE_NAME_X = 30
NODE_NUMBER_FONT_SIZE = 9.5  # smaller than the name, which matters more
SIDE_NAME_GAP = 8
CAPTION_INSET = 1  # keeps its backing clear of the glyphs above and below
CAPTION_RADIUS = 4
RESIDUAL_ARCH = 12  # a straight residual would hide the link beside it

WIDTH_RIGHT_OF_ANCHOR = {"start": 1, "middle": 0.5, "end": 0}  # as a fraction of a text's width


def build_scene(schematic: Schematic, title: str) -> Scene:
    """The whole diagram, with its title and legend, on a page just large enough."""
    scene = Scene(display_text(title, MAX_TITLE_LENGTH))
    columns = schematic.columns
    input_names = _side_names(schematic, columns[0])
    output_names = _side_names(schematic, columns[-1])
    left = MARGIN + max(text_width(name, NAME_FONT_SIZE) for name in input_names)
    top = HEADINGS_Y + LINE_HEIGHT * max(len(column.details) for column in columns) + GAP_BELOW_HEADINGS
    by_column = position_glyphs(columns, left, top, _has_skips(schematic))
    positions = [position for column in by_column for position in column]
    fills = palette.fills_for(glyph.colour_key for glyph in schematic.glyphs)
    styles = LineStyles(schematic.connectors)

    _add_connectors(scene, schematic, by_column, styles)
    for index, (glyph, position) in enumerate(zip(schematic.glyphs, positions, strict=True)):
        _add_glyph(scene, index, glyph, position, fills[glyph.colour_key])
    for column, column_positions in zip(columns, by_column, strict=True):
        _add_heading(scene, column, column_positions[0].x)
    _add_side_names(scene, input_names, by_column[0], on_left=True)
    _add_side_names(scene, output_names, by_column[-1], on_left=False)
    _add_title(scene, schematic)
    _size_to_fit(scene)
    add_legend(scene, fills, styles, MARGIN)
    scene.height += MARGIN
    return scene


def _has_skips(schematic: Schematic) -> bool:
    """Whether any connector skips a column."""
    column_of = [index for index, column in enumerate(schematic.columns) for _ in column.glyphs]
    return any(column_of[connector.target] - column_of[connector.source] > 1 for connector in schematic.connectors)


def _side_names(schematic: Schematic, column: GlyphColumn) -> list[str]:
    """The input's or output's name to write beside each glyph. A glyph of several neurons gets the empty text."""
    return [
        display_text(schematic.name_of(glyph.first), MAX_NAME_LENGTH) if glyph.is_single else ""
        for glyph in column.glyphs
    ]


def _add_side_names(scene: Scene, names: list[str], positions: list[GlyphPosition], on_left: bool) -> None:
    for name, position in zip(names, positions, strict=True):
        if not name:
            continue
        distance = position.width / 2 + SIDE_NAME_GAP
        x = position.x - distance if on_left else position.x + distance
        scene.texts.append(TextLine(x, position.y, name, NAME_FONT_SIZE, anchor="end" if on_left else "start"))


def _add_connectors(
    scene: Scene, schematic: Schematic, by_column: list[list[GlyphPosition]], styles: LineStyles
) -> None:
    positions = [position for column in by_column for position in column]
    for connector in sorted(schematic.connectors, key=_drawing_order):
        points = route(positions[connector.source], positions[connector.target], by_column)
        if connector.kind == "residual" and len(points) == 2:
            (start_x, start_y), (end_x, end_y) = points
            points.insert(1, ((start_x + end_x) / 2, (start_y + end_y) / 2 - RESIDUAL_ARCH))
        ends = (connector.source, connector.target)
        is_broad = not any(schematic.glyphs[end].is_single for end in ends)
        style = styles.for_connector(connector, is_broad)
        scene.curves.append(replace(style, points=points, ends=ends))


def _drawing_order(connector: Connector) -> tuple[bool, float]:
    """Strong links lie on top of weak ones, and residuals on top of all."""
    return connector.kind == "residual", abs(connector.weight or 0)


def _add_glyph(scene: Scene, index: int, glyph: Glyph, position: GlyphPosition, fill: str) -> None:
    """A stack of sheets, from the back right to the front left, with its text on the front. Most have one sheet."""
    depth = SHEET_OFFSET * (sheet_count(glyph) - 1)
    front = Box(
        x=position.x - depth / 2,
        y=position.y + depth / 2,
        width=position.width - depth,
        height=position.height - depth,
        radius=_corner_radius(glyph, position),
        fill=fill,
        border=palette.border_for(fill),
        glyph=index,
    )
    for offset in range(depth, -1, -SHEET_OFFSET):
        scene.boxes.append(replace(front, x=front.x + offset, y=front.y - offset))
    _add_glyph_text(scene, glyph, front)
    if glyph.caption:
        _add_caption(scene, glyph.caption, position)


def _corner_radius(glyph: Glyph, position: GlyphPosition) -> float:
    if glyph.is_single:
        return position.height / 2
    return BOX_RADIUS if glyph.shape == "box" else SHEET_RADIUS


def _add_glyph_text(scene: Scene, glyph: Glyph, box: Box) -> None:
    if glyph.shape == "node":
        number, name = glyph.lines
        left = box.x - box.width / 2
        scene.texts.append(TextLine(left + NODE_NUMBER_X, box.y, number, NODE_NUMBER_FONT_SIZE))
        scene.texts.append(TextLine(left + NODE_NAME_X, box.y, name, SMALL_FONT_SIZE, anchor="start"))
        return
    middle_row = (len(glyph.lines) - 1) / 2
    for row, line in enumerate(glyph.lines):
        size = FONT_SIZE if row == 0 and not glyph.is_single else SMALL_FONT_SIZE
        scene.texts.append(TextLine(box.x, box.y + LINE_HEIGHT * (row - middle_row), line, size))


def _add_caption(scene: Scene, caption: str, position: GlyphPosition) -> None:
    """On a blank backing, since connectors may pass behind it."""
    y = position.top + LINE_HEIGHT / 2 - CAPTION_INSET
    width = text_width(caption, SMALL_FONT_SIZE)
    height = LINE_HEIGHT - 2 * CAPTION_INSET
    scene.boxes.append(Box(position.x, y, width, height, CAPTION_RADIUS, palette.PAPER))
    scene.texts.append(TextLine(position.x, y, caption, SMALL_FONT_SIZE))


def _add_heading(scene: Scene, column: GlyphColumn, x: float) -> None:
    scene.texts.append(TextLine(x, HEADINGS_Y, column.title, NAME_FONT_SIZE))
    for row, line in enumerate(column.details, 1):
        y = HEADINGS_Y + row * LINE_HEIGHT + DETAILS_GAP
        scene.texts.append(TextLine(x, y, line, SMALL_FONT_SIZE, colour=palette.MUTED))


def _add_title(scene: Scene, schematic: Schematic) -> None:
    topology = schematic.topology
    neurons = counted(topology.size - topology.inputs, "neuron")
    layers = counted(len(topology.layers), "layer")
    parameters = counted(topology.parameter_count, "parameter")
    subtitle = f"{neurons} in {layers}, {parameters}"
    if schematic.parameters is None:
        subtitle += ", untrained"
    scene.texts.append(TextLine(MARGIN, TITLE_Y, scene.title, TITLE_FONT_SIZE, anchor="start"))
    scene.texts.append(TextLine(MARGIN, SUBTITLE_Y, subtitle, FONT_SIZE, anchor="start", colour=palette.MUTED))


def _size_to_fit(scene: Scene) -> None:
    """Sets the scene's width and height to hold all that is in it."""
    rights = [line.x + WIDTH_RIGHT_OF_ANCHOR[line.anchor] * text_width(line.text, line.size) for line in scene.texts]
    rights += [box.x + box.width / 2 for box in scene.boxes]
    scene.width = max(MIN_WIDTH, *rights) + MARGIN
    bottoms = [y for curve in scene.curves for _, y in curve.points]
    bottoms += [box.y + box.height / 2 for box in scene.boxes]
    scene.height = max(bottoms) + GAP_ABOVE_LEGEND
