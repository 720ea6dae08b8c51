"""Early stopping: the rules of `training.stop`, and the best weights so far. Their memory is in the snapshot."""

from nnrun.arrays import Array
from nnrun.training.evaluator import Measurement
from nnrun.training.settings import ResolvedSettings
from nnrun.training.state import Snapshot


def keep_if_best(snapshot: Snapshot, validation_loss: float, parameters: Array) -> None:
    if validation_loss < snapshot.best_loss:
        snapshot.best = parameters.copy()
        snapshot.best_loss = validation_loss
        snapshot.best_epoch = snapshot.epoch


def reason_to_stop(settings: ResolvedSettings, snapshot: Snapshot, judged: Measurement) -> str:
    """Why training ends at the epoch that has just been measured, as summary.json says it; or "" to go on."""
    stop = settings.stop
    if goal := _goal_met(settings, judged):
        snapshot.best = None  # the model is that of the epoch that met the goal
        return goal
    if judged.loss < snapshot.improved_loss * (1 - stop.improvement):
        snapshot.improved_loss = judged.loss
        snapshot.improved_epoch = snapshot.epoch
    if stop.patience and snapshot.epoch - snapshot.improved_epoch >= stop.patience:
        return "patience"
    return "epochs" if snapshot.epoch >= settings.epochs else ""


def _goal_met(settings: ResolvedSettings, judged: Measurement) -> str:
    stop = settings.stop
    if stop.correct_rate and judged.correct_rate is not None and judged.correct_rate >= stop.correct_rate:
        return "correct_rate"
    return "loss" if stop.loss is not None and judged.loss <= stop.loss else ""
