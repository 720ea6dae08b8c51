"""IDX and NPY files. Memory is taken as bytes arrive, never on the word of a header."""

import ast
import struct
import warnings
from collections.abc import Iterator
from dataclasses import replace
from typing import Any, Literal

import numpy as np

from nnrun.data.formats.arrays import number_table, row_width, text_vector_table
from nnrun.data.formats.columns import check_size
from nnrun.data.formats.source import CHUNK_BYTES
from nnrun.data.table import ReadHints, Table
from nnrun.errors import DataError

NPY_MAGIC = b"\x93NUMPY"
_NPY_HEADER_BYTES = 10_000
_IDX_TYPES = {0x08: ">u1", 0x09: ">i1", 0x0B: ">i2", 0x0C: ">i4", 0x0D: ">f4", 0x0E: ">f8"}


class _Bytes:
    """Chunks of any size, handed out in the sizes asked for."""

    def __init__(self, chunks: Iterator[bytes], source: str) -> None:
        self.source = source
        self._chunks = chunks
        self._rest = memoryview(b"")

    def take(self, size: int) -> bytearray:
        taken = bytearray()
        while len(taken) < size:
            if self.is_spent():
                raise DataError(f"{self.source}: is shorter than its header says. Copy or save it again.")
            needed = size - len(taken)
            taken += self._rest[:needed]
            self._rest = self._rest[needed:]
        return taken

    def is_spent(self) -> bool:
        self._rest = self._rest or memoryview(next(self._chunks, b""))
        return not self._rest


def is_idx(head: bytes) -> bool:
    return len(head) >= 4 and head[:2] == b"\0\0" and head[2] in _IDX_TYPES


def idx_tables(chunks: Iterator[bytes], source: str, hints: ReadHints, whole: bool) -> Iterator[Table]:
    data = _Bytes(chunks, source)
    _, _, element, dimensions = data.take(4)
    shape = struct.unpack(f">{dimensions}I", data.take(4 * dimensions))
    for table in _slices(data, shape, np.dtype(_IDX_TYPES[element]), "C", hints, whole):
        yield replace(table, format="idx")


def npy_tables(chunks: Iterator[bytes], source: str, hints: ReadHints, whole: bool) -> Iterator[Table]:
    data = _Bytes(chunks, source)
    shape, dtype, by_column = _npy_header(data)
    is_text_vector = dtype.kind in "SU" and dtype.itemsize > 0 and row_width(shape, source) == 1
    if dtype.kind not in "biuf" and not is_text_vector:
        raise DataError(
            f"{source}: holds values of type {dtype}. Save an array of numbers, or a vector of text; "
            "Python objects are never loaded."
        )
    # Rows that are stored column by column cannot be read a slice at a time.
    return _slices(data, shape, dtype, "F" if by_column else "C", hints, whole or by_column)


def _npy_header(data: _Bytes) -> tuple[tuple[int, ...], np.dtype[Any], bool]:
    damaged = DataError(f"{data.source}: the NPY header is damaged. Save the array again with numpy.save.")
    major = data.take(len(NPY_MAGIC) + 2)[-2]
    size = int.from_bytes(data.take(2 if major == 1 else 4), "little")
    if major not in (1, 2, 3) or size > _NPY_HEADER_BYTES:
        raise damaged
    text = data.take(size).decode("latin-1")
    try:
        with warnings.catch_warnings(action="ignore"):
            header = ast.literal_eval(text)
            shape, dtype = tuple(header["shape"]), np.dtype(header["descr"])
        by_column = bool(header["fortran_order"])
    except (SyntaxError, ValueError, TypeError, LookupError, OverflowError, RecursionError, MemoryError):
        raise damaged from None
    if not all(type(size) is int and 0 <= size < 2**63 for size in shape):
        raise damaged
    return shape, dtype, by_column


def _slices(
    data: _Bytes,
    shape: tuple[int, ...],
    dtype: np.dtype[Any],
    order: Literal["C", "F"],
    hints: ReadHints,
    whole: bool,
) -> Iterator[Table]:
    width = row_width(shape, data.source)
    rows, row_bytes = shape[0], width * dtype.itemsize
    step = max(1, rows if whole else CHUNK_BYTES // row_bytes)
    check_size(data.source, min(rows, step), width, dtype.itemsize)
    for start in range(0, max(rows, 1), step):
        count = min(step, rows - start)
        array = np.frombuffer(data.take(count * row_bytes), dtype).reshape((count, *shape[1:]), order=order)
        if start + count == rows and not data.is_spent():
            raise DataError(f"{data.source}: is longer than its header says. Copy or save it again.")
        if dtype.kind == "U" and (array.view(f"{dtype.byteorder}u4") > 0x10FFFF).any():
            raise DataError(f"{data.source}: the text in it is damaged. Copy or save it again.")
        if dtype.kind in "SU":
            yield text_vector_table(array, data.source, hints)
        else:
            yield number_table(array, data.source, hints, start)
