"""Python values to raw tables: arrays, lists, dicts, data frames and sparse matrices."""

import datetime
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from nnrun.data.formats.column_names import distinct_names, headerless_names
from nnrun.data.formats.raw_table import DeclaredType, RawTable, TextColumns, check_size, row_width
from nnrun.data.table import ReadHints
from nnrun.errors import DataError

_REMEDY = "Give an array, a list of rows, a dict of columns or a data frame."
_NUMBER_TYPES = (int, float, np.integer, np.floating, np.bool_, type(None))


def read_values(data: Any, source: str, hints: ReadHints) -> RawTable:
    """pandas, Polars and SciPy are known by the methods of their classes, so that none need be imported."""
    if isinstance(data, np.ndarray) and data.dtype.names:
        data = {name: data[name] for name in data.dtype.names}
    elif hasattr(type(data), "toarray"):
        check_size(source, data.shape[0], row_width(data.shape, source), data.dtype.itemsize)
        data = data.toarray()
    elif hasattr(type(data), "to_frame") and isinstance(data.name, str) and data.name:
        data = data.to_frame()
    elif isinstance(data, list | tuple) and data and all(isinstance(row, Mapping) for row in data):
        keys = dict.fromkeys(key for row in data for key in row)
        data = {key: [row.get(key) for row in data] for key in keys}
    if isinstance(data, Mapping):
        columns = [np.atleast_1d(_as_array(column, source)) for column in data.values()]
        return _read_columns(columns, list(data), source, hints)
    if hasattr(data, "columns") and hasattr(data, "to_numpy"):
        return _read_frame(data, source, hints)
    array = _as_array(data, source)
    if array.dtype.kind in "biuf":
        return read_number_array(array, source, hints)
    width = row_width(array.shape, source)
    raw = _read_columns(list(array.reshape(len(array), width).T), None, source, hints)
    return replace(raw, shape=_image_shape(array))


def read_number_array(array: NDArray[Any], source: str, hints: ReadHints) -> RawTable:
    """A view of `array` as rows x columns, which keeps its element type."""
    width = row_width(array.shape, source)
    check_size(source, len(array), width, array.itemsize)
    if array.dtype.kind == "b":
        array = array.view(np.uint8)
    numbers = array.astype(array.dtype.newbyteorder("="), copy=False).reshape(len(array), width)
    return RawTable(
        source, headerless_names(width, hints), "array", numbers, has_header=False, shape=_image_shape(array)
    )


def _image_shape(array: NDArray[Any]) -> tuple[int, ...] | None:
    return array.shape[1:] if array.ndim > 2 else None


def _as_array(data: Any, source: str) -> NDArray[Any]:
    if isinstance(data, np.ma.MaskedArray):
        gap: Any = np.nan if data.dtype.kind in "biuf" else None
        return np.where(np.ma.getmaskarray(data), gap, data.data)
    if getattr(getattr(data, "dtype", None), "tz", None) and hasattr(data, "dt"):
        data = data.dt.tz_convert(None)
    try:
        array = np.asarray(data)
    except (ValueError, TypeError, RuntimeError) as error:
        raise DataError(f"{source}: is not rows of equal length. {_REMEDY}") from error
    # NumPy turns the numbers in a mixed list into text.
    is_mixed = array.dtype.kind in "SU" and not isinstance(data, np.ndarray)
    return np.array(data, dtype=object) if is_mixed else array


def _read_frame(frame: Any, source: str, hints: ReadHints) -> RawTable:
    labels = list(frame.columns)
    header = None if labels == list(range(len(labels))) else labels  # pandas numbers unnamed columns
    if hasattr(type(frame), "get_columns"):  # Polars
        columns = [_as_array(series, source) for series in frame.get_columns()]
    elif all(isinstance(dtype, np.dtype) and dtype.kind in "iuf" for dtype in frame.dtypes):
        columns = list(frame.to_numpy(np.float64).T)  # a series for each column is slow in a wide frame
    else:
        columns = [_as_array(series, source) for _, series in frame.items()]
    return _read_columns(columns, header, source, hints)


def _read_columns(columns: list[NDArray[Any]], header: Sequence[Any] | None, source: str, hints: ReadHints) -> RawTable:
    if not columns or any(column.shape != (len(columns[0]),) for column in columns):
        raise DataError(f"{source}: needs one column or more, all flat and of one length. {_REMEDY}")
    rows, width = len(columns[0]), len(columns)
    check_size(source, rows, width)
    names = headerless_names(width, hints) if header is None else distinct_names(map(str, header))
    raw = RawTable(source, names, "array", np.empty((rows, width)), has_header=header is not None)
    wanted = hints.wanted_kinds(names)
    texts: dict[int, list[str]] = {}
    for index, column in enumerate(columns):
        if column.dtype.kind in "cVm":
            raise DataError(f"{source}, column '{names[index]}': holds {column.dtype}. Give real numbers or text.")
        if column.dtype.kind == "M":
            raw.numbers[:, index] = (column.astype("M8[us]") - np.datetime64(0, "us")) / np.timedelta64(1, "s")
            raw.declared[index] = DeclaredType("date", date_format="%Y-%m-%d")
        elif column.dtype.kind == "b":
            raw.numbers[:, index] = column
            raw.declared[index] = DeclaredType("boolean")
        elif column.dtype.kind in "iuf" or (wanted.get(index) != "text" and _holds_number_objects(column)):
            try:
                raw.numbers[:, index] = column
            except OverflowError:
                raise DataError(f"{source}, column '{names[index]}': a number is too large. Scale it.") from None
        else:
            texts[index] = [_as_text(value, raw, row, index) for row, value in enumerate(column.tolist())]
    return replace(raw, texts=_text_columns(texts)) if texts else raw


def _holds_number_objects(column: NDArray[Any]) -> bool:
    return column.dtype.kind == "O" and all(issubclass(found, _NUMBER_TYPES) for found in set(map(type, column)))


def _as_text(value: object, raw: RawTable, row: int, column: int) -> str:
    """A value as a CSV file would hold it. The missing values of pandas print as NaN, NaT and <NA>."""
    if isinstance(value, str):
        return value if value.isascii() else value.encode(errors="replace").decode()
    if isinstance(value, bytes):
        return value.decode(errors="replace")
    if isinstance(value, datetime.date):
        return value.isoformat()
    if isinstance(value, Sequence | Mapping | np.ndarray | set):
        place = f"{raw.source}, row {row + 1}, column '{raw.names[column]}'"
        raise DataError(f"{place}: holds a {type(value).__name__}. Give one number or text.")
    return "" if value is None else str(value)


def _text_columns(texts: dict[int, list[str]]) -> TextColumns:
    import polars as pl

    by_row = [text for row in zip(*texts.values(), strict=True) for text in row]
    return TextColumns(np.array(list(texts)), pl.Series(by_row, dtype=pl.String).str.strip_chars())
