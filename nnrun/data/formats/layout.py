"""Finding the separator, the header and the first row of data from the start of a delimited file."""

import re
from collections import Counter
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise

from nnrun.data.formats.columns import MISSING, MISSING_AMONG_NUMBERS
from nnrun.data.formats.fields import SPACES, split_fields
from nnrun.data.table import ReadHints, name_key

_SEPARATORS = ("\t", ";", "|", ",", SPACES)  # of two that fit, the earlier is less likely to be content
_SAMPLE_BYTES, _FEWEST_LINES, _MOST_LINES = 2**17, 4, 300
_TITLE_ROWS = 100
_TYPED_COLUMNS = 200  # enough to tell names from values
_VALUE = re.compile(r"[-+]?[.,]?\d[\d.,]*([eE][-+]?\d+)?|-?inf|\d+[-/]\w+[-/]\d+([ T]\d.*)?")
_NUMBER_RUN = re.compile(r"[-+.\d][-+.\deE]*\s+[-+.\d?][-+.\deE]*(\s.*)?")
_BLANKS = MISSING | MISSING_AMONG_NUMBERS


@dataclass(frozen=True)
class Layout:
    separator: str
    header: list[str] | None
    width: int
    skipped: int  # the records above the data, the header included


def find_layout(head: bytes, hints: ReadHints) -> Layout:
    sample = _sample(head)
    stated = re.match(rb'"?sep=([\t;|,:])', sample)
    separators = [stated[1].decode()] if stated else _SEPARATORS
    readings = [_Reading(sample, separator, hints) for separator in separators]
    best = max(readings, key=_Reading.merit)
    if best.is_cut_too_little() and readings[-1].agreement >= best.agreement:
        best = readings[-1]
    return best.layout()


def _sample(head: bytes) -> bytes:
    end = 0
    for count in range(_MOST_LINES):
        if end == len(head) or (end > _SAMPLE_BYTES and count >= _FEWEST_LINES):
            break
        end = head.index(b"\n", end) + 1
    return head[:end] if head[:end].strip() else head


def _is_value(cell: str) -> bool:
    return _VALUE.fullmatch(cell) is not None


def _filled(row: list[str]) -> int:
    return len(row) - row.count("")


def _extent(row: list[str]) -> int:
    """The width of a row without its empty end."""
    return next((width for width in range(len(row), 0, -1) if row[width - 1]), 0)


