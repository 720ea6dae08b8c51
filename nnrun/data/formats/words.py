"""The distinct texts of many cells, so that each is examined once however many columns hold it."""

from functools import cached_property

import numpy as np
import polars as pl
from numpy.typing import NDArray

from nnrun.data.formats.columns import MISSING, MISSING_AMONG_NUMBERS
from nnrun.data.formats.dates import DATE_LIKE
from nnrun.data.formats.formulas import restore_formulas
from nnrun.data.formats.numbers import DECORATED, Floats, spelled_numbers

Flags = NDArray[np.bool_]
Codes = NDArray[np.intp]


def encode(texts: pl.Series) -> tuple[pl.Series, Codes]:
    """The distinct texts, and each text's index among them."""
    distinct = texts.unique(maintain_order=True)
    if distinct.is_empty():
        return distinct, np.zeros(0, np.intp)
    return distinct, texts.cast(pl.Enum(distinct)).to_physical().to_numpy().astype(np.intp)


def renumber(codes: Codes, size: int) -> tuple[Codes, Codes, Codes]:
    """The codes in use, each cell's index among them, and how often each occurs."""
    if size > 8 * len(codes):
        return np.unique(codes, return_inverse=True, return_counts=True)
    counts = np.bincount(codes, minlength=size)
    used = counts.nonzero()[0]
    return used, (counts > 0).cumsum()[codes] - 1, counts[used]


class Words:
    def __init__(self, texts: pl.Series) -> None:
        self.texts = texts
        self.is_missing: Flags = texts.is_in(MISSING).to_numpy()
        self.may_be_missing: Flags = texts.is_in(MISSING | MISSING_AMONG_NUMBERS).to_numpy()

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
    def is_decorated(self) -> Flags:
        return self.texts.str.contains(DECORATED).to_numpy()

    @cached_property
    def has_digit(self) -> Flags:
        return self.texts.str.contains(r"\d").to_numpy()
