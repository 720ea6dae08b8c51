"""Places a table's rows in time, and gives it a column for each lag. The rows stay in the file's order."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from nnrun import limits
from nnrun.arrays import Array
from nnrun.data import cells
from nnrun.data.series.lags import Lags
from nnrun.data.series.time_axis import JITTER, TimeAxis
from nnrun.data.table import Table
from nnrun.errors import DataError, counted

NO_ROW = -1
SERIES_GAP = 2**32  # steps from the end of one series to the start of the next: more than any lag or forecast
# Rows whose lags met an empty target are used only where fewer than this fraction of the rows would be left without.
LEAST_INTACT_FRACTION = 0.5


@dataclass(frozen=True, eq=False)
class Positions:
    """Where each row lies on one line of whole steps, which holds all the series, far apart."""

    steps: Array  # by row
    order: Array  # the rows, by rising step
    times: Array  # by row, comparable between series; with no time column, the fraction of its series that has passed

    @cached_property
    def _sorted_steps(self) -> Array:
        return np.asarray(self.steps[self.order])

    def shifted(self, rows: Array | slice, steps: int) -> Array:
        """For each of `rows`, the row so many steps later; NO_ROW where its series has none at that time."""
        wanted = self.steps[rows] + steps
        places = np.searchsorted(self._sorted_steps, wanted).clip(max=len(self.order) - 1)
        return np.where(self._sorted_steps[places] == wanted, self.order[places], NO_ROW)

    def last_rows(self) -> Array:
        """The latest row of each series."""
        return np.asarray(self.order[np.diff(self._sorted_steps, append=np.inf) >= SERIES_GAP])

    def latest_before(self, is_marked: Array) -> Array:
        """For each row, the nearest marked row before it on the line, or NO_ROW."""
        places = np.where(is_marked[self.order], np.arange(len(self.order)), NO_ROW)
        earlier = np.maximum.accumulate(np.append(NO_ROW, places))[:-1]
        rows = np.empty_like(self.order)
        rows[self.order] = np.where(earlier == NO_ROW, NO_ROW, self.order[earlier])
        return rows


@dataclass(frozen=True, eq=False)
class Timeline:
    table: Table  # the file's columns, then the lagged ones
    lags: Lags
    positions: Positions
    has_past: Array  # by row: whether there is a row at each of its lags
    is_intact: Array  # and whether those rows hold their targets
    is_bridged: Array  # or else, whether `_bridge` has filled each gap

    def usable_rows(self, notes: list[str]) -> Array:
        """The rows that can train or score one step ahead, oldest first. What is left out is added to `notes`."""
        source = self.table.source
        usable = self.is_intact
        if usable.sum() < LEAST_INTACT_FRACTION * self.is_bridged.sum():
            usable = self.is_bridged
            notes.append(f"The target has many gaps in {source}, so its lags are interpolated between earlier values.")
        if not usable.any():
            raise DataError(
                f"{source}: no row has the {counted(self.lags.longest, 'step')} of past that the lags need. "
                "Give longer unbroken series, or shorter lags."
            )
        if short := int((~self.has_past).sum()):
            notes.append(f"Left out {counted(short, 'row')} with too short a past in {source}.")
        if after_gap := int((self.has_past & ~usable).sum()):
            notes.append(f"Left out {counted(after_gap, 'row')} whose lags meet an empty target in {source}.")
        rows = np.flatnonzero(usable)
        return rows[np.argsort(self.positions.times[rows], kind="stable")]


def series_numbers(table: Table, name: str | None) -> Array:
    """By row, a number that is the same within a series."""
    if name is None:
        return np.zeros(table.rows)
    (column,) = cells.require(table, [name])
    numbers = table.cells[:, column].astype(np.float64)
    if (is_missing := np.isnan(numbers)).any():
        raise DataError(f"{table.place(int(is_missing.argmax()), column)}: this row has no series. Fill it in.")
    return numbers


def find_positions(table: Table, time: TimeAxis | None, series_name: str | None) -> Positions:
    """Each interval is rounded to whole steps by itself, so a logger's drift never adds up to a hole."""
    series = series_numbers(table, series_name)
    times = time.times(table) if time else np.arange(table.rows, dtype=np.float64)
    order = np.lexsort((times, series))
    is_same_series = np.diff(series[order]) == 0
    if time is None:
        intervals = np.ones(len(is_same_series))
        _, firsts, members, sizes = np.unique(series[order], return_index=True, return_inverse=True, return_counts=True)
        times[order] = (np.arange(table.rows) - firsts[members] + 1) / sizes[members]
    else:
        intervals = time.steps_between(times[order[:-1]], times[order[1:]])
        is_repeat = is_same_series & (np.diff(times[order]) == 0)
        _refuse_repeats(table, time, order, is_repeat, has_series=series_name is not None)
        _refuse_shorter_step(table, time, intervals[is_same_series])
    whole_steps = np.where(is_same_series, np.round(intervals).clip(1, SERIES_GAP - 1), SERIES_GAP)
    steps = np.zeros(table.rows, np.int64)
    steps[order[1:]] = np.cumsum(whole_steps.astype(np.int64))
    return Positions(steps, order, times)


