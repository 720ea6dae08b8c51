"""Metrics of a model on labelled rows: errors for numbers; accuracy, MCC and AUC for classes."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from nnrun.arrays import Array
from nnrun.data.cells import UNSEEN
from nnrun.data.targets import Target
from nnrun.model import Model

Metrics = dict[str, Any]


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


def area_under_curve(scores: Array, positive: Array) -> float | None:
    """ROC AUC: the chance that a positive row outscores a negative one, with ties counted half.

    `scores` and the mask `positive` have a value per row. None if all rows are on one side.
    """
    positives = np.sort(scores[positive])
    negatives = np.sort(scores[~positive])
    if not (len(positives) and len(negatives)):
        return None
    wins = np.searchsorted(negatives, positives, "left").sum()
    wins_and_ties = np.searchsorted(negatives, positives, "right").sum()
    return float((wins + wins_and_ties) / (2 * len(positives) * len(negatives)))


def matthews_correlation(confusion: Array) -> float:
    """The MCC of a confusion matrix (true x predicted): 1 is perfect, and 0 is chance or a single class."""
    counts = confusion.astype(np.float64)
    total = counts.sum()
    true = counts.sum(axis=1)
    predicted = counts.sum(axis=0)
    covariance = np.trace(counts) * total - true @ predicted
    deviations = np.sqrt((total**2 - true @ true) * (total**2 - predicted @ predicted))
    return float(covariance / deviations) if deviations else 0.0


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


def _class_metrics(target: Target, outputs: Array, truth: Array) -> Metrics:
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
    return {
        "accuracy": correct / len(truth),
        "misclassified": len(truth) - correct,
        "mcc": matthews_correlation(confusion),
        "auc": _mean_of_known([area_under_curve(scores[:, index], indexes == index) for index in positives]),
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
        overall |= {key: _mean_of_known([metrics[key] for metrics in classes]) for key in ("mcc", "auc")}
    if numbers:
        overall |= {key: _mean_of_known([metrics[key] for metrics in numbers]) for key in ("mse", "mae", "r2")}
    overall["rmse"] = float(np.sqrt(np.mean([metrics["rmse"] ** 2 for metrics in numbers or classes])))
    return overall | {"targets": dict(zip(model.targets, per_target, strict=True))}


def _target_metrics(model: Model, outputs: Array, truth: Array) -> Metrics:
    """Every metric but the loss: those of the one target, or else their means over the targets."""
    per_target = []
    for target, values in zip(model.encoder.targets, truth.T, strict=True):
        if target.classes:
            per_target.append(_class_metrics(target, outputs, values))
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
    """As `measure`, plus `baseline`: the metrics of always answering the training rows' mean or commonest class."""
    answer = np.hstack([target.ideal(np.array([target.baseline])) for target in model.encoder.targets])
    with np.errstate(all="ignore"):
        baseline = _target_metrics(model, np.broadcast_to(answer, outputs.shape), truth)
    return measure(model, outputs, truth) | {"baseline": scalar_metrics(baseline)}


def scalar_metrics(metrics: Metrics) -> dict[str, float]:
    """The metrics that are single numbers, without the count of rows."""
    return {key: value for key, value in metrics.items() if isinstance(value, int | float) and key != "rows"}
