"""Columns to CSV that a spreadsheet can open safely."""

import io
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from nnrun.data.after_fork import fork_safe, require_polars
from nnrun.data.formats.spreadsheet_escapes import escape_formulas


@fork_safe
def csv_bytes(columns: Mapping[str, NDArray[Any] | Sequence[Any]], header: bool = True) -> bytes:
    """UTF-8 CSV of columns of equal length. NaN and None are empty cells."""
    if not columns:
        return b""
    require_polars()
    # A blank line is not a row, so a lone empty cell needs its quotes.
    missing = '""' if len(columns) == 1 else ""
    output = io.BytesIO()
    if header:
        names = _text_series("names", list(columns))
        names.to_frame().write_csv(output, include_header=False, line_terminator=",")
        output.seek(-1, io.SEEK_END)
        output.write(b"\n")
    frame = pl.DataFrame([_series(str(index), values) for index, values in enumerate(columns.values())])
    frame.write_csv(output, include_header=False, null_value=missing)
    return output.getvalue()


def _series(name: str, values: NDArray[Any] | Sequence[Any]) -> pl.Series:
    if isinstance(values, np.ndarray):
        if values.dtype.kind in "biuf":
            return pl.Series(name, values, nan_to_null=True)
        values = values.tolist()
    if not set(map(type, values)) <= {str, type(None)}:
        values = [_cell(value) for value in values]
    return _text_series(name, values)


def _text_series(name: str, texts: Sequence[str | None]) -> pl.Series:
    try:
        series = pl.Series(name, texts, dtype=pl.String)
    except UnicodeEncodeError:  # a lone surrogate, which JSON and file names can hold and UTF-8 cannot
        series = pl.Series(name, [text and text.encode(errors="backslashreplace").decode() for text in texts])
    return escape_formulas(series)


def _cell(value: object) -> str | None:
    if isinstance(value, bool | np.bool_):
        return "true" if value else "false"
    return None if value is None or value != value else str(value)
