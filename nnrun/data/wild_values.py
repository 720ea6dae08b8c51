"""Tells typos and sentinels, such as 1e6 or -999 among values near 1, from the far end of a real long tail.

Both lie far from the rest. But a tail thins out gradually, whereas a wild value stands beyond an empty stretch that the
tail before it cannot explain. All is measured on the distinct values, so a sentinel is one value however often it
recurs.
"""

import math
import re
from typing import NamedTuple

import numpy as np

from nnrun.arrays import Array

# A wild value is at least this many times as far from the median as the furthest tame one.
LEAST_JUMP = 5
# With fewer values than this there is no tail to measure, and the jump must be larger.
TAIL_VALUES, LEAST_JUMP_OF_FEW = 20, 20
# In a power-law tail, the logarithm of the i-th jump from the end, times i, is exponential with the same mean for all
# i. One that is this many times the mean of the next TAIL_VALUES has a chance of about 1 in 10,000.
TAIL_MULTIPLE = 12
# More distinct far values than this are a second population, not mistakes.
MOST_WILD_VALUES, MOST_WILD_FRACTION = 3, 0.01
HUGE_JUMP = 1000  # as to 1e30, which no measurement shares a column with
LEAST_ROWS = 10  # in fewer, a far value may well be the point of the table
_NINES = re.compile(r"-?9{2,}(\.9+)?")


class Fences(NamedTuple):
    """A value outside them is wild."""

    low: float = -math.inf
    high: float = math.inf

    def exclude(self, values: Array) -> Array:
        """False for NaN."""
        return (values < self.low) | (values > self.high)

    def exp(self) -> "Fences":
        """Those of the values, from those of their logarithms."""
        low, high = np.exp(np.minimum(self, math.log(np.finfo(float).max) - 1)).tolist()
        return Fences(low, high if math.isfinite(self.high) else math.inf)


NO_FENCES = Fences()


def find_fences(columns: Array, is_target: bool = False) -> dict[int, Fences]:
    """By index, for those columns of rows x columns that hold wild values. NaN is ignored.

    A wild input only becomes a marked gap, but a wild target costs its row. So in a target, a far value that recurs
    must also look like a code: a machine's output may truly be 0 for a third of the time.
    """
    if len(columns) < LEAST_ROWS:
        return {}
    ordered = np.sort(columns.T, axis=1).astype(np.float64, copy=False)  # NaN goes last
    with np.errstate(all="ignore"):
        found = {column: _fences(ordered[column], is_target) for column in _suspects(ordered).tolist()}
    return {column: fences for column, fences in found.items() if fences}


def _suspects(ordered: Array) -> Array:
    """A quick test that spares most columns the full one. `ordered` is columns x sorted rows."""
    last = np.maximum((~np.isnan(ordered)).sum(axis=1) - 1, 0)
    lowest, lower, upper, highest = (ordered[np.arange(len(ordered)), last * quarter // 4] for quarter in (0, 1, 3, 4))
    steps = np.diff(ordered, axis=1)
    largest_step = np.fmax.reduce(steps, axis=1)
    smallest_step = np.fmin.reduce(np.where(steps > 0, steps, np.nan), axis=1)
    width = highest - lowest
    is_lopsided = (width > 2 * LEAST_JUMP * (upper - lower)) | (largest_step > width / 3)
    return np.flatnonzero(is_lopsided & (width > LEAST_JUMP_OF_FEW * smallest_step))


def _fences(ordered: Array, is_target: bool) -> Fences | None:
    values, counts = np.unique(ordered[~np.isnan(ordered)], return_counts=True)
    centre = float(np.median(values))
    order = np.argsort(-np.abs(values - centre), kind="stable")  # the furthest first
    values, counts = values[order], counts[order]
    distances = np.abs(values - centre)
    most = min(max(MOST_WILD_VALUES, int(MOST_WILD_FRACTION * len(values))), len(values) - 2)
    jumps = distances[:most] / distances[1 : most + 1]

    # Of several jumps, the innermost counts: one wild value must not hide behind a wilder one.
    for count in (np.flatnonzero(jumps >= LEAST_JUMP)[::-1] + 1).tolist():
        jump, rows = float(jumps[count - 1]), int(counts[:count].sum())
        has_tail = len(values) - count > TAIL_VALUES
        if has_tail:
            tail = np.log(distances[count : count + TAIL_VALUES] / distances[count + TAIL_VALUES]).mean()
            is_apart = jump >= HUGE_JUMP or rows * math.log(jump) > TAIL_MULTIPLE * tail
        else:
            is_apart = jump >= LEAST_JUMP_OF_FEW
        is_rare = rows <= max(MOST_WILD_FRACTION * counts.sum(), 1 if has_tail else 0)
        needs_code = (is_target or not has_tail) and not is_rare
        if is_apart and (not needs_code or _recur_as_codes(values[:count], counts[:count], values[count:], jump)):
            reach = math.sqrt(distances[count]) * math.sqrt(distances[count - 1])  # halfway, on a log scale
            low = centre - reach if values[:count].min() < centre else -math.inf
            high = centre + reach if values[:count].max() > centre else math.inf
            return Fences(low, high)
    return None


def _recur_as_codes(far: Array, counts: Array, tame: Array, jump: float) -> bool:
    """Whether the commonest far value is one that people write for "unknown"."""
    value = float(far[counts.argmax()])
    is_nines = _NINES.fullmatch(repr(value).removesuffix(".0")) is not None
    return is_nines or value < 0 <= tame.min() or (jump >= HUGE_JUMP and value != 0)
