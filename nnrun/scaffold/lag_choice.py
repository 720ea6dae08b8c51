"""Proposes lags for a series, by adding to a linear model the earlier value that explains most, while any does.

A lag's gain, given those before it, is its squared partial correlation with the target. It must pass Schwarz's
criterion. Only the rows that will train are read.
"""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.polynomial.legendre import legvander

from nnrun.arrays import Array
from nnrun.data.date_cycles import visible_cycles, waves
from nnrun.data.series.lags import Lags
from nnrun.data.series.timeline import NO_ROW, Positions, series_numbers
from nnrun.data.table import Table
from nnrun.data.wild_values import find_fences
from nnrun.scaffold.series_search import TimeLayout
from nnrun.scaffold.stepwise import Stepwise

TRAINING_FRACTION = 0.8
# These bound the time.
MOST_ROWS = 10_000
MOST_TARGETS, MOST_DRIVERS, MOST_PRESENT_VALUES = 8, 12, 200
MOST_CATEGORIES = 30  # of a text input, the first so many count

FIRST_LAGS = (1, 2, 3)  # of a target, always: a network may use what a line cannot
NEAR_LAGS, NEAR_DRIVER_LAGS = 30, 24  # each lag up to these is tried
ROWS_PER_LAG = 5  # a series must be this many times as long as a lag
MOST_CHOSEN = 24
LEAST_GAIN = 0.001  # of the squared error, for a lag to be worth an input
LEAST_FAR_GAIN = 0.02  # and for a far one to be worth the long past that every forecast will then need
KEY_PRICE = 3  # times what a parameter gains by chance; a season's waves are many, and each gains little
# A trend's squared t statistic. The price is high, since a random walk often looks as if it had one.
TREND_PRICE = 16
MOST_DRIVEN_ERROR = 0.25  # of the variance, for the linear model; a noisier series needs the care of the usual training
LEAST_KEPT_FRACTION = 0.6  # of the rows must still have their past, where there are holes
# The past must explain this much of what the present inputs leave. With no time column, grouped rows could mislead.
SERIES_GAIN, SERIES_GAIN_WITHOUT_TIME = 0.05, 0.75
LEAST_BATCH_ROWS = 3  # on average, for rows that share a value to count as a batch
# A target is logged only if its level changes by this factor, from the first of so many parts to the last.
LEAST_GROWTH, LEVEL_PARTS = 1.3, 5
# A column with one of these names may be a setting that was swept. The past must then beat a smooth curve in it.
UNSURE_TIMES, CURVE_DEGREE = ("t", "k", "s"), 8
CALENDAR_PERIODS = {"quarter": 4, "month": 12, "hour": 24, "hour_ending": 24}

Lag = tuple[int, int]  # a column, and the steps back


@dataclass(frozen=True)
class SeriesChoice:
    lags: Lags  # its time and series
    by_column: dict[int, list[int]]  # as in `data.lags`
    logs: list[int]  # the targets for `data.log`
    has_trend: bool
    is_driven: bool  # whether it is a system that follows the past of its inputs, with little noise and no calendar


class _Fit(NamedTuple):
    lags: list[Lag]
    lacks_trend: bool
    error: float  # as a fraction of the target's variance


def choose_lags(table: Table, layout: TimeLayout, targets: Sequence[int], inputs: Sequence[int]) -> SeriesChoice | None:
    """None if the past says too little. `inputs` hold neither the time nor the series."""
    if len(targets) > MOST_TARGETS:
        return None
    design = _Design(table, layout, targets, inputs)
    if len(design.rows) <= 2 * (design.present.shape[1] + len(FIRST_LAGS)):
        return None
    needed_gain = SERIES_GAIN if layout.lags.time or not inputs else SERIES_GAIN_WITHOUT_TIME
    if max(map(design.gain_of_past, targets)) < needed_gain:
        return None
    fits = [design.choose(target, has_trend=False) for target in targets]
    has_trend = any(fit.lacks_trend for fit in fits)
    if has_trend:  # some lags only stood in for it
        fits = [design.choose(target, has_trend=True) for target in targets]
    chosen = {lag for fit in fits for lag in fit.lags}
    chosen |= {(column, 0) for column, _ in chosen if column in inputs}
    columns = sorted({column for column, _ in chosen})
    by_column = {key: sorted(lag for column, lag in chosen if column == key) for key in columns}
    is_driven = (
        any(column in inputs for column in by_column)
        and all(table.kinds[column] == "number" for column in inputs)
        and not (has_trend or by_column.keys() - {*inputs, *targets})
        and max(fit.error for fit in fits) <= MOST_DRIVEN_ERROR
    )
    return SeriesChoice(layout.lags, by_column, design.logs, has_trend, is_driven)


