"""Scores a model on labelled rows."""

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
    """The chance that a positive row outscores a negative one, with ties counted half."""
    ups, downs = np.sort(scores[positive]), np.sort(scores[~positive])
    if not (len(ups) and len(downs)):
        return None
    beaten = np.searchsorted(downs, ups, "left").sum() + np.searchsorted(downs, ups, "right").sum()
    return float(beaten / (2 * len(ups) * len(downs)))


def matthews(confusion: Array) -> float:
    counts = confusion.astype(np.float64)
    total, true, predicted = counts.sum(), counts.sum(axis=1), counts.sum(axis=0)
    spread = np.sqrt((total**2 - true @ true) * (total**2 - predicted @ predicted))
    return float((np.trace(counts) * total - true @ predicted) / spread) if spread else 0.0


def _mean(values: list[float | None]) -> float | None:
    known = [value for value in values if value is not None]
    return sum(known) / len(known) if known else None


def _number_metrics(predicted: Array, truth: Array) -> Metrics:
    errors = predicted - truth
    mse, variance = float(np.mean(errors**2)), float(truth.var())
    return {
        "mse": mse,
        "rmse": mse**0.5,
        "mae": float(np.abs(errors).mean()),
        "r2": 1 - mse / variance if variance and truth.min() < truth.max() else None,
    }


def _class_metrics(target: Target, outputs: Array, truth: Array) -> Metrics:
    count, indexes = len(target.classes), truth.astype(np.int64)
    classes = target.class_names
    if (indexes == UNSEEN).any():
        classes.append("(unseen)")
    cell = np.where(indexes == UNSEEN, count, indexes) * len(classes) + target.decide(outputs)
    confusion = np.bincount(cell, minlength=len(classes) ** 2).reshape(len(classes), -1)
    scores, right = target.scores(outputs), int(np.trace(confusion))
    positives = [1] if count == 2 else range(count)  # of more, each class in turn against the rest
    return {
        "accuracy": right / len(truth),
        "misclassified": len(truth) - right,
        "mcc": matthews(confusion),
        "auc": _mean([area_under_curve(scores[:, index], indexes == index) for index in positives]),
        "rmse": float(np.sqrt(np.mean((outputs[:, target.span] - target.ideal(truth)) ** 2)) / target.scale),
        "classes": classes,
        "confusion": confusion.tolist(),
    }


def _overall(model: Model, outputs: Array, truth: Array, each: list[Metrics]) -> Metrics:
    """Means over the targets. A row is right when all its classes are."""
    numbers = [own for own in each if "mse" in own]
    classes = [own for own in each if "mcc" in own]
    overall: Metrics = {}
    if classes:
        right = model.encoder.correct(outputs, truth, None)
        assert right is not None
        overall = {"accuracy": float(right.mean()), "misclassified": int((~right).sum())}
        overall |= {key: _mean([own[key] for own in classes]) for key in ("mcc", "auc")}
    if numbers:
        overall |= {key: _mean([own[key] for own in numbers]) for key in ("mse", "mae", "r2")}
    overall["rmse"] = float(np.sqrt(np.mean([own["rmse"] ** 2 for own in numbers or classes])))
    return overall | {"targets": dict(zip(model.targets, each, strict=True))}


def _scores(model: Model, outputs: Array, truth: Array) -> Metrics:
    each = [
        _class_metrics(target, outputs, values) if target.classes else _number_metrics(target.decide(outputs), values)
        for target, values in zip(model.encoder.targets, truth.T, strict=True)
    ]
    metrics = each[0] if len(each) == 1 else _overall(model, outputs, truth, each)
    if model.tolerance is not None and (correct := model.encoder.correct(outputs, truth, model.tolerance)) is not None:
        metrics["correct_rate"] = float(correct.mean())
    return metrics


def measure(model: Model, outputs: Array, truth: Array) -> Metrics:
    """Every row counts the same, whatever its weight in training."""
    with np.errstate(all="ignore"):
        losses = model.row_losses(outputs, truth)[~model.encoder.of_unseen_class(truth)]
        loss = float(losses.mean()) if len(losses) else math.nan
        return {"rows": len(truth), "loss": loss} | _scores(model, outputs, truth)


def measure_with_baseline(model: Model, outputs: Array, truth: Array) -> Metrics:
    """The baseline always answers the training rows' mean, or their commonest class."""
    answer = np.hstack([target.ideal(np.array([target.baseline])) for target in model.encoder.targets])
    with np.errstate(all="ignore"):
        baseline = _scores(model, np.broadcast_to(answer, outputs.shape), truth)
    return measure(model, outputs, truth) | {"baseline": scalars(baseline)}


def scalars(metrics: Metrics) -> dict[str, float]:
    return {key: value for key, value in metrics.items() if isinstance(value, int | float) and key != "rows"}
