"""Piecewise-linear bins of a number column, with which a network can follow a threshold or a sharp turn.

Each bin is one input: a ramp from 0 at its lower edge to 1 at its upper one. So a weight on it is the rise of a
function across that bin, and an L2 penalty keeps the function smooth where the rows are few.
"""

from typing import NamedTuple

import numpy as np

from nnrun.arrays import Array

RAMP_SCALE = 0.5  # beside a standardised value; larger ramps fit noise sooner
LEAST_VALUES = 3  # between two, the value itself is the only ramp


class Bins(NamedTuple):
    edges: list[float]  # rising
    means: list[float]  # of each ramp on the training rows, which centre it


def fit_bins(values: Array, count: int) -> Bins | None:
    """At most `count` bins, of about equal numbers of rows. None for a column of too few values. NaN is ignored."""
    ordered = np.sort(values[~np.isnan(values)]).astype(np.float64)
    distinct = np.unique(ordered)
    if len(distinct) < LEAST_VALUES:
        return None
    edges = distinct if len(distinct) <= count + 1 else _quantiles(ordered, count + 1)
    if len(distinct) > len(edges) and len(edges) < count / 2:
        # One value, often 0, fills most rows. The spare bins go to the others, where the thresholds then are.
        edges = np.union1d(edges, _quantiles(distinct, count + 2 - len(edges)))
    with np.errstate(all="ignore"):
        if not np.isfinite(1 / np.diff(edges)).all():  # a ramp too steep for a double
            return None

    # A row counts 1 in the bins below its own, and a fraction in that.
    own_bin = np.minimum(np.searchsorted(edges, ordered, "right") - 1, len(edges) - 2)
    fractions = (ordered - edges[own_bin]) / np.diff(edges)[own_bin]
    rows_above = len(ordered) - np.cumsum(np.bincount(own_bin, minlength=len(edges) - 1))
    means = (rows_above + np.bincount(own_bin, fractions, minlength=len(edges) - 1)) / len(ordered)
    return Bins(edges.tolist(), means.tolist())


def _quantiles(ordered: Array, count: int) -> Array:
    """The distinct ones among `count` values at even steps through a sorted array, with both its ends."""
    return np.unique(ordered[np.linspace(0, len(ordered) - 1, count).round().astype(np.int64)])
