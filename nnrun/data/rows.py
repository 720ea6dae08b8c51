"""Rows of inputs with their targets, read from one source or from `{inputs, targets}`."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from nnrun.arrays import Array
from nnrun.config.loading import is_inputs_and_targets
from nnrun.data import cells
from nnrun.data.pairing import PairingOptions, read_pair
from nnrun.data.reading import as_table, read_table
from nnrun.data.table import ReadHints, Table
from nnrun.errors import DataError, counted, listing


@dataclass(frozen=True, eq=False)
class Rows:
    """Row i of `features` has its targets in row i of `labels`."""

    features: Table
    labels: Table  # the same table, unless the targets have a file of their own
    numbers: Array  # each row's 1-based number in its file
    # The columns of ids that paired the two tables. None where the rows went in order, or by a pandas index.
    feature_id: int | None = None
    label_id: int | None = None

    def __len__(self) -> int:
        return len(self.numbers)

    def take(self, rows: Array) -> "Rows":
        """`rows` are positions in rising order."""
        if len(rows) == len(self):
            return self
        features = self.features.take(rows)
        labels = features if self.labels is self.features else self.labels.take(rows)
        return replace(self, features=features, labels=labels, numbers=self.numbers[rows])

    def labelled(self, targets: Sequence[str], notes: list[str]) -> "Rows":
        """Only the rows that have all their targets. The count of the others is added to `notes`."""
        columns = cells.require(self.labels, targets)
        kept = np.flatnonzero(~np.isnan(self.labels.cells[:, columns]).any(axis=1))
        if not len(self):
            raise DataError(f"{self.labels.source}: has no rows. Give a file with data.")
        if not len(kept):
            raise DataError(f"{self.labels.source}: no row has a value for {listing(map(repr, targets))}. Add some.")
        if len(kept) < len(self):
            notes.append(f"Left out {counted(len(self) - len(kept), 'row')} with no target in {self.labels.source}.")
        return self.take(kept)


def read_rows(
    source: Any,
    label: str,
    hints: ReadHints,
    pairing: PairingOptions,
    notes: list[str],
    label_names: Sequence[str] = (),
) -> Rows:
    """From a file, data from Python, or `{inputs, targets}` of either. What the user should know is added to `notes`.

    Messages call Python data `label`. `label_names` are the columns of a table of targets that has no header.
    """
    if not is_inputs_and_targets(source):
        table = read_table(Path(source), hints) if isinstance(source, str | Path) else as_table(source, label, hints)
        notes += table.notes
        return Rows(table, table, np.arange(1, table.rows + 1))
    paired = read_pair(source, label, hints, tuple(label_names), pairing)
    notes += [*paired.features.notes, *paired.labels.notes, *paired.notes]
    label_id = paired.ids.targets.position if paired.ids else None
    return Rows(
        features=paired.features,
        labels=with_target_names(paired.labels, label_id, [*pairing.targets, *label_names]),
        numbers=paired.rows + 1,
        feature_id=paired.ids.inputs.position if paired.ids else None,
        label_id=label_id,
    )


def with_target_names(labels: Table, id_column: int | None, wanted: Sequence[object]) -> Table:
    """A table of targets with no header calls them `target`, or `target1`, `target2`, ..., unless c1 is `wanted`."""
    if labels.has_header or any(name in labels.names for name in wanted):
        return labels
    count = len(labels.names) - (id_column is not None)
    names = ["target"] if count == 1 else [f"target{number}" for number in range(1, count + 1)]
    if id_column is not None:
        names.insert(id_column, "id")
    return replace(labels, names=names)
