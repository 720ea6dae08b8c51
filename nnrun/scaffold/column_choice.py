"""Sorts a table's columns into the inputs, the targets and those to leave out of a first config."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from nnrun.data.table import Table
from nnrun.data.target_fitting import classes_of, is_class_column
from nnrun.errors import ConfigError, DataError, listing
from nnrun.scaffold.column_guesses import is_coded_class, reason_to_leave_out
from nnrun.scaffold.leakage import leakage_warnings


@dataclass(frozen=True)
class ColumnChoice:
    """Columns are given by their positions in `table`, from 0."""

    table: Table  # the rows that have their targets
    inputs: list[int]
    targets: list[int]
    class_counts: dict[int, int]  # for each target that has classes
    coded_classes: list[int]  # the targets whose numbers stand for classes
    left_out: dict[int, str]  # each with its reason
    warnings: list[str]

    @property
    def output_neurons(self) -> int:
        """One for a number or for two classes; else one per class."""
        counts = (self.class_counts.get(column, 1) for column in self.targets)
        return sum(1 if count == 2 else count for count in counts)

    def notes(self) -> Iterator[str]:
        """What to tell the user."""
        by_reason: dict[str, list[str]] = {}
        for column, reason in self.left_out.items():
            by_reason.setdefault(reason, []).append(self.table.names[column])
        yield from (f"Left out {listing(names)} ({reason})." for reason, names in by_reason.items())
        yield from (f"Warning: {warning}" for warning in self.warnings)


def choose_columns(table: Table, targets: list[int], ignored: list[int]) -> ColumnChoice:
    """Every column but `targets` and `ignored` becomes an input, unless it looks useless, as an id does."""
    if both := set(targets) & set(ignored):
        raise ConfigError(f"'{table.names[min(both)]}' is both a --target and an --ignore. Choose one.")
    _refuse_unreadable(table, targets, remedy="")
    is_labelled = ~np.isnan(table.cells[:, targets]).any(axis=1)
    table = table.take(is_labelled)
    if table.rows < 2:
        names = listing(repr(table.names[column]) for column in targets)
        raise DataError(f"{table.source}: fewer than 2 rows have a value for {names}. Choose another target.")

    coded_classes = [column for column in targets if is_coded_class(table, column)]
    class_targets = [column for column in targets if column in coded_classes or is_class_column(table, column)]
    class_counts = {column: len(classes_of(table, column)) for column in class_targets}

    others = sorted(set(range(len(table.names))) - {*targets, *ignored})
    left_out = dict.fromkeys(ignored, "as asked")
    left_out |= {column: reason for column in others if (reason := reason_to_leave_out(table, column))}
    inputs = [column for column in others if column not in left_out]
    if not inputs:
        raise DataError(f"{table.source}: no column is left to predict from. Check the file's separator and --ignore.")
    _refuse_unreadable(table, inputs, remedy=" Or leave the column out with --ignore.")
    return ColumnChoice(
        table=table,
        inputs=inputs,
        targets=targets,
        class_counts=class_counts,
        coded_classes=coded_classes,
        left_out=left_out,
        warnings=leakage_warnings(table, inputs, targets, class_targets),
    )


def _refuse_unreadable(table: Table, columns: Sequence[int], remedy: str) -> None:
    for column in columns:
        if column in table.faults:
            raise DataError(table.faults[column] + remedy)
