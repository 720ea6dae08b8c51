"""The distinct texts of many columns, so that each is examined once however many cells hold it."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import polars as pl
from numpy.typing import NDArray

from nnrun.data.formats.raw_table import (
    MISSING,
    MISSING_AMONG_NUMBERS,
    QUOTED_MARK,
    WORD_MARKERS,
    Flags,
    Floats,
    Indexes,
)
from nnrun.data.formats.spreadsheet_escapes import restore_formulas
from nnrun.data.inference.date_spellings import DATE_LIKE
from nnrun.data.inference.number_spellings import spelled_numbers

_TEXTS_PER_ROW_TO_SORT = 8  # past this, sorting a column's codes is quicker than counting over the vocabulary
# Odd texts are typos, not categories, if they fill few rows, or if they are a few words among many values.
_MAX_TYPO_ROWS = 2
_MAX_TYPO_FRACTION = 0.1
_MAX_TYPO_TEXTS = 3
_MIN_VALUE_TEXTS = 20
_FEW_TEXTS = 5


@dataclass(frozen=True)
class Values:
    """A column that is numbers, or dates if it has a format."""

    by_text: Floats
    date_format: str | None = None
    unit: str = ""  # that was taken off


@dataclass(frozen=True)
class Fault:
    """A column that would be numbers or dates, but for some of its texts."""

    is_at_fault: Flags  # by distinct text
    problem: str
    remedy: str


class Vocabulary:
    """Distinct texts. Each attribute has one entry for each text."""

    def __init__(self, texts: pl.Series, basic: bool = False) -> None:
        self.texts = texts
        self._basic = basic
        self.is_missing: Flags = texts.is_in(MISSING).to_numpy()
        self.may_be_missing: Flags = texts.is_in(MISSING | MISSING_AMONG_NUMBERS).to_numpy()

    def column(self, codes: Indexes) -> "ColumnTexts":
        """The column whose rows hold the texts at `codes`."""
        if len(self.texts) > _TEXTS_PER_ROW_TO_SORT * len(codes):
            used, codes, counts = np.unique(codes, return_inverse=True, return_counts=True)
        else:
            all_counts = np.bincount(codes, minlength=len(self.texts))
            used = np.flatnonzero(all_counts)
            codes = (all_counts > 0).cumsum()[codes] - 1
            counts = all_counts[used]
        return ColumnTexts(self, used, codes, counts, is_present=~self.may_be_missing[used])

    @cached_property
    def levels(self) -> NDArray[np.object_]:
        return restore_formulas(self.texts.str.strip_prefix(QUOTED_MARK), self._basic).to_numpy()

    @cached_property
    def is_word_marker(self) -> Flags:
        return self.texts.is_in([*WORD_MARKERS, *(QUOTED_MARK + marker for marker in WORD_MARKERS)]).to_numpy()

    @cached_property
    def as_booleans(self) -> Floats:
        """1 for true, 0 for false, and NaN for any other text."""
        is_true = self.texts.is_in(["True", "true", "TRUE"]).to_numpy()
        is_false = self.texts.is_in(["False", "false", "FALSE"]).to_numpy()
        return np.where(is_true | is_false, is_true, np.nan)

    @cached_property
    def with_point(self) -> Floats:
        return spelled_numbers(self.texts, ".")

    @cached_property
    def with_comma(self) -> Floats:
        return spelled_numbers(self.texts, ",")

    @cached_property
    def is_date_like(self) -> Flags:
        return self.texts.str.contains(DATE_LIKE).to_numpy()

    @cached_property
    def has_digit(self) -> Flags:
        return self.texts.str.contains(r"\d").to_numpy()


@dataclass(frozen=True)
class ColumnTexts:
    """One column, as its distinct texts and each row's choice among them."""

    vocabulary: Vocabulary
    used: Indexes  # the distinct texts, as indexes into the vocabulary
    codes: Indexes  # each row's index into `used`
    counts: Indexes  # how many rows hold each of `used`
    is_present: Flags  # which of `used` cannot be a marker of a missing number

    @property
    def texts(self) -> pl.Series:
        return self.vocabulary.texts.gather(self.used)

    def words(self) -> list[str]:
        """The distinct texts that are present."""
        return self.texts.filter(self.is_present).to_list()

    def markers(self) -> dict[str, int]:
        """How many rows hold each of the texts, such as NA, that may be missing values or categories."""
        found = np.flatnonzero(self.vocabulary.is_word_marker[self.used])
        return {self.vocabulary.texts[int(self.used[index])]: int(self.counts[index]) for index in found}

    def is_boolean(self) -> bool:
        """Whether it holds nothing but true, false and empty cells or their like."""
        is_boolean = ~np.isnan(self.vocabulary.as_booleans[self.used])
        return bool(is_boolean.any() and (is_boolean | self.vocabulary.is_missing[self.used]).all())

    def is_mostly_new(self) -> bool:
        """Whether most rows hold a text of their own."""
        distinct = self.is_present.sum()
        return bool(distinct > _FEW_TEXTS and 2 * distinct > self.counts[self.is_present].sum())

    def is_nearly_all(self, is_good: Flags) -> bool:
        """Whether the texts that are not good are typos, and not categories."""
        is_bad = self.is_present & ~is_good
        good_rows = self.counts[is_good].sum()
        bad_rows = self.counts[is_bad].sum()
        allowed_rows = max(_MAX_TYPO_ROWS, _MAX_TYPO_FRACTION * (good_rows + bad_rows))
        are_few_rows = bad_rows < good_rows and bad_rows <= allowed_rows
        are_few_texts = is_bad.sum() <= _MAX_TYPO_TEXTS and is_good.sum() >= _MIN_VALUE_TEXTS
        return bool(are_few_rows or are_few_texts)
