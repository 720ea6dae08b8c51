"""Chunks of bytes in any known encoding to blocks of whole UTF-8 lines."""

import codecs
import re
import unicodedata
from collections.abc import Iterator

from nnrun import limits
from nnrun.data.table import ReadHints
from nnrun.errors import DataError
from nnrun.text import encoding_of, quoted

# The first bytes of files that are given by mistake.
_OTHER_FORMATS = {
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
_CELL = re.compile(r"[^\n\r\t,;|]+")
_REMEDY = "Save the table as CSV (UTF-8), Excel, Parquet, ARFF, IDX or NPY."


def text_blocks(chunks: Iterator[bytes], name: str, hints: ReadHints, notes: list[str]) -> Iterator[bytes]:
    """Blocks of UTF-8 lines, each line ended by a line feed. An encoding that is not Unicode is added to `notes`."""
    pending = b""
    for chunk in _as_utf8(chunks, name, hints, notes):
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
        text = block.decode().replace("\ufeff", "")
        block = unicodedata.normalize("NFC", text).encode()
    return block.replace(b"\0", b"")


def _as_utf8(chunks: Iterator[bytes], name: str, hints: ReadHints, notes: list[str]) -> Iterator[bytes]:
    """A pipe cannot be read twice, so the first chunk that is not plain ASCII settles the encoding."""
    decoder = None
    line = 1
    for index, chunk in enumerate(chunks):
        if index == 0:
            _refuse_other_formats(chunk, name)
        is_wide = index == 0 and b"\0" in chunk[:4]  # UTF-16 or UTF-32, whose bytes may all be ASCII
        if decoder is None and (is_wide or not chunk.isascii()):
            encoding = encoding_of(chunk, whole=False, known_words=(*hints.names, *hints.words))
            if encoding is None:
                raise DataError(f"{name}: is not text in any known encoding. {_REMEDY}")
            notes += _encoding_notes(chunk, encoding, name, hints)
            decoder = codecs.getincrementaldecoder(encoding)()
        try:
            yield chunk if decoder is None else decoder.decode(chunk).encode()
        except UnicodeError as error:
            line += chunk.count(b"\n", 0, getattr(error, "start", 0))
            raise DataError(f"{name}, line {line}: the text changes its encoding. {_REMEDY}") from error
        line += chunk.count(b"\n")
    if decoder is not None and decoder.getstate()[0]:
        raise DataError(f"{name}, line {line}: ends in the middle of a character. {_REMEDY}")


def _encoding_notes(chunk: bytes, encoding: str, name: str, hints: ReadHints) -> list[str]:
    """None for Unicode, or for Western text that a known word confirms."""
    if encoding.lower().startswith("utf"):
        return []
    cells = (match[0].strip('" ') for match in _CELL.finditer(chunk.decode(encoding, "replace")))
    example = next((cell for cell in cells if not cell.isascii()), "")
    if encoding == "cp1252" and example in (*hints.names, *hints.words):
        return []
    return [f"{name}: read as {encoding} text. If {quoted(example)} looks wrong, save it as UTF-8."]


def _refuse_other_formats(head: bytes, name: str) -> None:
    for magic, what in _OTHER_FORMATS.items():
        if head.startswith(magic):
            raise DataError(f"{name}: is {what}, which nnrun does not read. {_REMEDY}")
