"""Trains and scores every candidate on the same folds."""

import math
from collections.abc import Callable
from dataclasses import replace

import numpy as np

from nnrun.analysis.compare.comparison import Comparison
from nnrun.analysis.compare.control_tuning import tuned_control
from nnrun.analysis.compare.fold_setups import scorable_rows, setup_on_rows, train_model
from nnrun.analysis.compare.scores import FoldResult, FoldScore, known_mean
from nnrun.arrays import Array
from nnrun.errors import ConfigError, DataError, TrainingError
from nnrun.formulas.optimizers import FULL_BATCH_OPTIMIZERS
from nnrun.model import Model
from nnrun.report.loss_history import LossHistory
from nnrun.scoring.metrics import Metrics, measure_with_baseline
from nnrun.training.event_bus import EventBus
from nnrun.training.history import history_columns
from nnrun.training.parallel.workers import Workers, spread_tasks
from nnrun.training.setup import TrainingSetup
from nnrun.training.state import RestartState

MOST_CURVE_POINTS = 400  # about one to a pixel
LEAST_SCORE_RANGE = 1e-3  # class scores that vary less are one answer, in whatever order their last digits put the rows
LEAST_CORRELATED_ROWS = 3  # two rows always lie on a line

CandidateFold = tuple[int, int]  # the index of a candidate, and that of a fold


def cross_validate(
    comparison: Comparison, workers: Workers, progress: Callable[[float], None]
) -> list[list[FoldResult]]:
    """For each candidate, a result per fold. `progress` is called with the fraction that is done."""
    candidates = range(len(comparison.candidates))
    folds = range(len(comparison.folds))
    tasks = [(candidate, fold) for candidate in candidates for fold in folds]
    optimizers = {_warm_up(comparison, candidate) for candidate in candidates}
    has_tuning = any(candidate.is_tuned for candidate in comparison.candidates)
    uses_blas = has_tuning or not optimizers.isdisjoint(FULL_BATCH_OPTIMIZERS)
    results: dict[CandidateFold, FoldResult] = {}

    def receive(index: int, result: FoldResult) -> None:
        results[tasks[index]] = result
        progress(len(results) / len(tasks))

    spread_tasks(_score_fold, comparison, tasks, workers, EventBus(), receive, uses_blas)
    return [[results[candidate, fold] for fold in folds] for candidate in candidates]


def _warm_up(comparison: Comparison, candidate: int) -> str:
    """Compile a candidate's kernels before several threads need them. Returns the name of its optimizer."""
    setup = fold_setup(comparison, candidate, 0)
    setup.warm_up()
    return setup.settings.optimizer


def fold_setup(comparison: Comparison, candidate_index: int, fold: int) -> TrainingSetup:
    candidate = comparison.candidates[candidate_index]
    training_rows, scored_rows = comparison.folds[fold]
    try:
        return setup_on_rows(candidate, training_rows, fold, watched=scored_rows if comparison.keeps_curves else None)
    except (ConfigError, DataError) as error:  # a rare class, say, that this fold lacks
        raise type(error)(f"{candidate.name} does not suit the training rows of fold {fold + 1}:\n{error}") from error


def _score_fold(comparison: Comparison, task: CandidateFold, bus: EventBus, threads: int) -> FoldResult:
    index, fold = task
    candidate = comparison.candidates[index]
    training_rows, scored_rows = comparison.folds[fold]
    if candidate.is_tuned:
        candidate = tuned_control(candidate, training_rows, bus, threads)
    setup = fold_setup(replace(comparison, candidates=[candidate]), 0, fold)
    try:
        model, run_state = train_model(setup, bus, threads)
    except TrainingError as error:
        return str(error)
    held_out = scorable_rows(candidate, scored_rows, model.encoder)
    outputs = model.mean_outputs(model.encoder.raw(held_out.features))
    truth = model.encoder.truth(held_out.labels)
    metrics = measure_with_baseline(model, outputs, truth)
    history = _loss_history(run_state.kept(1)[0]) if comparison.keeps_curves else None
    return FoldScore(metrics, _association(model, outputs, truth, metrics), history)


def _association(model: Model, outputs: Array, truth: Array, metrics: Metrics) -> float:
    """See `FoldScore`. `outputs` are rows x output neurons, and `truth` is rows x targets."""
    by_target = []
    for target, values in zip(model.encoder.targets, truth.T, strict=True):
        if target.classes:
            auc = (metrics["targets"][target.name] if "targets" in metrics else metrics)["auc"]
            by_target.append(_class_association(target.scores(outputs), auc))
        else:
            by_target.append(_correlation(target.decide(outputs), values))
    return known_mean(np.array(by_target))


def _class_association(scores: Array, auc: float | None) -> float:
    """`scores` are rows x classes."""
    if auc is None:
        return math.nan
    return 0.0 if np.ptp(scores, axis=0).max() < LEAST_SCORE_RANGE else 2 * auc - 1


def _correlation(predicted: Array, truth: Array) -> float:
    """Pearson's; 0 for a constant prediction, and NaN where the truth does not vary."""
    if len(truth) < LEAST_CORRELATED_ROWS or truth.min() == truth.max():
        return math.nan
    with np.errstate(all="ignore"):
        return float(np.nan_to_num(np.corrcoef(predicted, truth)[0, 1]))


def _loss_history(state: RestartState) -> LossHistory:
    """Thinned to rows that are evenly spread on a logarithmic axis, with the first and the last among them."""
    columns = history_columns(state.history)
    count = len(columns["epoch"])
    rows = np.unique(np.geomspace(1, count, MOST_CURVE_POINTS).round().astype(np.int64)) - 1
    held_out = columns.get("test_loss", np.full(count, math.nan))
    return LossHistory(columns["epoch"][rows], columns["loss"][rows], held_out[rows])
