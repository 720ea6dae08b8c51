"""A sheet of an Excel or OpenDocument workbook to a raw table. Its cells are typed as a data frame's are."""

import io
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from types import NoneType
from typing import Any

import numpy as np
from python_calamine import CalamineError, CalamineSheet, CalamineWorkbook, CellError, SheetTypeEnum, SheetVisibleEnum

from nnrun import limits
from nnrun.data.formats.column_names import distinct_names, headerless_names
from nnrun.data.formats.footnotes import count_data_rows, may_be_footnote
from nnrun.data.formats.header_search import SEARCHED_ROWS, HeaderSearch, TableStart
from nnrun.data.formats.python_values import read_values
from nnrun.data.formats.raw_table import RawTable
from nnrun.data.formats.sheet_spans import sheet_spans
from nnrun.data.table import ReadHints, name_key
from nnrun.errors import MOST_CHOICES, DataError, counted, listing
from nnrun.text import quoted

_MAX_EXACT_INTEGER = 2**53
_MIN_TABLE_ROWS = 2  # of two cells or more; a sheet with fewer holds a title or notes
_CHEAP_AREA = 2_000_000  # cells that are read in a moment, however empty
_MAX_AREA_PER_FILLED_CELL = 100  # a sheet that is emptier than this is stretched by a stray cell


def read_workbook(content: bytes, name: str, hints: ReadHints) -> RawTable:
    notes: list[str] = []
    with _library_errors(name):
        _check_unpacked_size(content, name)
        with CalamineWorkbook.from_filelike(io.BytesIO(content)) as workbook:
            has_merges = b"opendocument" not in content[:100]  # the library cannot list those of OpenDocument
            titles = _candidate_sheets(workbook, name, hints.sheet)
            _check_spans(content, titles, name)
            sheets = (workbook.get_sheet_by_name(title, load_merged_cells=has_merges) for title in titles)
            sheet = _choose_sheet(sheets, name, hints, notes)
    source = f"{name}, sheet {quoted(sheet.name)}"
    first_row = sheet.start[0] + 1 if sheet.start else 1
    rows = _rows(sheet, name, preserve_errors=True)
    if has_merges:
        _fill_merged_cells(rows, sheet)
    return _raw_table(rows, first_row, source, hints, notes)


@contextmanager
def _library_errors(name: str) -> Iterator[None]:
    try:
        yield
    except (
        CalamineError,
        zipfile.BadZipFile,
        zlib.error,
        EOFError,
        NotImplementedError,
        OSError,
        UnicodeError,
    ) as error:
        if "Cell limit" in str(error):
            raise _too_many_cells(name) from error
        raise DataError(
            f"{name}: cannot be read as an Excel workbook: {quoted(str(error), 100)}. If it is a zip archive, "
            "unpack it. If it is damaged or has a password, save it again with none."
        ) from error


def _rows(sheet: CalamineSheet, name: str, **options: Any) -> list[list[Any]]:
    try:
        return sheet.to_python(**options)
    except BaseException as error:
        # The library's panic is no `Exception`, and its class cannot be imported.
        if not isinstance(error, OverflowError) and type(error).__name__ != "PanicException":
            raise
        raise DataError(
            f"{name}, sheet {quoted(sheet.name)}: a number is too large for its cell's format of a date or time, "
            "so Excel shows it as ####. Give that cell the format General."
        ) from error


def _too_many_cells(source: str) -> DataError:
    return DataError(
        f"{source}: the cells span an area over the limit of {limits.WORKBOOK_CELLS:,}. "
        "Delete any stray cells far from the table, or save it as CSV."
    )


def _check_unpacked_size(content: bytes, name: str) -> None:
    if content.startswith(b"PK"):
        with zipfile.ZipFile(io.BytesIO(content)) as archive:
            size = sum(member.file_size for member in archive.infolist())
        if size > limits.WORKBOOK_BYTES:
            raise DataError(f"{name}: unpacks to over {limits.WORKBOOK_BYTES:,} bytes. Save the table as CSV.")


def _check_spans(content: bytes, titles: list[str], name: str) -> None:
    """Refuse a sheet that is too large or nearly all empty, before the library takes memory for its whole area."""
    if not content.startswith(b"PK"):
        return
    with zipfile.ZipFile(io.BytesIO(content)) as archive:
        for span in sheet_spans(archive, titles):
            source = f"{name}, sheet {quoted(span.title)}"
            if span.area > max(_CHEAP_AREA, _MAX_AREA_PER_FILLED_CELL * span.filled_cells):
                raise DataError(
                    f"{source}: its {span.filled_cells:,} cells are spread over {span.reference}. "
                    "Delete any stray cells far from the table; Ctrl+End goes to the far corner."
                )
            if span.area > limits.WORKBOOK_CELLS:
                raise _too_many_cells(source)


def _candidate_sheets(workbook: CalamineWorkbook, name: str, wanted: str | None) -> list[str]:
    """The name of the wanted sheet, or else of all that are shown."""
    sheets = [sheet for sheet in workbook.sheets_metadata if sheet.typ == SheetTypeEnum.WorkSheet]
    if wanted is None:
        return [sheet.name for sheet in sheets if sheet.visible == SheetVisibleEnum.Visible]
    matches = [sheet.name for sheet in sheets if name_key(sheet.name) == name_key(wanted)]
    if not matches:
        choices = listing((quoted(sheet.name) for sheet in sheets), MOST_CHOICES)
        raise DataError(f"{name}: has no sheet {quoted(wanted)}. Choose from: {choices}.")
    return [wanted] if wanted in matches else matches


