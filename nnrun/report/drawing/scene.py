"""A drawing as plain shapes, in pixels from the top left. Curves lie under boxes, and boxes under texts."""

from dataclasses import dataclass, field
from itertools import pairwise
from typing import Literal

from nnrun.report.palette import INK

XY = tuple[float, float]
Anchor = Literal["start", "middle", "end"]

FONT_SIZE = 12
SMALL_FONT_SIZE = 11
NAME_FONT_SIZE = 13  # of columns, inputs and outputs
LINE_HEIGHT = 15
DASH_PATTERN = (5, 3)  # a dash, then a gap
CONTROL_POINT_REACH = 0.4  # of the way to the next point; under a half gives a gentle S
BASELINE_DROP = 0.35  # in font sizes: half the height of a capital


@dataclass(frozen=True)
class Box:
    """A rectangle with round corners, which may be a circle."""

    x: float  # of its centre
    y: float
    width: float
    height: float
    radius: float
    fill: str
    border: str = "none"
    glyph: int | None = None  # the index of the glyph that it draws


@dataclass(frozen=True)
class Curve:
    """A smooth line that is horizontal at each of its points."""

    points: list[XY]
    colour: str
    width: float
    opacity: float = 1.0
    dashed: bool = False
    ends: tuple[int, int] | None = None  # the indexes of the glyphs that it joins

    def bezier(self) -> list[XY]:
        """As cubic Bézier pieces: the start; then two control points and an end for each piece."""
        path = self.points[:1]
        for (start_x, start_y), (end_x, end_y) in pairwise(self.points):
            reach = CONTROL_POINT_REACH * (end_x - start_x)
            path += [(start_x + reach, start_y), (end_x - reach, end_y), (end_x, end_y)]
        return path


@dataclass(frozen=True)
class TextLine:
    x: float  # of its anchor
    y: float  # of its middle
    text: str
    size: float
    anchor: Anchor = "middle"
    colour: str = INK

    @property
    def baseline(self) -> float:
        return self.y + BASELINE_DROP * self.size


@dataclass
class Scene:
    title: str
    width: float = 0
    height: float = 0
    curves: list[Curve] = field(default_factory=list)
    boxes: list[Box] = field(default_factory=list)
    texts: list[TextLine] = field(default_factory=list)