class _Design:
    """The columns that the linear models choose from, on the latest training rows."""

    def __init__(self, table: Table, layout: TimeLayout, targets: Sequence[int], inputs: Sequence[int]) -> None:
        self.table = table
        self.layout = layout
        times = layout.positions.times
        drivers = [column for column in inputs if table.kinds[column] == "number"]
        self.values = {column: _tame(table, column) for column in (*targets, *drivers[:MOST_DRIVERS])}
        is_known = ~np.isnan([self.values[target] for target in targets]).any(axis=0)
        last_time = np.quantile(times[is_known], TRAINING_FRACTION) if is_known.any() else -np.inf
        rows = np.flatnonzero(is_known & (times <= last_time))
        self.logs = [target for target in targets if _grows_by_factors(table.cells[:, target], rows, layout.positions)]
        self.values |= {target: np.log(self.values[target]) for target in self.logs}
        _, series = np.unique(series_numbers(table, layout.lags.series), return_inverse=True)
        longest = int(len(rows) / (series.max() + 1) / ROWS_PER_LAG)

        self.lags = [(column, lag) for column in targets for lag in self._target_lags(column, rows, longest)]
        driver_lags = range(1, min(NEAR_DRIVER_LAGS, longest) + 1)
        self.lags += [(column, lag) for column in drivers[:MOST_DRIVERS] for lag in driver_lags]
        rows = self._with_past(rows, max((lag for _, lag in self.lags), default=1), series)
        self.rows = rows[np.argsort(times[rows], kind="stable")][-MOST_ROWS:]
        self.series = series[self.rows]
        self.earlier = {lag: layout.positions.shifted(self.rows, -lag) for _, lag in self.lags}
        self.present = np.column_stack([np.ones(len(self.rows)), *self._present_values(inputs)])[
            :, :MOST_PRESENT_VALUES
        ]
        past = list(self._past_values())
        # The squares of the nearest values show a dependence that has no slope.
        nearest = [index for index, (_, lag) in enumerate(self.lags) if lag in FIRST_LAGS]
        self.lags += [self.lags[index] for index in nearest]
        self.past = past + [(past[index] - past[index].mean()) ** 2 for index in nearest if len(self.rows)]

    def _target_lags(self, column: int, rows: Array, longest: int) -> list[int]:
        """The near ones, and those round each season: of the calendar, or else the strongest that the values show."""
        time = self.layout.lags.time
        seasons = time.seasons() if time else []
        if not seasons and longest > NEAR_LAGS:
            in_order = rows[np.argsort(self.layout.positions.steps[rows])][-MOST_ROWS:]
            seasons = [_strongest_period(self.values[column][in_order], longest)]
        lags = {*range(1, NEAR_LAGS + 1), *(lag for season in seasons for lag in (season, season + 1, 2 * season))}
        return sorted(lag for lag in lags if lag <= max(longest, 1))

    def _with_past(self, rows: Array, lag: int, series: Array) -> Array:
        steps = self.layout.positions.steps
        starts = np.full(series.max() + 1, steps.max())
        np.minimum.at(starts, series, steps)
        rows = rows[steps[rows] - starts[series[rows]] >= lag]
        return np.asarray(rows[self.layout.positions.shifted(rows, -1) != NO_ROW])

    def _present_values(self, inputs: Sequence[int]) -> Iterator[Array]:
        for column in inputs[:MOST_PRESENT_VALUES]:
            values = _tame(self.table, column)[self.rows]
            if column in self.table.levels:
                yield from (values == code for code in range(min(len(self.table.levels[column]), MOST_CATEGORIES)))
            else:
                yield _filled(values)

    def _past_values(self) -> Iterator[Array]:
        """For each of `lags`. A value that is absent is replaced by that of the lag before it."""
        nearer: dict[int, Array] = {}
        for column, lag in self.lags:
            values = np.where(self.earlier[lag] == NO_ROW, np.nan, self.values[column][self.earlier[lag]])
            nearer[column] = np.where(np.isnan(values), nearer.get(column, _filled(values)), values)
            yield nearer[column]

    def gain_of_past(self, target: int) -> float:
        """The fraction of the squared error that lags take off a model of the present inputs and the groups' levels."""
        present = np.column_stack([self.present, *self._curves(), *self._squares()])
        columns = np.column_stack([self.values[target][self.rows], present, *self.past])
        fit = Stepwise(columns - _group_means(columns, self._groups()))
        fit.add(range(1, 1 + present.shape[1]))
        before = fit.error
        candidates = np.arange(1 + present.shape[1], columns.shape[1])
        for _ in range(MOST_CHOSEN):
            gains = fit.gains(candidates)
            if gains.max() < self._chance_gain:
                break
            fit.add([candidates[gains.argmax()]])
        return 1 - fit.error / before if before else 0.0

    def _groups(self) -> Array:
        """By row, its series. With no time, its stretch over which an input is constant: that may be a batch."""
        if self.layout.lags.time is None:
            stretches = np.cumsum(np.diff(self.present[:, 1:], axis=0, prepend=self.present[:1, 1:]) != 0, axis=0)
            are_long = stretches[-1] * LEAST_BATCH_ROWS < len(self.rows)
            if are_long.any():
                return np.asarray(stretches[:, (stretches[-1] * are_long).argmax()])
        return np.asarray(self.series)

    def _curves(self) -> Iterator[Array]:
        time = self.layout.lags.time
        if time and time.step_unit == "number" and time.columns[0].lower() in UNSURE_TIMES:
            times = self.layout.positions.times[self.rows]
            yield legvander(np.interp(times, times[[0, -1]], [-1, 1]), CURVE_DEGREE)

    def _squares(self) -> Iterator[Array]:
        """A bent effect of an input that drifts would otherwise pass for the target's memory."""
        for values in self.present.T[1 : 1 + MOST_DRIVERS]:
            yield (values - values.mean()) ** 2

    @property
    def _chance_gain(self) -> float:
        """Schwarz's price of a parameter, and that of picking the best of many lags."""
        return (math.log(len(self.rows)) + math.log(len(self.lags))) / len(self.rows)

    def _key_blocks(self, truth: Array) -> Iterator[tuple[str, list[Array], int]]:
        """A time or series column that might be an input, the values that stand for it, and their freedom."""
        lags = self.layout.lags
        if lags.series is not None:
            yield lags.series, [_group_means(truth[:, None], self.series)[:, 0]], len(np.unique(self.series))
        for name, unit in zip(lags.time.columns, lags.time.units, strict=True) if lags.time else ():
            values = self.table.cells[self.rows, self.table.names.index(name)]
            if unit == "date":
                cycles = visible_cycles(values)
                block = [np.sin(wave.frequency * values + wave.phase) for cycle in cycles for wave in waves(cycle)]
            else:
                block = [values == value for value in range(1, CALENDAR_PERIODS.get(unit, 0))]
            if block:
                yield name, block, len(block)

    def choose(self, target: int, has_trend: bool) -> _Fit:
        truth = self.values[target][self.rows]
        blocks = list(self._key_blocks(truth))
        block_values = [values for _, block, _ in blocks for values in block]
        columns = np.column_stack([truth, *self.past, self.present, *block_values, self._trend()])
        fit = Stepwise(columns - columns.mean(axis=0))
        trend = columns.shape[1] - 1
        first_block = trend - len(block_values)
        first_lags = [lag for lag in ((target, steps) for steps in FIRST_LAGS) if lag in self.lags]
        fit.add([*(1 + self.lags.index(lag) for lag in first_lags), *range(1 + len(self.past), first_block)])
        fit.add([trend] if has_trend else [])
        chosen = list(first_lags)

        for name, block, freedom in blocks:
            trial = fit.copy()
            trial.add(range(first_block, first_block + len(block)))
            first_block += len(block)
            if trial.error < fit.error * math.exp(-freedom * KEY_PRICE / len(self.rows)):
                fit = trial
                chosen.append((self.table.names.index(name), 0))

        is_far = np.array([lag > NEAR_LAGS for _, lag in self.lags])
        least_gains = np.maximum(self._chance_gain, np.where(is_far, LEAST_FAR_GAIN, LEAST_GAIN))
        has_rows = np.array([self.earlier[lag] != NO_ROW for _, lag in self.lags])
        has_past = has_rows[[self.lags.index(lag) for lag in first_lags]].all(axis=0)
        for _ in range(MOST_CHOSEN):
            keeps_rows = (has_rows & has_past).mean(axis=1) >= LEAST_KEPT_FRACTION
            gains = fit.gains(1 + np.arange(len(self.lags))) * keeps_rows
            gains[gains < least_gains] = 0
            best = int(gains.argmax())
            if not gains[best]:
                break
            fit.add([1 + best])
            has_past &= has_rows[best]
            chosen.append(self.lags[best])
        return _Fit(chosen, lacks_trend=fit.gains(np.array([trend]))[0] * len(self.rows) > TREND_PRICE, error=fit.error)

    def _trend(self) -> Array:
        """What `data.trend` would add; zeros where it cannot."""
        time = self.layout.lags.time
        if not (time and time.can_trend):
            return np.zeros(len(self.rows))
        return _filled(self.table.cells[self.rows, self.table.names.index(time.columns[0])])


