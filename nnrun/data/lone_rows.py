"""Tells one row of a model's inputs from a table of them, so that `model.predict` can take either."""

from typing import Any

import numpy as np


def lone_row_as_table(given: Any, columns: int) -> Any:
    """A lone row, as a list, a dict, a pandas row or an image, becomes a table of one. All else stays as it is."""
    if isinstance(given, np.ndarray):
        is_row = given.ndim == 1 and len(given) > 0 and not given.dtype.names
        is_image = given.ndim > 1 and given.size == columns
        return given.reshape(1, -1) if columns > 1 and (is_row or is_image) else given
    is_pandas_row = hasattr(given, "iloc") and given.ndim == 1 and columns > 1
    if is_pandas_row:
        given = given.tolist() if given.index.dtype.kind == "i" else given.to_dict()
    if isinstance(given, dict):
        return [given] if all(map(_is_cell, given.values())) else given
    is_row = isinstance(given, list | tuple) and columns > 1 and len(given) > 0 and _is_cell(given[0])
    return [given] if is_row else given


def _is_cell(value: object) -> bool:
    return isinstance(value, str | bytes) or not hasattr(value, "__len__")
