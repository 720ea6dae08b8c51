"""Deciding whether a column of text is numbers, dates or categories, and naming the cell where that is in doubt."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import polars as pl

from nnrun.data.formats.raw_table import MISSING, Flags, Floats, TextColumns
from nnrun.data.formats.text_series import factorize
from nnrun.data.inference.date_spellings import ISO, read_dates
from nnrun.data.inference.number_spellings import DecimalMark, plain_numbers, shown_decimal_mark
from nnrun.data.inference.vocabulary import ColumnTexts, Vocabulary
from nnrun.data.table import Kind, ReadHints, Table, name_key
from nnrun.errors import DataError
from nnrun.text import quoted

_MARK_SAMPLE_CELLS = 20_000  # these nearly always show the decimal mark; the rest are searched only in doubt
_BATCH_CELLS = 2**20  # cells converted at a time, so that no temporary is as large as the table
# Texts such as "5 kg" are measurements if there are many distinct ones, or a few that never repeat.
_MAX_UNIT_CATEGORIES = 10
_MIN_UNIT_MEASUREMENTS = 3

_OR_CATEGORIES = " If the column holds categories, list it under data.categorical."
_NOT_NUMBER = "is not a finite number. Correct it, or leave the cell empty."
_NOT_DATE = "is not a date. Write it like 2024-01-31, or leave the cell empty."
_NOT_PLAIN = "is not a plain number. Write the numbers with no unit, like -1234.5."
_WHICH_COMMA = "may have a decimal comma or a thousands comma. Write the numbers like 1234 or 1.234."
_WHICH_POINT = "may have a decimal point or a thousands point. Write the numbers like 1234 or 1.2340."
_WHICH_ORDER = "may have the day or the month first. Write the dates like 2024-01-31."


@dataclass(frozen=True)
class _Values:
    """A column that is numbers, or dates if it has a format."""

    by_text: Floats
    date_format: str | None = None


@dataclass(frozen=True)
class _Fault:
    """A column that would be numbers or dates, but for some of its texts."""

    is_at_fault: Flags  # by distinct text
    problem: str


class TextInference:
    """Types the text columns of one source, and remembers its decimal mark and date formats between batches."""

    def __init__(self, hints: ReadHints) -> None:
        self.decimal_mark: DecimalMark | None = None
        self._trained_on_commas = hints.decimal_comma
        self._hinted_formats = {name_key(name): date_format for name, date_format in hints.dates.items()}
        self._seen_formats: dict[int, str] = {}
        self._separator = ","
        self._unsearched: pl.Series | None = None  # cells that may yet show the decimal mark

    def fill_columns(self, table: Table, texts: TextColumns, wanted: dict[int, Kind], separator: str) -> None:
        """Set the cells, kinds, levels and faults of the columns in `texts`."""
        self.decimal_mark = self.decimal_mark or shown_decimal_mark(texts.cells.head(_MARK_SAMPLE_CELLS))
        self._separator = separator
        self._unsearched = texts.cells
        is_open = self._fill_plain_numbers(table, texts)
        is_open |= np.isin(texts.columns, [column for column, kind in wanted.items() if kind != "number"])
        if (self._expects_commas() or separator == ";") and self._searched_decimal_mark() is None:
            has_point = texts.cells.str.contains(".", literal=True).to_numpy()  # which may mark thousands
            is_open |= has_point.reshape(-1, len(texts.columns)).any(axis=0)
        if is_open.any():
            by_column = np.flatnonzero(is_open)[:, None] + len(texts.columns) * np.arange(table.rows)
            distinct, codes = factorize(texts.cells.gather(by_column.ravel()))
            vocabulary = Vocabulary(distinct)
            for index, column_codes in zip(
                texts.columns[is_open].tolist(), codes.reshape(by_column.shape), strict=True
            ):
                self._fill(table, index, vocabulary.column(column_codes), wanted.get(index))
        self._unsearched = None

    def fill_from_levels(self, table: Table, index: int, levels: Sequence[str], wanted: Kind) -> None:
        """Turn a column of indexes into `levels` into the numbers or dates that the levels spell."""
        vocabulary = Vocabulary(pl.Series([*levels, ""]).str.strip_chars())
        codes = np.nan_to_num(table.cells[:, index], nan=len(levels)).astype(np.intp)
        self._fill(table, index, vocabulary.column(codes), wanted)

    def _fill_plain_numbers(self, table: Table, texts: TextColumns) -> Flags:
        """The quick way, which settles most columns. Returns which hold more than plain numbers and missing values."""
        width = len(texts.columns)
        columns = slice(None) if width == len(table.names) else texts.columns  # a slice is copied to faster
        batch_rows = max(1, _BATCH_CELLS // width)
        has_words = np.zeros(width, bool)
        for start in range(0, table.rows, batch_rows):
            cells = texts.cells.slice(start * width, batch_rows * width)
            values = plain_numbers(cells, self.decimal_mark).reshape(-1, width)
            table.cells[start : start + batch_rows, columns] = values
            is_word = ~np.isfinite(values) & ~has_words
            if is_word.any():
                is_word &= ~cells.is_in(MISSING).to_numpy().reshape(-1, width)
                has_words |= is_word.any(axis=0)
        return has_words

    def _fill(self, table: Table, index: int, column: ColumnTexts, wanted: Kind | None) -> None:
        vocabulary = column.vocabulary
        found: _Values | _Fault | None  # None for categories
        if wanted == "text" or (wanted is None and not vocabulary.has_digit[column.used].any()):
            found = None
        elif wanted == "date" or (wanted is None and column.is_nearly_all(vocabulary.is_date_like[column.used])):
            found = self._as_dates(column, index, table.names[index], is_required=wanted is not None)
        else:
            found = self._as_numbers(column, is_required=wanted is not None)

        if isinstance(found, _Values):
            table.cells[:, index] = found.by_text[column.codes]
            if found.date_format is not None:
                table.kinds[index] = "date"
                table.date_formats[index] = found.date_format
            return
        if isinstance(found, _Fault):
            row = int(found.is_at_fault[column.codes].argmax())
            message = f"{table.place(row, index)}: {quoted(column.texts[int(column.codes[row])])} {found.problem}"
            if wanted:
                raise DataError(message)
            table.faults[index] = message + _OR_CATEGORIES
        is_level = ~vocabulary.is_missing[column.used]
        table.kinds[index] = "text"
        table.levels[index] = vocabulary.levels[column.used[is_level]].tolist()
        table.cells[:, index] = np.where(is_level, is_level.cumsum() - 1, np.nan)[column.codes]

    def _as_numbers(self, column: ColumnTexts, is_required: bool) -> _Values | _Fault | None:
        values = self._choose_decimal_mark(column)
        if isinstance(values, _Fault):
            return values
        is_number = ~np.isnan(values)
        is_stray = column.is_present & ~is_number
        if not is_stray.any():
            return _Values(values) if is_required or is_number.any() else None
        if is_required or column.is_nearly_all(is_number):
            return _Fault(is_stray, _NOT_NUMBER)
        distinct = column.is_present.sum()
        never_repeats = distinct == column.counts[column.is_present].sum()
        is_varied = distinct > _MAX_UNIT_CATEGORIES or (never_repeats and distinct >= _MIN_UNIT_MEASUREMENTS)
        if is_varied and column.vocabulary.has_unit[column.used[is_stray]].all():
            units = column.texts.filter(is_stray).str.replace_all(r"[-\d.,\s]", "")
            return _Fault(is_stray, _NOT_PLAIN) if units.n_unique() == 1 else None
        return None

    def _choose_decimal_mark(self, column: ColumnTexts) -> Floats | _Fault:
        """Each distinct text's number, by the mark that reads more rows. The rest of the source settles a tie."""
        with_point = column.vocabulary.with_point[column.used]
        with_comma = column.vocabulary.with_comma[column.used]
        point_rows = column.counts[~np.isnan(with_point)].sum()
        comma_rows = column.counts[~np.isnan(with_comma)].sum()
        if point_rows != comma_rows:
            return with_point if point_rows > comma_rows else with_comma
        differs = np.nan_to_num(with_point) != np.nan_to_num(with_comma)
        if not differs.any():
            return with_point
        if mark := self._searched_decimal_mark():
            return with_point if mark == "." else with_comma
        if column.texts.filter(differs).str.contains(",", literal=True).any():
            return _Fault(differs, _WHICH_COMMA)
        # Where commas are the decimal mark, 1.234 beside 950 is 1234.
        has_whole_numbers = (np.abs(with_point[~differs]) >= 1).any()
        if self._expects_commas() or (self._separator == ";" and has_whole_numbers):
            return _Fault(differs, _WHICH_POINT)
        return with_point

    def _expects_commas(self) -> bool:
        return self._trained_on_commas and self._separator != ","

    def _searched_decimal_mark(self) -> DecimalMark | None:
        if self.decimal_mark is None and self._unsearched is not None:
            self.decimal_mark = shown_decimal_mark(self._unsearched)
            self._unsearched = None
        return self.decimal_mark

    def _as_dates(self, column: ColumnTexts, index: int, name: str, is_required: bool) -> _Values | _Fault | None:
        seen_format = self._seen_formats.get(index)
        known_format = seen_format or self._hinted_formats.get(name_key(name))
        present = np.flatnonzero(column.is_present)
        dates = read_dates(column.texts.gather(present), known_format, is_binding=bool(seen_format))
        seconds = np.full(len(column.used), np.nan)
        seconds[present] = dates.seconds
        if (is_stray := column.is_present & np.isnan(seconds)).any():
            return _Fault(is_stray, _NOT_DATE) if is_required or column.is_nearly_all(~np.isnan(seconds)) else None
        if dates.ambiguous is not None:
            return _Fault(np.arange(len(seconds)) == present[dates.ambiguous], _WHICH_ORDER)
        if dates.format != ISO:
            self._seen_formats[index] = dates.format
        return _Values(seconds, dates.format)
