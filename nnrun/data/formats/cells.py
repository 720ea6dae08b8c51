"""Cells of text to a table: deciding which columns are numbers, dates or text."""

from dataclasses import dataclass, replace

import numpy as np
import polars as pl
from numpy.typing import NDArray

from nnrun.data.formats.columns import MISSING, wanted_kinds
from nnrun.data.formats.dates import ISO, read_dates
from nnrun.data.formats.numbers import Floats, Mark, decimal_mark, plain_numbers
from nnrun.data.formats.words import Codes, Flags, Words, encode, renumber
from nnrun.data.table import ReadHints, Table, name_key
from nnrun.errors import DataError
from nnrun.text import quoted

_MARK_SAMPLE = 20_000  # cells
_OR_CATEGORIES = " If the column holds categories, list it under data.categorical."
_NOT_NUMBER = "is not a finite number. Correct it, or leave the cell empty."
_NOT_DATE = "is not a date. Write it like 2024-01-31, or leave the cell empty."
_NOT_PLAIN = "is not a plain number. Write the numbers with no unit, like -1234.5."
_WHICH_MARK = "may have a decimal comma or a thousands comma. Write the numbers like 1234 or 1.234."
_WHICH_POINT = "may have a decimal point or a thousands point. Write the numbers like 1234 or 1.2340."
_WHICH_ORDER = "may have the day or the month first. Write the dates like 2024-01-31."


@dataclass(frozen=True)
class _Column:
    index: int
    words: Words
    used: Codes  # the column's distinct texts, as indexes into `words`
    codes: Codes  # each row's index into `used`
    counts: Codes  # the rows that hold each of `used`
    is_present: Flags  # which of `used` cannot be a mark for a missing number

    def is_nearly_all(self, is_good: Flags) -> bool:
        """Whether the texts that are not good are slips, and not categories."""
        is_bad = self.is_present & ~is_good
        good, bad = self.counts[is_good].sum(), self.counts[is_bad].sum()
        are_few = good > bad and bad <= max(2, 0.1 * (good + bad))
        return bool(are_few or (is_bad.sum() <= 3 and is_good.sum() >= 20))


@dataclass(frozen=True)
class _Fault:
    is_at_fault: Flags  # by distinct text
    problem: str