class _Reading:
    """The sample as one separator cuts it."""

    def __init__(self, sample: bytes, separator: str, hints: ReadHints) -> None:
        self.separator = separator
        self.keys = set(map(name_key, hints.names))
        self.known_widths = set(map(len, hints.headerless))
        self.records = split_fields(sample, separator).records()
        self.used = [index for index, row in enumerate(self.records) if any(row)]
        self.rows = [self.records[index] for index in self.used]
        # Later rows weigh a little more, since titles come first.
        widths = Counter(len(row) for row in reversed(self.rows) if not row[0].startswith("#"))
        self.width = widths.most_common(1)[0][0] if widths else max(map(len, self.rows), default=1)
        self.hits, self.named_row = self._named_header()
        width = len(self.rows[self.named_row]) if self.hits else self.width
        body = self.rows[self.named_row :]
        self.agreement = sum(_extent(row) <= width <= len(row) for row in body) / max(len(body), 1)
        self.is_split = width > 1

    def merit(self) -> tuple[int, float, bool, bool]:
        """Hinted names count most, then the share of rows that have one width."""
        if self.hits:
            return self.hits, self.agreement, self.is_split, True
        if not self.rows:  # nothing but this separator, or a quote that never closes
            return 0, float(bool(self.records)), False, False
        if not self.is_split:
            return 0, 0.25, False, False
        if self.separator != SPACES:
            return 0, self.agreement, True, self.width in self.known_widths
        # Spaces are common inside text, so they separate only where nothing else does.
        is_one_column = len(self.rows[0]) == 1 and len(self.value_columns) < 2
        return 0, 0 if is_one_column else 0.4 * self.agreement, True, False

    def is_cut_too_little(self) -> bool:
        """Whether most rows have a cell such as `8 307.0 130.0`, which only spaces can cut."""
        if self.hits or self.separator not in "\t," or self.width in self.known_widths:
            return False
        runs = sum(any(map(_NUMBER_RUN.fullmatch, row[:_TYPED_COLUMNS])) for row in self.rows)
        return runs > len(self.rows) / 2

    @cached_property
    def value_columns(self) -> list[int]:
        """The columns that hold mostly numbers or dates, going by the later rows."""
        body = [row for row in self.rows[len(self.rows) // 2 :] if len(row) == self.width][-30:]
        ends = {*range(min(self.width, _TYPED_COLUMNS)), *range(self.width)[-_TYPED_COLUMNS:]}
        present = {index: [row[index] for row in body if row[index] not in _BLANKS] for index in sorted(ends)}
        return [index for index, cells in present.items() if 2 * sum(map(_is_value, cells)) > len(cells)]

    def _named_header(self) -> tuple[int, int]:
        """How many of the hinted names the best row holds, and which row that is."""
        best = (0, False, 0)
        for index, row in enumerate(self.rows[:_TITLE_ROWS] if self.keys else []):
            found = self.keys.intersection(map(name_key, self._uncommented(row)))
            if len(found) >= max(best[0], 1) and self._are_names(found, index):
                best = max(best, (len(found), len(row) == self.width, -index))
        return best[0], -best[2]

    def _are_names(self, found: set[str], index: int) -> bool:
        """Whether hinted names in a row are more than values that happen to look like them."""
        row, others = self.rows[index], self.rows[:index] + self.rows[index + 1 :]
        if all(map(_is_value, found)):
            is_first = all(len(above) < len(row) for above in self.rows[:index])
            is_lone_row = not others and len(row) in self.known_widths
            is_complete = len(found) >= 0.8 * len(self.keys) and len(set(row)) == len(row)
            return is_first and is_complete and not is_lone_row
        if len(found) > 1 or (index == 0 and len(self.keys) == 1):
            return True
        return not self._is_data(row) and not self._recurs(row, others, found)

    def _uncommented(self, row: list[str]) -> list[str]:
        """A header without the comment sign that `numpy.savetxt` puts before it."""
        if row[0] == "#" and self.separator == SPACES and len(row) > self.width:
            return row[1:]
        is_name = name_key(row[0]) in self.keys or row[0].startswith("# of ")
        return [row[0][2:].strip(), *row[1:]] if row[0].startswith("# ") and not is_name else row

    @staticmethod
    def _recurs(row: list[str], others: list[list[str]], keys: set[str] | None = None) -> bool:
        columns = [index for index, cell in enumerate(row) if cell and (not keys or name_key(cell) in keys)]
        full = [other for other in others if len(other) == len(row)]
        return any(other[index] == row[index] for index in columns[:_TYPED_COLUMNS] for other in full)

    def _in_value_columns(self, row: list[str]) -> list[str]:
        return [row[index] for index in self.value_columns if index < len(row) and row[index] not in _BLANKS]

    def _is_data(self, row: list[str]) -> bool:
        """Whether a row has values in the columns of values, and no words."""
        cells = self._in_value_columns(row)
        return bool(cells) and all(map(_is_value, cells))

    def _is_header(self, index: int) -> bool:
        row, below = self._uncommented(self.rows[index]), self.rows[index + 1 :]
        is_expected = self.width in self.known_widths
        if not below:
            return not is_expected and not any(map(_is_value, row))
        if not self.value_columns:
            are_positions = bool(self.keys) and all(re.fullmatch(r"c\d+", key) for key in self.keys)
            return not (is_expected or are_positions or self._recurs(row, below))
        cells = self._in_value_columns(row)
        values = [cell for cell in cells if _is_value(cell)]
        if not cells and not row[0] and all(row[1:]) and not is_expected:
            # pandas and R leave their column of row numbers unnamed.
            return all(other[0].isdigit() for other in below) and not self._recurs(row, below)
        if len(values) == len(cells) or (values and is_expected):
            return False
        # Names may be years or wavelengths, which come in order.
        steps = {(len(left), left) < (len(right), right) for left, right in pairwise(values)}
        return 2 * len(values) < len(cells) or (len(set(values)) > 2 and len(steps) == 1)

    def _first_row(self) -> int:
        """The header or else the first row of data: what stands above it is a title."""
        top = [self._uncommented(row) for row in self.rows[:_TITLE_ROWS]]
        usual = max(map(_filled, top[-30:]))
        for index, row in enumerate(top):
            is_full = 2 * _filled(row) > usual and (len(row) >= self.width or self._is_above_data(index))
            next_is_fuller = index + 1 < len(top) and _filled(top[index + 1]) > _filled(row)
            is_cut_off = index + 1 < len(top) and self.used[index + 1] > self.used[index] + 1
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
        is_adjacent = self.used[index + 1 : index + 2] == [self.used[index] + 1]
        is_prose = self.separator == SPACES and len(self.rows[index]) != self.width - 1
        return is_adjacent and not is_prose and not self._is_header(index + 1)

    def _earliest_data(self, index: int) -> int:
        """With no header, rows of few cells above the first full row are data too."""
        if self._is_header(index):
            return index
        while index and not self._is_comment(index - 1):
            above = self.rows[index - 1]
            is_sparse = len(above) == self.width and self.used[index - 1] + 1 == self.used[index]
            if not (is_sparse or self._is_data(above)):
                break
            index -= 1
        return index

    def layout(self) -> Layout:
        if not self.rows:
            return Layout(self.separator, None, max(map(len, self.records), default=1), 0)
        first = self.named_row if self.hits else self._first_row()
        extent = max(map(_extent, self.rows[first:]))
        if not self.hits and not self._is_header(first):
            # A separator at the end of every row adds no column.
            is_padded = extent == self.width - 1 and self.width not in self.known_widths
            return Layout(self.separator, None, self.width - is_padded, self.used[first] if first else 0)
        header = self._uncommented(self.rows[first])
        if self.separator in "\t " and len(header) + 1 == self.width == extent:
            header = ["", *header]  # R leaves the column of row names unnamed
        header = header[: max(extent, _extent(header))]
        return Layout(self.separator, header, len(header), self.used[first] + 1)
