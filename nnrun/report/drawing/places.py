"""Gives each unit a place and a size, and each link a way round the units that it skips."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise

from nnrun.report.drawing.columns import Column, Unit
from nnrun.report.drawing.scene import Point
from nnrun.report.words import text_width

DIAMETER = 22
TEXT, SMALL_TEXT, LINE = 12, 11, 15  # two sizes of letters, and the height of a line
SHEET_STEP = 4  # between the sheets that stand for an image's channels
CLEARANCE = 5  # between a unit and a link that passes it
LANE = 7  # between links that pass round a whole column


@dataclass(frozen=True)
class Place:
    column: int
    x: float
    y: float
    width: float
    height: float
    headroom: float  # for its caption

    @property
    def top(self) -> float:
        return self.y - self.height / 2 - self.headroom

    @property
    def bottom(self) -> float:
        return self.y + self.height / 2


def sheets_of(unit: Unit) -> int:
    return min(unit.channels, 2 + int(math.log2(unit.channels)) // 2)


def _size(unit: Unit) -> tuple[float, float]:
    if unit.form == "neuron":
        return DIAMETER, DIAMETER
    if unit.form == "node":
        return text_width(unit.lines[-1], SMALL_TEXT) + 40, DIAMETER
    width = max(text_width(line, TEXT) for line in unit.lines) + 18
    if unit.form == "image":
        side = max(width, 64) + SHEET_STEP * (sheets_of(unit) - 1)
        return side, side
    return width, LINE * len(unit.lines) + 10 + 9 * math.log10(unit.count) ** 2 / 2


def _stack(column: Column, gap: float) -> tuple[list[float], float]:
    """Each unit's centre, from the top of the column; and the column's height."""
    centres, bottom = [], 0.0
    for before, unit in zip([None, *column.units], column.units, strict=False):
        if before:
            bottom += gap + 10 * (before.blocks[:1] != unit.blocks[:1])
        height = _size(unit)[1]
        bottom += LINE * bool(unit.caption) + height
        centres.append(bottom - height / 2)
    return centres, bottom


def place_units(columns: Sequence[Column], left: float, top: float, skips: bool) -> list[list[Place]]:
    """Columns are centred on one line. With `skips`, there is room for links between and round the units."""
    tight = 14 if skips else 4
    tallest = max(_stack(column, tight)[1] for column in columns)
    stacks = []
    for column in columns:
        spare = (max(tallest, 220) - _stack(column, tight)[1]) / max(len(column.units) - 1, 1)
        stacks.append(_stack(column, tight + min(spare, max(24, tallest / 12))))
    height = max(own for _, own in stacks)
    middle = top + height / 2 + skips * 3 * LANE
    few_units = max(len(column.units) for column in columns) < 3
    between = 44 if few_units else min(max(height / 3.4, 120), 1100 / len(columns), 200)
    places: list[list[Place]] = []
    for index, (column, (centres, own)) in enumerate(zip(columns, stacks, strict=True)):
        sizes = [_size(unit) for unit in column.units]
        width = max(size[0] for size in sizes)
        words = [column.title, *column.details, *(unit.caption for unit in column.units)]
        room = max(width + max(between, 44), *(text_width(text, TEXT + 1) + 14 for text in words))
        x = left + (room if index else max(width, text_width(column.details[0], SMALL_TEXT))) / 2
        places.append([
            Place(index, x, middle - own / 2 + centre, size[0] if unit.form == "neuron" else width, size[1],
                  LINE * bool(unit.caption))
            for unit, centre, size in zip(column.units, centres, sizes, strict=True)
        ])  # fmt: skip
        left = x + room / 2
    return places


def route(source: Place, target: Place, places: Sequence[Sequence[Place]]) -> list[Point]:
    points = [(source.x + source.width / 2, _port(source, target))]
    end = (target.x - target.width / 2, _port(target, source))
    lane = LANE * (1 + (target.column - source.column - 2) % 3)
    for column in places[source.column + 1 : target.column]:
        (left, start), x, reach = points[-1], column[0].x, max(place.width for place in column) / 2
        y = _nearest_opening(column, start + (end[1] - start) * (x - left) / (end[0] - left), lane)
        points += [(x - reach, y), (x + reach, y)]
    return [*points, end]


def _port(place: Place, other: Place) -> float:
    """Links fan out along the side of a box, and meet at the middle of a neuron."""
    return place.y + (place.height - DIAMETER) / 2 * math.tanh((other.y - place.y) / 250)


def _nearest_opening(column: Sequence[Place], y: float, lane: float) -> float:
    openings = [(above.bottom + CLEARANCE, below.top - CLEARANCE) for above, below in pairwise(column)]
    openings += [(-math.inf, column[0].top - lane), (column[-1].bottom + lane, math.inf)]
    return min((min(max(y, low), high) for low, high in openings), key=lambda near: abs(near - y))
