"""CSV, TSV and their kin: blocks of text to rows of the right width, and those to tables."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import chain

import numpy as np
import polars as pl

from nnrun import limits
from nnrun.data.formats.cells import CellReader
from nnrun.data.formats.columns import check_size, distinct_names, headerless_names
from nnrun.data.formats.fields import Fields, Positions, split_fields
from nnrun.data.formats.formulas import restore_formulas
from nnrun.data.formats.layout import Layout, find_layout
from nnrun.data.table import ReadHints, Table
from nnrun.errors import DataError, counted
from nnrun.text import quoted

_TOTAL = re.compile(r"(grand )?(totals?|sum):?", re.IGNORECASE)


@dataclass(frozen=True)
class _Rows:
    cells: pl.Series  # row by row
    lines: Positions


def tables(head: bytes, blocks: Iterator[bytes], source: str, hints: ReadHints, whole: bool) -> Iterator[Table]:
    if re.match(rb'\s*(\[\s*)?\{\s*"[^"\n]*"\s*:|\s*<(\?xml|!doctype|html)', head, re.IGNORECASE):
        raise DataError(f"{source}: is JSON, XML or a web page, not a table. Save the table as CSV.")
    layout = find_layout(head, hints)
    check_size(source, 0, layout.width)
    if layout.header is None:
        names = headerless_names(layout.width, hints)
    else:
        names = distinct_names(restore_formulas(pl.Series(layout.header, dtype=pl.String)))
    reader = CellReader(source, names, hints, layout.header is not None, layout.separator)
    batches = _without_empty_end(_batches(chain([head], blocks), layout, source), layout)
    first = next(batches, _Rows(pl.Series(dtype=pl.String), np.zeros(0, np.intp)))
    batches = chain([first], batches)
    for rows in [_joined(batches, source, layout.width)] if whole else batches:
        table = reader.table(rows.cells, rows.lines.astype(np.int64))
        _refuse_totals(table)
        yield table


def _batches(blocks: Iterator[bytes], layout: Layout, source: str) -> Iterator[tuple[_Rows, int]]:
    """The rows of each block, and how many come before the rows of bare separators at its end."""
    line, to_skip, rest = 1, layout.skipped, b""
    for block in blocks:
        block = rest + block
        fields = split_fields(block, layout.separator)
        if len(fields.widths) > to_skip:
            yield _rows(fields, block, to_skip, line, layout, source)
        to_skip = max(0, to_skip - len(fields.widths))
        line, rest = line + fields.line_count, fields.rest
        if len(rest) > limits.QUOTED_BYTES:
            break
    if rest:
        raise DataError(f"{source}, line {line}: a quote opens and never closes. Close it or remove it.")


def _rows(fields: Fields, block: bytes, skip: int, line: int, layout: Layout, source: str) -> tuple[_Rows, int]:
    cells, widths, width = fields.cells(), fields.widths, layout.width
    if b" " in fields.marked or b"\t" in fields.marked or b"\n" in fields.marked or not block.isascii():
        cells = cells.str.strip_chars()
    starts = np.cumsum(widths) - widths
    is_filled = (cells != "").to_numpy()
    has_content = np.logical_or.reduceat(is_filled, starts)
    if b'""' in block and not has_content.all():
        # Quotes show that an empty row is meant.
        has_content |= np.array([b'""' in text for text in block.split(b"\n")])[fields.lines] & (width == 1)
    keep = has_content | ((widths >= width) & (width > 1))
    keep[:skip] = False
    if width > 1 and len(lone := np.flatnonzero(keep & (widths == 1))):
        keep[lone] = ~cells.gather(starts[lone]).str.contains("^(#|```)").to_numpy()
    if (widths[keep] != width).any():
        is_extra = np.arange(len(cells)) - np.repeat(starts, widths) >= width
        is_ragged = keep & ((widths < width) | np.logical_or.reduceat(is_filled & is_extra, starts))
        if is_ragged.any():
            row = int(is_ragged.argmax())
            place = f"{source}, line {line + fields.lines[row]}"
            raise _ragged(place, int(widths[row]), cells[int(starts[row])], layout)
        cells = cells.filter(pl.Series(np.repeat(keep, widths) & ~is_extra))
    elif not keep.all():
        cells = cells.filter(pl.Series(np.repeat(keep, widths)))
    with_content = np.flatnonzero(has_content[keep])
    return _Rows(cells, line + fields.lines[keep]), int(with_content[-1]) + 1 if len(with_content) else 0


def _ragged(place: str, width: int, first_cell: str, layout: Layout) -> DataError:
    model = "the other rows have" if layout.header is None else "the header has"
    remedy = (
        "Put quotes around any cell that holds the separator."
        if width > layout.width
        else "Add the cells that it lacks, even if empty, or delete the line."
    )
    return DataError(
        f"{place}: the row that starts with {quoted(first_cell)} has {counted(width, 'cell')}, "
        f"but {model} {layout.width:,}. {remedy}"
    )


def _without_empty_end(batches: Iterator[tuple[_Rows, int]], layout: Layout) -> Iterator[_Rows]:
    """A row of bare separators is a row of missing values only if data follows it, or it is all there is."""
    held: list[_Rows] = []
    width, is_all_bare = layout.width, layout.header is None
    for rows, count in batches:
        if count:
            yield from held
            yield _Rows(rows.cells[: count * width], rows.lines[:count])
            held, is_all_bare = [], False
        if count < len(rows.lines):
            held.append(_Rows(rows.cells[count * width :], rows.lines[count:]))
    if is_all_bare:
        yield from held


def _joined(batches: Iterator[_Rows], source: str, width: int) -> _Rows:
    parts, count = [], 0
    for rows in batches:
        count += len(rows.lines)
        check_size(source, count, width)
        parts.append(rows)
    return _Rows(pl.concat([rows.cells for rows in parts]), np.concatenate([rows.lines for rows in parts]))


def _refuse_totals(table: Table) -> None:
    """A spreadsheet's last row of sums would pass for one more example."""
    if table.rows < 3:
        return
    last = table.cells[-1]
    labels = [(column, levels[int(last[column])]) for column, levels in table.levels.items() if last[column] >= 0]
    for column, label in labels:
        if _TOTAL.fullmatch(label) and last[column] not in table.cells[:-1, column]:
            with np.errstate(all="ignore"):
                is_sum = np.isclose(np.nansum(table.cells[:-1], axis=0), last, rtol=1e-3) & (last != 0)
            if any(table.kinds[index] == "number" for index in np.flatnonzero(is_sum)):
                place = table.place(table.rows - 1, column)
                raise DataError(f"{place}: {quoted(label)} marks a row of totals. Delete that row.")
