"""Text to numbers, with a decimal point or a decimal comma."""

from typing import Literal

import numpy as np
import polars as pl

from nnrun.data.formats.raw_table import Floats
from nnrun.data.formats.text_series import parse_floats

DecimalMark = Literal[".", ","]

_GAP = "[ '\u2019]"  # between thousands, as in 1 234 and 1'234
_THOUSANDS = {".": ",", ",": r"\."}  # by decimal mark
_EXPONENT = r"([eE][-+]?\d+)?"


def _pattern(mark: DecimalMark) -> str:
    grouped = rf"[1-9]\d{{0,2}}(({_THOUSANDS[mark]}\d{{3}})+|({_GAP}\d{{3}})+)"
    return rf"^[-+]?(({grouped}|\d+)([{mark}]\d*)?|[{mark}]\d+){_EXPONENT}$"


def plain_numbers(texts: pl.Series, mark: DecimalMark | None) -> Floats:
    """The quick reading, which knows no thousands marks. NaN where it fails."""
    if mark == ",":
        texts = texts.str.replace(".", "x", literal=True).str.replace(",", ".", literal=True)
    return parse_floats(texts)


def spelled_numbers(texts: pl.Series, mark: DecimalMark) -> Floats:
    """The full reading, with thousands marks and typographic digits, spaces and signs. NaN where it fails."""
    values = np.full(len(texts), np.nan)
    likely = texts.str.contains(r"^[^\p{L}]*\d([eE][-+]?\d+)?[.,]?$")
    tidy = texts.filter(likely).str.normalize("NFKC").str.replace("\u2212", "-", literal=True)
    digits = tidy.str.replace_all(f"{_GAP}|{_THOUSANDS[mark]}", "")
    fits = tidy.str.contains(_pattern(mark)).to_numpy()
    values[likely.to_numpy()] = np.where(fits, plain_numbers(digits, mark), np.nan)
    values[np.isinf(values)] = np.nan
    return values


def shown_decimal_mark(texts: pl.Series) -> DecimalMark | None:
    """The decimal mark that the cells show, if they show one and not the other."""
    if not texts.str.contains(",", literal=True).any():
        return "." if texts.str.contains(r"^-?(\d+\.(\d{1,2}|\d{4,})|0\.\d+)$").any() else None
    fits_point = texts.str.contains(_pattern("."))
    fits_comma = texts.str.contains(_pattern(","))
    shows_point = (fits_point & ~fits_comma).any()
    shows_comma = (fits_comma & ~fits_point).any()
    if shows_point == shows_comma:
        return None
    return "." if shows_point else ","
