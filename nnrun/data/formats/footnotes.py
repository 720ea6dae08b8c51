"""Telling where a table ends, and blank rows, sources and footnotes begin, in rows of cells from any source."""

import re

from nnrun.data.formats.header_search import BLANKS, TableStart, is_value
from nnrun.text import quoted

_MARKED = re.compile(r"[*†‡※©]|[(\[]\w[)\]]|[^\W\d][\w .]{0,30}(: |:$|\uff1a)")  # as in `* estimated` or `Source: ...`
_WORD = re.compile(r"[^\W\d]{2}")


def may_be_footnote(row: list[str], start: TableStart) -> bool:
    """Whether a row is blank, or is text that does not fill the table's columns."""
    if not any(row):
        return True
    if row[0] in BLANKS or is_value(row[0]) or not _WORD.search(row[0]):
        return False
    if not any(row[1:]):
        return True
    is_ragged = len(row) < start.width or any(row[start.width :])
    return is_ragged and (_MARKED.match(row[0]) is not None or not any(map(is_value, row)))


def count_data_rows(tail: list[list[str]], start: TableStart, source: str, notes: list[str]) -> int:
    """How many of the last rows of a table, which all `may_be_footnote`, are data. Footnotes are added to `notes`.

    A lone name may be a row of gaps. So a footnote needs a mark, a blank row above it, or numbers above its words.
    """
    count = 0
    for index, row in enumerate(tail):
        if not any(row):
            continue
        if index > count or _MARKED.match(row[0]) or (start.starts_with_values and " " in row[0]):
            notes.append(f"{source}: left out the text under the table, from {quoted(row[0])} on.")
            break
        count = index + 1
    return count
