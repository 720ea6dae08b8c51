"""Scores forecasts by their horizon, beside the last value, the last season and a linear model.

A run starts at a scored row, and reads no target from that row's time on. Other inputs are taken as known.
"""

import math
from collections.abc import Iterator
from typing import Any

import numpy as np

from nnrun.arrays import Array
from nnrun.data.series.feedback import RawPredictor, RunStep, fed_inputs, known_targets, run_side_by_side
from nnrun.data.series.timeline import NO_ROW, Timeline
from nnrun.model import Model

HORIZONS = (1, 7, 24)  # a step, a week of days and a day of hours
DRIVEN_HORIZONS = (100, 500)  # where inputs drive the target, a long free run still means something
# Step h is scored on at most this many rows over h, so that 500 steps cost at most seven times as much as one.
MOST_ROWS = 200_000
LEAST_RUNS = 10  # fewer give no score
LEAST_SEASON = 4  # steps, for a lag to pass as one
SKILL_BLOCKS = 20  # stretches of rows, whose mean errors are nearly independent
LEAST_SKILL_DEVIATIONS = 2


class ForecastScorer:
    """`rows` are those of the timeline that are scored."""

    def __init__(self, model: Model, timeline: Timeline, rows: Array) -> None:
        self.model = model
        self.timeline = timeline
        self.rows = rows
        self.fed = fed_inputs(model.encoder)
        fed_targets = sorted({fed_input.target for fed_input in self.fed})
        self.targets = [index for index in fed_targets if not model.encoder.targets[index].classes]
        self.known = known_targets(model.encoder, timeline)
        self.truth = np.full_like(self.known, np.nan)  # of the scored rows only
        self.truth[rows] = self.known[rows]
        can_start = ~np.isnan(self._known_before(rows, 1)[:, fed_targets]).any(axis=1)
        self.first_rows = np.random.default_rng(0).permutation(rows[can_start])
        is_scored = np.zeros(len(self.known), bool)
        is_scored[rows] = True
        self._is_scored = np.append(is_scored, False)  # for NO_ROW

    def _known_before(self, rows: Array, steps: int) -> Array:
        earlier = self.timeline.positions.shifted(rows, -steps)
        return np.where(earlier[:, None] == NO_ROW, np.nan, self.known[earlier])

    def reaches(self, horizon: int) -> bool:
        """Whether enough runs are still among the scored rows at this step."""
        ends = self.timeline.positions.shifted(self.first_rows, horizon - 1)
        return bool(self._is_scored[ends].sum() >= max(LEAST_RUNS, len(self.first_rows) / 2))

    def run(self, horizon: int, predict: RawPredictor | None = None, starts: Array | None = None) -> Iterator[RunStep]:
        """By default, the model's runs from all first rows."""
        first_rows = self.first_rows if starts is None else starts
        predict = predict or self.model.mean_outputs
        return run_side_by_side(self.model.encoder, predict, self.timeline, first_rows, horizon, MOST_ROWS)

    def season(self) -> int | None:
        """Of the calendar's seasons, or else the lags, the one that repeats best before the scored rows."""
        lags = self.timeline.lags
        times = self.timeline.positions.times
        earlier_rows = np.flatnonzero(times < times[self.rows].min())[-MOST_ROWS:]

        def error(steps: int) -> float:
            changes = (self.known[earlier_rows] - self._known_before(earlier_rows, steps))[:, self.targets[0]]
            changes = changes[~np.isnan(changes)]
            return float(np.mean(changes**2)) if len(changes) > len(earlier_rows) / 2 else math.inf

        seasons = lags.time.seasons() if lags.time else []
        if not seasons:
            long_lags = sorted({fed_input.lag for fed_input in self.fed if fed_input.lag >= LEAST_SEASON})
            seasons = [lag for lag in long_lags if error(lag) < min(error(lag // 2), error(lag + 1))]
        return min(seasons, key=error, default=None)

    @np.errstate(over="ignore", invalid="ignore")  # a forecast from a huge input has an infinite error
    def scores(self, linear: RawPredictor | None) -> dict[str, Any] | None:
        """The `forecast` of a split's metrics. None if no number is fed back, or there are too few rows."""
        if not self.targets or not self.reaches(1):
            return None
        encoder = self.model.encoder
        season = self.season()
        is_driven = bool(encoder.future_inputs(max(HORIZONS)))
        wanted = {*HORIZONS, *(DRIVEN_HORIZONS if is_driven else ()), season or 1}
        horizons = [horizon for horizon in sorted(wanted) if self.reaches(horizon)]
        linear_steps = self.run(horizons[-1], linear) if linear else ()
        linear_answers = {step.horizon: step.answers for step in linear_steps if step.horizon in horizons}
        entries: list[dict[str, Any]] = []
        for step in self.run(horizons[-1]):
            if step.horizon in horizons:
                entries += self._entries(step, season, linear_answers.get(step.horizon))
        if not entries:
            return None
        return {"season": season, "known_inputs": encoder.future_inputs(horizons[-1]), "horizons": entries}

    def _entries(self, step: RunStep, season: int | None, linear: Array | None) -> Iterator[dict[str, Any]]:
        """For each target, the RMSE of each forecaster on the same rows."""
        last_values = self._known_before(step.rows, step.horizon)
        forecasts = {"rmse": step.answers, "last_value": last_values}
        if season:
            last_seasons = self._known_before(step.rows, season * math.ceil(step.horizon / season))
            forecasts["last_season"] = np.where(np.isnan(last_seasons), last_values, last_seasons)
        if linear is not None:
            forecasts["linear"] = linear
        for index in self.targets:
            truth = self.truth[step.rows, index]
            is_scored = ~np.isnan(truth)
            if is_scored.sum() >= LEAST_RUNS:
                errors = {name: (values[:, index] - truth)[is_scored] for name, values in forecasts.items()}
                entry = {"target": self.model.targets[index], "steps": step.horizon, "rows": int(is_scored.sum())}
                yield entry | {name: float(np.sqrt(np.mean(values**2))) for name, values in errors.items()}

    def beats_last_value(self) -> bool | None:
        """One step ahead, over all targets. None where the model's lead may be luck."""
        rows = self.first_rows[:MOST_ROWS]
        rows = rows[np.argsort(self.timeline.positions.times[rows], kind="stable")]
        (step,) = self.run(1, starts=rows)
        truth = self.truth[step.rows][:, self.targets]
        naive_errors = (self._known_before(step.rows, 1)[:, self.targets] - truth) ** 2
        errors = (step.answers[:, self.targets] - truth) ** 2
        with np.errstate(all="ignore"):
            gains = np.nan_to_num((naive_errors - errors) / np.nanmean(naive_errors, axis=0)).mean(axis=1)
            by_block = np.array([block.mean() for block in np.array_split(gains, min(SKILL_BLOCKS, len(gains)))])
            if not gains.mean() > 0:
                return False
        standard_error = by_block.std(ddof=1) / math.sqrt(len(by_block))
        return True if by_block.mean() > LEAST_SKILL_DEVIATIONS * standard_error else None
