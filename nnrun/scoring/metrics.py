"""Metrics of a model on labelled rows: errors for numbers; accuracy, log loss and the like for classes."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from nnrun.arrays import Array, row_pieces
from nnrun.data.cells import UNSEEN
from nnrun.data.targets import Target
from nnrun.model import Model
from nnrun.scoring.class_metrics import Ranking, as_probabilities, decision_rates, matthews_correlation

Metrics = dict[str, Any]
OutputsOf = Callable[[slice], Array]  # gives some rows' outputs, so that those of all need never be held
# Of several class targets, these are means.
CLASS_MEANS = ("balanced_accuracy", "precision", "recall", "f1", "mcc", "auc", "average_precision", "log_loss")


@dataclass(frozen=True, eq=False)
class ScoredRows:
    """Labelled rows, with what a model makes of them."""

    numbers: Array  # each row's 1-based number in its file
    raw: Array  # rows x input columns
    truth: Array  # rows x targets: numbers and class indexes (-1 for a class that the model does not know)
    outputs: Array  # rows x output neurons: numbers in the file's units, and scores for classes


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


class _ClassRows(NamedTuple):
    """What the metrics of a class target need of each row."""

    squared_errors: Array  # the mean over its neurons
    true_scores: Array  # of the row's own class
    log_losses: Array  # without the rows of unseen classes


def _class_rows(target: Target, outputs: Array, truth: Array) -> _ClassRows:
    return _ClassRows(
        squared_errors=np.mean((outputs[:, target.span] - target.ideal(truth)) ** 2, axis=1),
        true_scores=target.scores(outputs)[np.arange(len(truth)), truth.astype(np.int64)],
        log_losses=row_log_losses(target, outputs, truth),
    )


class _Measurement:
    """Reads the outputs in pieces, twice, and keeps only a few numbers for each row and target."""

    def __init__(self, model: Model, outputs_of: OutputsOf, truth: Array) -> None:
        self.model = model
        self.truth = truth
        encoder = model.encoder
        self.class_targets = {index: target for index, target in enumerate(encoder.targets) if target.classes}
        pieces = row_pieces(len(truth), len(model.losses))
        self.decided = np.empty(truth.shape)
        self.losses = np.empty(len(truth))
        by_piece: dict[int, list[_ClassRows]] = {index: [] for index in self.class_targets}
        for piece in pieces:
            outputs = outputs_of(piece)
            self.decided[piece] = encoder.decide(outputs)
            self.losses[piece] = model.row_losses(outputs, truth[piece])
            for index, target in self.class_targets.items():
                by_piece[index].append(_class_rows(target, outputs, truth[piece, index]))
        self.class_rows = {
            index: _ClassRows(*map(np.concatenate, zip(*parts, strict=True))) for index, parts in by_piece.items()
        }
        self.rankings = {index: self._empty_rankings(index) for index in self.class_targets}
        for piece in pieces if self.class_targets else ():
            outputs = outputs_of(piece)
            for index, target in self.class_targets.items():
                scores = target.scores(outputs)
                for positive, ranking in self.rankings[index].items():
                    ranking.add(scores[:, positive])

    def _empty_rankings(self, index: int) -> dict[int, Ranking]:
        """By class: the later of two, or of more, each in turn against the rest."""
        classes = len(self.class_targets[index].classes)
        positives = [1] if classes == 2 else range(classes)
        true_scores = self.class_rows[index].true_scores
        truth = np.ascontiguousarray(self.truth[:, index])
        return {positive: Ranking(true_scores[truth == positive]) for positive in positives}

    def loss(self) -> float:
        losses = self.losses[~self.model.encoder.of_unseen_class(self.truth)]
        return float(losses.mean()) if len(losses) else math.nan

    def metrics(self, is_baseline: bool = False) -> Metrics:
        """Every metric but the loss: those of the one target, or else their means over the targets."""
        per_target = [
            self._class_metrics(index, is_baseline) if index in self.class_targets else _number_metrics(*columns)
            for index, columns in enumerate(zip(self.decided.T, self.truth.T, strict=True))
        ]
        metrics = per_target[0] if len(per_target) == 1 else self._mean_over_targets(per_target)
        if self.model.tolerance is not None:
            correct = self.model.encoder.are_correct(self.decided, self.truth, self.model.tolerance)
            metrics["correct_rate"] = float(correct.mean())
        return metrics

    def _class_metrics(self, index: int, is_baseline: bool) -> Metrics:
        """Unseen classes count as one more."""
        target = self.class_targets[index]
        rows = self.class_rows[index]
        rankings = self.rankings[index].values()
        truth = self.truth[:, index].astype(np.int64)
        known_classes = len(target.classes)
        classes = target.class_names
        if (truth == UNSEEN).any():
            classes.append("(unseen)")
        true_classes = np.where(truth == UNSEEN, known_classes, truth)
        cells = true_classes * len(classes) + self.decided[:, index].astype(np.int64)
        confusion = np.bincount(cells, minlength=len(classes) ** 2).reshape(len(classes), -1)
        correct = int(np.trace(confusion))
        log_losses = baseline_log_losses(target, truth) if is_baseline else rows.log_losses
        return {
            "accuracy": correct / len(truth),
            "misclassified": len(truth) - correct,
            **decision_rates(confusion, is_binary=known_classes == 2),
            "mcc": matthews_correlation(confusion),
            "auc": _mean_of_known([ranking.area_under_curve() for ranking in rankings]),
            "average_precision": _mean_of_known([ranking.average_precision() for ranking in rankings]),
            "log_loss": float(log_losses.mean()) if len(log_losses) else None,
            "rmse": float(np.sqrt(rows.squared_errors.mean()) / target.scale),
            "classes": classes,
            "confusion": confusion.tolist(),
        }

    def _mean_over_targets(self, per_target: list[Metrics]) -> Metrics:
        """A row is right when all its classes are."""
        numbers = [metrics for metrics in per_target if "mse" in metrics]
        classes = [metrics for metrics in per_target if "mcc" in metrics]
        overall: Metrics = {}
        if classes:
            right = self.model.encoder.are_correct(self.decided, self.truth, None)
            overall = {"accuracy": float(right.mean()), "misclassified": int((~right).sum())}
            overall |= {key: _mean_of_known([metrics[key] for metrics in classes]) for key in CLASS_MEANS}
        if numbers:
            overall |= {key: _mean_of_known([metrics[key] for metrics in numbers]) for key in ("mse", "mae", "r2")}
        overall["rmse"] = float(np.sqrt(np.mean([metrics["rmse"] ** 2 for metrics in numbers or classes])))
        return overall | {"targets": dict(zip(self.model.targets, per_target, strict=True))}


def measure(model: Model, outputs: Array | OutputsOf, truth: Array) -> Metrics:
    """The metrics of `outputs` (rows x output neurons) against `truth` (rows x targets).

    Every row counts the same, whatever its weight in training.
    """
    with np.errstate(all="ignore"):
        measurement = _Measurement(model, outputs if callable(outputs) else outputs.__getitem__, truth)
        return {"rows": len(truth), "loss": measurement.loss()} | measurement.metrics()


def measure_with_baseline(model: Model, outputs: Array | OutputsOf, truth: Array) -> Metrics:
    """As `measure`, plus `baseline`: the metrics of always answering the training rows' mean or commonest class.

    The baseline's log loss is that of the training rows' class fractions.
    """
    answer = np.hstack([target.ideal(np.array([target.baseline])) for target in model.encoder.targets])
    answers = np.broadcast_to(answer, (len(truth), answer.shape[1]))
    with np.errstate(all="ignore"):
        baseline = _Measurement(model, answers.__getitem__, truth).metrics(is_baseline=True)
    return measure(model, outputs, truth) | {"baseline": scalar_metrics(baseline)}


def measure_alternative(model: Model, outputs: Array, truth: Array) -> dict[str, float]:
    """The single-number metrics of another model of the same targets. It was not trained on this one's `loss`."""
    with np.errstate(all="ignore"):
        return scalar_metrics(_Measurement(model, outputs.__getitem__, truth).metrics())


def scalar_metrics(metrics: Metrics) -> dict[str, float]:
    """The metrics that are single numbers, without the count of rows."""
    return {key: value for key, value in metrics.items() if isinstance(value, int | float) and key != "rows"}
