"""Finds the columns that put a table's rows on a regular line of time, in one series or several."""

from collections.abc import Iterator, Sequence
from itertools import chain, combinations, islice
from typing import NamedTuple

import numpy as np

from nnrun.arrays import Array
from nnrun.data.cells import are_whole
from nnrun.data.series.lags import Lags
from nnrun.data.series.time_axis import fit_time_axis
from nnrun.data.series.time_columns import find_units, holds_periods, read_times
from nnrun.data.series.timeline import SERIES_GAP, Positions, find_positions, series_numbers
from nnrun.data.table import Table
from nnrun.data.time_order import MOST_REVERSALS, UNITS, find_time_order, name_words, reversals
from nnrun.errors import DataError

TIME_WORDS = frozenset(
    {"t", "k", "time", "timestamp", "date", "step", "timestep", "tick", "period", "year", "s", "sec", "seconds", "ms"}
).union(*(unit.names[:1] for unit in UNITS))
COUNTER_WORDS = frozenset({"sample", "scan", "frame", "cycle"})
LEAST_ROWS = 40  # fewer cannot tell a series from chance
LEAST_ROWS_PER_SERIES = 12
LEAST_UNBROKEN_FRACTION = 0.7  # of the rows have one a step before them; with fewer, lags would leave few rows
# Shuffled rows with holes are a random part of a table. The rows to predict are then its other parts, with no past.
LEAST_UNBROKEN_IF_SHUFFLED = 0.98
MOST_TRIED_TIMES, MOST_TRIED_SERIES = 4, 20  # each try sorts the rows
MOST_COLUMNS_WITHOUT_TIME = 8
STRAY_REPEAT_FRACTION = 0.01  # so few repeated times are faults in a series, and not the rows of an ordinary table


class TimeLayout(NamedTuple):
    lags: Lags  # with no lagged column yet
    positions: Positions


def find_time_layout(
    table: Table, targets: Sequence[int], others: Sequence[int], inputs: Sequence[int], notes: list[str]
) -> TimeLayout | None:
    """`others` are the columns that may hold the time or the series: the `inputs`, and those that look like ids.

    A series that has a fault is added to `notes`.
    """
    if table.rows < LEAST_ROWS or table.shape:
        return None
    candidates = list(dict.fromkeys(_time_candidates(table, targets, others)))
    for columns in candidates[:MOST_TRIED_TIMES]:
        if layout := _layout_by(table, columns, [column for column in others if column not in columns], notes):
            return layout
    signals = [column for column in inputs if not _counts_rows(table, column)]
    if not candidates and _may_be_a_log(table, [*targets, *signals]):
        return TimeLayout(Lags(None, None, {}), find_positions(table, None, None))
    return None


def _time_candidates(table: Table, targets: Sequence[int], others: Sequence[int]) -> Iterator[tuple[int, ...]]:
    """The likeliest first."""
    named = [column for column in others if TIME_WORDS & name_words(table.names[column])]
    for date in (column for column in others if table.kinds[column] == "date"):
        yield (date,)
        if date + 1 in named:  # a time of day
            yield (date, date + 1)
    yield from ((column,) for column in others if holds_periods(table, column))
    order = find_time_order(table, targets)
    if order and set(order.columns) <= set(others):
        yield tuple(order.columns)
    yield from ((column,) for column in named if table.kinds[column] == "number")


def _layout_by(table: Table, columns: Sequence[int], others: Sequence[int], notes: list[str]) -> TimeLayout | None:
    try:
        _, time_numbers = np.unique(read_times(table, columns, find_units(table, columns)), return_inverse=True)
        series = None
        if _repeats_often(time_numbers):
            keys = [table.names[column] for column in _series_keys(table, others, time_numbers)]
            if len(keys) > 1:
                notes.append(f"If each {' and '.join(keys)} is a series, join the two columns to get lags proposed.")
            if len(keys) != 1:
                return None
            (series,) = keys
        time = fit_time_axis(table, columns, series_numbers(table, series))
    except DataError:  # they hold no regular time
        return None
    try:
        positions = find_positions(table, time, series)
    except DataError as error:
        notes.append(f"The rows look like a series, but no lags are proposed. {error}")
        return None
    steps = np.diff(positions.steps[positions.order])
    is_unbroken = steps == 1
    is_shuffled = reversals(positions.order) > MOST_REVERSALS
    is_sample = is_shuffled and is_unbroken[steps < SERIES_GAP].mean() < LEAST_UNBROKEN_IF_SHUFFLED
    if is_sample or is_unbroken.mean() < LEAST_UNBROKEN_FRACTION:
        return None
    return TimeLayout(Lags(time, series, {}), positions)


def _series_keys(table: Table, others: Sequence[int], time_numbers: Array) -> tuple[int, ...]:
    """The one column, or else the two, within whose values hardly a time repeats. Empty if there are none."""
    columns = [column for column in others if _may_name_series(table, column)][:MOST_TRIED_SERIES]
    for keys in islice(chain(combinations(columns, 1), combinations(columns, 2)), MOST_TRIED_SERIES):
        series = np.zeros(table.rows, np.int64)
        for column in keys:
            _, values = np.unique(table.cells[:, column], return_inverse=True)
            _, series = np.unique(series * table.rows + values, return_inverse=True)
        are_long = (series.max() + 1) * LEAST_ROWS_PER_SERIES <= table.rows
        if are_long and not _repeats_often(series * table.rows + time_numbers):
            return keys
    return ()


def _repeats_often(keys: Array) -> bool:
    return len(np.unique(keys)) < (1 - STRAY_REPEAT_FRACTION) * len(keys)


def _counts_rows(table: Table, column: int) -> bool:
    """As the number of a sample does. A setting that is swept in steps of 1 has another name."""
    is_named = bool(COUNTER_WORDS & name_words(table.names[column]))
    return is_named and bool((np.diff(table.cells[:, column]) == 1).all())


def _may_name_series(table: Table, column: int) -> bool:
    values = table.cells[:, column].astype(np.float64)
    return are_whole(values) and len(np.unique(values)) * LEAST_ROWS_PER_SERIES <= table.rows


def _may_be_a_log(table: Table, columns: Sequence[int]) -> bool:
    """With no time: whether it is a few signals, none of which the rows are sorted or grouped by.

    A lone column has nothing but its past to go by, so it may rise all the way.
    """
    are_signals = len(columns) <= MOST_COLUMNS_WITHOUT_TIME and all(
        table.kinds[column] == "number" for column in columns
    )
    return are_signals and (
        len(columns) == 1 or all(reversals(table.cells[:, column]) > MOST_REVERSALS for column in columns)
    )
