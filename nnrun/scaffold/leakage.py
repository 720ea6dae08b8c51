"""Finds inputs that nearly copy a target, and so may not be known when it is time to predict."""

from collections.abc import Iterator, Sequence

import numpy as np

from nnrun.arrays import Array
from nnrun.data.table import Table

NEAR_COPY = 0.95  # the fraction of a target's variance that one input explains
LEAST_ROWS = 10  # in fewer rows, an input may match a target by chance
LEAST_MINORITY_ROWS = 5  # and so it may match classes, if fewer rows lie outside the commonest
# These bound the time that a large table takes.
SAMPLE_ROWS = 5000
MOST_CORRELATED_INPUTS = 30  # examined for each target
MOST_TEXT_INPUTS = 100
MOST_CLASSES = 3  # the commonest, which a category must each explain


def leakage_warnings(
    table: Table, inputs: Sequence[int], targets: Sequence[int], class_targets: Sequence[int]
) -> list[str]:
    """A warning for each input that nearly gives a target away. Columns are given by position, from 0."""
    stride = max(table.rows // SAMPLE_ROWS, 1)
    sample = table.cells[::stride].astype(np.float64)
    with np.errstate(all="ignore"):
        return [
            f"'{table.names[column]}' nearly copies the target '{table.names[target]}'. "
            "If it will not be known when you predict, add it to `ignore`."
            for target, column in _suspect_pairs(table, sample, inputs, targets)
            if _association(sample[:, [column, target]], column in table.levels, target in class_targets) >= NEAR_COPY
        ]


def _suspect_pairs(
    table: Table, sample: Array, inputs: Sequence[int], targets: Sequence[int]
) -> Iterator[tuple[int, int]]:
    """The pairs of a target and an input that are worth a closer look. One matrix product ranks them all."""
    means = np.nan_to_num(sample).sum(axis=0) / (~np.isnan(sample)).sum(axis=0)
    centred = np.nan_to_num(sample - means)
    # Targets x columns: the absolute correlation, times a factor that is the same along a row
    correlations = np.nan_to_num(np.abs(centred[:, targets].T @ centred) / np.linalg.norm(centred, axis=0))
    # The order of a text column's codes means nothing, so its correlation cannot clear it.
    text_inputs = [column for column in inputs if column in table.levels][:MOST_TEXT_INPUTS]
    for target, with_inputs in zip(targets, correlations[:, inputs], strict=True):
        closest = [inputs[index] for index in np.argsort(-with_inputs)[:MOST_CORRELATED_INPUTS]]
        for column in sorted({*closest, *text_inputs}):
            yield target, column


def _association(pairs: Array, is_category: bool, is_class: bool) -> float:
    """How much of one column's variance the other explains, up to 1; or 0 if there is too little to go by.

    `pairs` is rows x (input, target). The input may be a category's codes, and the target those of classes.
    """
    x, y = pairs[~np.isnan(pairs).any(axis=1)].T
    if len(x) < max(LEAST_ROWS, len(pairs) / 2) or x.min() == x.max() or y.min() == y.max():
        return 0.0
    classes, counts = np.unique(y, return_counts=True)
    if is_class and len(y) - counts.max() < LEAST_MINORITY_ROWS:
        return 0.0
    if is_category and is_class:
        commonest = classes[np.argsort(-counts)[:MOST_CLASSES]]
        return min(_explained_variance(x, (y == label).astype(np.float64)) for label in commonest)
    if is_class:
        return _explained_variance(y, x)
    if is_category:
        return _explained_variance(x, y)
    correlation = np.corrcoef(x / np.abs(x).max(), y / np.abs(y).max())[0, 1]  # scaled, lest the squares overflow
    return float(correlation**2)


def _explained_variance(groups: Array, values: Array) -> float:
    """The adjusted R^2 of predicting each value by its group's mean. 0 if groups average two rows or fewer."""
    groups = np.unique(groups, return_inverse=True)[1]
    counts = np.bincount(groups)
    if len(counts) >= len(values) / 2:
        return 0.0
    means = np.bincount(groups, values) / counts
    variance_within = ((values - means[groups]) ** 2).sum() / (len(values) - len(counts))
    return float(1 - variance_within / values.var(ddof=1))
