"""Telling a table's titles, header and data apart, in its first rows of cells from any source."""

import re
from collections import Counter
from dataclasses import dataclass, field
from functools import cached_property
from itertools import pairwise

from nnrun.data.formats.raw_table import MISSING, MISSING_AMONG_NUMBERS
from nnrun.data.table import ReadHints, name_key

SEARCHED_ROWS = 300  # the titles, the header, and enough data to tell them from
_MAX_TITLE_ROWS = 100  # more than the preamble of any instrument's export
# This many rows, and this many columns from each end, are enough to tell names from values.
_SAMPLED_ROWS = 30
SAMPLED_COLUMNS = 200
_MIN_NUMERIC_NAMES = 0.8  # the fraction of hinted names that a header of numbers must hold; data may hold a few
_VALUE = re.compile(r"[-+]?[.,]?\d[\d.,]*([eE][-+]?\d+)?|-?inf|\d+[-/]\w+[-/]\d+([ T]\d.*)?")  # a number or a date
BLANKS = MISSING | MISSING_AMONG_NUMBERS


@dataclass(frozen=True)
class TableStart:
    header: list[str] | None
    width: int
    first_data_row: int  # an index into the rows searched
    starts_with_values: bool = field(default=False, compare=False)  # its first column holds numbers or dates


def is_value(cell: str) -> bool:
    return _VALUE.fullmatch(cell) is not None


def _filled(row: list[str]) -> int:
    return len(row) - row.count("")


def _extent(row: list[str]) -> int:
    """The width of a row without its empty end."""
    return next((width for width in range(len(row), 0, -1) if row[width - 1]), 0)


