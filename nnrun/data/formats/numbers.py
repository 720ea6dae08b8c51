"""Text to numbers, with a decimal point or a decimal comma."""

from typing import Literal

import numpy as np
import polars as pl
from numpy.typing import NDArray

Mark = Literal[".", ","]
Floats = NDArray[np.float64]

_GAP = "[ '\u2019]"
_EXPONENT = r"([eE][-+]?\d+)?"
# Digits with a currency, a unit, an accountant's minus, or marks that fit neither convention.
DECORATED = r"^[-+(]?\p{Sc}? ?-?\d[\d.,\s]*(\p{Sc}|[%)\-]|[\p{L}°][\p{L}/²³]{0,7})?$"


def _pattern(mark: Mark) -> str:
    thousands = "," if mark == "." else r"\."
    grouped = rf"[1-9]\d{{0,2}}(({thousands}\d{{3}})+|({_GAP}\d{{3}})+)"
    return rf"^[-+]?(({grouped}|\d+)([{mark}]\d*)?|[{mark}]\d+){_EXPONENT}$"


def plain_numbers(texts: pl.Series, mark: Mark | None = ".") -> Floats:
    """The quick reading, which knows no thousands marks. NaN where it fails."""
    if mark == ",":
        texts = texts.str.replace(".", "x", literal=True).str.replace(",", ".", literal=True)
    return texts.cast(pl.Float64, strict=False).to_numpy(writable=True)


def spelled_numbers(texts: pl.Series, mark: Mark) -> Floats:
    """The full reading, with thousands marks and typographic digits, spaces and signs. NaN where it fails."""
    values = np.full(len(texts), np.nan)
    likely = texts.str.contains(r"^[^\p{L}]*\d([eE][-+]?\d+)?[.,]?$")
    tidy = texts.filter(likely).str.normalize("NFKC").str.replace("\u2212", "-", literal=True)
    digits = tidy.str.replace_all(f"{_GAP}|[{',' if mark == '.' else '.'}]", "")
    fits = tidy.str.contains(_pattern(mark)).to_numpy()
    values[likely.to_numpy()] = np.where(fits, plain_numbers(digits, mark), np.nan)
    values[np.isinf(values)] = np.nan
    return values


def decimal_mark(texts: pl.Series) -> Mark | None:
    """The decimal mark that the cells show, if they show one and not the other."""
    if not texts.str.contains(",", literal=True).any():
        return "." if texts.str.contains(r"^-?(\d+\.(\d{1,2}|\d{4,})|0\.\d+)$").any() else None
    point, comma = texts.str.contains(_pattern(".")), texts.str.contains(_pattern(","))
    shows_point, shows_comma = (point & ~comma).any(), (comma & ~point).any()
    return None if shows_point == shows_comma else "." if shows_point else ","
