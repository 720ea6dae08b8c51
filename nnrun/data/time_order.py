"""Recognises rows that run in time, by a date column or by columns of years, months, days and so on."""

import math
import re
from collections.abc import Collection, Iterator
from typing import NamedTuple

import numpy as np

from nnrun.arrays import Array
from nnrun.data.table import Table

LEAST_DATED_FRACTION = 0.9  # of the rows
MOST_REVERSALS = 0.26  # of the steps from row to row: stacked series of four times each turn back at a quarter
LEAST_DEVIATIONS = 4  # by which the steps in one direction outnumber those of shuffled rows
LEAST_CORRELATION = 0.98  # of time with position, in a log whose neighbouring rows are often swapped
LEAST_TIMES = 4  # fewer are labels of batches
CALENDAR_YEARS = (1800, 2200)  # a column within these may hold years, whatever its name
MOST_YEAR_COLUMNS = 4  # that are tried, the likeliest first: each takes a search of the other columns
MOST_GUESSED_COLUMNS = 200  # among more, only names count: reading them all would be slow
PEEKED_ROWS = 64  # enough to rule out most columns without reading them
_BIRTH = re.compile(r"birth|(?<![a-z])(dob|born)(?![a-z])", re.IGNORECASE)
_WORD = re.compile(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])")
_YEAR_NAMES = frozenset({"year", "yr", "yyyy", "yy"})
_MONTHS = ("jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec")


class CalendarUnit(NamedTuple):
    names: tuple[str, ...]
    most: int
    # Under any name, a column may be this unit if its largest value lies in this range.
    telling_maxima: range = range(0)


# The parts of a year, from the longest down.
UNITS = (
    CalendarUnit(("quarter", "qtr"), 4),
    CalendarUnit(("month", "mon", "mnth", "mth", "mo", "mm"), 12, range(12, 13)),
    CalendarUnit(("week", "wk"), 53),
    CalendarUnit(("day", "dy", "dd", "doy", "dayofyear"), 366, range(28, 32)),
    CalendarUnit(("hour", "hr", "hh"), 24, range(23, 25)),
    CalendarUnit(("minute", "min"), 59),
)


class TimeOrder(NamedTuple):
    columns: list[int]
    times: Array  # a number for each row, larger for later ones
    reversals: float  # the fraction of the steps from row to row that go against the others


def find_time_order(table: Table, targets: Collection[int], is_declared: bool = False) -> TimeOrder | None:
    """The time by which the rows run, in either direction, as one series or several stacked ones; None if by none.

    `targets` are columns of `table`. With `is_declared`, the config says that the rows are in order, so a few will do.
    """
    columns = [column for column, name in enumerate(table.names) if column not in targets and not _BIRTH.search(name)]
    dates = [([column], table.cells[:, column]) for column in columns if table.kinds[column] == "date"]
    is_sorted_by_target = any(reversals(table.cells[:, column]) == 0 for column in targets)
    orders = []
    for time_columns, cells in [*dates, *_calendar_times(table, columns, is_declared)]:
        if np.isnan(cells).mean() > 1 - LEAST_DATED_FRACTION:
            continue
        times = _filled(cells)
        order = TimeOrder(time_columns, times, reversals(times))
        is_sorted = order.reversals == 0
        if (is_declared and is_sorted) or _runs_in_time(times, is_sorted_by_target and not is_sorted):
            orders.append(order)
    return min(orders, key=lambda order: order.reversals, default=None)


def _filled(times: Array) -> Array:
    """A row with no time takes that of the row above, or at the top the first that there is."""
    is_known = ~np.isnan(times)
    filled: Array = times[np.maximum.accumulate(np.where(is_known, np.arange(len(times)), is_known.argmax()))]
    return filled


def _steps(values: Array) -> tuple[int, int]:
    """How often the values rise from a row to the next, and how often they fall."""
    return int((values[1:] > values[:-1]).sum()), int((values[1:] < values[:-1]).sum())


def reversals(values: Array) -> float:
    """0 for sorted values, and about 0.5 for shuffled ones. 1 for constant ones, which have no direction."""
    rises, falls = _steps(values)
    return min(rises, falls) / (rises + falls) if rises + falls else 1.0


def _correlation(times: Array) -> float:
    """The size of the correlation between the times' ranks and their positions."""
    _, ranks = np.unique(times, return_inverse=True)
    return abs(float(np.corrcoef(ranks, np.arange(len(ranks)))[0, 1])) if ranks.any() else 0.0


