"""A drawing as plain shapes, in pixels from the top left. Curves lie under boxes, and boxes under labels."""

from dataclasses import dataclass, field
from itertools import pairwise
from typing import Literal

from nnrun.report.palette import INK

Point = tuple[float, float]
DASHES = (5, 3)


@dataclass(frozen=True)
class Box:
    x: float  # of its centre
    y: float
    width: float
    height: float
    radius: float
    fill: str
    outline: str = "none"
    unit: int | None = None  # what it stands for


@dataclass(frozen=True)
class Curve:
    """It passes level through each of its points."""

    points: list[Point]
    colour: str
    width: float
    opacity: float = 1.0
    dashed: bool = False
    ends: tuple[int, int] | None = None  # the units that it joins

    def bezier(self) -> list[Point]:
        """The start; then two control points and an end for each piece."""
        path = self.points[:1]
        for (left, start), (right, end) in pairwise(self.points):
            reach = 0.4 * (right - left)
            path += [(left + reach, start), (right - reach, end), (right, end)]
        return path


@dataclass(frozen=True)
class Label:
    x: float
    y: float  # of its middle
    text: str
    size: float
    anchor: Literal["start", "middle", "end"] = "middle"
    colour: str = INK

    @property
    def baseline(self) -> float:
        return self.y + 0.35 * self.size


@dataclass
class Scene:
    title: str
    width: float = 0
    height: float = 0
    curves: list[Curve] = field(default_factory=list)
    boxes: list[Box] = field(default_factory=list)
    labels: list[Label] = field(default_factory=list)
