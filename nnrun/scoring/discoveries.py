"""False discovery rates, for many tests at once."""

import numpy as np

from nnrun.arrays import Array

MOST_CALLED_Q = 0.05  # a node whose q is at most this is *called*


def q_values(p_values: Array) -> Array:
    """Benjamini and Hochberg's: the least false discovery rate at which each would be called."""
    order = np.argsort(p_values)
    scaled = p_values[order] * len(order) / np.arange(1, len(order) + 1)
    q = np.empty(len(order))
    q[order] = np.minimum.accumulate(scaled[::-1])[::-1]
    return q
