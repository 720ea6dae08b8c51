"""A file or a pipe as chunks of bytes, unpacked if it is gzipped."""

import gzip
import io
import select
import zlib
from collections.abc import Generator, Iterator
from contextlib import nullcontext
from itertools import chain
from pathlib import Path
from typing import Any, BinaryIO

from nnrun import limits
from nnrun.errors import DataError

CHUNK_BYTES = 4 * 2**20  # spreads the cost of each call to Polars, and bounds the memory of a stream
STREAMED_CELLS = 2_000_000  # at a time, where a few bytes can fill a great many
_MAGIC_BYTES = 8  # enough to tell the format
_GZIP_MAGIC = b"\x1f\x8b"
_QUIET_SECONDS = 0.05  # a pause in a pipe after which its rows are answered, short enough to pass unnoticed


class ChunkFile(io.RawIOBase):
    """Chunks as a file again, for the libraries that read one. A pipe cannot be rewound after its first bytes."""

    def __init__(self, chunks: Iterator[bytes]) -> None:
        self._chunks = chunks
        self._unread = memoryview(b"")

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        self._unread = self._unread or memoryview(next(self._chunks, b""))
        size = min(len(buffer), len(self._unread))
        buffer[:size] = self._unread[:size]
        self._unread = self._unread[size:]
        return size


def byte_chunks(source: Path | BinaryIO, name: str) -> Generator[bytes, None, None]:
    """The content in chunks, of which the first is long enough to tell the format."""
    try:
        if isinstance(source, Path) and source.is_dir():
            raise DataError(f"{name}: is a directory. Give the path of a data file.")
        with source.open("rb") if isinstance(source, Path) else nullcontext(source) as stream:
            chunks = _arrivals(stream)
            head = b""
            while len(head) < _MAGIC_BYTES and (chunk := next(chunks, b"")):
                head += chunk
            content = chain([head], chunks)
            yield from _gunzip(content, name) if head.startswith(_GZIP_MAGIC) else content
    except DataError:
        raise
    except (OSError, ValueError) as error:
        reason = getattr(error, "strerror", None) or error
        raise DataError(f"{name}: cannot be read: {reason}. Check the path.") from error


def seekable_content(source: Path | BinaryIO, chunks: Iterator[bytes]) -> Path | bytes:
    """For a format that is not read from start to end: the path of a plain file, or else all its `chunks`."""
    if isinstance(source, Path) and source.is_file():
        with source.open("rb") as file:
            if file.read(len(_GZIP_MAGIC)) != _GZIP_MAGIC:
                return source.absolute()
    return b"".join(chunks)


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
            pieces.clear()
            size = 0
    if pieces:
        yield b"".join(pieces)


def _is_quiet(stream: BinaryIO) -> bool:
    try:
        return not select.select([stream], [], [], _QUIET_SECONDS)[0]
    except (OSError, ValueError, TypeError):  # a stream in memory, or Windows
        return False


def _gunzip(chunks: Iterator[bytes], name: str) -> Iterator[bytes]:
    try:
        with gzip.open(io.BufferedReader(ChunkFile(chunks))) as unpacked:
            while chunk := unpacked.read(CHUNK_BYTES):
                if unpacked.tell() > limits.TABLE_BYTES:
                    raise DataError(f"{name}: unpacks to over {limits.TABLE_BYTES:,} bytes. Use fewer rows.")
                yield chunk
    except (gzip.BadGzipFile, zlib.error) as error:
        raise DataError(f"{name}: the gzip data is damaged. Download or pack it again.") from error
    except EOFError as error:
        raise DataError(f"{name}: the gzip data is cut short. Download or pack it again.") from error
