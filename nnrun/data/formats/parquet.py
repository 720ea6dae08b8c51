"""Parquet files to raw tables. Their columns are typed as a data frame's are."""

import json
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import polars as pl

from nnrun.data.formats.byte_streams import STREAMED_CELLS
from nnrun.data.formats.python_values import read_values
from nnrun.data.formats.raw_table import RawTable, check_size
from nnrun.data.table import ReadHints
from nnrun.errors import DataError, listing
from nnrun.text import quoted

_UNNAMED_INDEX = "__index_level_"  # pandas saves a frame's row labels as columns of this name and a number


def read_parquet(file: Path | bytes, source: str, hints: ReadHints, whole: bool) -> Iterator[RawTable]:
    try:
        frame, notes = _scan(file, source)
        rows = frame.select(pl.len()).collect().item()
        width = max(1, len(frame.collect_schema()))
        batch_rows = max(1, rows if whole else STREAMED_CELLS // width)
        check_size(source, min(rows, batch_rows), width)
        for start in range(0, max(rows, 1), batch_rows):
            table = read_values(frame.slice(start, batch_rows).collect(), source, hints)
            yield replace(table, first_row=start, notes=[] if start else notes)
    except (pl.exceptions.PolarsError, pl.exceptions.PanicException, OSError) as error:
        raise DataError(f"{source}: the Parquet data is damaged or cut short. Copy or save it again.") from error


def _scan(file: Path | bytes, source: str) -> tuple[pl.LazyFrame, list[str]]:
    """The columns that a table can hold, not yet read, and a note on the others."""
    frame = pl.scan_parquet(file, glob=False)
    types = {name: dtype for name, dtype in frame.collect_schema().items() if not name.startswith(_UNNAMED_INDEX)}
    unread = [name for name, dtype in types.items() if dtype.is_nested() or dtype == pl.Duration]
    categories = _pandas_categories(file)
    columns = []
    for position, (name, dtype) in enumerate(frame.collect_schema().items()):
        if name not in types or name in unread:
            continue
        column = pl.nth(position)  # by name, a column such as ^a.*$ would be a pattern
        if dtype.is_decimal():
            column = column.cast(pl.String).cast(pl.Float64)  # through text, it rounds as a CSV file's number does
        elif dtype.is_numeric() and name in categories:
            column = column.cast(pl.String).cast(pl.Categorical)
        columns.append(column)
    note = f"{source}: left out columns of lists, records or durations: {listing(map(quoted, unread))}."
    return frame.select(columns), [note] if unread else []


def _pandas_categories(file: Path | bytes) -> set[str]:
    """The columns that were categories in pandas. Parquet's own types keep that for text only."""
    try:
        columns = json.loads(pl.read_parquet_metadata(file)["pandas"])["columns"]
        return {column["field_name"] for column in columns if column["pandas_type"] == "categorical"}
    except (KeyError, TypeError, ValueError):
        return set()
