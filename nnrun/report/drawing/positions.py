"""Gives each glyph a position and a size, and each connector a route round the glyphs that it skips. In pixels."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import NamedTuple, assert_never

from nnrun.report.drawing.glyphs import Glyph, GlyphColumn
from nnrun.report.drawing.scene import FONT_SIZE, LINE_HEIGHT, NAME_FONT_SIZE, SMALL_FONT_SIZE, XY
from nnrun.report.formatting import text_width

# The sizes of glyphs.
NEURON_DIAMETER = 22  # holds two digits
NODE_PADDING = 40  # beside its name: room for its number, and its round ends
BOX_PADDING_X = 18
BOX_PADDING_Y = 10
BOX_GROWTH = 4.5  # times log10(neurons) squared, so that a box of thousands looks larger than one of tens
MIN_IMAGE_SIDE = 64
SHEET_OFFSET = 4  # between the stacked sheets that stand for an image's channels

# Gaps down a column. A short column spreads out towards the height of the tallest.
MIN_GAP = 4
MIN_GAP_WITH_SKIPS = 14  # lets a connector pass between two glyphs
GAP_BETWEEN_BLOCKS = 10  # added, so that groups can be told apart
MIN_SPREAD_HEIGHT = 220  # even the tallest column spreads, if it is shorter than this
MAX_SPREAD = 24  # added to a gap; in a tall diagram it may be more:
TALL_SPREAD_DIVISOR = 12  # a twelfth of the height

# Gaps between columns. They grow with the height, so that connectors do not run too steeply.
MIN_COLUMN_GAP = 44
USUAL_COLUMN_GAP = 120
MAX_COLUMN_GAP = 200
HEIGHT_PER_COLUMN_GAP = 3.4
TOTAL_COLUMN_GAPS = 1100  # keeps a deep network near the width of a screen
MIN_GLYPHS_TO_FAN_OUT = 3  # with fewer in every column, connectors run nearly level and need no room
HEADING_GAP = 14  # between the texts of neighbouring columns

# Connectors.
CLEARANCE = 5  # from a glyph that they pass
LANES = 3  # for those that pass round a whole column
LANE_WIDTH = 7
FAN_OUT_DISTANCE = 250  # to a glyph this far up or down, they leave a box three quarters of the way to its corner


@dataclass(frozen=True)
class GlyphPosition:
    column: int
    x: float  # of its centre
    y: float
    width: float
    height: float
    caption_height: float

    @property
    def top(self) -> float:
        """Of its caption, if it has one."""
        return self.y - self.height / 2 - self.caption_height

    @property
    def bottom(self) -> float:
        return self.y + self.height / 2


class _Size(NamedTuple):
    width: float
    height: float


class _Stack(NamedTuple):
    """A column's glyphs, one under another."""

    centres: list[float]  # from the top of the column
    height: float


