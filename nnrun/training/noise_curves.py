"""Finds how the size of a model's errors follows its inputs and its prediction.

The square root of an absolute error is close to normal, and may be 0, so that is what is modelled: as a product of one
factor for each column. Each step cuts every column into bins, takes the one whose bins differ most, and divides their
means out. It ends when no column's bins differ by more than chance, so constant noise gets no curves.
"""

import math
from typing import NamedTuple

import numpy as np

from nnrun.arrays import Array
from nnrun.intervals import NoiseCurve

MOST_COLUMNS = 20  # that are cut into bins, which bounds the time
MOST_BINS, LEAST_BINS, ROWS_PER_BIN = 10, 4, 30
MISSING_BIN = MOST_BINS
SLOTS = MOST_BINS + 1
MOST_STEPS = 6
FALSE_CURVE_RATE = 0.15  # a loose bound on the chance of a curve where the noise is constant
LEAST_FACTOR = 0.2  # of one step, since a bin whose errors were all 0 may yet have one


class BinnedColumn(NamedTuple):
    column: int | None  # as in `NoiseCurve`
    values: Array  # by row
    bins: Array  # by row
    knots: Array  # by bin but for `MISSING_BIN`: its median


class NoiseFitter:
    """`raw` is rows x input columns. `predictions` and the absolute `errors` are by row."""

    def __init__(self, raw: Array, predictions: Array, errors: Array) -> None:
        self._roots = np.sqrt(errors)
        self._columns = [_binned(None, predictions)]
        self._columns += [_binned(column, raw[:, column]) for column in _likely_columns(raw, self._roots)]
        self._slots = np.array([index * SLOTS + binned.bins for index, binned in enumerate(self._columns)])
        self._surprise = math.log((raw.shape[1] + 1) / FALSE_CURVE_RATE)

    def fit(self, rows: Array) -> list[NoiseCurve]:
        """The curves that these rows bear out."""
        roots = self._roots[rows]
        slots = self._slots[:, rows].ravel()
        shape = (len(self._columns), SLOTS)
        counts = np.bincount(slots, minlength=math.prod(shape)).reshape(shape)
        freedoms = np.maximum(np.count_nonzero(counts, axis=1) - 1, 1)
        # About the chi-squared that chance passes with a probability of exp(-surprise).
        thresholds = freedoms + np.sqrt(freedoms * self._surprise) + 2 * self._surprise
        effects: dict[int, Array] = {}  # by index among the columns, and then by bin
        for _ in range(MOST_STEPS):
            if roots.min() == roots.max():
                break
            roots = roots / roots.mean()
            sums = np.bincount(slots, np.tile(roots - 1, shape[0]), math.prod(shape)).reshape(shape)
            chi_squared = (sums**2 / np.maximum(counts, 1)).sum(axis=1) / roots.var()
            best = int(np.argmax(chi_squared - thresholds))
            if chi_squared[best] <= thresholds[best]:
                break
            # Each bin's mean is drawn towards 1, by as many rows as chance's part of the differences is worth.
            prior_rows = len(rows) / (chi_squared[best] - freedoms[best])
            factors = np.maximum(1 + sums[best] / (counts[best] + prior_rows), LEAST_FACTOR)
            step = 2 * np.log(factors)  # from roots to errors
            effects[best] = effects.get(best, 0) + step
            binned = self._columns[best]
            roots = roots / np.exp(_curve(binned, step).effects_at(binned.values[rows]) / 2)
        return [_curve(self._columns[index], by_bin) for index, by_bin in effects.items()]


def _curve(binned: BinnedColumn, by_bin: Array) -> NoiseCurve:
    return NoiseCurve(binned.column, binned.knots, by_bin[: len(binned.knots)], float(by_bin[MISSING_BIN]))


def _likely_columns(raw: Array, roots: Array) -> list[int]:
    """Those that have values and, of many, those whose values or distances from their mean go most with the errors."""
    is_known = ~np.isnan(raw)
    columns = np.flatnonzero(is_known.any(axis=0))
    if len(columns) > MOST_COLUMNS:
        with np.errstate(all="ignore"):
            means = raw.sum(axis=0, where=is_known, dtype=np.float64) / is_known.sum(axis=0)
            deviations = np.where(is_known, raw - means, 0)
            distances = np.abs(deviations)
            distances -= distances.mean(axis=0)
            strengths = np.fmax(_association(deviations, roots), _association(distances, roots))
        columns = columns[np.argsort(-strengths[columns], kind="stable")[:MOST_COLUMNS]]
    return [int(column) for column in columns]


def _association(centred: Array, roots: Array) -> Array:
    """By column, a number in proportion to its squared correlation with `roots`."""
    return np.asarray(np.einsum("rc,r->c", centred, roots) ** 2 / np.einsum("rc,rc->c", centred, centred))


def _binned(column: int | None, values: Array) -> BinnedColumn:
    """A bin for each value where there are few, and else bins of about as many rows each."""
    values = values.astype(np.float64)
    is_missing = np.isnan(values)
    known = np.sort(values[~is_missing])
    lower_edges = np.unique(known)
    if len(lower_edges) > MOST_BINS:
        count = min(max(len(known) // ROWS_PER_BIN, LEAST_BINS), MOST_BINS)
        lower_edges = np.unique(known[np.arange(count) * len(known) // count])
    starts = np.searchsorted(known, lower_edges)
    stops = np.append(starts[1:], len(known))
    bins = np.where(is_missing, MISSING_BIN, np.searchsorted(lower_edges, values, side="right") - 1)
    return BinnedColumn(column, values, bins, knots=known[(starts + stops) // 2])
