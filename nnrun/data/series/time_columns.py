"""Reads a time that is written in one column or several, and writes later times in the same way.

Each column has a *unit*. A time is a plain number if the only unit is `number`, and else seconds since 1970.
"""

import calendar
import re
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from nnrun.arrays import Array
from nnrun.data import cells
from nnrun.data.date_cycles import DAY
from nnrun.data.table import Table
from nnrun.data.time_order import CALENDAR_YEARS, UNITS, level_number, name_words
from nnrun.errors import DataError, listing

HOUR, MINUTE = 3600, 60
EPOCH_YEAR = 1970
_FIRST_UNITS = ("number", "date", "year", "yyyymm", "yyyymmdd")
# The units that may follow: the least and the greatest value of each. A day after no month is a day of the year.
_RANGES = {
    "quarter": (1, 4),
    "month": (1, 12),
    "day": (1, 366),
    "hour": (0, 23),
    "hour_ending": (1, 24),  # as meters count
    "minute": (0, 59),
    "second": (0, 60),
    "clock": (0, DAY),  # text such as 13:05, as seconds
}
TIME_UNITS = (*_FIRST_UNITS, *_RANGES)
_MONTHS_IN = {"year": 12, "quarter": 3, "month": 1}
_SECONDS_IN = {"date": 1, "day": DAY, "hour": HOUR, "hour_ending": HOUR, "minute": MINUTE, "second": 1, "clock": 1}
_NEXT_UNIT = {
    "year": "month",
    "month": "day",
    "yyyymm": "day",
    "date": "hour",
    "day": "hour",
    "yyyymmdd": "hour",
    "hour": "minute",
    "hour_ending": "minute",
    "minute": "second",
}
_CLOCK = re.compile(r"(\d\d?):(\d\d)(?::(\d\d))?", re.ASCII)
# Text that counts as `yyyymm`: 2024Q1, 2024-Q1, Q1 2024 and Mar 2024.
_PERIODS = (
    re.compile(r"(?P<year>\d{4})[ /-]?(?P<name>Q[1-4])", re.ASCII | re.IGNORECASE),
    re.compile(r"(?P<name>Q[1-4]|[a-z]{3,9})[ /-](?P<year>\d{4})", re.ASCII | re.IGNORECASE),
)


def find_units(table: Table, columns: Sequence[int]) -> tuple[str, ...]:
    """What each column holds, by its name or else by its place in year, month, day, hour, minute, second."""
    units = [_first_unit(table, columns[0], is_alone=len(columns) == 1)]
    for column in columns[1:]:
        words = name_words(table.names[column])
        unit = next((unit.names[0] for unit in UNITS if words.intersection(unit.names)), _NEXT_UNIT.get(units[-1], ""))
        if any(_CLOCK.fullmatch(level) for level in table.levels.get(column, ())):
            unit = "clock"
        elif unit == "hour" and (_column_numbers(table, column) == 24).any():
            unit = "hour_ending"
        units.append(unit)
    if units[1:] and (units[0] == "number" or not _RANGES.keys() >= set(units[1:]) or len(set(units)) < len(units)):
        raise DataError(
            f"{table.source}: {listing(repr(table.names[column]) for column in columns)} do not make a time. In "
            "`data.time`, give a year or a date first, then any of quarter, month, day, hour, minute and second."
        )
    return tuple(units)