class HeaderSearch:
    """Finds the start of the table in `rows`, whose cells have no outer spaces. Keep the blank rows: they end titles.

    Give the `separator` if the rows were cut from text, since R and NumPy have habits that go with tabs and spaces.
    """

    def __init__(self, rows: list[list[str]], hints: ReadHints, separator: str = "") -> None:
        self.separator = separator
        self.all_rows = rows
        self._positions = [index for index, row in enumerate(rows) if any(row)]
        self.rows = [rows[index] for index in self._positions]  # the methods' indexes count these, the filled rows
        self._hinted = set(map(name_key, hints.names))
        self._expected_widths = set(map(len, hints.headerless))
        # The commonest width. Later rows win a tie, since titles come first.
        widths = Counter(len(row) for row in reversed(self.rows) if not row[0].startswith("#"))
        self.width = widths.most_common(1)[0][0] if widths else max(map(len, self.rows), default=1)
        self.has_expected_width = self.width in self._expected_widths
        self.names_found, self._named_row = self._named_header()
        self.header_width = len(self.rows[self._named_row]) if self.names_found else self.width

    @cached_property
    def agreement(self) -> float:
        """The fraction of rows that have the header's width, but for empty cells at their end."""
        body = self.rows[self._named_row :]
        return sum(_extent(row) <= self.header_width <= len(row) for row in body) / max(len(body), 1)

    @cached_property
    def value_columns(self) -> list[int]:
        """The columns that hold mostly numbers or dates, going by the later rows."""
        body = [row for row in self.rows[len(self.rows) // 2 :] if len(row) == self.width][-_SAMPLED_ROWS:]
        columns = range(self.width)
        sampled = sorted({*columns[:SAMPLED_COLUMNS], *columns[-SAMPLED_COLUMNS:]})
        present = {index: [row[index] for row in body if row[index] not in BLANKS] for index in sampled}
        return [index for index, cells in present.items() if 2 * sum(map(is_value, cells)) > len(cells)]

    def table_start(self) -> TableStart:
        if not self.rows:
            return TableStart(None, max(map(len, self.all_rows), default=1), 0)
        first = self._named_row if self.names_found else self._first_row()
        extent = max(map(_extent, self.rows[first:]))
        first_column = next(column for column, cell in enumerate(self.rows[first]) if cell)
        starts_with_values = first_column in self.value_columns
        if not self.names_found and not self._is_header(first):
            # A separator at the end of every row adds no column.
            is_padded = extent == self.width - 1 and not self.has_expected_width
            width = extent if is_padded else self.width
            return TableStart(None, width, self._positions[first] if first else 0, starts_with_values)
        header = self._uncommented(self.rows[first])
        if self.separator in ("\t", " ") and len(header) + 1 == self.width == extent:
            header = ["", *header]  # R leaves the column of row names unnamed
        header = header[: max(extent, _extent(header))]
        return TableStart(header, len(header), self._positions[first] + 1, starts_with_values)

    def _named_header(self) -> tuple[int, int]:
        """How many of the hinted names the best row holds, and which row that is."""
        best = (0, False, 0)  # most names, then the usual width, then the earliest row
        for index, row in enumerate(self.rows[:_MAX_TITLE_ROWS] if self._hinted else []):
            found = self._hinted.intersection(map(name_key, self._uncommented(row)))
            if len(found) >= max(best[0], 1) and self._are_names(found, index):
                best = max(best, (len(found), len(row) == self.width, -index))
        return best[0], -best[2]

    def _are_names(self, found: set[str], index: int) -> bool:
        """Whether hinted names in a row are more than values that happen to look like them."""
        row = self.rows[index]
        others = self.rows[:index] + self.rows[index + 1 :]
        if all(map(is_value, found)):
            is_first = all(len(above) < len(row) for above in self.rows[:index])
            is_lone_row = not others and len(row) in self._expected_widths
            is_complete = len(found) >= _MIN_NUMERIC_NAMES * len(self._hinted) and len(set(row)) == len(row)
            return is_first and is_complete and not is_lone_row
        if len(found) > 1 or (index == 0 and len(self._hinted) == 1):
            return True
        return not self._is_data(row) and not self._recurs(row, others, found)

    def _uncommented(self, row: list[str]) -> list[str]:
        """A header without the comment sign that `numpy.savetxt` puts before it."""
        if row[0] == "#" and self.separator == " " and len(row) > self.width:
            return row[1:]
        is_name = name_key(row[0]) in self._hinted or row[0].startswith("# of ")
        return [row[0][2:].strip(), *row[1:]] if row[0].startswith("# ") and not is_name else row

    @staticmethod
    def _recurs(row: list[str], others: list[list[str]], keys: set[str] | None = None) -> bool:
        """Whether a cell of `row`, among `keys` if given, comes again in its column, as no name would."""
        columns = [index for index, cell in enumerate(row) if cell and (not keys or name_key(cell) in keys)]
        full = [other for other in others if len(other) == len(row)]
        return any(other[index] == row[index] for index in columns[:SAMPLED_COLUMNS] for other in full)

    def _in_value_columns(self, row: list[str]) -> list[str]:
        return [row[index] for index in self.value_columns if index < len(row) and row[index] not in BLANKS]

    def _is_data(self, row: list[str]) -> bool:
        """Whether a row has values in the columns of values, and no words."""
        cells = self._in_value_columns(row)
        return bool(cells) and all(map(is_value, cells))

    def _is_header(self, index: int) -> bool:
        """Whether a row looks like the names of the rows below it, where no hinted name tells."""
        row = self._uncommented(self.rows[index])
        below = self.rows[index + 1 :]
        if not below:
            return not self.has_expected_width and not any(map(is_value, row))
        if not self.value_columns:
            are_positions = bool(self._hinted) and all(re.fullmatch(r"c\d+", key) for key in self._hinted)
            return not (self.has_expected_width or are_positions or self._recurs(row, below))
        cells = self._in_value_columns(row)
        values = [cell for cell in cells if is_value(cell)]
        if not cells and not row[0] and all(row[1:]) and not self.has_expected_width:
            # pandas and R leave their column of row numbers unnamed.
            return all(other[0].isdigit() for other in below) and not self._recurs(row, below)
        if len(values) == len(cells) or (values and self.has_expected_width):
            return False
        # Names may be years or wavelengths, which come in order.
        steps = {(len(left), left) < (len(right), right) for left, right in pairwise(values)}
        return 2 * len(values) < len(cells) or (len(set(values)) > 2 and len(steps) == 1)

    def _first_row(self) -> int:
        """The header or else the first row of data: what stands above it is a title."""
        top = [self._uncommented(row) for row in self.rows[:_MAX_TITLE_ROWS]]
        usual = max(map(_filled, top[-_SAMPLED_ROWS:]))
        for index, row in enumerate(top):
            is_full = 2 * _filled(row) > usual and (len(row) >= self.width or self._is_above_data(index))
            next_is_fuller = index + 1 < len(top) and _filled(top[index + 1]) > _filled(row)
            is_cut_off = index + 1 < len(top) and self._positions[index + 1] > self._positions[index] + 1
            if self.value_columns and (next_is_fuller or is_cut_off) and self._is_header(index + 1):
                continue
            if self._is_comment(index) and not (len(row) == self.width and self._is_header(index)):
                continue
            if is_full:
                return self._earliest_data(index)
        return 0

    def _is_comment(self, index: int) -> bool:
        """A full row that starts with a value such as #N/A or #ff0000 is not one."""
        row = self.rows[index]
        return re.match("#" if len(row) != self.width else r"#+(\s|$)", row[0]) is not None

    def _is_above_data(self, index: int) -> bool:
        """Whether a short row runs straight into the data, which makes it a faulty row and not a title."""
        is_adjacent = self._positions[index + 1 : index + 2] == [self._positions[index] + 1]
        is_prose = self.separator == " " and len(self.rows[index]) != self.width - 1
        return is_adjacent and not is_prose and not self._is_header(index + 1)

    def _earliest_data(self, index: int) -> int:
        """With no header, rows of few cells above the first full row are data too."""
        if self._is_header(index):
            return index
        while index and not self._is_comment(index - 1):
            above = self.rows[index - 1]
            is_sparse = len(above) == self.width and self._positions[index - 1] + 1 == self._positions[index]
            if not (is_sparse or self._is_data(above)):
                break
            index -= 1
        return index
