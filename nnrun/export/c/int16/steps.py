"""Chooses *steps*: what 1 in an integer stands for. They are powers of two, so a shift turns one into another."""

import math

import numpy as np

from nnrun.arrays import Array

WEIGHT_LIMIT = 2**15 - 1
# Of a coded input or a neuron. In 16 bits, a skewed column's tail would leave too few for its usual values.
VALUE_LIMIT = 2**23 - 1
USUAL_VALUE = 2**17  # the most that a value's usual size is made


def step_for(reach: float, limit: int) -> float:
    """The finest at which `reach` is below `limit` steps."""
    return math.ldexp(1, math.frexp(reach / limit)[1])


def value_step(reach: float, usual_values: Array) -> float:
    """For a value that may get as large as `reach`.

    The usual values of all sources get about the same size, so that their weights all keep about the same digits.
    The usual size lies between the root mean square and the largest, since a rare category's rows count too.
    """
    root_mean_square = np.sqrt(np.mean(usual_values**2))
    usual_size = math.sqrt(root_mean_square * np.abs(usual_values).max())
    return step_for(max(reach, usual_size * VALUE_LIMIT / USUAL_VALUE), VALUE_LIMIT)
