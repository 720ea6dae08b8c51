"""Makes a table's splitter, from the strata, groups, copies and times that its cuts must respect."""

from collections.abc import Sequence

import numpy as np

from nnrun.arrays import Array
from nnrun.config.mistakes import Mistakes
from nnrun.config.schema import DataConfig, LayerConfig, Settings
from nnrun.data import cells
from nnrun.data.roles import ColumnPicker, Roles
from nnrun.data.row_copies import find_copies
from nnrun.data.rows import Rows
from nnrun.data.series.time_columns import find_units, read_times
from nnrun.data.splits import BasicSplitter, Splitter
from nnrun.data.table import Table
from nnrun.data.target_fitting import is_class_column
from nnrun.data.time_order import find_time_order
from nnrun.errors import DataError, listing

MIN_STRATUM_ROWS = 10  # under `splitting: basic`, rarer combinations of several targets' classes form one stratum


def given_times(data: DataConfig, table: Table, mistakes: Mistakes) -> Array | None:
    """Each row's time, if `data.time` names its columns."""
    columns = ColumnPicker(table, mistakes).pick("time", data.time) if data.time else []
    return read_times(table, columns, find_units(table, columns)) if columns else None


def make_splitter(
    settings: Settings, rows: Rows, roles: Roles, notes: list[str], times: Array | None = None
) -> Splitter:
    """`times` are by row, where the config tells them. What the user should know is added to `notes`."""
    split = settings.data.split
    is_basic = settings.data.splitting == "basic"
    strata = row_strata(rows.labels, roles, settings.layers, is_basic)
    groups = row_groups(rows.features, roles.group)
    if is_basic:
        return BasicSplitter(settings.seed, ordered=split == "ordered", strata=strata, groups=groups)

    if split in ("auto", "ordered"):
        if times is not None:
            return Splitter(settings.seed, ordered=True, strata=strata, times=times)
        targets = roles.targets if rows.labels is rows.features else []
        if order := find_time_order(rows.features, targets, is_declared=split == "ordered"):
            if split == "auto":
                names = listing([repr(rows.features.names[column]) for column in order.columns])
                notes.append(
                    f"The rows run in time, by {names}, so the latest are held out and folds train only on the past. "
                    "For random rows, write `split: random`."
                )
            return Splitter(settings.seed, ordered=True, strata=strata, times=order.times)

    copies = find_copies(rows, roles)
    if copies is None:
        return Splitter(settings.seed, ordered=split == "ordered", strata=strata, groups=groups)
    if split == "ordered":
        # Only neighbouring copies share a time: to move others would break the order that was asked for.
        times = np.cumsum(np.diff(copies, prepend=copies[0]) != 0)
        return Splitter(settings.seed, ordered=True, strata=strata, times=times)
    if groups is not None:
        return Splitter(settings.seed, ordered=False, strata=strata, groups=_joined_groups(groups, copies))
    return Splitter(settings.seed, ordered=False, strata=strata, copies=copies)


def _joined_groups(groups: Array, copies: Array) -> Array:
    """Groups that have a row in common become one, unless that leaves under half of them."""
    roots = list(range(groups.max() + 1))

    def root_of(group: int) -> int:
        while roots[group] != group:
            roots[group] = roots[roots[group]]
            group = roots[group]
        return group

    is_shared = groups != groups[copies]
    for group, other in set(zip(groups[is_shared].tolist(), groups[copies[is_shared]].tolist(), strict=True)):
        first, second = sorted((root_of(group), root_of(other)))
        roots[second] = first
    joined = np.array([root_of(group) for group in range(len(roots))])
    return joined[groups] if 2 * len(np.unique(joined)) >= len(roots) > 2 else groups


def row_strata(labels: Table, roles: Roles, layers: Sequence[LayerConfig], is_basic: bool) -> Array:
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
        # A stratum of one row is never held out, which would spare the test rows every rare combination.
        if is_basic:
            is_pooled = np.bincount(strata)[strata] < MIN_STRATUM_ROWS
        else:  # the first row of each: how rare one is would change with the rows that are appended
            is_pooled = np.isin(np.arange(labels.rows), np.unique(strata, return_index=True)[1])
        strata = np.where(is_pooled, 0, strata + 1)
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
