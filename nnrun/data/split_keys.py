"""The strata and groups that a split must respect, as a whole number for each row."""

from collections.abc import Sequence

import numpy as np

from nnrun.arrays import Array
from nnrun.config.schema import LayerConfig
from nnrun.data import cells
from nnrun.data.roles import Roles
from nnrun.data.table import Table
from nnrun.data.target_fitting import is_class_column
from nnrun.errors import DataError

# Rarer combinations of several targets' classes form one stratum. A tiny stratum is never held out, which would
# spare the test rows every rare combination.
MIN_STRATUM_ROWS = 10


def row_strata(labels: Table, roles: Roles, layers: Sequence[LayerConfig]) -> Array:
    """One stratum for each combination of the class targets' values; all 0 if the targets are numbers."""
    ends_in_softmax = _ends_in_softmax(layers)
    class_columns = [
        column
        for column in roles.targets
        if ends_in_softmax or column in roles.categorical_targets or is_class_column(labels, column)
    ]
    strata = np.zeros(labels.rows, np.int64)
    for column in class_columns:
        classes = _category_codes(labels, column).astype(np.int64)
        combinations = strata * (classes.max() + 1) + classes
        _, strata = np.unique(combinations, return_inverse=True)
    if len(class_columns) > 1:
        is_rare = np.bincount(strata)[strata] < MIN_STRATUM_ROWS
        strata = np.where(is_rare, 0, strata + 1)
    return strata


def row_groups(features: Table, column: int | None) -> Array | None:
    """The groups of `split: {group: COLUMN}`; None without such a column."""
    if column is None:
        return None
    groups = _category_codes(features, column)
    is_missing = np.isnan(groups)
    if is_missing.any():
        raise DataError(f"{features.place(int(is_missing.argmax()), column)}: this row has no group. Fill it in.")
    return groups.astype(np.int64)


def _category_codes(table: Table, column: int) -> Array:
    return cells.category_indexes(table, column, cells.categories_in(table, column))


def _ends_in_softmax(layers: Sequence[LayerConfig]) -> bool:
    last = layers[-1]
    if last.layers:
        return _ends_in_softmax(last.layers)
    return all(group.transfer == "softmax" for group in last.groups or [last])
