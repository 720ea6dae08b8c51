"""Text to seconds since 1970. A time with no zone is taken as UTC."""

import re
from dataclasses import dataclass

import numpy as np
import polars as pl

from nnrun.data.formats.numbers import Floats

ISO, DAY_FIRST, MONTH_FIRST = "%Y-%m-%d", "%d/%m/%Y", "%m/%d/%Y"

_MONTH = "(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*"
_DATE = (
    r"\d{4}[-/.]\d\d?[-/.]\d\d?|\d\d?[-/.]\d\d?[-/.]\d{4}|\d\d?/\d\d?/\d\d|\d\d[-.]\d\d[-.]\d\d"
    rf"|[12]\d{{3}}-\d\d|\d{{4}}-{_MONTH}-\d\d?"
    rf"|\d\d?[-/. ]+{_MONTH}[-/., ]+\d\d(?:\d\d)?|{_MONTH}[-. ]+(?:\d\d?[-, ]+)?\d{{4}}"
)
_TIME = (
    r"(?<hour>\d\d?):(?<minute>[0-5]\d)(?::(?<second>[0-6]\d(?:[.,]\d+)?))?\s?(?<half>[ap]m)?"
    r"\s?(?:z|utc|gmt)?(?:(?<sign>[-+])(?<zone_hour>\d\d):?(?<zone_minute>\d\d)?)?"
)
DATE_LIKE = rf"(?i)^(?:(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*,? )?(?<date>{_DATE})(?:(?:t|,? +){_TIME})?$"

# The shape of a date once its parts are joined by hyphens, and the format for that shape.
_PLAIN_SHAPES = {
    r"^\d{4}-\d+-\d+$": "%Y-%m-%d",
    r"^\d{4}-\d+$": "%Y-%m",
    r"^\d{4}-[a-z]+-\d+$": "%Y-%b-%d",
    r"^\d\d?-[a-z]+-\d{4}$": "%d-%b-%Y",
    r"^\d\d?-[a-z]+-\d\d$": "%d-%b-%y",
    r"^[a-z]+-\d+-\d{4}$": "%b-%d-%Y",
    r"^[a-z]+-\d{4}$": "%b-%Y",
}
_LONG_YEAR, _SHORT_YEAR = r"^\d\d?-\d\d?-\d{4}$", r"^\d\d?-\d\d?-\d\d$"
_ISO_FORMATS = {10: ISO, 19: "%Y-%m-%d %H:%M:%S"}  # by length


@dataclass(frozen=True)
class Dates:
    seconds: Floats  # NaN where the text is not a date
    format: str
    ambiguous: int | None = None  # a text that may be day first or month first, where nothing tells which


def formatted_dates(texts: pl.Series, date_format: str) -> Floats:
    """Dates in one strftime format. NaN where a text does not fit."""
    if "%m" not in date_format and "%b" not in date_format.lower() and "%j" not in date_format:
        # Polars needs a month; a time alone falls on the first day of 1970.
        has_year = "%y" in date_format.lower()
        texts = texts + (" 1 1" if has_year else " 1 1 1970")
        date_format += " %m %d" if has_year else " %m %d %Y"
    if "%H" in date_format and "%M" not in date_format:
        texts, date_format = texts + " 0", date_format + " %M"
    try:
        moments = texts.str.to_datetime(date_format, time_unit="us", strict=False, cache=False)
    except (pl.exceptions.PolarsError, pl.exceptions.PanicException):
        return np.full(len(texts), np.nan)
    return np.asarray(moments.dt.epoch("us").cast(pl.Float64).to_numpy() / 1e6)


def read_dates(texts: pl.Series, known_format: str | None, is_binding: bool) -> Dates:
    """Dates in any usual spelling. The texts may overrule `known_format` unless it is binding."""
    if (quick := _iso_dates(texts)) is not None:
        return Dates(quick, ISO)
    parts = texts.str.extract_groups(DATE_LIKE).struct.unnest()
    dates = parts["date"].str.to_lowercase().str.replace_all("[-/., ]+", "-")
    dates = dates.str.replace("([a-z]{3})[a-z]*", "${1}")
    time = _time_of_day(parts)
    plain = _by_shape(dates, _PLAIN_SHAPES)
    if known_format and known_format not in (ISO, DAY_FIRST, MONTH_FIRST):
        plain = np.where(np.isnan(plain), formatted_dates(texts, known_format), plain)
    readings = {
        DAY_FIRST: _by_shape(dates, {_LONG_YEAR: "%d-%m-%Y", _SHORT_YEAR: "%d-%m-%y"}),
        MONTH_FIRST: _by_shape(dates, {_LONG_YEAR: "%m-%d-%Y", _SHORT_YEAR: "%m-%d-%y"}),
    }
    counts = {order: int(np.isfinite(values).sum()) for order, values in readings.items()}
    if not any(counts.values()):
        return Dates(plain + time, ISO)
    order, ambiguous = _order_in(known_format), None
    if counts[DAY_FIRST] != counts[MONTH_FIRST] and not (order and is_binding):
        order = max(counts, key=counts.__getitem__)
    if order is None and not parts["date"].str.contains(r"^\d\d?[-/]\d").any():
        order = DAY_FIRST  # nobody writes the month first with dots
    if order is None:
        differing = np.flatnonzero(np.nan_to_num(readings[DAY_FIRST]) != np.nan_to_num(readings[MONTH_FIRST]))
        ambiguous = int(differing[0]) if len(differing) else None
    return Dates(np.fmax(plain, readings[order or DAY_FIRST]) + time, order or ISO, ambiguous)


def _iso_dates(texts: pl.Series) -> Floats | None:
    if not texts.str.contains(r"^[0-9]{4}-[0-9]{2}-[0-9]{2}([ T][0-9:]{8}Z?)?$").all() or not len(texts):
        return None
    texts = texts.str.strip_suffix("Z").str.replace("T", " ", literal=True)
    seconds = formatted_dates(texts, _ISO_FORMATS[len(texts[0])])
    return None if np.isnan(seconds).any() else seconds


def _order_in(date_format: str | None) -> str | None:
    match = re.match(r"%([dm]).?%[dm]", date_format or "")
    return None if match is None else DAY_FIRST if match[1] == "d" else MONTH_FIRST


def _by_shape(dates: pl.Series, formats: dict[str, str]) -> Floats:
    seconds = np.full(len(dates), np.nan)
    for shape, date_format in formats.items():
        if (fits := dates.str.contains(shape).fill_null(False)).any():
            seconds[fits.to_numpy()] = formatted_dates(dates.filter(fits), date_format)
    return seconds


def _time_of_day(parts: pl.DataFrame) -> Floats:
    def number(name: str) -> Floats:
        return parts[name].str.replace(",", ".").cast(pl.Float64, strict=False).fill_null(0).to_numpy()

    half = parts["half"].str.to_lowercase().fill_null("")
    hour = np.where(half != "", number("hour") % 12 + 12 * (half == "pm").to_numpy(), number("hour"))
    zone = 3600 * number("zone_hour") + 60 * number("zone_minute")
    zone = np.where(parts["sign"].fill_null("") == "-", -zone, zone)
    return np.where(hour <= 24, 3600 * hour + 60 * number("minute") + number("second") - zone, np.nan)
