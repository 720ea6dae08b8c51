"""A file or a pipe as chunks of bytes, unpacked if gzipped, and those as blocks of whole UTF-8 lines."""

import codecs
import select
import unicodedata
import zlib
from collections.abc import Generator, Iterator
from contextlib import nullcontext
from itertools import chain
from pathlib import Path
from typing import BinaryIO

from nnrun import limits
from nnrun.errors import DataError
from nnrun.text import encoding_of

CHUNK_BYTES = 4 * 2**20
_MAGIC_BYTES = 8
_PIPE_PATIENCE = 0.05  # seconds
_FOREIGN = {
    b"PK\x03\x04": "a zip archive or an Excel workbook",
    b"\xd0\xcf\x11\xe0": "an Excel workbook",
    b"PAR1\x15": "a Parquet file",
    b"ARROW1\0": "an Arrow file",
    b"\x89HDF": "an HDF5 file",
    b"\x89PNG": "a picture",
    b"\xff\xd8\xff": "a picture",
    b"%PDF-": "a PDF document",
    b"SQLite format 3\0": "a SQLite database",
    b"BZh91AY": "a bzip2 archive",
    b"\xfd7zXZ": "an xz archive",
    b"\x28\xb5\x2f\xfd": "a Zstandard archive",
    b"\x80\x04\x95": "a pickle",
    b"\x80\x05\x95": "a pickle",
}
_REMEDY = "Save the table as CSV (UTF-8), ARFF, IDX or NPY."


def byte_chunks(source: Path | BinaryIO, name: str) -> Generator[bytes, None, None]:
    """The content in chunks, of which the first is long enough to tell the format."""
    try:
        if isinstance(source, Path) and source.is_dir():
            raise DataError(f"{name}: is a directory. Give the path of a data file.")
        with source.open("rb") if isinstance(source, Path) else nullcontext(source) as stream:
            chunks = _arrivals(stream)
            head = _head(chunks)
            if head.startswith(b"\x1f\x8b"):
                chunks = _unpacked(chain([head], chunks), name)
                head = _head(chunks)
            yield head
            yield from chunks
    except DataError:
        raise
    except (OSError, ValueError) as error:
        reason = getattr(error, "strerror", None) or error
        raise DataError(f"{name}: cannot be read: {reason}. Check the path.") from error


def _head(chunks: Iterator[bytes]) -> bytes:
    head = b""
    while len(head) < _MAGIC_BYTES and (chunk := next(chunks, b"")):
        head += chunk
    return head


def _arrivals(stream: BinaryIO) -> Iterator[bytes]:
    """Full chunks, or what has come so far when a pipe falls quiet."""
    read = getattr(stream, "read1", stream.read)
    pieces: list[bytes] = []
    size = 0
    while piece := read(CHUNK_BYTES - size):
        pieces.append(piece)
        size += len(piece)
        if size >= CHUNK_BYTES or _is_quiet(stream):
            yield b"".join(pieces)
            pieces, size = [], 0
    if pieces:
        yield b"".join(pieces)


def _is_quiet(stream: BinaryIO) -> bool:
    try:
        return not select.select([stream], [], [], _PIPE_PATIENCE)[0]
    except (OSError, ValueError, TypeError):  # a stream in memory, or Windows
        return False


def _unpacked(chunks: Iterator[bytes], name: str) -> Iterator[bytes]:
    member = zlib.decompressobj(wbits=31)
    total = 0
    try:
        for packed in chunks:
            while packed := packed.lstrip(b"\0") if member.eof else packed:
                if member.eof:
                    member = zlib.decompressobj(wbits=31)
                chunk = member.decompress(packed, CHUNK_BYTES)
                packed = member.unused_data if member.eof else member.unconsumed_tail
                total += len(chunk)
                if total > limits.TABLE_BYTES:
                    raise DataError(f"{name}: unpacks to over {limits.TABLE_BYTES:,} bytes. Use fewer rows.")
                if chunk:
                    yield chunk
    except zlib.error as error:
        raise DataError(f"{name}: the gzip data is damaged. Download or pack it again.") from error
    if not member.eof:
        raise DataError(f"{name}: the gzip data is cut short. Download or pack it again.")


def text_blocks(chunks: Iterator[bytes], name: str) -> Iterator[bytes]:
    """Blocks of UTF-8 lines, each line ended by a line feed."""
    pending = b""
    for chunk in _as_utf8(chunks, name):
        pending += chunk
        # A carriage return at the very end may be the first half of a Windows line end.
        end = max(pending.rfind(b"\n"), pending.rfind(b"\r", 0, -1)) + 1
        if end:
            block, pending = pending[:end], pending[end:]
            yield _tidy(block)
        elif len(pending) > limits.LINE_BYTES:
            raise DataError(f"{name}: has a line of over {limits.LINE_BYTES:,} bytes. {_REMEDY}")
    if pending := pending.rstrip(b"\x1a"):  # the end-of-file mark of DOS
        yield _tidy(pending + b"\n")


def _tidy(block: bytes) -> bytes:
    if b"\r" in block:
        block = block.replace(b"\r\n", b"\n").replace(b"\r", b"\n")
    if not block.isascii():
        # What looks the same on the screen must be the same name or category.
        text = block.decode().replace("\ufeff", "").replace("\xa0", " ")
        block = unicodedata.normalize("NFC", text).encode()
    return block.replace(b"\0", b"")


def _as_utf8(chunks: Iterator[bytes], name: str) -> Iterator[bytes]:
    decoder = None
    line = 1
    for index, chunk in enumerate(chunks):
        if index == 0:
            _refuse_foreign(chunk, name)
        # The encoding is chosen at the first chunk that is not plain ASCII.
        if decoder is None and not (chunk.isascii() and (index or b"\0" not in chunk[:4])):
            is_cut = len(chunk) >= CHUNK_BYTES and b"\0" not in chunk
            encoding = encoding_of(chunk.rsplit(b"\n", 1)[0] if is_cut else chunk, whole=False)
            if encoding is None:
                raise DataError(f"{name}: is not text in any known encoding. {_REMEDY}")
            decoder = codecs.getincrementaldecoder(encoding)()
        try:
            yield chunk if decoder is None else decoder.decode(chunk).encode()
        except UnicodeError as error:
            line += chunk.count(b"\n", 0, getattr(error, "start", 0))
            raise DataError(f"{name}, line {line}: the text changes its encoding. {_REMEDY}") from error
        line += chunk.count(b"\n")
    if decoder is not None and decoder.getstate()[0]:
        raise DataError(f"{name}, line {line}: ends in the middle of a character. {_REMEDY}")


def _refuse_foreign(head: bytes, name: str) -> None:
    for magic, what in _FOREIGN.items():
        if head.startswith(magic):
            raise DataError(f"{name}: is {what}, which nnrun does not read. {_REMEDY}")
