"""Tunes the weight penalty of a dense or linear control, on folds of the rows that it may train on.

Unlike `l2: auto`, the search goes all the way to a constant answer, so a control is never much worse than one.
"""

import math
from dataclasses import replace

import numpy as np

from nnrun.analysis.compare.comparison import Candidate
from nnrun.analysis.compare.fold_setups import scorable_rows, setup_on_rows, train_model
from nnrun.arrays import Array
from nnrun.errors import ConfigError, DataError, TrainingError
from nnrun.formulas.optimizers import FULL_BATCH_OPTIMIZERS
from nnrun.training import costs
from nnrun.training.event_bus import EventBus

OPTIMIZER = "lbfgs"  # it has no rate to tune, takes any size, and solves a linear model exactly
# A strength is `l2` times the number of training rows. The first leaves only the biases, which give a constant.
STRENGTHS = (1e7, 3000.0, 300.0, 100.0, 30.0, 10.0, 3.0, 1.0, 0.1, 0.003)
MOST_DEFAULT_STRENGTH = 1.0  # a dense network that needs no more is better served by nnrun's default training
FOLDS = 5
MOST_TRIAL_ROWS = 5000  # a strength carries over to more rows
TRIAL_SECONDS = 1.5  # for all trials, in the nominal seconds of `costs`
TRIAL_ITERATIONS = (30, 150)  # the least and the most
FINAL_ITERATIONS = 500


def tuned_control(control: Candidate, rows: Array, bus: EventBus, threads: int) -> Candidate:
    """The control with the training settings that suit `rows`, which are positions in its dataset."""
    iterations, folds = _trial_plan(control, rows)
    trial = _with_plain_training(control, l2=0.0, iterations=iterations)
    by_fold = [_trial_losses(trial, fitted, held_out, bus, threads) for fitted, held_out in folds]
    losses = np.hstack([np.zeros((len(STRENGTHS), 0)), *by_fold])
    strength = choose_strength(losses)
    has_hidden_layer = len(control.loaded.settings.layers) > 1
    if has_hidden_layer and strength <= MOST_DEFAULT_STRENGTH:
        return control
    return _with_plain_training(control, l2=strength / len(rows), iterations=FINAL_ITERATIONS)


def choose_strength(losses: Array) -> float:
    """From the held-out losses, strengths x rows: the best, unless it is within a standard error of the constant."""
    rows = losses.shape[1]
    if rows < 2:  # nothing to judge by
        return MOST_DEFAULT_STRENGTH
    best = int(losses.mean(axis=1).argmin())
    with np.errstate(invalid="ignore"):  # a trial that failed has infinite losses
        gains = losses[0] - losses[best]
        is_constant_as_good = gains.mean() <= gains.std(ddof=1) / math.sqrt(rows)
    return STRENGTHS[0 if is_constant_as_good else best]


def _with_plain_training(control: Candidate, l2: float, iterations: int) -> Candidate:
    settings = control.loaded.settings
    training = settings.training.model_copy(
        update={"optimizer": OPTIMIZER, "l2": l2, "epochs": iterations, "restarts": 1}
    )
    data = settings.data.model_copy(update={"shift": 0})  # only an optimizer that steps through batches can shift
    settings = settings.model_copy(update={"training": training, "data": data})
    return replace(control, loaded=replace(control.loaded, settings=settings))


def _trial_plan(control: Candidate, rows: Array) -> tuple[int, list[tuple[Array, Array]]]:
    """The iterations of a trial, and as many folds as are affordable: the rows that fit, and the rows that judge."""
    sample = rows[:: math.ceil(len(rows) / MOST_TRIAL_ROWS)]
    iteration_cost = costs.iteration_cost(control.spec.network.topology, len(sample), FULL_BATCH_OPTIMIZERS[OPTIMIZER])
    affordable = TRIAL_SECONDS / (len(STRENGTHS) * iteration_cost)
    iterations = int(np.clip(affordable, *TRIAL_ITERATIONS))
    folds = control.loaded.dataset.splitter.tuning_folds(sample, FOLDS)
    return iterations, folds[: max(int(affordable / iterations), 1)]


def _trial_losses(trial: Candidate, fitted: Array, held_out: Array, bus: EventBus, threads: int) -> Array:
    """Strengths x held-out rows. It has no rows if the network does not suit the fitted ones."""
    try:
        setup = setup_on_rows(trial, fitted)
    except (ConfigError, DataError):  # so few rows that every input is constant, say
        return np.zeros((len(STRENGTHS), 0))
    judged = scorable_rows(trial, held_out, setup.spec.encoder)
    encoder = setup.spec.encoder
    truth = encoder.truth(judged.labels)
    raw = encoder.raw(judged.features)
    losses = np.full((len(STRENGTHS), len(truth)), math.inf)
    for index, strength in enumerate(STRENGTHS):
        try:
            model, _ = train_model(setup.with_l2(strength / len(fitted)), bus, threads)
        except TrainingError:
            continue
        with np.errstate(all="ignore"):
            row_losses = model.row_losses(model.mean_outputs(raw), truth)
        losses[index] = np.where(np.isnan(row_losses), math.inf, row_losses)
    return losses[:, ~encoder.of_unseen_class(truth)]