def sheet_count(glyph: Glyph) -> int:
    """How many sheets stand for its channels: one more for four times as many. Any glyph but an image has 1."""
    return min(glyph.channels, 2 + int(math.log2(glyph.channels)) // 2)


def position_glyphs(
    columns: Sequence[GlyphColumn], left: float, top: float, has_skips: bool
) -> list[list[GlyphPosition]]:
    """The position of each glyph, by column. The columns are centred on one horizontal line.

    `has_skips` says that some connector skips a column, and so needs room between and round the glyphs.
    """
    stacks = _spread_stacks(columns, MIN_GAP_WITH_SKIPS if has_skips else MIN_GAP)
    height = max(stack.height for stack in stacks)
    lanes_height = LANES * LANE_WIDTH if has_skips else 0
    middle = top + height / 2 + lanes_height
    column_gap = _column_gap(columns, height)

    by_column = []
    for index, (column, stack) in enumerate(zip(columns, stacks, strict=True)):
        sizes = [_size(glyph) for glyph in column.glyphs]
        widest = max(size.width for size in sizes)
        room = max(widest + column_gap, _widest_text(column) + HEADING_GAP)
        # The first column needs no gap on its left.
        room_without_gap = max(widest, text_width(column.details[0], SMALL_FONT_SIZE))
        x = left + (room_without_gap if index == 0 else room) / 2
        column_top = middle - stack.height / 2
        positions = [
            GlyphPosition(
                column=index,
                x=x,
                y=column_top + centre,
                width=size.width if glyph.shape == "neuron" else widest,
                height=size.height,
                caption_height=_caption_height(glyph),
            )
            for glyph, centre, size in zip(column.glyphs, stack.centres, sizes, strict=True)
        ]
        by_column.append(positions)
        left = x + room / 2
    return by_column


def _size(glyph: Glyph) -> _Size:
    match glyph.shape:
        case "neuron":
            return _Size(NEURON_DIAMETER, NEURON_DIAMETER)
        case "node":
            return _Size(text_width(glyph.lines[-1], SMALL_FONT_SIZE) + NODE_PADDING, NEURON_DIAMETER)
        case "image":
            side = max(_box_width(glyph), MIN_IMAGE_SIDE) + SHEET_OFFSET * (sheet_count(glyph) - 1)
            return _Size(side, side)
        case "box":
            growth = BOX_GROWTH * math.log10(glyph.count) ** 2
            return _Size(_box_width(glyph), LINE_HEIGHT * len(glyph.lines) + BOX_PADDING_Y + growth)
        case _:
            assert_never(glyph.shape)


def _box_width(glyph: Glyph) -> float:
    return max(text_width(line, FONT_SIZE) for line in glyph.lines) + BOX_PADDING_X


def _caption_height(glyph: Glyph) -> float:
    return LINE_HEIGHT if glyph.caption else 0


def _widest_text(column: GlyphColumn) -> float:
    texts = [column.title, *column.details, *(glyph.caption for glyph in column.glyphs)]
    return max(text_width(text, NAME_FONT_SIZE) for text in texts)


def _stack(column: GlyphColumn, gap: float) -> _Stack:
    centres = []
    bottom = 0.0
    for index, glyph in enumerate(column.glyphs):
        if index > 0:
            starts_block = glyph.blocks[:1] != column.glyphs[index - 1].blocks[:1]
            bottom += gap + (GAP_BETWEEN_BLOCKS if starts_block else 0)
        height = _size(glyph).height
        bottom += _caption_height(glyph) + height
        centres.append(bottom - height / 2)
    return _Stack(centres, bottom)


def _spread_stacks(columns: Sequence[GlyphColumn], min_gap: float) -> list[_Stack]:
    """Stacks each column, with wider gaps in the shorter ones."""
    tight_heights = [_stack(column, min_gap).height for column in columns]
    tallest = max(tight_heights)
    max_spread = max(MAX_SPREAD, tallest / TALL_SPREAD_DIVISOR)
    stacks = []
    for column, tight_height in zip(columns, tight_heights, strict=True):
        spare_height = max(tallest, MIN_SPREAD_HEIGHT) - tight_height
        gaps = max(len(column.glyphs) - 1, 1)
        stacks.append(_stack(column, min_gap + min(spare_height / gaps, max_spread)))
    return stacks


def _column_gap(columns: Sequence[GlyphColumn], height: float) -> float:
    if all(len(column.glyphs) < MIN_GLYPHS_TO_FAN_OUT for column in columns):
        return MIN_COLUMN_GAP
    wanted = max(height / HEIGHT_PER_COLUMN_GAP, USUAL_COLUMN_GAP)
    allowed = min(TOTAL_COLUMN_GAPS / len(columns), MAX_COLUMN_GAP)
    return max(min(wanted, allowed), MIN_COLUMN_GAP)


def route(source: GlyphPosition, target: GlyphPosition, by_column: Sequence[Sequence[GlyphPosition]]) -> list[XY]:
    """A connector's points: its two ends and, for each column that it skips, both sides of an opening in it."""
    points = [(source.x + source.width / 2, _attachment_y(source, target))]
    end_x = target.x - target.width / 2
    end_y = _attachment_y(target, source)
    skipped = by_column[source.column + 1 : target.column]
    lane = 1 + (len(skipped) - 1) % LANES  # connectors of different lengths keep apart
    for column in skipped:
        last_x, last_y = points[-1]
        x = column[0].x
        straight_y = last_y + (end_y - last_y) * (x - last_x) / (end_x - last_x)
        y = _nearest_opening(column, straight_y, LANE_WIDTH * lane)
        half_width = max(position.width for position in column) / 2
        points += [(x - half_width, y), (x + half_width, y)]
    return [*points, (end_x, end_y)]


def _attachment_y(position: GlyphPosition, other_end: GlyphPosition) -> float:
    """Connectors fan out along the side of a box, and meet at the middle of a neuron."""
    reach = (position.height - NEURON_DIAMETER) / 2
    return position.y + reach * math.tanh((other_end.y - position.y) / FAN_OUT_DISTANCE)


def _nearest_opening(column: Sequence[GlyphPosition], y: float, outer_clearance: float) -> float:
    """The height nearest `y` at which a line passes between the column's glyphs, or above or below them all."""
    openings = [(above.bottom + CLEARANCE, below.top - CLEARANCE) for above, below in pairwise(column)]
    openings.append((-math.inf, column[0].top - outer_clearance))
    openings.append((column[-1].bottom + outer_clearance, math.inf))
    candidates = [min(max(y, top), bottom) for top, bottom in openings]
    return min(candidates, key=lambda candidate: abs(candidate - y))