def _grows_by_factors(values: Array, rows: Array, positions: Positions) -> bool:
    """Whether the level moves far over these rows, and the changes are likelier as ratios than as differences."""
    earlier = positions.shifted(rows, -1)
    rows = rows[(earlier != NO_ROW) & ~np.isnan(values[earlier])]
    if len(rows) < LEVEL_PARTS or np.nanmin(values) <= 0:
        return False
    rows = rows[np.argsort(positions.times[rows], kind="stable")]
    after = values[rows].astype(np.float64)
    before = values[positions.shifted(rows, -1)]
    first, *_, last = (np.median(part) for part in np.array_split(np.log(after), LEVEL_PARTS))
    geometric_mean = np.exp(np.log(after).mean())
    are_ratios_likelier = np.std(np.log(after / before)) < np.std((after - before) / geometric_mean)
    return bool(abs(last - first) > math.log(LEAST_GROWTH) and are_ratios_likelier)


def _group_means(columns: Array, groups: Array) -> Array:
    """For each row, the means of its group's rows."""
    sums = np.zeros((groups.max() + 1, columns.shape[1]))
    np.add.at(sums, groups, columns)
    return np.asarray(sums[groups] / np.bincount(groups)[groups, None])


def _tame(table: Table, column: int) -> Array:
    """The column, with NaN for wild values."""
    values = table.cells[:, column].astype(np.float64)
    fences = find_fences(values[:, None]).get(0)
    return np.where(fences.exclude(values), np.nan, values) if fences else values


def _filled(values: Array) -> Array:
    is_missing = np.isnan(values)
    return np.where(is_missing, 0 if is_missing.all() else values[~is_missing].mean(), values)


def _strongest_period(values: Array, longest: int) -> int:
    """Past the near lags, the one at which the values, less their trend, are most like themselves."""
    steps = np.arange(len(values))
    detrended = values - np.polyval(np.polyfit(steps, values, 1), steps)
    spectrum = np.abs(np.fft.rfft(detrended, 2 * len(values))) ** 2
    covariances = np.fft.irfft(spectrum)[: longest + 1]
    # A peak, and not the slow decay from lag 0: each is measured from the lowest point before it.
    heights = covariances - np.minimum.accumulate(covariances)
    return NEAR_LAGS + int(heights[NEAR_LAGS:].argmax())
