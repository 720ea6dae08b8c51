"""Loads the rows that a config names, and cuts them into training, validation and test rows."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import numpy as np

from nnrun.arrays import Array
from nnrun.config.mistakes import Mistakes
from nnrun.config.schema import DataConfig, LayerConfig, Settings
from nnrun.data import cells
from nnrun.data.reading import as_table, read_table
from nnrun.data.roles import Roles, assign_roles, named_columns
from nnrun.data.splits import Splitter
from nnrun.data.table import ReadHints, Table, name_key
from nnrun.data.target_fitting import is_class_column
from nnrun.errors import DataError, counted, listing

SPLITS = ("train", "validation", "test")
FEWEST_IN_STRATUM = 10  # of rows with one combination of several targets' classes


@dataclass(frozen=True, eq=False)
class Rows:
    features: Table
    labels: Table  # the same table, unless the targets have a file of their own
    numbers: Array  # each row's 1-based number in its file

    def __len__(self) -> int:
        return len(self.numbers)

    def take(self, rows: Array) -> "Rows":
        if len(rows) == len(self):
            return self
        features = self.features.take(rows)
        return Rows(features, features if self.labels is self.features else self.labels.take(rows), self.numbers[rows])

    def labelled(self, targets: Sequence[str], notes: list[str]) -> "Rows":
        """Only the rows that have all their targets."""
        columns = cells.require(self.labels, targets)
        kept = np.flatnonzero(~np.isnan(self.labels.cells[:, columns]).any(axis=1))
        if not len(self):
            raise DataError(f"{self.labels.source}: has no rows. Give a file with data.")
        if not len(kept):
            raise DataError(f"{self.labels.source}: no row has a value for {listing(map(repr, targets))}. Add some.")
        if len(kept) < len(self):
            notes.append(f"Left out {counted(len(self) - len(kept), 'row')} with no target in {self.labels.source}.")
        return self.take(kept)


@dataclass(frozen=True, eq=False)
class Dataset:
    """The training file, and the ways to cut it."""

    rows: Rows
    roles: Roles
    splitter: Splitter
    parts: dict[str, Array]  # the rows of each split that is cut from it
    files: dict[str, Rows]  # the splits that have their own files
    notes: list[str] = field(default_factory=list)

    def splits(self) -> dict[str, Rows]:
        found = {name: self.rows.take(rows) for name, rows in self.parts.items()} | self.files
        return {name: found[name] for name in SPLITS if name in found}


def _table(source: Any, label: str, hints: ReadHints) -> Table:
    return read_table(Path(source), hints) if isinstance(source, str | Path) else as_table(source, label, hints)


def read_rows(source: Any, label: str, hints: ReadHints, label_names: Sequence[str] = ()) -> Rows:
    """From a file, data from Python, or `{inputs, targets}` of either.

    `label_names` are the columns of a table of targets that has no header.
    """
    if not (isinstance(source, dict) and source.keys() == {"inputs", "targets"}):
        table = _table(source, label, hints)
        return Rows(table, table, np.arange(1, table.rows + 1))
    features = _table(source["inputs"], f"{label} inputs", hints)
    labels = _table(source["targets"], f"{label} targets", _label_hints(hints, features, label_names))
    if features.rows != labels.rows:
        raise DataError(
            f"{features.source} has {features.rows:,} rows, but {labels.source} has {labels.rows:,}. "
            "Give a target for each row."
        )
    return Rows(features, labels, np.arange(1, features.rows + 1))


def _label_hints(hints: ReadHints, features: Table, label_names: Sequence[str]) -> ReadHints:
    """Both tables may call their columns c1, c2, ..., so what is known of the inputs must not reach the targets."""
    theirs = set(map(name_key, features.names))
    return ReadHints(
        names=tuple(name for name in hints.names if name_key(name) not in theirs),
        headerless=(tuple(label_names),),
        text=frozenset(name for name in hints.text if name_key(name) not in theirs),
        dates={name: spelling for name, spelling in hints.dates.items() if name_key(name) not in theirs},
    )


def with_target_names(rows: Rows, wanted: Sequence[object]) -> Rows:
    """A table of targets with no header calls them `target`, or `target1`, `target2`, ..., unless c1 is `wanted`."""
    labels = rows.labels
    if labels is rows.features or labels.has_header or any(name in labels.names for name in wanted):
        return rows
    count = len(labels.names)
    names = ["target"] if count == 1 else [f"target{number}" for number in range(1, count + 1)]
    return replace(rows, labels=replace(labels, names=names))


def load_dataset(settings: Settings, mistakes: Mistakes, hints: ReadHints | None = None) -> Dataset | None:
    """None if a mistake in the config stands in the way."""
    data, notes = settings.data, list[str]()
    hints = replace(hints or ReadHints(), names=(*(hints.names if hints else ()), *named_columns(data)))
    hints = replace(hints, categorical=tuple(data.categorical or ()), sheet=data.sheet, transpose=data.transpose)
    whole = with_target_names(read_rows(data.train, "data.train", hints), data.targets or ())
    roles = assign_roles(data, whole.features, whole.labels, mistakes)
    if roles is None:
        return None
    targets = [whole.labels.names[column] for column in roles.targets]
    rows = whole.labelled(targets, notes)
    splitter = Splitter(
        settings.seed, data.split == "ordered", _strata(rows, roles, settings.layers), _groups(rows, roles)
    )
    parts, files = {"train": np.arange(len(rows))}, {}
    for name in ("test", "validation"):
        source = getattr(data, name)
        if isinstance(source, float):
            parts["train"], parts[name] = cut(splitter, parts["train"], source, name, rows.features.source)
        elif source is not None:
            other = read_rows(source, f"data.{name}", _hints_from(rows, roles), rows.labels.names)
            files[name] = other.labelled(targets, notes)
    return Dataset(rows, roles, splitter, parts, files, notes)


def cut(splitter: Splitter, rows: Array, fraction: float, name: str, source: str) -> tuple[Array, Array]:
    staying, held = splitter.hold_out(rows, fraction, SPLITS.index(name))
    if not len(staying):
        unit = "rows" if splitter.groups is None else "groups"
        raise DataError(f"{source}: `{name}: {fraction:g}` leaves no {unit} to train on. Hold out less, or add {unit}.")
    return staying, held


def _hints_from(rows: Rows, roles: Roles) -> ReadHints:
    """Another file's columns are read as the training file's were."""
    features = rows.features
    used = [(features, column) for column in roles.inputs] + [(rows.labels, column) for column in roles.targets]
    numbers = (at for at in roles.inputs if features.kinds[at] == "number" and at not in roles.categorical_inputs)
    is_empty = np.isnan(np.fmin.reduce(features.cells))
    return ReadHints(
        names=tuple(table.names[column] for table, column in used),
        headerless=(tuple(rows.features.names),),
        text=frozenset(table.names[column] for table, column in used if column in table.levels),
        numbers=frozenset(features.names[at] for at in numbers if not is_empty[at]),
        dates={table.names[at]: table.date_formats[at] for table, at in used if at in table.date_formats},
        decimal_comma=features.decimal_comma,
    )


def _ends_in_softmax(layers: Sequence[LayerConfig]) -> bool:
    last = layers[-1]
    if last.layers:
        return _ends_in_softmax(last.layers)
    return all(group.transfer == "softmax" for group in last.groups or [last])


def _strata(rows: Rows, roles: Roles, layers: Sequence[LayerConfig]) -> Array:
    softmax = _ends_in_softmax(layers)
    columns = [
        column
        for column in roles.targets
        if softmax or column in roles.categorical_targets or is_class_column(rows.labels, column)
    ]
    strata = np.zeros(len(rows), np.int64)
    for column in columns:
        codes = cells.category_indexes(rows.labels, column, cells.categories_in(rows.labels, column)).astype(np.int64)
        strata = np.unique(strata * (codes.max() + 1) + codes, return_inverse=True)[1]
    if len(columns) > 1:
        # A tiny stratum is never held out, which would spare the test rows every rare combination of labels.
        strata = np.where(np.bincount(strata)[strata] < FEWEST_IN_STRATUM, 0, strata + 1)
    return strata


def _groups(rows: Rows, roles: Roles) -> Array | None:
    if roles.group is None:
        return None
    table = rows.features
    groups = cells.category_indexes(table, roles.group, cells.categories_in(table, roles.group))
    if np.isnan(groups).any():
        raise DataError(
            f"{table.place(int(np.isnan(groups).argmax()), roles.group)}: this row has no group. Fill it in."
        )
    return groups.astype(np.int64)


def image_shape(data: DataConfig, table: Table, columns: int, mistakes: Mistakes) -> tuple[int, ...] | None:
    shape = tuple(data.shape) if data.shape else table.shape if columns == len(table.names) else None
    if shape and (pixels := int(np.prod(shape, dtype=object))) != columns:
        mistakes.add(
            ("data", "shape"),
            f"this makes {pixels:,} values, but there are {columns:,} input columns. Make them agree.",
        )
        return None
    if data.shift and not shape:
        mistakes.add(("data", "shift"), "this has no effect unless the rows are images. Add `shape`, or remove it.")
    return shape