def _runs_in_time(times: Array, may_follow_target: bool) -> bool:
    """With `may_follow_target` the rows are sorted by a target, whose trend alone would roughly sort the times."""
    if len(np.unique(times)) < LEAST_TIMES:
        return False
    rises, falls = _steps(times)
    deviation = math.sqrt((rises + falls) / 3)  # of rises - falls, in shuffled rows
    is_directed = reversals(times) <= MOST_REVERSALS and abs(rises - falls) >= LEAST_DEVIATIONS * deviation
    correlation = _correlation(times)
    if correlation >= LEAST_CORRELATION and may_follow_target:
        return False
    # Long runs of equal times are as unlikely in shuffled rows as many steps in one direction are.
    has_rows_enough = len(times) >= 2 * LEAST_DEVIATIONS**2
    return is_directed or (has_rows_enough and (correlation >= LEAST_CORRELATION or not (rises and falls)))


def _calendar_times(table: Table, columns: list[int], is_declared: bool) -> Iterator[tuple[list[int], Array]]:
    """For each column of years, the columns that divide it, and a number that sorts as they do together."""
    if table.shape:
        return
    peeked = table.cells[:PEEKED_ROWS]
    lowest, highest = np.fmin.reduce(peeked), np.fmax.reduce(peeked)
    is_year_like = (lowest >= CALENDAR_YEARS[0]) & (highest <= CALENDAR_YEARS[1])
    named = [column for column in columns if _YEAR_NAMES & name_words(table.names[column])]
    years = sorted({*named, *(column for column in columns if is_year_like[column])})
    years.sort(key=lambda column: (not is_year_like[column], column not in named))
    for year in years[:MOST_YEAR_COLUMNS]:
        times = _whole_numbers(table, year)
        if times is None or min(_steps(times)) > MOST_REVERSALS * len(times):
            continue
        used = [year]
        for unit in UNITS:
            others = [column for column in columns if column not in used and not highest[column] > unit.most]
            if finer := _divided(table, times, unit, others, may_guess=len(used) > 1 or unit.most == len(_MONTHS)):
                used.append(finer[0])
                times = finer[1]
        # Years alone, with many rows to each, are as often a property of the rows, such as a car's model year.
        is_annual = name_words(table.names[year]) <= _YEAR_NAMES and (is_declared or np.diff(times).all())
        if len(used) > 1 or (is_annual and name_words(table.names[year])):
            yield used, times


def _divided(
    table: Table, times: Array, unit: CalendarUnit, columns: list[int], may_guess: bool
) -> tuple[int, Array] | None:
    """The first of `columns` that divides `times` into this unit and keeps their order, and the finer times."""
    for column in columns:
        is_named = not name_words(table.names[column]).isdisjoint(unit.names)
        if not (is_named or (may_guess and unit.telling_maxima and len(columns) <= MOST_GUESSED_COLUMNS)):
            continue
        values = _whole_numbers(table, column)
        if values is None or np.nanmin(values) < 0 or np.nanmax(values) > unit.most:
            continue
        if is_named or int(np.nanmax(values)) in unit.telling_maxima:
            finer = times * (unit.most + 1) + values
            is_constant = np.nanmin(values) == np.nanmax(values)
            keeps_order = reversals(finer) <= MOST_REVERSALS or (is_constant and reversals(times) == 1)
            if keeps_order or (is_named and _correlation(finer) >= LEAST_CORRELATION):
                return column, finer
    return None


def name_words(name: str) -> set[str]:
    """The words of a name such as `arrival_year` or `ArrivalYear`."""
    return {word.lower() for word in _WORD.findall(name)}


def _whole_numbers(table: Table, column: int) -> Array | None:
    """The column as float64, with the names of months as 1 to 12. None if it holds anything else."""
    values = table.cells[:, column].astype(np.float64)
    if column in table.levels:
        numbers = [level_number(level) for level in table.levels[column]]
        if None in numbers:
            return None
        values = np.array([*numbers, np.nan])[np.nan_to_num(values, nan=-1).astype(np.int64)]
    known = values[~np.isnan(values)]
    return values if len(known) and (known == known.round()).all() else None


def level_number(level: str) -> float | None:
    if level.isdecimal():
        return float(level)
    start = level[:3].lower()
    return _MONTHS.index(start) + 1 if start in _MONTHS else None
