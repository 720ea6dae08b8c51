"""A NumPy array as a table, with no copy where it holds numbers."""

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

from nnrun.data.formats.columns import MISSING, check_size, headerless_names, wanted_kinds
from nnrun.data.table import ReadHints, Table
from nnrun.errors import DataError


def row_width(shape: tuple[int, ...], source: str) -> int:
    """How many columns an array of this shape gives."""
    width = math.prod(shape[1:])
    if not 1 <= len(shape) <= 4 or width == 0:
        raise DataError(
            f"{source}: an array of shape {shape} is not a table. "
            "Give a vector, rows x columns, or rows x height x width (x channels)."
        )
    return width


def number_table(array: NDArray[Any], source: str, hints: ReadHints, first_row: int = 0) -> Table:
    width = row_width(array.shape, source)
    check_size(source, len(array), width, array.itemsize)
    if array.dtype.kind == "b":
        array = array.view(np.uint8)
    cells = array.astype(array.dtype.newbyteorder("="), copy=False).reshape(len(array), width)
    shape = array.shape[1:] if array.ndim > 2 else None
    names = headerless_names(width, hints)
    table = Table(source, names, ["number"] * width, cells, has_header=False, format="array", shape=shape)
    mark_infinities(table, hints, first_row)
    return table


def text_vector_table(array: NDArray[Any], source: str, hints: ReadHints) -> Table:
    words, codes = np.unique(array.ravel(), return_inverse=True)
    texts = [(word.decode(errors="replace") if isinstance(word, bytes) else word).strip() for word in words]
    levels = {text: index for index, text in enumerate(sorted(set(texts) - MISSING))}
    cells = np.array([levels.get(text, np.nan) for text in texts], dtype=np.float64)[codes, None]
    names = headerless_names(1, hints)
    return Table(source, names, ["text"], cells, {0: list(levels)}, has_header=False, format="array")


def mark_infinities(table: Table, hints: ReadHints, first_row: int = 0) -> None:
    """Record a fault for each column that holds an infinite value."""
    if table.cells.dtype.kind != "f" or not (infinite := np.isinf(table.cells)).any():
        return
    wanted = wanted_kinds(table.names, hints)
    for column in np.flatnonzero(infinite.any(axis=0)).tolist():
        place = table.place(first_row + int(infinite[:, column].argmax()), column)
        table.faults[column] = f"{place}: the value is infinite. Put a finite number, or leave it missing."
        if wanted.get(column) == "number":
            raise DataError(table.faults[column])
