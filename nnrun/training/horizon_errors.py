"""Measures how a model's errors grow with the horizon, on rows that did not fit the networks which forecast them."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from nnrun.arrays import Array
from nnrun.data.series.timeline import Timeline
from nnrun.intervals import Calibration, HorizonErrors, noise_scales
from nnrun.model import Model
from nnrun.scoring.forecast_scores import ForecastScorer
from nnrun.training.fitting import Trainer

HORIZONS = (1, 2, 3, 4, 6, 8, 12, 16, 24, 32, 48, 64, 96, 128, 192, 256)
COVERAGES = np.array([0, 0.1, 0.3, 0.5, 0.6, 0.7, 0.8, 0.85, 0.9, 0.925, 0.95, 0.975, 0.99, 0.995, 0.999, 1])
MOST_RUNS = 2000  # over all folds, which bounds the time
# Overlapping runs share their errors. A horizon is measured only where the rows hold so many runs end to end.
LEAST_SEPARATE_RUNS = 10


class _Errors(NamedTuple):
    """By run, of one fold at one horizon."""

    horizon: int
    sizes: Array
    first_scales: Array  # the noise scale at the run's first row


def with_horizon_errors(model: Model, trainer: Trainer, timelines: dict[str, Timeline]) -> dict[str, Calibration]:
    """The model's intervals, with the errors by horizon of each target that is fed back."""
    if not model.intervals or not timelines:
        return model.intervals
    return with_scorers_errors(model, list(_held_out_scorers(model, trainer, timelines)))


def with_scorers_errors(model: Model, scorers: list[ForecastScorer]) -> dict[str, Calibration]:
    """Likewise, from scorers whose networks were not fitted to their rows."""
    longest = sum(len(scorer.first_rows) for scorer in scorers) / LEAST_SEPARATE_RUNS
    samples: dict[str, list[_Errors]] = defaultdict(list)  # by target
    for scorer in scorers:
        horizons = [horizon for horizon in HORIZONS if horizon <= longest and scorer.reaches(horizon)]
        if horizons and scorer.targets:
            for name, errors in _run_errors(scorer, model.intervals, horizons, MOST_RUNS // len(scorers)):
                samples[name].append(errors)
    return {name: replace(fitted, by_horizon=_quantiles(samples[name])) for name, fitted in model.intervals.items()}


def _run_errors(
    scorer: ForecastScorer, intervals: dict[str, Calibration], horizons: list[int], runs: int
) -> Iterator[tuple[str, _Errors]]:
    """Each with its target's name."""
    encoder = scorer.model.encoder
    first_rows = scorer.first_rows[:runs]
    first_raw = encoder.raw(scorer.timeline.table.take(first_rows))
    first_answers = encoder.decide(scorer.model.mean_outputs(first_raw))
    scales = {
        index: noise_scales(intervals[encoder.targets[index].name].curves, first_raw, first_answers[:, index])
        for index in scorer.targets
    }
    for step in scorer.run(horizons[-1], starts=first_rows):
        for index in scorer.targets if step.horizon in horizons else ():
            target = encoder.targets[index]
            truth = scorer.truth[step.rows, index]
            answers = step.answers[:, index]
            with np.errstate(all="ignore"):
                sizes = np.abs(np.log(truth / answers) if target.is_log else truth - answers)
            if (is_known := np.isfinite(sizes)).any():
                yield target.name, _Errors(step.horizon, sizes[is_known], scales[index][step.runs[is_known]])


def _held_out_scorers(model: Model, trainer: Trainer, timelines: dict[str, Timeline]) -> Iterator[ForecastScorer]:
    """The same rows and networks as those of `calibration.calibrate`."""
    setup = trainer.setup
    folds = trainer.folds
    if folds is None or trainer.selection is None or setup.spec.start is not None:
        if "validation" in setup.splits:
            yield ForecastScorer(model, timelines["validation"], setup.splits["validation"].numbers - 1)
        return
    variants = sorted(set(map(folds.variant_of, trainer.selection.restarts)))
    for slot, fold in enumerate(folds.folds):
        states = [trainer.run_state.states.get(folds.restart(variant, slot)) for variant in variants]
        if members := [folds.whole_parameters(state) for state in states if state and state.succeeded]:
            fold_model = setup.model(np.array(members, setup.program.dtype))
            yield ForecastScorer(fold_model, timelines["train"], setup.splits["train"].numbers[fold.held_out] - 1)


def _quantiles(samples: list[_Errors]) -> HorizonErrors | None:
    """None if only the first step was measured."""
    horizons = sorted({errors.horizon for errors in samples})
    if max(horizons, default=1) == 1:
        return None
    power = _scale_power([errors for errors in samples if errors.horizon > 1])
    quantiles = []
    for horizon in horizons:
        scores = [errors.sizes / errors.first_scales**power for errors in samples if errors.horizon == horizon]
        quantiles.append(np.quantile(np.concatenate(scores), COVERAGES, method="higher"))
    return HorizonErrors(np.array(horizons, np.int32), COVERAGES, np.maximum.accumulate(quantiles, axis=0), power)


def _scale_power(samples: list[_Errors]) -> float:
    """The slope of the errors' logarithms on those of the scales, within each fold and horizon."""
    covariance = variance = 0.0
    for errors in samples:
        is_inexact = errors.sizes > 0
        log_scales = np.log(errors.first_scales[is_inexact])
        if len(log_scales) and np.ptp(log_scales):
            log_scales -= log_scales.mean()
            covariance += log_scales @ np.log(errors.sizes[is_inexact])
            variance += log_scales @ log_scales
    return float(np.clip(covariance / variance, 0, 1)) if variance else 0.0