def _refuse_repeats(table: Table, time: TimeAxis, order: Array, is_repeat: Array, has_series: bool) -> None:
    if not is_repeat.any():
        return
    first, second = order[int(is_repeat.argmax()) :][:2].tolist()
    columns = cells.require(table, time.columns)
    row = table.take(slice(second, second + 1))
    written = " ".join(cells.category_text(cells.as_typed(row, column).tolist()[0]) for column in columns)
    other = f"row {first + 1}" if table.lines is None else f"line {table.lines[first]}"
    remedies = ["Remove one of the rows."]
    if not has_series:
        remedies.append("If the file holds several series, name their column in `data.series`.")
    if time.step_unit == "second" and time.step <= 3600:
        remedies.append("If the clocks went back, write the times in UTC or with their zone.")
    raise DataError(f"{table.place(second, columns[0])}: the time {written} is on {other} too. {' '.join(remedies)}")


def _refuse_shorter_step(table: Table, time: TimeAxis, intervals: Array) -> None:
    """A stray early row counts as the next step. Many of them are data of another frequency."""
    if (intervals < 1 - 2 * JITTER).sum() > len(intervals) / 4 or (intervals < 1 - JITTER).sum() > len(intervals) / 2:
        raise DataError(
            f"{table.source}: the rows are closer in time than the model's step of {time.describe_step()}. "
            "Resample them to that step."
        )


def make_timeline(table: Table, lags: Lags, targets: Collection[str]) -> Timeline:
    """`targets` are the names of the columns whose empty cells are unknown answers, and not missing inputs."""
    positions = find_positions(table, lags.time, lags.series)
    sources = dict(zip(lags.by_column, cells.require(table, list(lags.by_column)), strict=True))
    width = len(table.names)
    if table.rows * (width + len(lags.columns)) * np.dtype(np.float64).itemsize > limits.TABLE_BYTES:
        raise DataError(
            f"{table.source}: with {counted(len(lags.columns), 'lagged column')}, the table is past the limit of "
            f"{limits.TABLE_BYTES >> 30} GiB. Use fewer lags or rows."
        )
    values = np.empty((table.rows, width + len(lags.columns)))
    values[:, :width] = table.cells
    has_past, is_intact, is_bridged = np.ones((3, table.rows), bool)
    for source, source_column in sources.items():
        present = values[:, source_column]
        is_open = source in targets and bool(np.isnan(present).any())
        bridges, known_from = _bridge(present, positions) if is_open else (present, positions.steps)
        for column, lagged in enumerate(lags.columns.values(), width):
            if lagged.source == source:
                earlier = positions.shifted(slice(None), -lagged.lag)
                is_known = (earlier != NO_ROW) & (known_from[earlier] < positions.steps)
                values[:, column] = np.where(is_known, bridges[earlier], np.nan)
                has_past &= earlier != NO_ROW
                is_bridged &= is_known
                is_intact &= is_known & (known_from[earlier] == positions.steps[earlier])
    lagged_table = _with_columns(table, values, lags, [sources[lagged.source] for lagged in lags.columns.values()])
    return Timeline(lagged_table, lags, positions, has_past, is_intact, is_bridged)


def _bridge(values: Array, positions: Positions) -> tuple[Array, Array]:
    """The values with their gaps filled, and by row the step from which that value is known: where its gap ends.

    A gap is interpolated; but between whole numbers, which may be classes, it takes the value that ends it.
    """
    is_known = ~np.isnan(values)
    known = positions.order[is_known[positions.order]]
    never = np.iinfo(np.int64).max
    if not len(known):
        return values, np.full(len(values), never)
    known_steps = positions.steps[known]
    following = np.searchsorted(known_steps, positions.steps)
    known_from = np.append(known_steps, never)[following]
    is_inside = positions.steps - np.append(-SERIES_GAP, known_steps)[following] < SERIES_GAP
    known_from[~(is_known | is_inside)] = never
    before = values[known].take(following - 1, mode="clip")
    after = values[known].take(following, mode="clip")
    keeps_after = is_known | ((before % 1 == 0) & (after % 1 == 0))
    return np.where(keeps_after, after, np.interp(positions.steps, known_steps, values[known])), known_from


def _with_columns(table: Table, values: Array, lags: Lags, sources: Sequence[int]) -> Table:
    """The table with these cells. Each new column is of the kind of its source."""
    new = dict(enumerate(sources, len(table.names)))
    by_column = {}
    for key in ("levels", "date_formats", "faults", "booleans"):
        entries = getattr(table, key)
        by_column[key] = entries | {column: entries[source] for column, source in new.items() if source in entries}
    kinds = [*table.kinds, *(table.kinds[source] for source in sources)]
    return replace(table, names=[*table.names, *lags.columns], kinds=kinds, cells=values, **by_column)
