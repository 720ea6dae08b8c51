"""Scores each size of the path on the held-out rows, and picks one."""

import math
from dataclasses import dataclass

import numpy as np
from scipy.optimize import isotonic_regression

from nnrun.arrays import Array
from nnrun.data.encoder import Encoder
from nnrun.data.targets import Target
from nnrun.scoring.metrics import row_log_losses
from nnrun.training.setup import Split

# 5% of next to no error is nothing that a user would notice, and may take ten times the links. So the tolerance is a
# fraction of at least this much of a constant's error. The two are about alike: a log loss is like a squared error.
LEAST_RMSE_FRACTION = 0.02
LEAST_LOG_LOSS_FRACTION = 0.1
MOST_CONSTANT_LOG_LOSS = math.log(2)  # more classes make a constant worse, but a mistake no less grave
NEARLY_BEST = 0.01  # errors that differ by this fraction can hardly be told apart


class ErrorMeasure:
    """The RMSE or the log loss on some rows. Of several targets, the mean of those, each over a constant's."""

    def __init__(self, encoder: Encoder, rows: Split) -> None:
        self._targets = encoder.targets
        self._rows = rows.take(np.flatnonzero(~encoder.of_unseen_class(rows.truth)))
        self._is_known = ~encoder.of_unseen_class(rows.truth)
        self._weights = self._rows.weights if self._rows.weights.any() else None
        ideal = [target.ideal(truth) for target, truth in zip(self._targets, self._rows.truth.T, strict=True)]
        constant = np.average(np.hstack(ideal), axis=0, weights=self._weights)
        constant_errors = self._by_target(np.tile(constant, (len(self._rows), 1)))
        self._units = np.ones(1) if len(self._targets) == 1 else np.where(constant_errors > 0, constant_errors, 1)
        floors = np.array(list(map(_least_error, self._targets, constant_errors)))
        self.least = float(np.mean(floors / self._units))

    @property
    def name(self) -> str:
        if len(self._targets) > 1:
            return "relative error"
        return "log loss" if self._targets[0].classes else "RMSE"

    def __call__(self, outputs: Array) -> float:
        """`outputs` is rows x output neurons, as numbers in the file's units and scores."""
        error = float(np.mean(self._by_target(outputs[self._is_known]) / self._units))
        return error if math.isfinite(error) else math.inf

    def _by_target(self, outputs: Array) -> Array:
        errors = []
        for target, truth in zip(self._targets, self._rows.truth.T, strict=True):
            if target.classes:
                errors.append(np.average(row_log_losses(target, outputs, truth), weights=self._weights))
            else:
                errors.append(np.sqrt(np.average(np.square(target.decide(outputs) - truth), weights=self._weights)))
        return np.array(errors)


def _least_error(target: Target, constant_error: float) -> float:
    if target.classes:
        return LEAST_LOG_LOSS_FRACTION * min(constant_error, MOST_CONSTANT_LOG_LOSS)
    return LEAST_RMSE_FRACTION * constant_error


@dataclass(frozen=True)
class Choice:
    index: int  # into the path
    limit: float | None = None  # the most error that the tolerance allows
    is_by_teacher: bool = False  # whether that follows from the teacher's error, and not from the best student's


def within_tolerance(
    errors: Array, teacher_error: float, tolerance: float, least_error: float, is_honest: bool
) -> Choice:
    """The smallest size whose smoothed error is within the tolerance. `errors` run from the largest size down.

    Where none is, it is the smallest that is about as good as the best. But a teacher that has seen the rows is
    flattered, so unless `is_honest`, the whole tolerance then counts from the best size's error.
    """
    best = int(errors.argmin())
    smoothed = _rising(errors[best:])

    def limit_from(error: float, fraction: float) -> float:
        return error + fraction * max(error, least_error)

    limit = limit_from(teacher_error, tolerance)
    is_by_teacher = bool(smoothed[0] <= limit)
    if not is_by_teacher:
        limit = limit_from(float(smoothed[0]), min(tolerance, NEARLY_BEST) if is_honest else tolerance)
    return Choice(best + int(np.flatnonzero(smoothed <= limit)[-1]), limit, is_by_teacher)


def _rising(errors: Array) -> Array:
    """The nearest errors that never fall as the size does. So one lucky size does not decide, nor one unlucky one."""
    finite = np.minimum(errors, np.finfo(np.float32).max)
    smoothed: Array = isotonic_regression(finite).x
    return smoothed
