"""Files and Python values to tables, in two steps: a format gives a `RawTable`, and inference gives it types."""

import re
from collections.abc import Iterator
from contextlib import closing
from functools import partial
from itertools import chain
from pathlib import Path
from typing import Any, BinaryIO

from nnrun.data.after_fork import fork_safe, require_polars
from nnrun.data.formats import idx_npy
from nnrun.data.formats.byte_streams import byte_chunks, seekable_content
from nnrun.data.formats.python_values import read_values
from nnrun.data.formats.raw_table import RawTable
from nnrun.data.formats.text_blocks import text_blocks
from nnrun.data.inference.column_types import TypeInference
from nnrun.data.table import ReadHints, Table
from nnrun.data.transposition import batches_in_rows, samples_in_rows, with_index_of_names
from nnrun.errors import DataError

_NO_HINTS = ReadHints()
_WORKBOOK_MAGICS = (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")  # a zip archive, and Office's older container
_PARQUET_MAGIC = re.compile(rb"PAR1[\0-\x08\x15-\x19]")  # with a byte that no column named PAR1 would have next


@fork_safe
def read_table(path: Path, hints: ReadHints = _NO_HINTS) -> Table:
    """The whole of a CSV, Excel, Parquet, ARFF, IDX or NPY file, gzipped or not."""
    try:
        return TypeInference(hints).table(samples_in_rows(partial(read_raw, path), hints))
    except MemoryError:
        raise DataError(f"{path}: does not fit in memory. Use fewer rows or columns.") from None


def read_stream(stream: BinaryIO, hints: ReadHints, name: str = "standard input") -> Table:
    """The whole of a pipe, as one table."""
    return TypeInference(hints).table(next(batches_in_rows(_raw_tables(stream, name, hints, whole=True), None, hints)))


def read_raw(path: Path, hints: ReadHints) -> RawTable:
    """The whole of a file as it is laid out, with no types inferred."""
    (raw,) = _raw_tables(path, str(path), hints, whole=True)
    return raw


def stream_tables(source: Path | BinaryIO, hints: ReadHints, name: str = "standard input") -> Iterator[Table]:
    """The same rows as `read_table` gives, in one table or more of bounded size. `name` is a stream's."""
    if isinstance(source, Path):
        name = str(source)
    reread = partial(read_raw, source) if isinstance(source, Path) and source.is_file() else None
    batches = batches_in_rows(_raw_tables(source, name, hints, whole=False), reread, hints)
    return map(TypeInference(hints).table, batches)


@fork_safe
def as_table(data: Any, source: str, hints: ReadHints = _NO_HINTS) -> Table:
    """An array, a list, a dict, a data frame or a sparse matrix as a table. An array of numbers is not copied."""
    if isinstance(data, Table):
        return data
    read = partial(read_values, with_index_of_names(data, hints), source)
    return TypeInference(hints).table(samples_in_rows(read, hints))


def _raw_tables(source: Path | BinaryIO, name: str, hints: ReadHints, whole: bool) -> Iterator[RawTable]:
    """Tell the format from the first bytes, and read it: as one table if `whole`, or else in batches of rows."""
    with closing(byte_chunks(source, name)) as opened:
        head = next(opened, b"")
        chunks = chain([head], opened)
        if idx_npy.is_npy(head):
            yield from idx_npy.read_npy(chunks, name, hints, whole)
        elif idx_npy.is_idx(head):
            yield from idx_npy.read_idx(chunks, name, hints, whole)
        elif head.startswith(_WORKBOOK_MAGICS):
            from nnrun.data.formats.workbook import read_workbook

            yield read_workbook(b"".join(chunks), name, hints)
        elif _PARQUET_MAGIC.match(head):
            from nnrun.data.formats.parquet import read_parquet

            require_polars()
            yield from read_parquet(seekable_content(source, chunks), name, hints, whole)
        else:
            yield from _read_text(chunks, name, hints, whole)


def _read_text(chunks: Iterator[bytes], name: str, hints: ReadHints, whole: bool) -> Iterator[RawTable]:
    from nnrun.data.formats import arff, delimited  # these import Polars, which arrays do without

    require_polars()
    notes: list[str] = []
    blocks = text_blocks(chunks, name, hints, notes)
    head = b""
    for block in blocks:
        head += block
        # A slow pipe may give less than it takes to tell the format and the header.
        if b"\n" in head.strip() and not arff.is_all_comments(head):
            break
    if not head.strip():
        raise DataError(f"{name}: is empty. Give a file with rows of data.")
    if arff.is_arff(head, name):
        tables = arff.read_arff(chain([head], blocks), name, hints, whole)
    else:
        tables = delimited.read_delimited(head, blocks, name, hints, whole, notes)
    for table in tables:
        table.notes.extend(notes)
        notes.clear()
        yield table
