"""A block of delimited text to records of cells: by Polars where its quotes are regular, or by the csv module."""

import csv
import io
import re
from dataclasses import dataclass
from itertools import chain

import numpy as np
import polars as pl

from nnrun.data.formats.raw_table import Indexes

SPACES = " "  # as a separator: any run of spaces and tabs
_RECORD_END = "\0"  # text blocks hold no NUL
_MAX_CELL_LENGTH = 2**31 - 1  # the most that the csv module allows everywhere; nnrun's limits are checked elsewhere


@dataclass(frozen=True)
class Records:
    """The complete records at the start of a block."""

    cells: pl.Series  # in reading order, with no quotes or outer spaces
    widths: Indexes  # the number of cells in each record, 1 or more
    lines: Indexes  # the line on which each record starts, from 0
    line_count: int  # the lines that they take; on the next, if there is one, a quote opens and does not close


def split_records(block: bytes, separator: str) -> Records:
    if separator == SPACES:
        block = block.replace(b"\t", b" ")
    if b'"' not in block or _has_regular_quotes(block, separator):
        return _split_with_polars(block, separator)
    rows, lines, line_count = split_rows(block, separator)
    cells = pl.Series(list(chain.from_iterable(rows)), dtype=pl.String)
    return Records(cells, np.array(list(map(len, rows)), np.intp), np.array(lines, np.intp), line_count)


def split_rows(block: bytes, separator: str) -> tuple[list[list[str]], list[int], int]:
    """The rows, and `lines` and `line_count` as in `Records`. It reads 5'10" and line breaks in quotes too."""
    texts = io.StringIO(block.decode()).readlines()
    if separator == SPACES:
        texts = [text.replace("\t", " ").strip() + "\n" for text in texts]
    texts.append("\n")  # so that a quote left open on the last line also runs over a line break
    csv.field_size_limit(_MAX_CELL_LENGTH)
    reader = csv.reader(texts, delimiter=separator, skipinitialspace=True)
    rows, lines = [], []
    line = 0
    for row in reader:
        has_line_break = reader.line_num > line + 1
        if line == len(texts) - 1 or (
            has_line_break and not _closes_its_quotes(texts[line : reader.line_num], separator)
        ):
            break
        rows.append([cell.strip() for cell in row] or [""])
        lines.append(line)
        line = reader.line_num
    return rows, lines, line


def _closes_its_quotes(texts: list[str], separator: str) -> bool:
    """Whether the quotes of one record end where cells do. If not, a stray quote has swallowed the rows below it."""
    if separator != SPACES:
        texts = [re.sub('" +', '"', text) for text in texts]
    try:
        next(csv.reader(texts, delimiter=separator, skipinitialspace=True, strict=True))
    except csv.Error:
        return False
    return True


def _has_regular_quotes(block: bytes, separator: str) -> bool:
    """Whether all quotes enclose whole cells, each on one line."""
    end = rf"\x{ord(separator):02x}\n"
    cell = rf'(?:"[^"\n]*")+|[^"{end}]*'
    return bool(pl.Series([block.decode()]).str.contains(rf"^(?:(?:{cell})[{end}])*$").item())


def _split_with_polars(block: bytes, separator: str) -> Records:
    """Polars reads the cells as the lines of one column, with a marker cell after each record.

    Read as a table, short rows would be padded in silence, and the time would grow with the number of columns.
    """
    # The first cell is a dummy, so that Polars cannot take the text for a compressed file.
    text = f"-{separator}".encode() + block.replace(b"\n", f"{separator}{_RECORD_END}{separator}".encode())
    cells = pl.read_csv(text, has_header=False, separator="\n", eol_char=separator, schema={"cell": pl.String})["cell"]
    cells = cells[1:].drop_nulls() if separator == SPACES else cells[1:].fill_null("")
    is_end = cells == _RECORD_END
    widths = np.diff(np.flatnonzero(is_end.to_numpy()), prepend=-1) - 1
    cells = cells.filter(~is_end)
    if b" " in block or (separator != "\t" and b"\t" in block) or not block.isascii():
        cells = cells.str.strip_chars()
    lines = np.flatnonzero(widths)
    return Records(cells, widths[lines], lines, len(widths))
