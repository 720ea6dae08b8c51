"""Sorts a table's columns into the inputs, the targets and those to leave out of a first config."""

import shlex
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from nnrun.data.cells import require
from nnrun.data.table import Table
from nnrun.data.target_fitting import classes_of, is_class_column
from nnrun.errors import ConfigError, DataError, listing
from nnrun.scaffold.column_guesses import is_coded_class, reason_to_leave_out
from nnrun.scaffold.lag_choice import SeriesChoice, choose_lags
from nnrun.scaffold.leakage import leakage_warnings
from nnrun.scaffold.series_search import find_time_layout

MOST_OPTIONS = 8  # that a note spells out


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
    series: SeriesChoice | None = None  # where the rows are a series in time. `inputs` then lacks its key columns.

    @property
    def present_inputs(self) -> str:
        """For a series with other inputs, a sentence on what a forecast needs. Else empty."""
        if not (self.series and self.inputs):
            return ""
        names = listing(self.table.names[column] for column in self.inputs)
        return f"A forecast needs {names} at the times that it forecasts."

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
        if self.series:
            time = self.series.lags.time
            step = f"with a step of {time.describe_step()}" if time else "taken to be oldest first and a step apart"
            yield (
                f"The rows look like a series in time, {step}, so the model reads earlier values: see `lags`. "
                "To predict each row from its own columns alone, run init with --no-lags."
            )
        if self.present_inputs:
            options = " ".join(
                f"--ignore {shlex.quote(self.table.names[column])}" for column in self.inputs[:MOST_OPTIONS]
            )
            more = " and so on" if len(self.inputs) > MOST_OPTIONS else ""
            yield f"{self.present_inputs} To leave out those that will not be known, run init with {options}{more}."
        yield from (f"Warning: {warning}" for warning in self.warnings)


def choose_columns(table: Table, targets: list[int], ignored: list[int], seeks_lags: bool = True) -> ColumnChoice:
    """Every column but `targets` and `ignored` becomes an input, unless it looks useless, as an id does."""
    if both := set(targets) & set(ignored):
        raise ConfigError(f"'{table.names[min(both)]}' is both a --target and an --ignore. Choose one.")
    _refuse_unreadable(table, targets, remedy="")
    is_labelled = ~np.isnan(table.cells[:, targets]).any(axis=1)
    all_rows = table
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
    warnings: list[str] = []
    series = _choose_series(all_rows, targets, others, inputs, warnings) if seeks_lags and not class_targets else None
    if series:
        keys = require(table, series.lags.key_columns)
        inputs = [column for column in inputs if column not in keys]
        left_out = {column: reason for column, reason in left_out.items() if column not in keys}
    elif not inputs:
        raise DataError(f"{table.source}: no column is left to predict from. Check the file's separator and --ignore.")
    _refuse_unreadable(table, inputs, remedy=" Or leave the column out with --ignore.")
    return ColumnChoice(
        table=table,
        inputs=inputs,
        targets=targets,
        class_counts=class_counts,
        coded_classes=coded_classes,
        left_out=left_out,
        warnings=[*warnings, *leakage_warnings(table, inputs, targets, class_targets)],
        series=series,
    )


def _choose_series(
    table: Table, targets: list[int], others: list[int], inputs: list[int], warnings: list[str]
) -> SeriesChoice | None:
    """`others` are all columns that were not asked to be left out: an id may be the time."""
    layout = find_time_layout(table, targets, others, inputs, warnings)
    if layout is None:
        return None
    keys = require(table, layout.lags.key_columns)
    return choose_lags(table, layout, targets, [column for column in inputs if column not in keys])


def _refuse_unreadable(table: Table, columns: Sequence[int], remedy: str) -> None:
    for column in columns:
        if column in table.faults:
            raise DataError(table.faults[column] + remedy)
