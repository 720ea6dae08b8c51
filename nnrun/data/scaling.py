"""The options of `data` that say how numbers are encoded, and the scaling that inputs and targets share."""

from dataclasses import dataclass

import numpy as np

from nnrun.arrays import Array


@dataclass(frozen=True, kw_only=True)
class EncodingOptions:
    scale: str
    missing: str | float
    bins: int  # the most for a number column; 0 for none
    is_image: bool
    is_basic: bool  # `encoding: basic`
    keeps_wild: bool
    # Whether a column may make other inputs than its value or its one-hot codes. Some wirings count on the number.
    adds_inputs: bool


def centre_and_spread(values: Array, low: Array, high: Array, scale: str) -> tuple[Array, Array]:
    """What to subtract from each column of `values`, and what to divide it by. `low` and `high` are their ranges."""
    if scale == "standard":
        return values.mean(axis=0, dtype=np.float64), values.std(axis=0, dtype=np.float64)
    if scale == "minmax":
        return (low + high) / 2, (high - low) / 2
    if scale == "unit":
        return low, high - low
    return np.zeros_like(low), np.ones_like(low)
