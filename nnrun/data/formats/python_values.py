"""Python values to raw tables: arrays, lists, dicts, data frames and sparse matrices."""

import datetime
import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from nnrun.data import cells
from nnrun.data.after_fork import require_polars
from nnrun.data.formats.column_names import distinct_names, headerless_names
from nnrun.data.formats.raw_table import DeclaredType, RawTable, TextColumns, check_size, row_width
from nnrun.data.table import ReadHints, normal_text
from nnrun.errors import DataError

_REMEDY = "Give an array, a list of rows, a dict of columns or a data frame."
_NUMBER_TYPES = (int, float, np.integer, np.floating, np.bool_, type(None))
_MAX_EXACT_INTEGER = 2**53


@dataclass(frozen=True)
class _Column:
    values: NDArray[Any]
    is_category: bool = False  # its dtype says so
    keeps_strings: bool = False  # its categories are strings by choice. A Polars Categorical has no others.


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
        columns = [_as_column(column, source) for column in data.values()]
        return _read_columns(columns, list(data), source, hints)
    if hasattr(data, "columns") and hasattr(data, "to_numpy"):
        return _read_frame(data, source, hints)
    if _is_category(data):
        return _read_columns([_as_column(data, source)], None, source, hints)
    array = _as_array(data, source)
    if array.dtype.kind in "biuf":
        return read_number_array(array, source, hints)
    width = row_width(array.shape, source)
    raw = _read_columns(list(map(_Column, array.reshape(len(array), width).T)), None, source, hints)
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
        if array.dtype.kind == "O" and hasattr(data, "isna"):  # pandas has four kinds of gap
            array = np.where(np.asarray(data.isna()), None, array)  # type: ignore[call-overload]
        elif array.dtype.kind == "f" and "int" in str(getattr(data, "dtype", "")).lower() and _are_huge(array):
            array = np.array([value if isinstance(value, int) else None for value in data.to_list()], object)
    except (ValueError, TypeError, RuntimeError) as error:
        raise DataError(f"{source}: is not rows of equal length. {_REMEDY}") from error
    # NumPy turns the numbers in a mixed list into text.
    is_mixed = array.dtype.kind in "SU" and not isinstance(data, np.ndarray)
    return np.array(data, dtype=object) if is_mixed else array


def _is_category(data: Any) -> bool:
    return str(getattr(data, "dtype", "")).startswith(("category", "Categorical", "Enum"))


def _as_column(data: Any, source: str) -> _Column:
    if not _is_category(data):
        return _Column(np.atleast_1d(_as_array(data, source)))
    if hasattr(data, "isna"):
        values = _as_array(data.astype(object), source) if hasattr(data, "iloc") else _as_array(data, source)
        return _Column(values, is_category=True, keeps_strings=isinstance(next(iter(data.dtype.categories), 0), str))
    return _Column(_as_array(data, source), is_category=True, keeps_strings=str(data.dtype).startswith("Enum"))


def _are_huge(integers: NDArray[Any]) -> bool:
    """Whether a double would lose digits of any."""
    return bool(((integers >= _MAX_EXACT_INTEGER) | (integers <= -_MAX_EXACT_INTEGER)).any())


def _read_frame(frame: Any, source: str, hints: ReadHints) -> RawTable:
    labels = list(frame.columns)
    header = None if labels == list(range(len(labels))) else labels  # pandas numbers unnamed columns
    if hasattr(type(frame), "get_columns"):  # Polars
        columns = [_as_column(series, source) for series in frame.get_columns()]
    elif all(isinstance(dtype, np.dtype) and dtype.kind in "iuf" for dtype in frame.dtypes) and not _are_huge(
        numbers := frame.to_numpy(np.float64)
    ):
        columns = list(map(_Column, numbers.T))  # a series for each column is slow in a wide frame
    else:
        columns = [_as_column(series, source) for _, series in frame.items()]
    return _read_columns(columns, header, source, hints)


