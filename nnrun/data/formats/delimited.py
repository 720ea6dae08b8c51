"""CSV, TSV and their kin to raw tables of text: blank lines and comments are dropped, and ragged rows refused."""

import re
from collections.abc import Iterator
from functools import cache
from itertools import chain
from typing import NamedTuple

import numpy as np
import polars as pl

from nnrun import limits
from nnrun.data.formats.column_names import distinct_names, headerless_names
from nnrun.data.formats.csv_records import Records, split_records, split_rows
from nnrun.data.formats.footnotes import count_data_rows, may_be_footnote
from nnrun.data.formats.header_search import TableStart
from nnrun.data.formats.raw_table import QUOTED_MARK, WORD_MARKERS, Indexes, RawTable, TextColumns, check_size
from nnrun.data.formats.separators import find_separator
from nnrun.data.formats.spreadsheet_escapes import restore_formulas
from nnrun.data.table import ReadHints
from nnrun.errors import DataError, counted
from nnrun.text import quoted

_NO_BREAK_SPACE = "\xa0".encode()
_QUOTING_SAMPLE_BYTES = 2**12
_JSON_OR_MARKUP = re.compile(rb'\s*(\[\s*)?\{\s*"[^"\n]*"\s*:|\s*<(\?xml|!doctype|html)', re.IGNORECASE)


class _Rows(NamedTuple):
    cells: pl.Series  # row by row, all rows of the table's width
    lines: Indexes  # by row, from 1


def read_delimited(
    head: bytes, blocks: Iterator[bytes], source: str, hints: ReadHints, whole: bool, notes: list[str]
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
    data: Iterator[bytes] = chain([head.split(b"\n", skipped_lines)[-1]], blocks)
    if start.width > 1:
        data = _without_footnotes(data, separator, start, source, notes)
    batches = _batches(data, separator, skipped_lines + 1, start, source)
    no_rows = _Rows(pl.Series(dtype=pl.String), np.zeros(0, np.intp))

    def streamed() -> Iterator[_Rows]:
        yield next(batches, no_rows)
        yield from batches
        if notes:  # of the footnotes, found after the last row
            yield no_rows

    for rows in [_joined(streamed(), source, start.width)] if whole else streamed():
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
            records = split_records(_mark_quoted_markers(block, separator), separator)
            if len(records.widths) and len((rows := _data_rows(records, block, line, start, source)).lines):
                yield rows
            is_complete = records.line_count == block.count(b"\n")
            unclosed = b"" if is_complete else block.split(b"\n", records.line_count)[-1]
            line += records.line_count
        if len(unclosed) > limits.QUOTED_BYTES:
            break
    if unclosed:
        raise DataError(f"{source}, line {line}: a quote opens and never closes. Close it or remove it.")


def _mark_quoted_markers(block: bytes, separator: str) -> bytes:
    """Put `QUOTED_MARK` inside each "NA", unless the file quotes every cell, so that its quotes say nothing."""
    if b'"' not in block:
        return block
    boundary = separator.encode()
    lines = block[: block.find(b"\n", _QUOTING_SAMPLE_BYTES) + 1 or None]
    bare = re.sub(rb'"[^"]*"', b"", lines.replace(b'"' + boundary + b'"', b'""'))
    if not bare.strip(b"\n"):
        return block
    marked = b"\n" + block
    found = pl.Series([block.decode()]).str.extract_many([f'"{marker}"' for marker in WORD_MARKERS])
    for cell in found.list.unique().item():
        for start in (boundary, b"\n"):
            marked = marked.replace(start + cell.encode(), start + f'"{QUOTED_MARK}{cell[1:]}'.encode())
    return marked[1:]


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
    return _Rows(cells, lines[is_row])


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


def _without_footnotes(
    blocks: Iterator[bytes], separator: str, start: TableStart, source: str, notes: list[str]
) -> Iterator[bytes]:
    """Lines that may be footnotes, or are bare separators, wait until data follows them or the file ends."""

    @cache  # a spreadsheet may write a million lines of bare separators
    def cells_if_footnote(line: bytes) -> list[str] | None:
        rows, _, _ = split_rows(line, separator)
        return rows[0] if line.count(b'"') % 2 == 0 and rows and may_be_footnote(rows[0], start) else None

    held = b""
    is_all_held = start.header is None
    for block in blocks:
        end = len(block)
        while end and cells_if_footnote(block[(line_start := block.rfind(b"\n", 0, end - 1) + 1) : end]):
            end = line_start
        if end:
            yield held + block[:end]
            held = b""
            is_all_held = False
        held += block[end:]
    lines = held.splitlines(keepends=True)
    tail = [cells_if_footnote(line) or [] for line in lines]
    yield held if is_all_held else b"".join(lines[: count_data_rows(tail, start, source, notes)])


def _joined(batches: Iterator[_Rows], source: str, width: int) -> _Rows:
    parts = []
    count = 0
    for rows in batches:
        count += len(rows.lines)
        check_size(source, count, width)
        parts.append(rows)
    return _Rows(pl.concat([rows.cells for rows in parts]), np.concatenate([rows.lines for rows in parts]))
