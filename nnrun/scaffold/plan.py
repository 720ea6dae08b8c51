"""Decides what a first config makes of each column."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from nnrun.data.table import Table
from nnrun.data.targets import classes_of, is_class_column
from nnrun.errors import ConfigError, DataError, listing
from nnrun.scaffold import survey


@dataclass(frozen=True)
class Plan:
    table: Table  # the rows that have their targets
    inputs: list[int]
    targets: list[int]
    classes: dict[int, int]  # how many, for each target that has them
    coded: list[int]  # the targets whose numbers stand for classes
    left_out: dict[int, str]  # each with its reason
    warnings: list[str]

    @property
    def output_neurons(self) -> int:
        counts = (self.classes.get(column, 1) for column in self.targets)
        return sum(1 if count == 2 else count for count in counts)

    def notes(self) -> Iterator[str]:
        """What to tell the user."""
        by_reason: dict[str, list[str]] = {}
        for column, reason in self.left_out.items():
            by_reason.setdefault(reason, []).append(self.table.names[column])
        yield from (f"Left out {listing(names)} ({reason})." for reason, names in by_reason.items())
        yield from (f"Warning: {warning}" for warning in self.warnings)


def make_plan(table: Table, targets: list[int], ignored: list[int]) -> Plan:
    if both := set(targets) & set(ignored):
        raise ConfigError(f"'{table.names[min(both)]}' is both a --target and an --ignore. Choose one.")
    _refuse_faults(table, targets, "")
    table = table.take(~np.isnan(table.cells[:, targets]).any(axis=1))
    if table.rows < 2:
        names = listing(repr(table.names[column]) for column in targets)
        raise DataError(f"{table.source}: fewer than 2 rows have a value for {names}. Choose another target.")
    coded = [column for column in targets if survey.is_coded_class(table, column)]
    classes = {at: len(classes_of(table, at)) for at in targets if at in coded or is_class_column(table, at)}
    others = sorted(set(range(len(table.names))) - {*targets, *ignored})
    left_out = dict.fromkeys(ignored, "as asked")
    left_out |= {column: reason for column in others if (reason := survey.reason_to_leave_out(table, column))}
    inputs = [column for column in others if column not in left_out]
    if not inputs:
        raise DataError(f"{table.source}: no column is left to predict from. Check the file's separator and --ignore.")
    _refuse_faults(table, inputs, " Or leave the column out with --ignore.")
    warnings = survey.near_copies(table, inputs, targets, list(classes))
    return Plan(table, inputs, targets, classes, coded, left_out, warnings)


def _refuse_faults(table: Table, columns: Sequence[int], remedy: str) -> None:
    for column in columns:
        if column in table.faults:
            raise DataError(table.faults[column] + remedy)