def _read_columns(columns: list[_Column], header: Sequence[Any] | None, source: str, hints: ReadHints) -> RawTable:
    if not columns or any(column.values.shape != (len(columns[0].values),) for column in columns):
        raise DataError(f"{source}: needs one column or more, all flat and of one length. {_REMEDY}")
    rows = len(columns[0].values)
    width = len(columns)
    check_size(source, rows, width)
    if header is None:
        names = headerless_names(width, hints)
    else:
        names = distinct_names(normal_text(str(name)) for name in header)
    raw = RawTable(source, names, "array", np.empty((rows, width)), has_header=header is not None)
    as_text = {index for index, kind in hints.wanted_kinds(names).items() if kind == "text"}
    categorical = hints.categorical_columns(names)
    texts: dict[int, list[str]] = {}
    for index, column in enumerate(columns):
        values = column.values
        kind = values.dtype.kind
        if kind in "cVm":
            raise DataError(f"{source}, column '{names[index]}': holds {values.dtype}. Give real numbers or text.")
        is_label = index in as_text or index in categorical
        if column.is_category and not hints.basic:
            _declare_categories(raw, index, column)
        elif kind == "M" and is_label:
            texts[index] = _as_texts(values, raw, index)
        elif kind == "M":
            raw.numbers[:, index] = (values.astype("M8[us]") - np.datetime64(0, "us")) / np.timedelta64(1, "s")
            raw.declared[index] = DeclaredType("date", date_format="%Y-%m-%d")
        elif kind == "b" or (not hints.basic and _holds_boolean_objects(values)):
            raw.numbers[:, index] = values
            raw.declared[index] = DeclaredType("boolean")
        elif kind in "iuf" or (index not in as_text and _holds_number_objects(values)):
            try:
                raw.numbers[:, index] = values
            except OverflowError:
                raise DataError(f"{source}, column '{names[index]}': a number is too large. Scale it.") from None
            if kind != "f" and (is_label or hints.keeps_typed) and _are_huge(raw.numbers[:, index]):
                texts[index] = _as_texts(values, raw, index)
        else:
            texts[index] = _as_texts(values, raw, index)
    return replace(raw, texts=_text_columns(texts)) if texts else raw


def _declare_categories(raw: RawTable, index: int, column: _Column) -> None:
    """Only the categories that occur count, and in sorted order, as in the frame's CSV file."""
    texts = _as_texts(column.values, raw, index)
    levels = sorted(set(texts) - {""})
    is_nominal = column.keeps_strings and cells.are_plain_numbers(levels)  # as text they would become numbers
    if is_nominal:
        levels.sort(key=float)
    codes = {level: code for code, level in enumerate(levels)}
    raw.numbers[:, index] = [codes.get(text, np.nan) for text in texts]
    raw.declared[index] = DeclaredType("nominal" if is_nominal else "text", tuple(levels))


def _holds_boolean_objects(column: NDArray[Any]) -> bool:
    """As a sheet's booleans are held, and a frame's where they have gaps."""
    if column.dtype.kind != "O":
        return False
    present = (value for value in column if value is not None)
    is_boolean = (isinstance(value, bool | np.bool_) for value in present)
    return next(is_boolean, False) and all(is_boolean)


def _holds_number_objects(column: NDArray[Any]) -> bool:
    return column.dtype.kind == "O" and all(issubclass(found, _NUMBER_TYPES) for found in set(map(type, column)))


def _as_texts(values: NDArray[Any], raw: RawTable, column: int) -> list[str]:
    cell_values = cells.date_texts(values) if values.dtype.kind == "M" else values
    return [_as_text(value, raw, row, column) for row, value in enumerate(cell_values.tolist())]


def _as_text(value: object, raw: RawTable, row: int, column: int) -> str:
    """A value as a CSV file would hold it."""
    if isinstance(value, str):
        return value.strip() if value.isascii() else normal_text(value.encode(errors="replace").decode())
    if isinstance(value, bytes):
        return normal_text(value.decode(errors="replace"))
    if isinstance(value, datetime.date):
        return value.isoformat().removesuffix("T00:00:00")
    if isinstance(value, Sequence | Mapping | np.ndarray | set):
        place = f"{raw.source}, row {row + 1}, column '{raw.names[column]}'"
        raise DataError(f"{place}: holds a {type(value).__name__}. Give one number or text.")
    is_gap = value is None or (isinstance(value, float) and math.isnan(value))
    return "" if is_gap else str(value)


def _text_columns(texts: dict[int, list[str]]) -> TextColumns:
    import polars as pl

    require_polars()
    by_row = [text for row in zip(*texts.values(), strict=True) for text in row]
    return TextColumns(np.array(list(texts)), pl.Series(by_row, dtype=pl.String))
