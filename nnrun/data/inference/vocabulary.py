"""The distinct texts of many columns, so that each is examined once however many cells hold it."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import polars as pl
from numpy.typing import NDArray

from nnrun.data.formats.raw_table import MISSING, MISSING_AMONG_NUMBERS, Flags, Floats, Indexes
from nnrun.data.formats.spreadsheet_escapes import restore_formulas
from nnrun.data.inference.date_spellings import DATE_LIKE
from nnrun.data.inference.number_spellings import WITH_UNIT, spelled_numbers

_TEXTS_PER_ROW_TO_SORT = 8  # past this, sorting a column's codes is quicker than counting over the vocabulary
# Odd texts are typos, not categories, if they fill few rows, or if they are a few words among many values.
_MAX_TYPO_ROWS = 2
_MAX_TYPO_FRACTION = 0.1
_MAX_TYPO_TEXTS = 3
_MIN_VALUE_TEXTS = 20


class Vocabulary:
    """Distinct texts. Each attribute has one entry for each text."""

    def __init__(self, texts: pl.Series) -> None:
        self.texts = texts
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
        return restore_formulas(self.texts).to_numpy()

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
    def has_unit(self) -> Flags:
        return self.texts.str.contains(WITH_UNIT).to_numpy()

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

    def is_nearly_all(self, is_good: Flags) -> bool:
        """Whether the texts that are not good are typos, and not categories."""
        is_bad = self.is_present & ~is_good
        good_rows = self.counts[is_good].sum()
        bad_rows = self.counts[is_bad].sum()
        allowed_rows = max(_MAX_TYPO_ROWS, _MAX_TYPO_FRACTION * (good_rows + bad_rows))
        are_few_rows = bad_rows < good_rows and bad_rows <= allowed_rows
        are_few_texts = is_bad.sum() <= _MAX_TYPO_TEXTS and is_good.sum() >= _MIN_VALUE_TEXTS
        return bool(are_few_rows or are_few_texts)
