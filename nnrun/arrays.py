"""The array type that every folder uses, and two small helpers."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]


def concatenated_ranges(starts: Array, counts: Array) -> Array:
    """The ranges `starts[i]:starts[i] + counts[i]`, end to end."""
    ends = np.cumsum(counts)
    total = ends[-1] if len(ends) else 0
    indexes: Array = np.repeat(starts - ends + counts, counts) + np.arange(total)
    return indexes


def ratio(above: Array, below: Array) -> Array:
    """For arrays of one shape. It is 0 where `below` is."""
    quotients: Array = np.divide(above, below, out=np.zeros(above.shape), where=below != 0)
    return quotients
