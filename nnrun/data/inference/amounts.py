"""Takes apart numbers that are written with a currency, a unit or an accountant's minus, and knows ranges."""

import polars as pl

from nnrun.data.formats.raw_table import Flags

_SIGN = "[-+\u2212]?"
# A word before a number nearly always makes a name, as in "Shop 12", so only currencies count there.
_CURRENCY = r"[A-Z]{0,3}\p{Sc}|USD|EUR|GBP|CHF|JPY|CNY|INR|CAD|AUD|SEK|NOK|DKK|Rs\.?|kr\.?"
_DIGITS = "[.,]?\\d(?:[\\d.,'\u2019\\s]*\\d)?(?:[eE][-+]?\\d+)?"
_UNIT = r"[\p{L}\p{Sc}%‰°℃℉][\p{L}\p{Sc}/²³°·]{0,11}[23.]?(?: \p{L}{1,6}\.?)?"
AMOUNT = rf"^\(?{_SIGN}(?:(?<currency>{_CURRENCY})\s*)?\(?{_SIGN}(?<digits>{_DIGITS})\)?(?<unit>\s*{_UNIT})?[-)]?$"
_NEGATIVE = "^[^\\d]*[-\u2212]|\\(.*\\)|-$"
_RANGE = f"^\\p{{Sc}}?(?<low>[\\d.,]+)\\s*(?:[-\u2013~]|to)\\s*\\p{{Sc}}?(?<high>[\\d.,]+)\\s*(?:{_UNIT})?$"
_ACCOUNTANTS_ZERO = r"^(\p{Sc})\s*-$|^-\s*(\p{Sc})$"
SYMBOL = r"[\p{Sc}%‰°℃℉]"


def with_zeros_spelled(texts: pl.Series) -> pl.Series:
    """A spreadsheet's accounting format writes `$0` as `$ -`."""
    return texts.str.replace(_ACCOUNTANTS_ZERO, "${1}0${2}")


def split_amounts(texts: pl.Series) -> tuple[pl.Series, pl.Series]:
    """`($1,200)` gives `-1,200` and `$`. A unit keeps the space before it. Other texts give two empty ones."""
    parts = texts.str.extract_groups(AMOUNT).struct.unnest()
    digits = parts["digits"]
    signed = ("-" + digits).zip_with(texts.str.contains(_NEGATIVE), digits)
    units = (" " + parts["currency"]).fill_null("") + parts["unit"].fill_null("")
    return signed.fill_null(""), units


def are_ranges(texts: pl.Series) -> Flags:
    """Which texts are like `2100 - 2850`. One that runs downwards is a code or a telephone number."""
    ends = texts.str.extract_groups(_RANGE).struct.unnest()
    low, high = (ends[name].str.replace_all(",", "").cast(pl.Float64, strict=False) for name in ("low", "high"))
    return (low <= high).fill_null(False).to_numpy()
