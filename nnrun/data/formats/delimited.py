"""CSV, TSV and their kin to raw tables of text: blank lines and comments are dropped, and ragged rows refused."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import chain

import numpy as np
import polars as pl

from nnrun import limits
from nnrun.data.formats.column_names import distinct_names, headerless_names
from nnrun.data.formats.csv_records import Records, split_records
from nnrun.data.formats.header_search import TableStart
from nnrun.data.formats.raw_table import Flags, Indexes, RawTable, TextColumns, check_size
from nnrun.data.formats.separators import find_separator
from nnrun.data.formats.spreadsheet_escapes import restore_formulas
from nnrun.data.table import ReadHints
from nnrun.errors import DataError, counted
from nnrun.text import quoted

_NO_BREAK_SPACE = "\xa0".encode()
_JSON_OR_MARKUP = re.compile(rb'\s*(\[\s*)?\{\s*"[^"\n]*"\s*:|\s*<(\?xml|!doctype|html)', re.IGNORECASE)


@dataclass(frozen=True)
class _Rows:
    cells: pl.Series  # row by row, all rows of the table's width
    lines: Indexes  # by row, from 1
    has_content: Flags  # by row; false for a row of bare separators

    def part(self, start: int, stop: int, width: int) -> "_Rows":
        return _Rows(self.cells[start * width : stop * width], self.lines[start:stop], self.has_content[start:stop])


def read_delimited(
    head: bytes, blocks: Iterator[bytes], source: str, hints: ReadHints, whole: bool
) -> Iterator[RawTable]:
    """`head` is the first lines of the file, which must show its header, and `blocks` are the rest."""
    if _JSON_OR_MARKUP.match(head):
        raise DataError(f"{source}: is JSON, XML or a web page, not a table. Save the table as CSV.")
    head = head.replace(_NO_BREAK_SPACE, b" ")
    blocks = (block if block.isascii() else block.replace(_NO_BREAK_SPACE, b" ") for block in blocks)
    separator, start, skipped_lines = find_separator(head, hints)
    check_size(source, 0, start.width)
    if start.header is None:
        names = headerless_names(start.width, hints)
    else:
        names = distinct_names(restore_formulas(pl.Series(start.header, dtype=pl.String)))
    data = chain([head.split(b"\n", skipped_lines)[-1]], blocks)
    batches = _without_empty_end(_batches(data, separator, skipped_lines + 1, start, source), start)
    no_rows = _Rows(pl.Series(dtype=pl.String), np.zeros(0, np.intp), np.zeros(0, bool))
    batches = chain([next(batches, no_rows)], batches)
    for rows in [_joined(batches, source, start.width)] if whole else batches:
        yield RawTable(
            source,
            names,
            format="text",
            numbers=np.empty((len(rows.lines), start.width)),
            texts=TextColumns(np.arange(start.width), rows.cells),
            has_header=start.header is not None,
            lines=rows.lines.astype(np.int64),
            separator=separator,
        )


def _batches(blocks: Iterator[bytes], separator: str, line: int, start: TableStart, source: str) -> Iterator[_Rows]:
    """The rows of each block. A record whose quote is open at a block's end waits for the next block."""
    unclosed = b""
    for block in blocks:
        if unclosed and b'"' not in block:
            unclosed += block
        else:
            block = unclosed + block
            records = split_records(block, separator)
            if len(records.widths):
                yield _data_rows(records, block, line, start, source)
            is_complete = records.line_count == block.count(b"\n")
            unclosed = b"" if is_complete else block.split(b"\n", records.line_count)[-1]
            line += records.line_count
        if len(unclosed) > limits.QUOTED_BYTES:
            break
    if unclosed:
        raise DataError(f"{source}, line {line}: a quote opens and never closes. Close it or remove it.")


def _data_rows(records: Records, block: bytes, first_line: int, start: TableStart, source: str) -> _Rows:
    """The records but for blank lines and comments, with no empty cells past the table's width."""
    cells, widths = records.cells, records.widths
    lines = first_line + records.lines
    first_cells = np.cumsum(widths) - widths
    is_filled = (cells != "").to_numpy()
    has_content = np.logical_or.reduceat(is_filled, first_cells)
    if start.width == 1:
        if b'""' in block:  # quotes tell a missing value from a blank line
            has_content |= np.array([b'""' in text for text in block.split(b"\n")])[records.lines]
        is_row = has_content
    else:
        is_row = has_content | (widths >= start.width)
        lone = np.flatnonzero(is_row & (widths == 1))
        is_row[lone] = ~cells.gather(first_cells[lone]).str.contains("^(#|```)").to_numpy()
    if not is_row.all() or (widths != start.width).any():
        is_extra = np.arange(len(cells)) - np.repeat(first_cells, widths) >= start.width
        is_ragged = is_row & ((widths < start.width) | np.logical_or.reduceat(is_filled & is_extra, first_cells))
        if is_ragged.any():
            row = int(is_ragged.argmax())
            raise _ragged(f"{source}, line {lines[row]}", int(widths[row]), cells[int(first_cells[row])], start)
        cells = cells.filter(pl.Series(np.repeat(is_row, widths) & ~is_extra))
    return _Rows(cells, lines[is_row], has_content[is_row])


def _ragged(place: str, width: int, first_cell: str, start: TableStart) -> DataError:
    others = "the other rows have" if start.header is None else "the header has"
    if width > start.width:
        remedy = "Put quotes around any cell that holds the separator."
    else:
        remedy = "Add the cells that it lacks, even if empty, or delete the line."
    return DataError(
        f"{place}: the row that starts with {quoted(first_cell)} has {counted(width, 'cell')}, "
        f"but {others} {start.width:,}. {remedy}"
    )


def _without_empty_end(batches: Iterator[_Rows], start: TableStart) -> Iterator[_Rows]:
    """A row of bare separators is a row of missing values only if data follows it, or it is all there is."""
    held: list[_Rows] = []
    is_all_bare = start.header is None
    for rows in batches:
        end = len(np.trim_zeros(rows.has_content, "b"))
        if end:
            yield from held
            yield rows.part(0, end, start.width)
            held.clear()
            is_all_bare = False
        if end < len(rows.lines):
            held.append(rows.part(end, len(rows.lines), start.width))
    if is_all_bare:
        yield from held


def _joined(batches: Iterator[_Rows], source: str, width: int) -> _Rows:
    parts = []
    count = 0
    for rows in batches:
        count += len(rows.lines)
        check_size(source, count, width)
        parts.append(rows)
    return _Rows(
        pl.concat([rows.cells for rows in parts]),
        np.concatenate([rows.lines for rows in parts]),
        np.concatenate([rows.has_content for rows in parts]),
    )
