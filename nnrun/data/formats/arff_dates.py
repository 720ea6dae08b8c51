"""The dates of an ARFF file, whose formats are patterns of Java's SimpleDateFormat, read as Weka reads them."""

import datetime
import re

import numpy as np
import polars as pl

from nnrun.data.formats.raw_table import Floats
from nnrun.errors import DataError
from nnrun.text import quoted

_PART = re.compile(r"'(?P<text>(?:[^']|'')+)'|''|(?P<letter>[A-Za-z])(?P=letter)*|.", re.DOTALL)
_NUMBER_FIELD = re.compile("MM?|[ydDHkhKmsS]+")
# A field as strftime writes it. One letter stands for a run of any other length.
_STRFTIME = {
    **{"yy": "%y", "y": "%Y", "MMMM": "%B", "MMM": "%b", "M": "%m", "d": "%d", "D": "%j", "EEEE": "%A", "E": "%a"},
    **{"H": "%H", "k": "%H", "h": "%I", "K": "%I", "a": "%p", "m": "%M", "s": "%S", "S": "%3f"},
    **{"Z": "%z", "X": "%#z", "z": "%z"},
}
# Hours east of UTC. Names that Java takes for several zones, such as IST, are left out.
_ZONE_HOURS = {
    **{"Z": 0, "UTC": 0, "GMT": 0, "WET": 0, "WEST": 1, "BST": 1, "CET": 1, "CEST": 2, "EET": 2, "EEST": 3},
    **{"JST": 9, "KST": 9, "AEST": 10, "AEDT": 11, "NZST": 12, "NZDT": 13, "HST": -10, "AKST": -9, "AKDT": -8},
    **{"PST": -8, "PDT": -7, "MST": -7, "MDT": -6, "CST": -6, "CDT": -5, "EST": -5, "EDT": -4},
}
_ZONE = rf"(?:GMT)?(?<sign>[-+])(?<hours>[0-9]{{1,2}}):?(?<minutes>[0-9]{{2}})?|(?<zone>{'|'.join(_ZONE_HOURS)})"
_YEARS_BACK = 80  # Java puts a year of two digits in the hundred years that start so long before today


def strftime_format(pattern: str, place: str = "") -> str:
    """The nearest strftime format, by which a model reads the same dates in a CSV file."""

    def translate(part: re.Match[str]) -> str:
        if part["letter"] is None:
            return _literal(part).replace("%", "%%")
        if field := _STRFTIME.get(part[0][:4]) or _STRFTIME.get(part["letter"]):
            return field
        raise DataError(f"{place}: nnrun does not read {quoted(part[0])} in a date format. Use yyyy-MM-dd.")

    return _PART.sub(translate, pattern)


def read_java_dates(texts: list[str], pattern: str) -> Floats:
    """Seconds since 1970, NaN where a text does not fit. What the pattern lacks is as at the start of 1970 in UTC."""
    try:
        fields = pl.Series(texts, dtype=pl.String).str.extract_groups(_regex(pattern)).struct.unnest()
    except pl.exceptions.PolarsError:  # the pattern has a field twice
        return np.full(len(texts), np.nan)

    def number(name: str, default: int = 0) -> pl.Expr:
        return pl.col(name).cast(pl.Int64).fill_null(default) if name in fields else pl.lit(default, pl.Int64)

    year = number("y", 1970)
    if "y" in fields:
        earliest = datetime.date.today().year - _YEARS_BACK
        year = pl.when(pl.col("y").str.len_bytes() == 2).then(earliest + (year - earliest) % 100).otherwise(year)
    if "D" in fields:
        day = pl.format("{} {}", year, "D").str.to_date("%Y %j", strict=False)
    elif "month" in fields:
        day = pl.format("{} {} {}", year, "month", number("d", 1)).str.to_date("%Y %B %d", strict=False)
    else:
        day = pl.format("{} {} {}", year, number("M", 1), number("d", 1)).str.to_date("%Y %m %d", strict=False)

    hour = number("H") + number("k") % 24 + number("h") % 12 + number("K")
    if "a" in fields:
        hour = pl.when((pl.col("a").str.to_uppercase() == "PM") & (hour < 12)).then(hour + 12).otherwise(hour)
    minutes = (day.cast(pl.Int64) * 24 + hour) * 60 + number("m")
    if "zone" in fields:
        named_hours = pl.col("zone").str.to_uppercase().replace_strict(_ZONE_HOURS, default=0)
        sign = pl.when(pl.col("sign") == "-").then(-1).otherwise(1)
        minutes -= 60 * named_hours + sign * (60 * number("hours") + number("minutes"))
    seconds = 60 * minutes + number("s") + number("S") / 1000

    is_valid = pl.col("all").is_not_null()
    for name, most in {"H": 23, "k": 24, "h": 12, "K": 11, "m": 59, "s": 59, "S": 999}.items():
        is_valid &= number(name) <= most
    return fields.select(pl.when(is_valid).then(seconds)).to_series().to_numpy()


def _literal(part: re.Match[str]) -> str:
    return (part["text"] or part[0]).replace("''", "'")


def _regex(pattern: str) -> str:
    """A group for each field, named by its letter; but `month` for a month's name, and those of `_ZONE`."""
    parts = list(_PART.finditer(pattern))
    pieces = []
    for part, following in zip(parts, [*parts[1:], None], strict=True):
        letter = part["letter"]
        if letter is None:
            piece = pl.escape_regex(_literal(part))
        elif letter in "zZX":
            piece = f"(?:{_ZONE})"
        elif letter == "E":
            piece = "[a-z]+"
        elif letter == "a":
            piece = "(?<a>am|pm)"
        elif part[0].startswith("MMM"):
            piece = "(?<month>[a-z]+)"
        elif following and _NUMBER_FIELD.fullmatch(following[0]):
            piece = f"(?<{letter}>[0-9]{{{len(part[0])}}})"  # only its length tells where it ends
        elif letter == "y":
            piece = "(?<y>[0-9]{4})" if len(part[0]) > 2 else "(?<y>[0-9]{4}|[0-9]{2})"
        else:
            piece = f"(?<{letter}>[0-9]{{1,6}})"
        pieces.append(f" *{piece}" if letter else piece)
    return f"(?i)^(?<all>{''.join(pieces)})$"
