"""Turns an outline into a scene: the one layout behind every format."""

from dataclasses import replace

from nnrun.errors import counted
from nnrun.report import palette
from nnrun.report.drawing.columns import NAME_LETTERS, Column, Unit
from nnrun.report.drawing.outline import Outline
from nnrun.report.drawing.places import (
    LINE,
    SHEET_STEP,
    SMALL_TEXT,
    TEXT,
    Place,
    place_units,
    route,
    sheets_of,
)
from nnrun.report.drawing.scene import Box, Label, Scene
from nnrun.report.drawing.strokes import Strokes, add_legend
from nnrun.report.words import shown, text_width

MARGIN, HEADINGS, NARROWEST = 24, 80, 480
TITLE_TEXT, NAME_TEXT = 19, 13


def lay_out(outline: Outline, title: str) -> Scene:
    scene, columns = Scene(shown(title, 70)), outline.columns
    inputs, outputs = (_side_names(outline, column) for column in (columns[0], columns[-1]))
    column_of = [index for index, column in enumerate(columns) for _ in column.units]
    skips = any(column_of[link.target] - column_of[link.source] > 1 for link in outline.links)
    top = HEADINGS + LINE * max(len(column.details) for column in columns) + 22
    by_column = place_units(columns, MARGIN + _room_for(inputs), top, skips)
    places = [place for column in by_column for place in column]
    fills, strokes = palette.fills_for(unit.kind for unit in outline.units), Strokes(outline.links)

    _add_links(scene, outline, by_column, strokes)
    for index, (unit, place) in enumerate(zip(outline.units, places, strict=True)):
        _add_unit(scene, index, unit, place, fills[unit.kind])
    for column, own in zip(columns, by_column, strict=True):
        _add_heading(scene, column, own[0].x)
    _add_side_names(scene, inputs, by_column[0], -1)
    _add_side_names(scene, outputs, by_column[-1], 1)
    _add_title(scene, outline)
    _fit_size(scene)
    add_legend(scene, fills, strokes, MARGIN)
    scene.height += MARGIN
    return scene


def _side_names(outline: Outline, column: Column) -> list[str]:
    return [shown(outline.name_of(unit.first), NAME_LETTERS) * unit.is_single for unit in column.units]


def _room_for(names: list[str]) -> float:
    return max(text_width(name, NAME_TEXT) for name in names)


def _add_side_names(scene: Scene, names: list[str], places: list[Place], side: int) -> None:
    for name, place in zip(names, places, strict=True):
        if name:
            x = place.x + side * (place.width / 2 + 8)
            scene.labels.append(Label(x, place.y, name, NAME_TEXT, "start" if side > 0 else "end"))


def _add_links(scene: Scene, outline: Outline, by_column: list[list[Place]], strokes: Strokes) -> None:
    places, units = [place for column in by_column for place in column], outline.units
    # The strongest come last, and so lie on top.
    for link in sorted(outline.links, key=lambda link: (link.form == "residual", abs(link.weight or 0))):
        stroke = strokes.of(link, not (units[link.source].is_single or units[link.target].is_single))
        source, target = places[link.source], places[link.target]
        points = route(source, target, by_column)
        if link.form == "residual" and len(points) == 2:  # arched, or it would hide the link beside it
            (left, start), (right, end) = points
            points.insert(1, ((left + right) / 2, (start + end) / 2 - 12))
        scene.curves.append(replace(stroke, points=points, ends=(link.source, link.target)))


def _add_unit(scene: Scene, index: int, unit: Unit, place: Place, fill: str) -> None:
    radius = place.height / 2 if unit.is_single else 7 if unit.form == "box" else 2
    box = Box(place.x, place.y, place.width, place.height, radius, fill, palette.outline_of(fill), index)
    depth = SHEET_STEP * (sheets_of(unit) - 1)
    for back in range(depth, -1, -SHEET_STEP):
        x, y = place.x - depth / 2 + back, place.y + depth / 2 - back
        scene.boxes.append(replace(box, x=x, y=y, width=box.width - depth, height=box.height - depth))
    if unit.form == "node":
        left = place.x - place.width / 2
        scene.labels.append(Label(left + 15, y, unit.lines[0], SMALL_TEXT - 1.5))
        scene.labels.append(Label(left + 30, y, unit.lines[1], SMALL_TEXT, "start"))
    else:
        for row, line in enumerate(unit.lines):
            size = TEXT if row == 0 and not unit.is_single else SMALL_TEXT
            scene.labels.append(Label(x, y + LINE * (row - (len(unit.lines) - 1) / 2), line, size))
    if unit.caption:
        y = place.top + LINE / 2 - 1
        scene.boxes.append(Box(place.x, y, text_width(unit.caption, SMALL_TEXT), LINE - 2, 4, palette.PAPER))
        scene.labels.append(Label(place.x, y, unit.caption, SMALL_TEXT))


def _add_heading(scene: Scene, column: Column, x: float) -> None:
    scene.labels.append(Label(x, HEADINGS, column.title, NAME_TEXT))
    for row, line in enumerate(column.details, 1):
        scene.labels.append(Label(x, HEADINGS + row * LINE + 1, line, SMALL_TEXT, colour=palette.MUTED))


def _add_title(scene: Scene, outline: Outline) -> None:
    topology = outline.topology
    sizes = (
        f"{counted(topology.size - topology.inputs, 'neuron')} in {counted(len(topology.layers), 'layer')}, "
        f"{counted(topology.parameter_count, 'parameter')}{', untrained' * (outline.parameters is None)}"
    )
    scene.labels.append(Label(MARGIN, 28, scene.title, TITLE_TEXT, "start"))
    scene.labels.append(Label(MARGIN, 49, sizes, TEXT, "start", palette.MUTED))


def _fit_size(scene: Scene) -> None:
    beyond = {"start": 1, "middle": 0.5, "end": 0}
    rights = [label.x + beyond[label.anchor] * text_width(label.text, label.size) for label in scene.labels]
    scene.width = max(NARROWEST, *rights, *(box.x + box.width / 2 for box in scene.boxes)) + MARGIN
    bottoms = [y for curve in scene.curves for _, y in curve.points]
    scene.height = max([*bottoms, *(box.y + box.height / 2 for box in scene.boxes)]) + 10
