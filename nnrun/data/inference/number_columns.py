"""Reads a column of text as numbers: settles its decimal mark and its unit, or says why it is no column of numbers."""

from dataclasses import replace

import numpy as np
import polars as pl

from nnrun.data.formats.raw_table import Flags, Floats
from nnrun.data.inference.amounts import AMOUNT, SYMBOL, are_ranges, split_amounts, with_zeros_spelled
from nnrun.data.inference.number_spellings import DecimalMark, shown_decimal_mark
from nnrun.data.inference.vocabulary import ColumnTexts, Fault, Values, Vocabulary
from nnrun.data.table import ReadHints, name_key
from nnrun.errors import listing
from nnrun.text import quoted

_MARK_SAMPLE_CELLS = 20_000  # these nearly always show the decimal mark; the rest are searched only in doubt
# Texts such as "5G" or "10-19" are measurements if there are many distinct ones, or a few that never repeat.
_MAX_UNIT_CATEGORIES = 10
_MIN_MEASUREMENTS = 3
_MAX_BINS = 50  # more ranges than this are not the bins of a survey
_MAX_UNITS = 10  # with more words than this after its numbers, a column holds such as addresses
_MAX_GLUED_UNITS = 3  # with more letters than this after its digits, a column holds codes, such as seats
_THOUSANDS_RATIO = 10  # whole numbers this much larger than those with a point suggest that it marks thousands

_NOT_NUMBER = "is not a finite number"
_CORRECT = "Correct or empty each such cell."
_ONE_UNIT = "Write all its numbers in one unit."
_WHICH_COMMA = ("may have a decimal comma or a thousands comma", "Write the numbers like 1234 or 1.234.")
_WHICH_POINT = ("may have a decimal point or a thousands point", "Write the numbers like 1234 or 1.2340.")