def _first_unit(table: Table, column: int, is_alone: bool) -> str:
    if table.kinds[column] == "date":
        return "date"
    values = _column_numbers(table, column)
    values = values[~np.isnan(values)]
    if not cells.are_whole(values):
        return "number"
    if _lie_within(values, CALENDAR_YEARS) and not is_alone:
        return "year"
    for unit, months in (("yyyymm", values), ("yyyymmdd", values // 100)):
        is_calendar = _lie_within(months // 100, CALENDAR_YEARS) and _lie_within(months % 100, _RANGES["month"])
        if is_calendar and (unit == "yyyymm" or _lie_within(values % 100, (1, 31))):
            return unit
    return "number"


def _lie_within(values: Array, bounds: tuple[int, int]) -> bool:
    return bool(((values >= bounds[0]) & (values <= bounds[1])).all())


def holds_periods(table: Table, column: int) -> bool:
    """Whether its texts are all months or quarters, each with its year."""
    return column in table.levels and None not in map(_period_number, table.levels[column])


def _period_number(text: str) -> float | None:
    for pattern in _PERIODS:
        if period := pattern.fullmatch(text):
            name = period["name"]
            month = 3 * int(name[1]) - 2 if name[1].isdecimal() else level_number(name)
            return None if month is None else int(period["year"]) * 100 + month
    return None


def _text_number(text: str) -> float | None:
    """Of digits, a month's name, a period or a time of day."""
    if clock := _CLOCK.fullmatch(text):
        return int(clock[1]) * HOUR + int(clock[2]) * MINUTE + int(clock[3] or 0)
    return _period_number(text) or level_number(text)


def _column_numbers(table: Table, column: int) -> Array:
    numbers = [number for level in table.levels.get(column, ()) if (number := _text_number(level)) is not None]
    if numbers and len(numbers) == len(table.levels[column]):
        return cells.by_level(table, column, numbers)
    return cells.numbers(table, column)


def read_times(table: Table, columns: Sequence[int], units: Sequence[str]) -> Array:
    """Each row's time. A cell that is empty, or that its unit cannot hold, is an error that names it."""
    parts = {}
    for column, unit in zip(columns, units, strict=True):
        values = _column_numbers(table, column)
        least, most = _RANGES.get(unit, CALENDAR_YEARS if unit == "year" else (-np.inf, np.inf))
        is_wrong = ~(np.isfinite(values) & (values >= least) & (values <= most))
        if is_wrong.any():
            row = int(is_wrong.argmax())
            problem = "this row has no time" if np.isnan(values[row]) else f"{values[row]:g} is no {unit}"
            raise DataError(f"{table.place(row, column)}: {problem}. Correct it, or remove the row.")
        parts[unit] = values
    if "number" in parts:
        return parts["number"]
    if "yyyymmdd" in parts:
        parts["yyyymm"], parts["day"] = np.divmod(parts.pop("yyyymmdd"), 100)
    if "yyyymm" in parts:
        parts["year"], parts["month"] = np.divmod(parts.pop("yyyymm"), 100)
    if "month" in parts:
        parts.pop("quarter", None)
    months = np.zeros(table.rows)
    seconds = np.zeros(table.rows)
    for unit, values in parts.items():
        months += (values - _first_value(unit)) * _MONTHS_IN.get(unit, 0)
        seconds += (values - _first_value(unit)) * _SECONDS_IN.get(unit, 0)
    return month_starts(months) + seconds


def _first_value(unit: str) -> int:
    return EPOCH_YEAR if unit == "year" else _RANGES.get(unit, (0, 0))[0]


def months_of(seconds: Array) -> Array:
    """Whole months since 1970."""
    return (seconds // DAY).astype(np.int64).astype("datetime64[D]").astype("datetime64[M]").astype(np.int64)


def month_starts(months: Array) -> Array:
    """Seconds since 1970, from months since then."""
    return months.astype(np.int64).astype("datetime64[M]").astype("datetime64[s]").astype(np.float64)


def with_times(table: Table, columns: Sequence[int], units: Sequence[str], times: Array) -> Table:
    """A copy of the table whose rows have these times."""
    written = table.cells.astype(np.float64)
    levels = dict(table.levels)
    for column, unit in zip(columns, units, strict=True):
        values = times if unit == "number" else _calendar_part(times, unit, units)
        if column in levels:
            levels[column], values = _as_levels(levels[column], values, unit)
        written[:, column] = values
    return replace(table, cells=written, levels=levels)


def _calendar_part(times: Array, unit: str, units: Sequence[str]) -> Array:
    """What a column of this unit holds, where the time is written in these `units`."""
    months = months_of(times)
    years = months // 12 + EPOCH_YEAR
    time_of_day = times % DAY
    has_months = not {"month", "yyyymm", "yyyymmdd"}.isdisjoint(units)
    days = (times - month_starts(months if has_months else months - months % 12)) // DAY + 1
    year_and_month = years * 100 + months % 12 + 1
    parts: dict[str, Any] = {
        "date": times if len(units) == 1 else times - time_of_day,
        "year": years,
        "yyyymm": year_and_month,
        "yyyymmdd": year_and_month * 100 + days,
        "quarter": months % 12 // 3 + 1,
        "month": months % 12 + 1,
        "day": days,
        "hour": time_of_day // HOUR,
        "hour_ending": time_of_day // HOUR + 1,
        "minute": time_of_day % HOUR // MINUTE,
        "second": time_of_day % MINUTE,
        "clock": time_of_day,
    }
    return np.asarray(parts[unit])


def _as_levels(levels: list[str], values: Array, unit: str) -> tuple[list[str], Array]:
    """A text column's levels, with any new ones that `values` need; and each value's index among them."""
    levels = list(levels)
    indexes = {_text_number(level): index for index, level in enumerate(levels)}
    for value in sorted(set(values.tolist()) - indexes.keys()):
        indexes[value] = len(levels)
        levels.append(_level_text(value, unit, like=levels[0]))
    return levels, np.array([indexes[value] for value in values.tolist()])


def _level_text(value: float, unit: str, like: str) -> str:
    if unit == "clock":
        return str(np.datetime64(int(value), "s"))[-8:]
    if _period_number(like) is None:
        return cells.category_text(value)
    year, month = divmod(int(value), 100)
    return f"{year}Q{(month + 2) // 3}" if "q" in like.lower() else f"{calendar.month_abbr[month]} {year}"
