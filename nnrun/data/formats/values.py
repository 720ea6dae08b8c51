"""Python values to tables: arrays, lists, dicts, data frames and sparse matrices."""

import datetime
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from nnrun.data.formats.arrays import mark_infinities, number_table, row_width
from nnrun.data.formats.columns import check_size, distinct_names, headerless_names, wanted_kinds
from nnrun.data.table import ReadHints, Table
from nnrun.errors import DataError

_NO_HINTS = ReadHints()
_REMEDY = "Give an array, a list of rows, a dict of columns or a data frame."


def as_table(data: Any, source: str, hints: ReadHints = _NO_HINTS) -> Table:
    """`data` as a table. An array of numbers is not copied."""
    if isinstance(data, Table):
        return data
    if isinstance(data, np.ndarray) and data.dtype.names:
        data = {name: data[name] for name in data.dtype.names}
    elif hasattr(data, "toarray"):
        check_size(source, data.shape[0], row_width(data.shape, source), data.dtype.itemsize)
        data = data.toarray()
    elif hasattr(data, "to_frame") and isinstance(data.name, str) and data.name:
        data = data.to_frame()
    elif isinstance(data, list | tuple) and data and all(isinstance(row, Mapping) for row in data):
        keys = dict.fromkeys(key for row in data for key in row)
        data = {key: [row.get(key) for row in data] for key in keys}
    if isinstance(data, Mapping):
        columns = [_array(column, source) for column in data.values()]
        return _from_columns([np.atleast_1d(column) for column in columns], list(data), source, hints)
    if hasattr(data, "columns") and hasattr(data, "to_numpy"):
        return _from_frame(data, source, hints)
    array = _array(data, source)
    if array.dtype.kind in "biuf":
        return number_table(array, source, hints)
    width = row_width(array.shape, source)
    table = _from_columns(list(array.reshape(len(array), width).T), None, source, hints)
    return replace(table, shape=array.shape[1:] if array.ndim > 2 else None)


def _array(data: Any, source: str) -> NDArray[Any]:
    if isinstance(data, np.ma.MaskedArray):
        return np.where(np.ma.getmaskarray(data), np.nan if data.dtype.kind in "biuf" else None, data.data)  # type: ignore[arg-type]
    if getattr(getattr(data, "dtype", None), "tz", None):
        data = data.dt.tz_convert(None) if hasattr(data, "dt") else data
    try:
        array = np.asarray(data)
    except (ValueError, TypeError, RuntimeError) as error:
        raise DataError(f"{source}: is not rows of equal length. {_REMEDY}") from error
    # NumPy turns the numbers in a mixed list into text.
    is_mixed = array.dtype.kind in "SU" and not isinstance(data, np.ndarray)
    return np.array(data, dtype=object) if is_mixed else array


def _from_frame(frame: Any, source: str, hints: ReadHints) -> Table:
    labels = list(frame.columns)
    names = None if labels == list(range(len(labels))) else labels  # pandas numbers unnamed columns
    is_polars = hasattr(frame, "get_columns")
    if not is_polars and all(isinstance(dtype, np.dtype) and dtype.kind in "iuf" for dtype in frame.dtypes):
        return _from_columns(list(frame.to_numpy(np.float64).T), names, source, hints)
    series = frame.get_columns() if is_polars else [column for _, column in frame.items()]
    return _from_columns([_array(column, source) for column in series], names, source, hints)


def _from_columns(columns: list[NDArray[Any]], labels: Sequence[Any] | None, source: str, hints: ReadHints) -> Table:
    if not columns or any(column.shape != (len(columns[0]),) for column in columns):
        raise DataError(f"{source}: needs one column or more, all flat and of one length. {_REMEDY}")
    rows, width = len(columns[0]), len(columns)
    check_size(source, rows, width)
    names = headerless_names(width, hints) if labels is None else distinct_names(map(str, labels))
    cells = np.empty((rows, width))
    table = Table(source, names, ["number"] * width, cells, has_header=labels is not None, format="array")
    wanted = wanted_kinds(names, hints)
    texts: dict[int, list[str]] = {}
    for index, column in enumerate(columns):
        if column.dtype.kind in "cVm":
            raise DataError(f"{source}, column '{names[index]}': holds {column.dtype}. Give real numbers or text.")
        if column.dtype.kind == "M":
            cells[:, index] = (column.astype("M8[us]") - np.datetime64(0, "us")) / np.timedelta64(1, "s")
            table.kinds[index], table.date_formats[index] = "date", "%Y-%m-%d"
        elif _holds_numbers(column, wants_text=wanted.get(index) == "text"):
            try:
                cells[:, index] = column
            except OverflowError:
                raise DataError(f"{source}, column '{names[index]}': a number is too large. Scale it.") from None
        else:
            texts[index] = [_text(value, table, row, index) for row, value in enumerate(column.tolist())]
    if texts:
        _fill_texts(table, texts, hints)
    mark_infinities(table, hints)
    return table


def _holds_numbers(column: NDArray[Any], wants_text: bool) -> bool:
    if column.dtype.kind != "O":
        return column.dtype.kind in "iuf" or (column.dtype.kind == "b" and not wants_text)
    types = set(map(type, column)) - {type(None)}
    are_numbers = all(issubclass(each, int | float | np.integer | np.floating | np.bool_) for each in types)
    return are_numbers and not wants_text


def _text(value: object, table: Table, row: int, column: int) -> str:
    """A value as a CSV file would hold it. The missing values of pandas print as NaN, NaT and <NA>."""
    if isinstance(value, str):
        return value if value.isascii() else value.encode(errors="replace").decode()
    if isinstance(value, bytes):
        return value.decode(errors="replace")
    if isinstance(value, datetime.date):
        return value.isoformat()
    if isinstance(value, Sequence | Mapping | np.ndarray | set):
        raise DataError(f"{table.place(row, column)}: holds a {type(value).__name__}. Give one number or text.")
    return "" if value is None else str(value)


def _fill_texts(table: Table, texts: dict[int, list[str]], hints: ReadHints) -> None:
    import polars as pl

    from nnrun.data.formats.cells import CellReader

    cells = pl.Series([text for column in texts.values() for text in column], dtype=pl.String)
    CellReader(table.source, table.names, hints).fill_columns(table, list(texts), cells.str.strip_chars())
