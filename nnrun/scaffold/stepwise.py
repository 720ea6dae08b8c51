"""A least-squares fit that takes its inputs one at a time, and tells what each of the others would gain."""

import copy
from collections.abc import Iterable

import numpy as np

from nnrun.arrays import Array

LEAST_REMAINDER = 1e-10  # of a column's squared length; with less, the fit already holds it, but for rounding


class Stepwise:
    """Of rows x columns, the first column is fitted. It keeps the products of what the fit leaves of each column."""

    def __init__(self, columns: Array) -> None:
        scaled = columns / np.maximum(np.abs(columns).max(axis=0), np.finfo(np.float64).tiny)  # lest squares overflow
        products = scaled.T @ scaled
        lengths = np.sqrt(products.diagonal())
        lengths[lengths == 0] = 1
        self._products = products / np.outer(lengths, lengths)

    def copy(self) -> "Stepwise":
        return copy.deepcopy(self)

    @property
    def error(self) -> float:
        """The squared error, as a fraction of that with no input."""
        error = float(self._products[0, 0])
        return error if error > LEAST_REMAINDER else 0.0

    def add(self, columns: Iterable[int]) -> None:
        for column in columns:
            products = self._products[column].copy()
            if products[column] > LEAST_REMAINDER:
                self._products -= np.outer(products, products / products[column])

    def gains(self, columns: Array) -> Array:
        """For each, the fraction of the present error that adding it would remove."""
        remainders = self._products[columns, columns]
        can_gain = (remainders > LEAST_REMAINDER) & (self.error > 0)
        explained = self._products[0, columns] ** 2
        return np.asarray(np.divide(explained, remainders * self.error, np.zeros(len(columns)), where=can_gain))
