"""Files and Python values to tables. A format's module is imported only when a file needs it."""

from collections.abc import Iterator
from itertools import chain
from pathlib import Path
from typing import BinaryIO

from nnrun.data.formats import binary
from nnrun.data.formats.source import byte_chunks, text_blocks
from nnrun.data.formats.values import as_table
from nnrun.data.table import ReadHints, Table
from nnrun.errors import DataError

__all__ = ["as_table", "read_table", "stream_tables"]

_NO_HINTS = ReadHints()


def read_table(path: Path, hints: ReadHints = _NO_HINTS) -> Table:
    """The whole of a CSV, ARFF, IDX or NPY file, gzipped or not."""
    try:
        (table,) = _tables(path, hints, str(path), whole=True)
    except MemoryError:
        raise DataError(f"{path}: does not fit in memory. Use fewer rows or columns.") from None
    return table


def stream_tables(source: Path | BinaryIO, hints: ReadHints, name: str = "standard input") -> Iterator[Table]:
    """The same rows as `read_table` gives, in one table or more of bounded size. `name` is a stream's."""
    return _tables(source, hints, str(source) if isinstance(source, Path) else name, whole=False)


def _tables(source: Path | BinaryIO, hints: ReadHints, name: str, whole: bool) -> Iterator[Table]:
    opened = byte_chunks(source, name)
    try:
        head = next(opened, b"")
        chunks = chain([head], opened)
        if head.startswith(binary.NPY_MAGIC):
            yield from binary.npy_tables(chunks, name, hints, whole)
        elif binary.is_idx(head):
            yield from binary.idx_tables(chunks, name, hints, whole)
        else:
            yield from _text_tables(text_blocks(chunks, name), name, hints, whole)
    finally:
        opened.close()


def _text_tables(blocks: Iterator[bytes], name: str, hints: ReadHints, whole: bool) -> Iterator[Table]:
    from nnrun.data.formats import arff, delimited

    head = b""
    for block in blocks:
        head += block
        # A slow pipe may give less than it takes to tell the format and the header.
        if b"\n" in head.strip() and not arff.is_all_comments(head):
            break
    if not head.strip():
        raise DataError(f"{name}: is empty. Give a file with rows of data.")
    if arff.is_arff(head, name):
        return arff.tables(chain([head], blocks), name, hints, whole)
    return delimited.tables(head, blocks, name, hints, whole)
