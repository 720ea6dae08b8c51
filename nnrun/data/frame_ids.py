"""The ids of a frame or a Parquet file that its raw table lacks: a pandas index, and integers too long for a float."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np

from nnrun.data import cells
from nnrun.data.formats.byte_streams import byte_chunks
from nnrun.data.formats.raw_table import RawTable
from nnrun.data.id_search import IdColumn, IdPair
from nnrun.data.transposition import is_transposed

_MAX_EXACT_WHOLE = 2**53  # above it, a float64 rounds whole numbers
_INDEX_NAME = "index"  # as pandas calls an unnamed one
_SAVED_INDEX = "__index_level_0__"  # and as it calls one in a Parquet file


def long_integers(data: Any, raw: RawTable) -> dict[int, list[str]]:
    """By position, the exact digits of each column of a frame or a dict that `raw` has rounded."""
    text_columns = set() if raw.texts is None else set(raw.texts.columns.tolist())
    if not raw.has_header or raw.format != "array":
        return {}
    with np.errstate(invalid="ignore"):  # the places of text columns are unset
        is_large = np.fmax.reduce(raw.numbers, initial=0) >= _MAX_EXACT_WHOLE
    positions = set(np.flatnonzero(is_large).tolist()) - text_columns - raw.declared.keys()
    if positions and _is_parquet(data, raw):
        saved = {position: _parquet_column(data, raw.names[position]) for position in positions}
        return {position: texts for position, texts in saved.items() if texts}
    if isinstance(data, Mapping):
        labels = list(data)
    elif hasattr(data, "columns"):
        labels = list(data.columns)
    elif isinstance(data, list | tuple) and data and isinstance(data[0], Mapping):
        labels = list(dict.fromkeys(key for row in data for key in row))
        data = {label: [row.get(label) for row in data] for label in labels}
    else:
        return {}
    return {position: list(map(_id_text, data[labels[position]])) for position in positions}


def index_column(data: Any, raw: RawTable) -> IdColumn | None:
    """The index of a pandas frame or series, or the unnamed one that it saved as Parquet; None for other data."""
    if _is_parquet(data, raw):
        saved = _parquet_column(data, _SAVED_INDEX)
        return IdColumn(raw, None, _INDEX_NAME, saved) if saved else None
    if not hasattr(data, "iloc") or len(data.index) != len(raw.numbers):
        return None
    names = [str(name) for name in data.index.names if name is not None]
    return IdColumn(raw, None, "/".join(names) or _INDEX_NAME, list(map(_id_text, data.index)))


def is_labelled(data: Any) -> bool:
    """Whether a pandas index holds ids for sure: it has a name, or text. Unnamed numbers may be left-over positions."""
    return hasattr(data, "iloc") and (any(data.index.names) or data.index.dtype.kind == "O")


def is_shared_index(pair: IdPair) -> bool:
    """Whether two unnamed indexes label the same samples, in another order or with some left out."""
    if pair.is_in_order or not pair.is_unique:
        return False
    is_one_fresh = pair.inputs.counts_rows or pair.targets.counts_rows
    if not is_one_fresh:
        return pair.is_matched
    # A fresh 0, 1, 2, ... beside the left-over positions of as many filtered rows says nothing.
    are_both_fresh = pair.inputs.counts_rows and pair.targets.counts_rows
    return not are_both_fresh and pair.matched == min(len(pair.inputs.ids), len(pair.targets.ids))


def has_index(data: Any, raw: RawTable) -> bool:
    """Whether the source is of a kind that can have an index."""
    return hasattr(data, "iloc") or _is_parquet(data, raw)


def _is_parquet(data: Any, raw: RawTable) -> bool:
    """No other file is read as a frame with names."""
    return isinstance(data, str | Path) and raw.format == "array" and raw.has_header and not is_transposed(raw)


def _parquet_column(path: str | Path, name: str) -> list[str]:
    """Its exact values as text; empty if the file has no such column."""
    import polars as pl  # arrays do without it

    frame = pl.scan_parquet(b"".join(byte_chunks(Path(path), str(path))))
    names = [column.strip() for column in frame.collect_schema()]
    if name not in names:
        return []
    return list(map(_id_text, frame.select(pl.nth(names.index(name))).collect().to_series()))


def _id_text(value: object) -> str:
    if isinstance(value, tuple):  # of an index with several levels
        return "/".join(map(_id_text, value))
    if isinstance(value, float):
        return cells.category_text(value)
    return "" if value is None else str(value).strip().removesuffix(" 00:00:00")  # a date at midnight is a day
