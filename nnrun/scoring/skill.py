"""Tests whether a model beats the constant baseline by more than luck."""

from typing import NamedTuple

import numpy as np

from nnrun.arrays import Array
from nnrun.data.encoder import Encoder
from nnrun.scoring.class_metrics import as_probabilities

SHUFFLES = 199
MOST_LUCKY_SHUFFLES = 3  # that may do as well as the model: with the rows as they are, p = 4 / 200
MOST_SHUFFLED_CELLS = 10_000  # rows x outputs, which bounds the time
LEAST_SHUFFLED_ROWS = 200
ROUNDING_ERROR = 1e-9


class Skill(NamedTuple):
    relative_error: float  # the model's squared error over the baseline's, as a mean over the targets
    is_significant: bool  # whether it is below 1, and the predictions follow the truth too well for chance


def measure_skill(encoder: Encoder, outputs: Array, truth: Array) -> Skill:
    """`outputs` is rows x output neurons, and `truth` is rows x targets.

    Classes go by the squared error of their probabilities (the Brier score), which still tells when a class is so
    rare that it is never answered.
    """
    with np.errstate(all="ignore"):
        predicted, true = _departures_from_baseline(encoder, outputs, truth)
        relative_error = float(np.sum((predicted - true) ** 2) / np.sum(true**2))
    return Skill(relative_error, relative_error < 1 and _beats_shuffles(predicted, true))


def _departures_from_baseline(encoder: Encoder, outputs: Array, truth: Array) -> tuple[Array, Array]:
    """The predictions and the truth, less the baseline's answer, scaled so that each target counts the same."""
    predicted_columns = []
    true_columns = []
    for target, values in zip(encoder.targets, truth.T, strict=True):
        predicted = outputs[:, target.span]
        baseline = np.array([target.baseline])
        if target.classes:
            predicted = as_probabilities(target.scores(outputs), target.gives_probabilities)[:, -target.width :]
            baseline = np.array(target.class_fractions[-target.width :])
        true = target.ideal(values) - baseline
        size = np.linalg.norm(true) or 1
        predicted_columns.append((predicted - baseline) / size)
        true_columns.append(true / size)
    return np.hstack(predicted_columns), np.hstack(true_columns)


def _beats_shuffles(predicted: Array, true: Array) -> bool:
    """A permutation test: whether the predictions do better on their own rows than when dealt to rows at random."""
    random = np.random.default_rng(0)
    most_rows = max(MOST_SHUFFLED_CELLS // true.shape[1], LEAST_SHUFFLED_ROWS)
    if len(true) > most_rows:  # half are those that the baseline gets most wrong, so that a rare class is among them
        shuffled = random.permutation(len(true))
        by_error = shuffled[np.argsort(-(true[shuffled] ** 2).sum(axis=1), kind="stable")]
        rows = np.union1d(by_error[: most_rows // 2], shuffled[: most_rows // 2])
        predicted = predicted[rows]
        true = true[rows]
    agreement = np.sum(predicted * true) - ROUNDING_ERROR  # the only term of the squared error that a shuffle changes
    lucky = sum(np.sum(predicted[random.permutation(len(true))] * true) >= agreement for _ in range(SHUFFLES))
    return bool(lucky <= MOST_LUCKY_SHUFFLES)
