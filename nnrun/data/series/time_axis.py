"""The regular step of a table's times, and how many steps lie between two rows."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Literal

import numpy as np

from nnrun.arrays import Array
from nnrun.data import cells
from nnrun.data.date_cycles import CYCLES, DAY
from nnrun.data.series.time_columns import find_units, month_starts, months_of, read_times
from nnrun.data.table import Table
from nnrun.errors import DataError, listing

StepUnit = Literal["number", "second", "weekday", "month"]
WEEK = 7 * DAY
YEAR = CYCLES["season"].seconds
MONTH = YEAR / 12  # every run of calendar months rounds to as many of these
SHORTEST_MONTH, LONGEST_MONTH = 27.9 * DAY, 31.1 * DAY  # with an hour of daylight saving
# A step is regular if this fraction of the intervals lie so near to a whole number of steps. By chance, 0.7 would.
LEAST_REGULAR_FRACTION, JITTER = 0.85, 0.35
STEP_QUANTILES = (0.5, 0.1)  # of the intervals, tried in turn: the second serves where most times are absent
ROUND_STEP_TOLERANCE = 0.02  # a logger's mean interval of 59.97 s is a minute
LEAST_WEEKS_WITHOUT_WEEKENDS = 2


@dataclass(frozen=True)
class TimeAxis:
    columns: tuple[str, ...]
    units: tuple[str, ...]  # by column, from `time_columns.TIME_UNITS`
    date_format: str | None  # as seen in training, where the first column holds dates
    step: float
    step_unit: StepUnit  # `weekday` counts Monday to Friday

    @property
    def can_trend(self) -> bool:
        """Whether the first column rises evenly with the time, as 202412 and 202501 do not."""
        return self.units[0] in ("date", "year", "number")

    def times(self, table: Table) -> Array:
        """By row: a plain number, or seconds since 1970."""
        return read_times(table, cells.require(table, self.columns), self.units)

    @np.errstate(over="ignore")  # an infinite interval is only a long hole
    def steps_between(self, earlier: Array, later: Array) -> Array:
        """Not rounded."""
        intervals = later - earlier
        if self.step_unit == "weekday":
            days = np.round(intervals / DAY).astype(np.int64)
            next_days = _days(earlier + DAY)
            weekdays: Array = np.busday_count(next_days, next_days + days.astype("timedelta64[D]"))
            return weekdays / self.step
        return np.asarray(intervals / (self.step * (MONTH if self.step_unit == "month" else 1)))

    def after(self, times: Array, steps: Array) -> Array:
        """The times that lie so many whole steps later."""
        counts: Array = steps * self.step
        if self.step_unit == "weekday":
            days = np.busday_offset(_days(times), counts.astype(np.int64), roll="backward")
            return np.asarray(days.astype(np.int64) * DAY + times % DAY)
        if self.step_unit == "month":
            months = months_of(times)
            is_month_end = months_of(times + DAY) > months
            last_days = month_starts(months + counts + 1) - DAY + times % DAY
            same_days = month_starts(months + counts) + times - month_starts(months)
            same_days = np.minimum(same_days, last_days)
            return np.asarray(np.where(is_month_end, last_days, same_days))
        return np.asarray(times + counts)

    def seasons(self) -> list[int]:
        """The steps in a day, a week and a year, where they are several."""
        seconds = {"number": np.inf, "second": 1, "weekday": WEEK / 5, "month": MONTH}[self.step_unit] * self.step
        lengths = [round(period / seconds) for period in (DAY, WEEK, YEAR)]
        return [length for length in lengths if length > 1]

    def describe_step(self) -> str:
        """Such as `15 minutes`."""
        if self.step_unit == "number":
            return f"{self.step:g}"
        count, noun = self.step, str(self.step_unit)
        for name, length in (("minute", 60), ("hour", 3600), ("day", DAY)):
            if self.step_unit == "second" and self.step % length == 0:
                count, noun = self.step / length, name
        return f"{count:g} {noun}{'' if count == 1 else 's'}"


def _days(seconds: Array) -> Array:
    return (seconds // DAY).astype(np.int64).astype("datetime64[D]")


@np.errstate(over="ignore", invalid="ignore")  # intervals of wildly different sizes have no regular step
def fit_time_axis(table: Table, columns: Sequence[int], series: Array) -> TimeAxis:
    """`series` numbers each row's series. Times with no regular step are an error."""
    units = find_units(table, columns)
    axis = TimeAxis(
        columns=tuple(table.names[column] for column in columns),
        units=units,
        date_format=table.date_formats.get(columns[0], "") if units[0] == "date" else None,
        step=1.0,
        step_unit="number" if units == ("number",) else "second",
    )
    times = read_times(table, columns, units)
    order = np.lexsort((times, series))
    intervals = np.diff(times[order])[np.diff(series[order]) == 0]
    intervals = intervals[intervals > 0]
    if not len(intervals):
        return axis
    step = _regular_step(intervals)
    if step is None:
        raise DataError(
            f"{table.source}: the times in {listing(map(repr, axis.columns))} have no regular step, so a lag would "
            "have no meaning. Resample the rows; or sort them and remove `data.time`, so that lags count rows."
        )
    if axis.step_unit == "number":
        return replace(axis, step=step)
    months = round(step / MONTH)
    if months and SHORTEST_MONTH <= step / months <= LONGEST_MONTH and _follows_months(intervals, step, months):
        return replace(axis, step=float(months), step_unit="month")
    if step == DAY and _skips_weekends(times):
        return replace(axis, step_unit="weekday")
    return replace(axis, step=step)


def _regular_step(intervals: Array) -> float | None:
    for quantile in STEP_QUANTILES:
        guess = np.quantile(intervals, quantile, method="lower")
        counts = np.round(intervals / guess)
        step = float(intervals[counts == 1].mean())
        counts = np.maximum(np.round(intervals / step), 1)
        if (np.abs(intervals / step - counts) <= JITTER).mean() >= LEAST_REGULAR_FRACTION:
            is_exact = np.isclose(intervals, guess).mean() >= quantile
            return float(f"{guess:.12g}") if is_exact else _round_step(step)
    return None


def _round_step(step: float) -> float:
    """The round number, or round length of time, that a mean interval stands for."""
    candidates = [round(step / length) * length for length in (DAY, 3600, 60)] + [float(f"{step:.2g}")]
    return float(next((near for near in candidates if abs(near / step - 1) <= ROUND_STEP_TOLERANCE), step))


def _follows_months(intervals: Array, step: float, months: int) -> bool:
    """Calendar months differ in length, as steps of four weeks do not. A few years may all have 365 days."""
    single = intervals[np.round(intervals / step) == 1]
    return bool(np.ptp(single) >= DAY / 2 or abs(step - months * MONTH) < DAY)


def _skips_weekends(times: Array) -> bool:
    return bool(np.ptp(times) >= LEAST_WEEKS_WITHOUT_WEEKENDS * WEEK and np.is_busday(_days(times)).all())
