"""IDX and NPY files to raw tables. Memory is taken as bytes arrive, never on the word of a header."""

import io
import struct
import sys
import warnings
from collections.abc import Iterator
from dataclasses import replace
from typing import Any, Literal

import numpy as np
from numpy.lib import format as npy_format
from numpy.typing import NDArray

from nnrun.data.formats.byte_streams import CHUNK_BYTES, ChunkFile
from nnrun.data.formats.python_values import read_number_array
from nnrun.data.formats.raw_table import MISSING, DeclaredType, RawTable, check_size, row_width
from nnrun.data.table import ReadHints
from nnrun.errors import DataError

_IDX_TYPES = {0x08: ">u1", 0x09: ">i1", 0x0B: ">i2", 0x0C: ">i4", 0x0D: ">f4", 0x0E: ">f8"}  # by the third byte
# By major version. Version 3 differs from 2 only in the names of a record's fields, and records are refused.
_NPY_HEADER_READERS = {
    1: npy_format.read_array_header_1_0,
    2: npy_format.read_array_header_2_0,
    3: npy_format.read_array_header_2_0,
}


def is_idx(head: bytes) -> bool:
    return len(head) >= 4 and head[:2] == b"\0\0" and head[2] in _IDX_TYPES


def is_npy(head: bytes) -> bool:
    return head.startswith(npy_format.MAGIC_PREFIX)


def read_idx(chunks: Iterator[bytes], source: str, hints: ReadHints, whole: bool) -> Iterator[RawTable]:
    file = _ArrayFile(chunks, source)
    _, _, type_code, dimensions = file.take(4)
    shape = struct.unpack(f">{dimensions}I", file.take(4 * dimensions))
    for first_row, array in file.batches(shape, np.dtype(_IDX_TYPES[type_code]), "C", whole):
        yield replace(read_number_array(array, source, hints), format="idx", first_row=first_row)


def read_npy(chunks: Iterator[bytes], source: str, hints: ReadHints, whole: bool) -> Iterator[RawTable]:
    file = _ArrayFile(chunks, source)
    shape, is_by_column, dtype = file.npy_header()
    is_text = dtype.kind in "SU" and dtype.itemsize > 0 and row_width(shape, source) == 1
    if dtype.kind not in "biuf" and not is_text:
        raise DataError(
            f"{source}: holds values of type {dtype}. Save an array of numbers, or a vector of text; "
            "Python objects are never loaded."
        )
    read_array = _read_text_vector if is_text else read_number_array
    # Rows that are stored column by column cannot be read a batch at a time.
    for first_row, array in file.batches(shape, dtype, "F" if is_by_column else "C", whole or is_by_column):
        yield replace(read_array(array, source, hints), first_row=first_row)


def _read_text_vector(array: NDArray[Any], source: str, hints: ReadHints) -> RawTable:
    if array.dtype.kind == "U" and (array.view(f"{array.dtype.byteorder}u4") > sys.maxunicode).any():
        raise DataError(f"{source}: the text in it is damaged. Copy or save it again.")
    words, codes = np.unique(array.ravel(), return_inverse=True)
    texts = [(word.decode(errors="replace") if isinstance(word, bytes) else word).strip() for word in words]
    levels = {text: index for index, text in enumerate(sorted(set(texts) - MISSING))}
    numbers = np.array([levels.get(text, np.nan) for text in texts], dtype=np.float64)[codes]
    return replace(read_number_array(numbers, source, hints), declared={0: DeclaredType("text", tuple(levels))})


class _ArrayFile:
    """A header, and then the elements of one array."""

    def __init__(self, chunks: Iterator[bytes], source: str) -> None:
        self._file = io.BufferedReader(ChunkFile(chunks))
        self._source = source

    def take(self, size: int) -> bytearray:
        taken = bytearray()
        while len(taken) < size:
            piece = self._file.read(min(CHUNK_BYTES, size - len(taken)))
            if not piece:
                raise DataError(f"{self._source}: is shorter than its header says. Copy or save it again.")
            taken += piece
        return taken

    def npy_header(self) -> tuple[tuple[int, ...], bool, np.dtype[Any]]:
        """The shape, whether the elements run column by column, and their type."""
        damaged = DataError(f"{self._source}: the NPY header is damaged. Save the array again with numpy.save.")
        try:
            with warnings.catch_warnings(action="ignore"):  # about headers from Python 2, which it reads well
                major_version, _ = npy_format.read_magic(self._file)
                shape, is_by_column, dtype = _NPY_HEADER_READERS[major_version](self._file)
        except DataError:
            raise
        except Exception as error:  # NumPy passes on whatever Python's tokenizer and parser raise
            raise damaged from error
        if not all(type(size) is int and 0 <= size <= sys.maxsize for size in shape):
            raise damaged
        return shape, is_by_column, dtype

    def batches(
        self, shape: tuple[int, ...], dtype: np.dtype[Any], order: Literal["C", "F"], whole: bool
    ) -> Iterator[tuple[int, NDArray[Any]]]:
        """The index of each batch's first row, and its rows. There is one batch if `whole`."""
        rows = shape[0] if shape else 0
        width = row_width(shape, self._source)
        row_bytes = width * dtype.itemsize
        batch_rows = max(1, rows if whole else CHUNK_BYTES // row_bytes)
        check_size(self._source, min(rows, batch_rows), width, dtype.itemsize)
        for start in range(0, max(rows, 1), batch_rows):
            count = min(batch_rows, rows - start)
            elements = np.frombuffer(self.take(count * row_bytes), dtype)
            if start + count == rows and self._file.read(1):
                raise DataError(f"{self._source}: is longer than its header says. Copy or save it again.")
            yield start, elements.reshape((count, *shape[1:]), order=order)
