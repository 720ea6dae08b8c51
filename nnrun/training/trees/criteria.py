"""How well one constant answer fits some rows, as a negative log likelihood in nats.

A set of rows is described by its *sums*, which add up from set to set. They run along the first axis of an array.
"""

from typing import Protocol

import numpy as np

from nnrun.arrays import Array

PRIOR_ROWS = 0.2  # spread over the classes, so that a leaf rules none out
LEAST_VARIANCE = 1e-6  # of a standardised target


class Criterion(Protocol):
    def sums(self, rows: Array, cells: Array, size: int) -> Array:
        """Sums x `size`. Each row counts in all the cells of its row of `cells`."""

    def misfit(self, sums: Array) -> Array:
        """Up to a constant for each row."""

    def answer(self, sums: Array) -> Array: ...

    def free_values(self, sums: Array) -> float:
        """How many numbers the answer takes from these rows."""

    def row_losses(self, rows: Array, answers: Array) -> Array:
        """`answers` has a row for each of `rows`."""

    def fit_noise(self, answers: Array) -> None:
        """From an answer for every row."""


class Entropy:
    """For one class target. The sums are the weights of the classes, and an answer is their probabilities."""

    def __init__(self, classes: Array, weights: Array) -> None:
        self._classes, self._weights = classes, weights
        totals = np.bincount(classes, weights) + 0.5
        self._prior = PRIOR_ROWS * totals / totals.sum()

    def sums(self, rows: Array, cells: Array, size: int) -> Array:
        by_class = cells + size * self._classes[rows, None]
        weights = self._weights[rows].repeat(cells.shape[1])
        return np.bincount(by_class.ravel(), weights, size * len(self._prior)).reshape(-1, size)

    def misfit(self, sums: Array) -> Array:
        misfit: Array = _times_log(sums.sum(axis=0)) - _times_log(sums).sum(axis=0)
        return misfit

    def answer(self, sums: Array) -> Array:
        probabilities: Array = (sums + self._prior) / (sums.sum() + PRIOR_ROWS)
        return probabilities

    def free_values(self, sums: Array) -> float:
        return max(int(np.count_nonzero(sums)) - 1, 0.5)

    def row_losses(self, rows: Array, answers: Array) -> Array:
        losses: Array = -np.log(answers[np.arange(len(rows)), self._classes[rows]]) * self._weights[rows]
        return losses

    def fit_noise(self, answers: Array) -> None:
        """The probabilities are their own measure of noise."""


class SquaredError:
    """For any other targets (rows x outputs). The sums are the rows' weight, and then each target's weighted sum."""

    def __init__(self, targets: Array, weights: Array) -> None:
        centred = targets - np.average(targets, axis=0, weights=weights)
        spreads = np.sqrt(np.average(centred**2, axis=0, weights=weights))
        self._targets, self._weights = centred / np.where(spreads > 0, spreads, 1), weights
        self._terms = np.vstack([weights, self._targets.T * weights])
        self._precisions = np.ones(targets.shape[1])

    def sums(self, rows: Array, cells: Array, size: int) -> Array:
        return np.array([np.bincount(cells.ravel(), term[rows].repeat(cells.shape[1]), size) for term in self._terms])

    def misfit(self, sums: Array) -> Array:
        misfit: Array = -0.5 * ((sums[1:] ** 2).T @ self._precisions).T / (sums[0] + 1)
        return misfit

    def answer(self, sums: Array) -> Array:
        means: Array = sums[1:] / (sums[0] + 1)
        return means

    def free_values(self, sums: Array) -> float:
        return len(self._precisions)

    def row_losses(self, rows: Array, answers: Array) -> Array:
        losses: Array = 0.5 * (answers - self._targets[rows]) ** 2 @ self._precisions * self._weights[rows]
        return losses

    def fit_noise(self, answers: Array) -> None:
        variances = np.average((answers - self._targets) ** 2, axis=0, weights=self._weights)
        self._precisions = 1 / np.maximum(variances, LEAST_VARIANCE)


def _times_log(values: Array) -> Array:
    products: Array = values * np.log(np.maximum(values, 1e-300))
    return products
