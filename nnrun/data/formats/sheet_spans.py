"""Measures the sheets of an .xlsx workbook unread, since reading takes memory for every empty cell within them."""

import re
import zipfile
from collections.abc import Collection, Iterator
from dataclasses import dataclass
from typing import IO
from xml.etree import ElementTree

_SHEET_LIST = "xl/workbook.xml"
_SHEET_PATHS = "xl/_rels/workbook.xml.rels"
_CHUNK_BYTES = 2**22
# The column and row of a cell that has a value. One that is only formatted closes at once.
_FILLED_CELL = re.compile(rb'<c [^<>]*?\br="([A-Z]{1,3})(\d{1,7})"[^<>]*(?<!/)>(?!</c>)')


@dataclass(frozen=True)
class SheetSpan:
    """The smallest rectangle around a sheet's filled cells."""

    title: str
    reference: str  # such as A1:XFD900
    area: int
    filled_cells: int


def sheet_spans(archive: zipfile.ZipFile, titles: Collection[str]) -> Iterator[SheetSpan]:
    """Of the sheets with these titles, but for empty ones. Other kinds of workbook give none."""
    for title, path in _sheet_paths(archive).items():
        if title in titles:
            with archive.open(path) as stream:
                span = _measure(stream, title)
            if span is not None:
                yield span


def _sheet_paths(archive: zipfile.ZipFile) -> dict[str, str]:
    """Each sheet's file in the archive, by title."""
    try:
        sheets = ElementTree.fromstring(archive.read(_SHEET_LIST)).findall(".//{*}sheet")
        links = ElementTree.fromstring(archive.read(_SHEET_PATHS))
    except (KeyError, ElementTree.ParseError):
        return {}
    targets = {link.get("Id"): link.get("Target", "") for link in links}
    members = set(archive.namelist())
    paths = {}
    for sheet in sheets:
        link_id = next((value for key, value in sheet.items() if key.endswith("}id")), None)
        target = targets.get(link_id, "")
        path = target[1:] if target.startswith("/") else f"xl/{target}"
        if path in members:
            paths[sheet.get("name", "")] = path
    return paths


def _measure(stream: IO[bytes], title: str) -> SheetSpan | None:
    columns: set[bytes] = set()
    end_rows: list[int] = []  # of each chunk, whose rows are in order
    filled_cells = 0
    for chunk in _whole_cells(stream):
        if found := _FILLED_CELL.findall(chunk):
            columns.update(column for column, _ in found)
            end_rows += [int(found[0][1]), int(found[-1][1])]
            filled_cells += len(found)
    if not filled_cells:
        return None
    left = min(columns, key=_column_number)
    right = max(columns, key=_column_number)
    width = _column_number(right) - _column_number(left) + 1
    height = max(end_rows) - min(end_rows) + 1
    reference = f"{left.decode()}{min(end_rows)}:{right.decode()}{max(end_rows)}"
    return SheetSpan(title, reference, width * height, filled_cells)


def _whole_cells(stream: IO[bytes]) -> Iterator[bytes]:
    """The sheet's XML in chunks that do not cut a cell's opening tag."""
    last_cell = b""
    while chunk := stream.read(_CHUNK_BYTES):
        earlier_cells, tag_start, rest = (last_cell + chunk).rpartition(b"<c ")
        yield earlier_cells
        last_cell = (tag_start + rest)[:_CHUNK_BYTES]
    yield last_cell


def _column_number(letters: bytes) -> int:
    """A is 1, Z is 26 and AA is 27."""
    number = 0
    for letter in letters:
        number = 26 * number + letter - ord("A") + 1
    return number
