"""Metrics of a model on labelled rows: errors for numbers; accuracy, log loss and the like for classes."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from nnrun.arrays import Array
from nnrun.data.cells import UNSEEN
from nnrun.data.targets import Target
from nnrun.model import Model
from nnrun.scoring.class_metrics import (
    area_under_curve,
    as_probabilities,
    average_precision,
    decision_rates,
    matthews_correlation,
)

Metrics = dict[str, Any]
# Of several class targets, these are means.
CLASS_MEANS = ("balanced_accuracy", "precision", "recall", "f1", "mcc", "auc", "average_precision", "log_loss")


@dataclass(frozen=True, eq=False)
class ScoredRows:
    """Labelled rows, with what a model makes of them."""

    numbers: Array  # each row's 1-based number in its file
    raw: Array  # rows x input columns
    truth: Array  # rows x targets: numbers and class indexes (-1 for a class that the model does not know)
    member_outputs: Array  # rows x networks x output neurons

    @property
    def outputs(self) -> Array:
        """Rows x output neurons: numbers in the file's units, and scores for classes."""
        outputs: Array = self.member_outputs.mean(axis=1)
        return outputs


def _mean_of_known(values: list[float | None]) -> float | None:
    known = [value for value in values if value is not None]
    return sum(known) / len(known) if known else None


def _number_metrics(predicted: Array, truth: Array) -> Metrics:
    errors = predicted - truth
    mse = float(np.mean(errors**2))
    variance = float(truth.var())
    return {
        "mse": mse,
        "rmse": mse**0.5,
        "mae": float(np.abs(errors).mean()),
        "r2": 1 - mse / variance if variance and truth.min() < truth.max() else None,
    }


def row_log_losses(target: Target, outputs: Array, truth: Array) -> Array:
    """`-log(the probability of the true class)` for each row whose class the model knows."""
    probabilities = as_probabilities(target.scores(outputs), target.gives_probabilities)
    rows = np.flatnonzero(truth != UNSEEN)
    return np.asarray(-np.log(probabilities[rows, truth[rows].astype(np.int64)]))


def baseline_log_losses(target: Target, truth: Array) -> Array:
    """As `row_log_losses`, for the training rows' class fractions. Empty if the model does not hold them."""
    if not target.class_fractions:
        return np.zeros(0)
    (probabilities,) = as_probabilities(np.array([target.class_fractions]), are_probabilities=True)
    return np.asarray(-np.log(probabilities[truth[truth != UNSEEN].astype(np.int64)]))


def _class_metrics(target: Target, outputs: Array, truth: Array, is_baseline: bool) -> Metrics:
    """Of one target, from rows x output neurons and each row's class index. Unseen classes count as one more."""
    known_classes = len(target.classes)
    indexes = truth.astype(np.int64)
    classes = target.class_names
    if (indexes == UNSEEN).any():
        classes.append("(unseen)")
    true_classes = np.where(indexes == UNSEEN, known_classes, indexes)
    cells = true_classes * len(classes) + target.decide(outputs)
    confusion = np.bincount(cells, minlength=len(classes) ** 2).reshape(len(classes), -1)
    correct = int(np.trace(confusion))
    scores = target.scores(outputs)
    positives = [1] if known_classes == 2 else range(known_classes)  # of more, each class in turn against the rest
    errors = outputs[:, target.span] - target.ideal(truth)
    log_losses = baseline_log_losses(target, truth) if is_baseline else row_log_losses(target, outputs, truth)
    rankings = [(scores[:, index], indexes == index) for index in positives]
    return {
        "accuracy": correct / len(truth),
        "misclassified": len(truth) - correct,
        **decision_rates(confusion, is_binary=known_classes == 2),
        "mcc": matthews_correlation(confusion),
        "auc": _mean_of_known([area_under_curve(*ranking) for ranking in rankings]),
        "average_precision": _mean_of_known([average_precision(*ranking) for ranking in rankings]),
        "log_loss": float(log_losses.mean()) if len(log_losses) else None,
        "rmse": float(np.sqrt(np.mean(errors**2)) / target.scale),
        "classes": classes,
        "confusion": confusion.tolist(),
    }


def _mean_over_targets(model: Model, outputs: Array, truth: Array, per_target: list[Metrics]) -> Metrics:
    """Means over the targets. A row is right when all its classes are."""
    numbers = [metrics for metrics in per_target if "mse" in metrics]
    classes = [metrics for metrics in per_target if "mcc" in metrics]
    overall: Metrics = {}
    if classes:
        right = model.encoder.correct(outputs, truth, None)
        assert right is not None
        overall = {"accuracy": float(right.mean()), "misclassified": int((~right).sum())}
        overall |= {key: _mean_of_known([metrics[key] for metrics in classes]) for key in CLASS_MEANS}
    if numbers:
        overall |= {key: _mean_of_known([metrics[key] for metrics in numbers]) for key in ("mse", "mae", "r2")}
    overall["rmse"] = float(np.sqrt(np.mean([metrics["rmse"] ** 2 for metrics in numbers or classes])))
    return overall | {"targets": dict(zip(model.targets, per_target, strict=True))}


def _target_metrics(model: Model, outputs: Array, truth: Array, is_baseline: bool = False) -> Metrics:
    """Every metric but the loss: those of the one target, or else their means over the targets."""
    per_target = []
    for target, values in zip(model.encoder.targets, truth.T, strict=True):
        if target.classes:
            per_target.append(_class_metrics(target, outputs, values, is_baseline))
        else:
            per_target.append(_number_metrics(target.decide(outputs), values))
    metrics = per_target[0] if len(per_target) == 1 else _mean_over_targets(model, outputs, truth, per_target)
    if model.tolerance is not None:
        correct = model.encoder.correct(outputs, truth, model.tolerance)
        if correct is not None:
            metrics["correct_rate"] = float(correct.mean())
    return metrics


def measure(model: Model, outputs: Array, truth: Array) -> Metrics:
    """The metrics of `outputs` (rows x output neurons) against `truth` (rows x targets).

    Every row counts the same, whatever its weight in training.
    """
    with np.errstate(all="ignore"):
        losses = model.row_losses(outputs, truth)[~model.encoder.of_unseen_class(truth)]
        loss = float(losses.mean()) if len(losses) else math.nan
        return {"rows": len(truth), "loss": loss} | _target_metrics(model, outputs, truth)


def measure_with_baseline(model: Model, outputs: Array, truth: Array) -> Metrics:
    """As `measure`, plus `baseline`: the metrics of always answering the training rows' mean or commonest class.

    The baseline's log loss is that of the training rows' class fractions.
    """
    answer = np.hstack([target.ideal(np.array([target.baseline])) for target in model.encoder.targets])
    with np.errstate(all="ignore"):
        baseline = _target_metrics(model, np.broadcast_to(answer, outputs.shape), truth, is_baseline=True)
    return measure(model, outputs, truth) | {"baseline": scalar_metrics(baseline)}


def measure_alternative(model: Model, outputs: Array, truth: Array) -> dict[str, float]:
    """The single-number metrics of another model of the same targets. It was not trained on this one's `loss`."""
    with np.errstate(all="ignore"):
        return scalar_metrics(_target_metrics(model, outputs, truth))


def scalar_metrics(metrics: Metrics) -> dict[str, float]:
    """The metrics that are single numbers, without the count of rows."""
    return {key: value for key, value in metrics.items() if isinstance(value, int | float) and key != "rows"}