class CellReader:
    """Makes the tables of one file, and keeps what its earlier rows have shown."""

    def __init__(
        self, source: str, names: list[str], hints: ReadHints, has_header: bool = True, separator: str = ","
    ) -> None:
        self._follows_commas = hints.decimal_comma and separator != ","
        self._has_semicolons = separator == ";"
        self._source, self._names, self._has_header = source, names, has_header
        self._wanted = wanted_kinds(names, hints)
        self._hinted_formats = {name_key(name): date_format for name, date_format in hints.dates.items()}
        self._seen_formats: dict[int, str] = {}
        self._mark: Mark | None = None
        self._unsearched: pl.Series | None = None  # cells that may yet show the decimal mark

    def table(self, cells: pl.Series, lines: NDArray[np.int64] | None) -> Table:
        """`cells` run row by row, and have no outer spaces."""
        width = len(self._names)
        self._mark = self._mark or decimal_mark(cells.head(_MARK_SAMPLE))
        self._unsearched = cells
        values = plain_numbers(cells, self._mark).reshape(-1, width)
        table = Table(self._source, self._names, ["number"] * width, values, lines=lines, has_header=self._has_header)
        is_odd = ~np.isfinite(values)
        if is_odd.any():
            is_odd &= ~cells.is_in(MISSING).to_numpy().reshape(-1, width)
        is_wordy = np.asarray(is_odd.any(axis=0))
        is_wordy[[column for column, kind in self._wanted.items() if kind != "number"]] = True
        if (self._follows_commas or self._has_semicolons) and self._file_mark() is None:
            has_point = cells.str.contains(".", literal=True).to_numpy()  # which may mark thousands
            is_wordy |= has_point.reshape(-1, width).any(axis=0)
        if len(columns := np.flatnonzero(is_wordy)):
            by_column = (columns[:, None] + width * np.arange(table.rows)).ravel()
            self.fill_columns(table, columns.tolist(), cells.gather(by_column))
        self._unsearched = None
        return replace(table, decimal_comma=self._mark == ",")

    def fill_columns(self, table: Table, columns: list[int], cells: pl.Series) -> None:
        """Set some columns of `table` from their cells, which run column by column."""
        texts, codes = encode(cells)
        words = Words(texts)
        for index, column_codes in zip(columns, codes.reshape(len(columns), -1), strict=True):
            self.fill(table, index, words, column_codes)

    def fill(self, table: Table, index: int, words: Words, word_codes: Codes) -> None:
        """Set one column of `table` from its cells, given as indexes into `words`."""
        used, codes, counts = renumber(word_codes, len(words.texts))
        column = _Column(index, words, used, codes, counts, ~words.may_be_missing[used])
        wanted = self._wanted.get(index)
        values = self._values(column, table)
        if isinstance(values, np.ndarray):
            table.kinds[index] = "date" if index in table.date_formats else "number"
            table.cells[:, index] = values[codes]
            table.levels.pop(index, None)
            return
        if values is not None:
            row = int(values.is_at_fault[codes].argmax())
            fault = f"{table.place(row, index)}: {quoted(words.texts[int(word_codes[row])])} {values.problem}"
            if wanted:
                raise DataError(fault)
            table.faults[index] = fault + _OR_CATEGORIES
        is_level = ~words.is_missing[used]
        table.kinds[index] = "text"
        table.levels[index] = words.levels[used[is_level]].tolist()
        table.cells[:, index] = np.where(is_level, is_level.cumsum() - 1, np.nan)[codes]

    def _values(self, column: _Column, table: Table) -> Floats | _Fault | None:
        """The number or date for each distinct text, or what prevents that, or None for a column of text."""
        wanted, words = self._wanted.get(column.index), column.words
        if wanted == "text" or (wanted is None and not words.has_digit[column.used].any()):
            return None
        if wanted == "date" or (wanted is None and column.is_nearly_all(words.is_date_like[column.used])):
            return self._dates(column, table)
        return self._numbers(column)

    def _numbers(self, column: _Column) -> Floats | _Fault | None:
        point, comma = column.words.with_point[column.used], column.words.with_comma[column.used]
        by_point, by_comma = (column.counts[~np.isnan(values)].sum() for values in (point, comma))
        values = comma if by_comma > by_point else point
        if by_point == by_comma and (differ := np.nan_to_num(point) != np.nan_to_num(comma)).any():
            if self._file_mark() == ",":
                values = comma
            elif self._mark is None and (differ & self._has_comma(column)).any():
                return _Fault(differ, _WHICH_MARK)
            elif self._mark is None and self._doubts_points(point[~differ]):
                return _Fault(differ, _WHICH_POINT)
        is_number = ~np.isnan(values)
        is_stray = column.is_present & ~is_number
        is_wanted = column.index in self._wanted
        if not is_stray.any():
            return values if is_wanted or is_number.any() else None
        if is_wanted or column.is_nearly_all(is_number):
            return _Fault(is_stray, _NOT_NUMBER)
        distinct = column.is_present.sum()
        is_varied = distinct > 10 or 3 <= distinct == column.counts[column.is_present].sum()
        if is_varied and column.words.is_decorated[column.used[is_stray]].all():
            units = column.words.texts.gather(column.used[is_stray]).str.replace_all(r"[-\d.,\s]", "")
            return _Fault(is_stray, _NOT_PLAIN) if units.n_unique() == 1 else None
        return None

    def _doubts_points(self, plain: Floats) -> bool:
        """Whether 1.234 may be 1234: as it would be, beside 950, where commas are the decimal mark."""
        return self._follows_commas or (self._has_semicolons and bool((np.abs(plain) >= 1).any()))

    @staticmethod
    def _has_comma(column: _Column) -> Flags:
        return column.words.texts.gather(column.used).str.contains(",", literal=True).to_numpy()

    def _file_mark(self) -> Mark | None:
        if self._mark is None and self._unsearched is not None:
            self._mark, self._unsearched = decimal_mark(self._unsearched), None
        return self._mark

    def _dates(self, column: _Column, table: Table) -> Floats | _Fault | None:
        seen = self._seen_formats.get(column.index)
        known = seen or self._hinted_formats.get(name_key(self._names[column.index]))
        present = np.flatnonzero(column.is_present)
        dates = read_dates(column.words.texts.gather(column.used[present]), known, is_binding=bool(seen))
        seconds = np.full(len(column.used), np.nan)
        seconds[present] = dates.seconds
        if (is_stray := column.is_present & np.isnan(seconds)).any():
            is_meant = column.index in self._wanted or column.is_nearly_all(~np.isnan(seconds))
            return _Fault(is_stray, _NOT_DATE) if is_meant else None
        if dates.ambiguous is not None:
            return _Fault(np.arange(len(seconds)) == present[dates.ambiguous], _WHICH_ORDER)
        if dates.format != ISO:
            self._seen_formats[column.index] = dates.format
        table.date_formats[column.index] = dates.format
        return seconds