def _choose_sheet(sheets: Iterator[CalamineSheet], name: str, hints: ReadHints, notes: list[str]) -> CalamineSheet:
    """The one sheet that holds most of the hinted names, or else the only one with a table."""
    scored = []
    for sheet in sheets:
        if sheet.height * sheet.width > limits.WORKBOOK_CELLS:
            raise _too_many_cells(f"{name}, sheet {quoted(sheet.name)}")
        search = _header_search(_rows(sheet, name, nrows=SEARCHED_ROWS), hints)
        is_table = sum(sum(map(bool, row)) > 1 for row in search.rows) >= _MIN_TABLE_ROWS
        if search.rows:
            scored.append(((search.names_found, is_table), sheet))
    if not scored:
        raise DataError(f"{name}: has no cells on {quoted(hints.sheet) if hints.sheet else 'any sheet'}. Add rows.")
    top_score = max(score for score, _ in scored)
    best = [sheet for score, sheet in scored if score == top_score]
    if len(best) > 1:
        choices = listing((quoted(sheet.name) for sheet in best), MOST_CHOICES)
        raise DataError(
            f"{name}: the table may be on any of the sheets {choices}. Name one with data.sheet or --sheet."
        )
    if len(scored) > 1:
        notes.append(f"{name}: read the sheet {quoted(best[0].name)}. For another, set data.sheet or --sheet.")
    return best[0]


def _header_search(rows: list[list[Any]], hints: ReadHints) -> HeaderSearch:
    return HeaderSearch([[_text(cell) for cell in row] for row in rows[:SEARCHED_ROWS]], hints)


def _text(cell: Any) -> str:
    value = _value(cell)
    return "" if value is None else str(value).strip()


def _value(cell: Any) -> Any:
    """None for an empty cell or an error. A workbook stores 3 as 3.0, which would be another name or category."""
    if isinstance(cell, float):
        return int(cell) if cell.is_integer() and abs(cell) < _MAX_EXACT_INTEGER else cell
    if isinstance(cell, CellError) or (isinstance(cell, str) and not cell.strip()):
        return None
    return cell


def _fill_merged_cells(rows: list[list[Any]], sheet: CalamineSheet) -> None:
    """A cell that is merged down over several rows holds its value for each of them."""
    first_row, first_column = sheet.start or (0, 0)
    for (top, left), (bottom, right) in sheet.merged_cell_ranges or ():
        column = left - first_column
        if left == right and top >= first_row and 0 <= column < sheet.width:
            for row in rows[top - first_row + 1 : bottom - first_row + 1]:
                row[column] = rows[top - first_row][column]


def _without_footnotes(body: list[list[Any]], start: TableStart, source: str, notes: list[str]) -> list[list[Any]]:
    top_row = start.header or (body[0] if body else [])
    indent = next((column for column, cell in enumerate(top_row) if cell != ""), 0)
    tail = []
    for row in reversed(body):
        margin = " ".join(map(_text, row[: indent + 1])).strip()  # a footnote may start left of the table
        cells = [margin, *map(_text, row[indent + 1 :])]
        if not any(top_row[indent + 1 :]) and margin:  # in a table of one column, any text is data
            break
        if not may_be_footnote(cells, replace(start, width=len(cells))):
            break
        tail.append(cells)
    return body[: len(body) - len(tail) + count_data_rows(tail[::-1], start, source, notes)]


def _raw_table(rows: list[list[Any]], first_row: int, source: str, hints: ReadHints, notes: list[str]) -> RawTable:
    """`rows` are all of one width, and the first is row `first_row` of the sheet."""
    start = _header_search(rows, hints).table_start()
    body = rows[start.first_data_row :]
    body = _without_footnotes(body, start, source, notes)
    row_numbers = first_row + start.first_data_row + np.arange(len(body), dtype=np.int64)
    header = dict(enumerate(start.header or ()))
    # Empty columns stand between the table and the sheet's edge, or under a wide title.
    used = [column for column in range(len(rows[0])) if header.get(column) or any(row[column] != "" for row in body)]
    if start.header is None:
        names = headerless_names(len(used), hints)
    else:
        names = distinct_names(header.get(column, "") for column in used)

    columns = {}
    for name, column in zip(names, used, strict=True):
        cells = [row[column] for row in body]
        columns[name] = np.array(list(map(_value, cells)), dtype=object)
        if errors := [index for index, cell in enumerate(cells) if isinstance(cell, CellError)]:
            notes.append(
                f"{source}, row {row_numbers[errors[0]]}, column '{name}': {cells[errors[0]].value} is read as "
                f"missing. The column has {counted(len(errors), 'such error')}."
            )
    table = read_values(columns, source, hints)
    strings = [index for index, cells in enumerate(columns.values()) if set(map(type, cells)) <= {str, NoneType}]
    return replace(
        table,
        format="sheet",
        has_header=start.header is not None,
        lines=row_numbers,
        notes=notes,
        string_columns=frozenset(strings),
    )
