"""Choosing a delimited file's separator, by how well each one cuts the first lines into a table."""

import re
from typing import NamedTuple

from nnrun.data.formats.csv_records import SPACES, split_rows
from nnrun.data.formats.header_search import SAMPLED_COLUMNS, SEARCHED_ROWS, HeaderSearch, TableStart
from nnrun.data.table import ReadHints

_SEPARATORS = ("\t", ";", "|", ",", SPACES)  # of two that fit, the earlier is less likely to be content
# The sample is cut once for each separator, so it is kept small; but even a wide table needs a few rows.
_SAMPLE_BYTES = 2**17
_MIN_SAMPLE_LINES = 4
# Any text fits one column, and spaces are common inside text, so both count as a poor fit.
_ONE_COLUMN_FIT = 0.25
_SPACES_FIT = 0.4
_NUMBER_RUN = re.compile(r"[-+.\d][-+.\deE]*\s+[-+.\d?][-+.\deE]*(\s.*)?")


class _Score(NamedTuple):
    """Higher is better, and earlier fields count first."""

    names_found: int = 0
    fit: float = 0
    has_columns: bool = False
    has_expected_width: bool = False


def find_separator(head: bytes, hints: ReadHints) -> tuple[str, TableStart, int]:
    """The separator, the start of the table, and the number of lines up to its data."""
    sample = _sample(head)
    stated = re.match(rb'"?sep=([\t;|,:])', sample)  # Excel's way
    searches = {}
    line_numbers = {}
    for separator in [stated[1].decode()] if stated else _SEPARATORS:
        rows, lines, line_count = split_rows(sample, separator)
        searches[separator] = HeaderSearch(rows, hints, separator)
        line_numbers[separator] = [*lines, line_count]
    best = max(searches.values(), key=_score)
    if SPACES in searches and _is_cut_too_little(best) and searches[SPACES].agreement >= best.agreement:
        best = searches[SPACES]
    start = best.table_start()
    return best.separator, start, line_numbers[best.separator][start.first_data_row]


def _sample(head: bytes) -> bytes:
    end = 0
    for count in range(SEARCHED_ROWS):
        if end == len(head) or (end > _SAMPLE_BYTES and count >= _MIN_SAMPLE_LINES):
            break
        end = head.index(b"\n", end) + 1
    return head[:end] if head[:end].strip() else head


def _score(search: HeaderSearch) -> _Score:
    if search.names_found:
        return _Score(search.names_found, search.agreement, search.header_width > 1, has_expected_width=True)
    if not search.rows:  # nothing but this separator, or a quote that never closes
        return _Score(fit=float(bool(search.all_rows)))
    if search.width == 1:
        return _Score(fit=_ONE_COLUMN_FIT)
    if search.separator != SPACES:
        return _Score(fit=search.agreement, has_columns=True, has_expected_width=search.has_expected_width)
    is_one_column = len(search.rows[0]) == 1 and len(search.value_columns) < 2
    return _Score(fit=0 if is_one_column else _SPACES_FIT * search.agreement, has_columns=True)


def _is_cut_too_little(search: HeaderSearch) -> bool:
    """Whether most rows have a cell such as `8 307.0 130.0`, which only spaces can cut."""
    if search.names_found or search.separator not in ("\t", ",") or search.has_expected_width:
        return False
    runs = sum(any(map(_NUMBER_RUN.fullmatch, row[:SAMPLED_COLUMNS])) for row in search.rows)
    return runs > len(search.rows) / 2