class NumberReader:
    """Remembers the decimal mark and the units of one source between batches."""

    def __init__(self, hints: ReadHints) -> None:
        self.decimal_mark: DecimalMark | None = None
        self._hints = hints
        self._units = dict(hints.trained.units) if hints.trained else {}
        self._separator = ","
        self._unsearched: pl.Series | None = None  # cells that may yet show the decimal mark

    def begin_batch(self, cells: pl.Series, names: list[str], separator: str) -> None:
        self.decimal_mark = self.decimal_mark or shown_decimal_mark(cells.head(_MARK_SAMPLE_CELLS))
        self._separator = separator
        self._unsearched = cells
        hints = self._hints
        has_training_columns = hints.trained is not None and tuple(names) in hints.headerless
        if has_training_columns and self.expects_commas() and not hints.basic:
            self.decimal_mark = self.searched_decimal_mark() or ","

    def expects_commas(self) -> bool:
        return self._hints.decimal_comma and self._separator != ","

    def searched_decimal_mark(self) -> DecimalMark | None:
        if self.decimal_mark is None and self._unsearched is not None:
            self.decimal_mark = shown_decimal_mark(self._unsearched)
            self._unsearched = None
        return self.decimal_mark

    def read(self, column: ColumnTexts, name: str, is_required: bool) -> Values | Fault | None:
        """None if the column holds categories."""
        values = self._choose_decimal_mark(column)
        if isinstance(values, Fault):
            return values
        is_number = ~np.isnan(values)
        is_stray = column.is_present & ~is_number
        if not is_stray.any():
            return Values(values) if is_required or is_number.any() else None
        is_numeric = is_required or column.is_nearly_all(is_number)
        if self._hints.basic and not is_required:
            return Fault(is_stray, _NOT_NUMBER, _CORRECT) if is_numeric else None
        return self._read_spelled(column, name, is_number, is_numeric)

    def _read_spelled(
        self, column: ColumnTexts, name: str, is_number: Flags, is_numeric: bool
    ) -> Values | Fault | None:
        """A column with more than plain numbers. With `is_numeric`, it is known to hold no categories."""
        texts = with_zeros_spelled(column.texts)
        is_amount = is_number | texts.str.contains(AMOUNT).to_numpy()
        is_range = are_ranges(texts)
        if not is_numeric and not column.is_nearly_all(is_amount | is_range):
            return None
        digits, spaced_units = split_amounts(texts)
        units = spaced_units.str.strip_chars()
        distinct_units = units.filter(units != "").unique(maintain_order=True).to_list()
        # A space or a symbol shows that what follows the digits is a unit, and no part of a code.
        is_marked = spaced_units.filter(units != "").str.contains(rf"^\s|{SYMBOL}").any()

        if len(distinct_units) <= 1 and not is_range.any():
            if not (is_numeric or is_marked or _is_varied(column)):
                return None
            if (is_word := column.is_present & ~is_amount).any():
                return Fault(is_word, _NOT_NUMBER, _CORRECT)
            unit = distinct_units[0] if distinct_units else ""
            return self._read_amounts(column, name, digits, unit, is_bare=is_amount & (units == "").to_numpy())

        has_many_values = column.is_present.sum() > _MAX_BINS or column.is_mostly_new()
        are_codes = len(distinct_units) > (_MAX_UNITS if is_marked else _MAX_GLUED_UNITS)
        if not is_numeric and (are_codes or not has_many_values):
            return None
        if is_range.any():
            return Fault(is_range, "is a range, not one number", "Put one number in each such cell.")
        commonest = units.gather(column.codes[is_amount[column.codes]]).mode().sort()[0]
        problem = f"is in another unit than most of the column, which mixes {listing(map(quoted, distinct_units))}"
        return Fault(is_amount & (units != commonest).to_numpy(), problem, _ONE_UNIT)

    def _read_amounts(
        self, column: ColumnTexts, name: str, digits: pl.Series, unit: str, is_bare: Flags
    ) -> Values | Fault:
        """The numbers of a column with one unit or none. `digits` and `is_bare` have an entry per distinct text."""
        bare = replace(column, vocabulary=Vocabulary(digits), used=np.arange(len(digits)))
        self.decimal_mark = self.searched_decimal_mark() or shown_decimal_mark(digits)
        # Where these currencies come first, a comma marks thousands.
        has_point = column.texts.str.contains(r"^[-+(]?[$£¥]").any() and self.decimal_mark != ","
        values = self._choose_decimal_mark(bare, known_mark="." if has_point else None)
        if isinstance(values, Fault):
            return values
        if (is_stray := column.is_present & np.isnan(values)).any():
            return Fault(is_stray, _NOT_NUMBER, _CORRECT)

        key = name_key(name)
        known_unit = self._units.get(key)
        has_unit = column.is_present & ~is_bare
        if unit and known_unit not in (None, unit):
            return Fault(has_unit, f"is not in the column's unit, {quoted(known_unit or '')}", "Convert it.")
        # 950 beside 1.2k, or 0.05 beside 5%, is on another scale. Beside $950 it is not.
        is_currency = pl.Series([unit]).str.contains(r"\p{Sc}").item()
        if unit and not known_unit and not is_currency and (is_bare & (values != 0)).any():
            problem = f"has the unit {quoted(unit)}, which other numbers in the column lack"
            return Fault(has_unit, problem, _ONE_UNIT)
        if unit == "%" and not known_unit and key in self._hints.fractions:
            return Values(values / 100, unit=unit)
        if unit:
            self._units[key] = unit
        return Values(values, unit=unit)

    def _choose_decimal_mark(self, column: ColumnTexts, known_mark: DecimalMark | None = None) -> Floats | Fault:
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
        if mark := known_mark or self.searched_decimal_mark():
            return with_point if mark == "." else with_comma
        trained = self._hints.trained
        doubtful = column.texts.filter(differs)
        if trained and trained.decimal_point and self._separator != ";":
            return with_point
        if doubtful.str.contains(",", literal=True).any():
            return Fault(differs, *_WHICH_COMMA)
        if self.expects_commas():
            return Fault(differs, *_WHICH_POINT)
        whole_numbers = np.abs(with_point[~differs])
        whole_numbers = whole_numbers[whole_numbers >= 1]
        if not len(whole_numbers):
            return with_point
        # A program that writes 950 for 950.000 would write 1.5 for 1.500.
        keeps_zeros = doubtful.str.ends_with("0").any()
        are_far_apart = np.median(whole_numbers) > _THOUSANDS_RATIO * np.median(np.abs(with_point[differs]))
        is_open = self._separator == ";" or ((keeps_zeros or are_far_apart) and not self._hints.basic)
        return Fault(differs, *_WHICH_POINT) if is_open else with_point


def _is_varied(column: ColumnTexts) -> bool:
    distinct = column.is_present.sum()
    never_repeats = distinct == column.counts[column.is_present].sum()
    return bool(distinct > _MAX_UNIT_CATEGORIES or (never_repeats and distinct >= _MIN_MEASUREMENTS))
