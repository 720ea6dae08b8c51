"""The array type that every folder uses, and small helpers."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]

PIECE_CELLS = 2**21  # 16 MiB of doubles: few enough to copy several times, and enough to repay a pass in Python


def row_pieces(rows: int, width: int) -> list[slice]:
    """Cuts rows of `width` cells into pieces of bounded size. No rows give one empty piece."""
    step = max(PIECE_CELLS // width, 1)
    return [slice(start, start + step) for start in range(0, max(rows, 1), step)]


def concatenated_ranges(starts: Array, counts: Array) -> Array:
    """The ranges `starts[i]:starts[i] + counts[i]`, end to end."""
    ends = np.cumsum(counts)
    total = ends[-1] if len(ends) else 0
    indexes: Array = np.repeat(starts - ends + counts, counts) + np.arange(total)
    return indexes


def positions_of(wanted: Array, among: Array) -> Array:
    """Where each of the `wanted` values first stands in `among`, which must hold them all."""
    order = np.argsort(among, kind="stable")
    positions: Array = order[np.searchsorted(among, wanted, sorter=order)]
    return positions


def ratio(above: Array, below: Array) -> Array:
    """For arrays of one shape. It is 0 where `below` is."""
    quotients: Array = np.divide(above, below, out=np.zeros(above.shape), where=below != 0)
    return quotients
