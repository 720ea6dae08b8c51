"""Measures how a model's errors grow with the horizon, on rows that did not fit the networks which forecast them."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from nnrun.arrays import Array
from nnrun.data.series.timeline import Timeline
from nnrun.intervals import Calibration, HorizonErrors
from nnrun.model import Model
from nnrun.scoring.forecast_scores import ForecastScorer
from nnrun.training.fitting import Trainer

HORIZONS = (1, 2, 3, 4, 6, 8, 12, 16, 24, 32, 48, 64, 96, 128, 192, 256)
COVERAGES = np.array([0, 0.1, 0.3, 0.5, 0.6, 0.7, 0.8, 0.85, 0.9, 0.925, 0.95, 0.975, 0.99, 0.995, 0.999, 1])
MOST_RUNS = 2000  # over all folds, which bounds the time
# Overlapping runs share their errors. A horizon is measured only where the rows hold so many runs end to end.
LEAST_SEPARATE_RUNS = 10


def with_horizon_errors(model: Model, trainer: Trainer, timelines: dict[str, Timeline]) -> dict[str, Calibration]:
    """The model's intervals, with the errors by horizon of each target that is fed back."""
    if not model.intervals or not timelines:
        return model.intervals
    scorers = list(_held_out_scorers(model, trainer, timelines))
    longest = sum(len(scorer.first_rows) for scorer in scorers) / LEAST_SEPARATE_RUNS
    errors: dict[int, dict[int, list[Array]]] = defaultdict(lambda: defaultdict(list))  # by target, then horizon
    for scorer in scorers:
        horizons = [horizon for horizon in HORIZONS if horizon <= longest and scorer.reaches(horizon)]
        if not horizons or not scorer.targets:
            continue
        for step in scorer.run(horizons[-1], starts=scorer.first_rows[: MOST_RUNS // len(scorers)]):
            for index in scorer.targets if step.horizon in horizons else ():
                truth = scorer.truth[step.rows, index]
                answers = step.answers[:, index]
                with np.errstate(all="ignore"):
                    misses = np.log(truth / answers) if model.encoder.targets[index].is_log else truth - answers
                errors[index][step.horizon].append(np.abs(misses[np.isfinite(misses)]))
    measured = {model.targets[index]: _quantiles(by_horizon) for index, by_horizon in errors.items()}
    return {name: replace(calibration, by_horizon=measured.get(name)) for name, calibration in model.intervals.items()}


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


def _quantiles(errors: dict[int, list[Array]]) -> HorizonErrors | None:
    """None if only the first step was measured."""
    pooled = {horizon: np.concatenate(parts) for horizon, parts in sorted(errors.items()) if sum(map(len, parts))}
    if max(pooled, default=1) == 1:
        return None
    quantiles = np.array([np.quantile(values, COVERAGES, method="higher") for values in pooled.values()])
    return HorizonErrors(np.array(list(pooled), np.int32), COVERAGES, np.maximum.accumulate(quantiles, axis=0))
