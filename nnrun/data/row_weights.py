"""How much each row counts in the loss: by a column, by an ARFF file's own weights, or to balance the classes."""

from collections.abc import Sequence

import numpy as np

from nnrun.arrays import Array
from nnrun.data import cells
from nnrun.data.dataset import Dataset, Rows
from nnrun.data.targets import Target
from nnrun.errors import DataError


def given_weights(dataset: Dataset, rows: Rows, is_training: bool) -> Array:
    """1 for each row where there are none. A file of held-out rows need not have the weight column."""
    table = rows.features
    column = None
    if dataset.roles.weight is not None:
        (column,) = cells.locate(table, [dataset.rows.features.names[dataset.roles.weight]])
    if column is None:
        return np.ones(len(rows)) if table.row_weights is None else table.row_weights
    weights = cells.numbers(table, column)
    is_usable = weights >= 0
    if not is_usable.all():
        place = table.place(int(is_usable.argmin()), column)
        raise DataError(f"{place}: a weight must be a number of 0 or more. Correct it.")
    if is_training and not weights.any():
        raise DataError(f"{table.source}, column '{table.names[column]}': every weight is 0. Give some rows a weight.")
    return weights


def balancing_weights(targets: Sequence[Target], truth: Array, training_truth: Array) -> Array:
    """Row weights that give each class the same total in the training rows; with several targets, their mean."""
    by_target = []
    for target, classes, training_classes in zip(targets, truth.T, training_truth.T, strict=True):
        if target.classes:
            counts = np.bincount(training_classes.astype(np.int64), minlength=len(target.classes))
            by_class = len(training_classes) / np.count_nonzero(counts) / np.maximum(counts, 1)
            by_target.append(np.append(by_class, 1)[classes.astype(np.int64)])  # an unseen class, -1, weighs 1
    return np.asarray(np.mean(by_target, axis=0))
