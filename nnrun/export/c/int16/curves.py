"""Any function of one whole number as a *curve*: straight lines between knots, which C follows with integers alone.

The knots lie on the function, and no line passes the knot at its end. So the curve of a monotonic function is
monotonic.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from nnrun.arrays import Array
from nnrun.errors import OutputError

X_LIMIT = 2**30 - 1  # so that the difference of two fits in 32 bits
Y_LIMIT = 2**29 - 1  # so that twice the difference of two does
SLOPE_BITS = 30
FINEST_TOLERANCE = 2.0**-17  # of a function's usual size: finer than a 16-bit weight
ROUNDING = 0.75  # a knot's y is a whole number, so no line is asked to be closer than this
MOST_KNOTS = 20_000  # far more than any chip holds
# Where a line is compared with the function: evenly, and ever closer to each end, where a small bend could hide.
_NEAR_END = np.geomspace(2.0**-30, 2.0**-6, 13)
_FRACTIONS = np.unique(np.concatenate([np.linspace(0, 1, 33), _NEAR_END, 1 - _NEAR_END]))


@dataclass(frozen=True, eq=False)
class Curve:
    """Before its first knot and after its last, it is flat."""

    x: Array  # rising whole numbers
    y: Array

    @cached_property
    def slopes(self) -> tuple[Array, Array]:
        """By knot, `slope` and `shift`: the line rises by `slope / 2 ** (shift + 1)` a step, rounded towards 0."""
        gradients = np.append(np.diff(self.y) / np.diff(self.x), 0)
        shifts = SLOPE_BITS - np.frexp(gradients)[1]
        return np.trunc(np.ldexp(gradients, shifts + 1)).astype(np.int64), shifts.astype(np.int64)

    def follow(self, x: Array) -> Array:
        """As `follow` in C."""
        x = x.clip(self.x[0], self.x[-1])
        knot = np.searchsorted(self.x, x, "right") - 1
        slopes, shifts = self.slopes
        twice_rise = ((x - self.x[knot]) * slopes[knot]) >> shifts[knot]
        y: Array = self.y[knot] + ((twice_rise + 1) >> 1)
        return y


class SampledFunction:
    """A function, with knots so close that `curve` can pick among them for any tolerance.

    `function` takes whole numbers from `low` to `high`, as floats, and must stay within Y_LIMIT. A tolerance is a
    fraction of `size` or, if `is_relative`, of the function's value where that is larger.
    """

    def __init__(
        self, function: Callable[[Array], Array], low: int, high: int, size: float, is_relative: bool = False
    ) -> None:
        self._function = function
        self._size = size
        self._is_relative = is_relative
        self._x = self._find_knots(np.unique([low, np.clip(0, low, high), high]).astype(np.float64))
        self._y = function(self._x)

    def _allowed(self, y: Array, tolerance: float) -> Array:
        size = np.maximum(np.abs(y), self._size) if self._is_relative else self._size
        return np.asarray(np.maximum(tolerance * size, ROUNDING))

    def _find_knots(self, knots: Array) -> Array:
        """Splits each line where it strays furthest, until none strays. That puts a knot on each corner."""
        starts, ends = knots[:-1], knots[1:]
        while len(starts):
            x, y, gaps = self._gaps(starts, ends, starts, ends)
            strays = (gaps > self._allowed(y, FINEST_TOLERANCE)).any(axis=1)
            starts, ends = starts[strays], ends[strays]
            splits = self._furthest(starts, ends, x[strays], gaps[strays])
            knots = np.union1d(knots, splits)
            if len(knots) > MOST_KNOTS:
                raise OutputError(
                    "A function of this model bends too much for a table of integers. Export with --precision single."
                )
            starts, ends = np.concatenate([starts, splits]), np.concatenate([splits, ends])
        return knots

    def _gaps(self, starts: Array, ends: Array, lows: Array, highs: Array) -> tuple[Array, Array, Array]:
        """Lines x samples: x from `lows` to `highs`, y, and y's distance from the line from `starts` to `ends`."""
        x = np.rint(lows[:, None] + (highs - lows)[:, None] * _FRACTIONS)
        y = self._function(x)
        first, last = self._function(starts[:, None]), self._function(ends[:, None])
        line = first + (last - first) * (x - starts[:, None]) / (ends - starts)[:, None]
        return x, y, np.abs(y - line)

    def _furthest(self, starts: Array, ends: Array, x: Array, gaps: Array) -> Array:
        """For each line, the whole number at which it strays most, by closing in from the samples `x`."""
        lines = np.arange(len(x))
        while True:
            furthest = x[lines, gaps.argmax(axis=1)]
            spacing = (x[:, -1] - x[:, 0]) * np.diff(_FRACTIONS).max()
            if (spacing <= 1).all():
                return np.asarray(furthest)
            lows = np.maximum(furthest - np.ceil(spacing), starts)
            highs = np.minimum(furthest + np.ceil(spacing), ends)
            x, _, gaps = self._gaps(starts, ends, lows, highs)

    def curve(self, tolerance: float) -> Curve:
        """With each line as long as the tolerance allows."""
        x, y = self._x, self._y
        allowed = np.broadcast_to(self._allowed(y, tolerance), y.shape)
        kept = [0]
        while (start := kept[-1]) < len(x) - 1:
            run, rise = x[start + 1 :] - x[start], y[start + 1 :] - y[start]
            # A line may end at a knot if it passes all the knots before that within what is allowed.
            steepest = np.minimum.accumulate((rise + allowed[start + 1 :]) / run)
            flattest = np.maximum.accumulate((rise - allowed[start + 1 :]) / run)
            can_end = (flattest <= rise / run) & (rise / run <= steepest)
            kept.append(start + 1 + int(np.flatnonzero(can_end)[-1]))
        return _without_flat_ends(x[kept].astype(np.int64), np.rint(y[kept]).astype(np.int64))


def _without_flat_ends(x: Array, y: Array) -> Curve:
    sloped = np.flatnonzero(np.diff(y))
    if not len(sloped):
        return Curve(np.zeros(1, np.int64), y[:1])
    inner = slice(sloped[0], sloped[-1] + 2)
    return Curve(x[inner], y[inner])
