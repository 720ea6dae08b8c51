"""The points of ROC, precision-recall and reliability curves, from a score and a true side for each row."""

from typing import NamedTuple

import numpy as np

from nnrun.arrays import Array

MOST_BINS = 10
LEAST_BIN_ROWS = 15
WILSON_Z = 1.96  # for 95% intervals


class RankingCurves(NamedTuple):
    """Each has a value per distinct score, highest first, as if that score were the threshold."""

    false_positive_rate: Array
    recall: Array
    precision: Array


class Reliability(NamedTuple):
    """Each has a value per bin of rows."""

    predicted: Array  # the mean probability
    observed: Array  # the fraction that is positive
    low: Array  # Wilson's interval for that fraction
    high: Array


def ranking_curves(scores: Array, positive: Array) -> RankingCurves:
    """The mask `positive` must have rows on both sides."""
    _, ranks = np.unique(-scores, return_inverse=True)
    called = np.bincount(ranks).cumsum()
    hits = np.bincount(ranks, positive).cumsum()
    false_alarms = called - hits
    return RankingCurves(false_alarms / false_alarms[-1], hits / hits[-1], hits / called)


def reliability(probabilities: Array, positive: Array) -> Reliability:
    """The bins are equally wide, up to the highest probability. One with few rows joins the next."""
    top = probabilities.max() or 1
    bins = np.minimum(probabilities / top * MOST_BINS, MOST_BINS - 1).astype(np.int64)
    rows_left = len(bins)
    pending = 0
    starts = [0]
    for index, count in enumerate(np.bincount(bins)):
        pending += count
        rows_left -= count
        if min(pending, rows_left) >= LEAST_BIN_ROWS:
            starts.append(index + 1)
            pending = 0
    rows = np.add.reduceat(np.bincount(bins), starts)
    predicted = np.add.reduceat(np.bincount(bins, probabilities), starts) / rows
    observed = np.add.reduceat(np.bincount(bins, positive), starts) / rows
    prior = WILSON_Z**2 / rows
    centre = (observed + prior / 2) / (1 + prior)
    margin = np.sqrt(prior * observed * (1 - observed) + prior**2 / 4) / (1 + prior)
    return Reliability(predicted, observed, centre - margin, centre + margin)
