"""Dates in any usual spelling to seconds since 1970, by tables of strptime formats. With no zone, a time is UTC."""

import re
import time
from dataclasses import dataclass

import numpy as np
import polars as pl

from nnrun.data.formats.raw_table import Flags, Floats
from nnrun.data.formats.text_series import factorize, parse_dates

ISO = "%Y-%m-%d"
DAY_FIRST = "%d/%m/%Y"
MONTH_FIRST = "%m/%d/%Y"
YEAR_FIRST = "%y/%m/%d"  # with two digits for the year

_MONTH = "(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*"
_DATE = (
    r"\d{4}[-/.]\d\d?[-/.]\d\d?|\d\d?[-/.]\d\d?[-/.]\d{4}|\d\d?/\d\d?/\d\d|\d\d[-.]\d\d[-.]\d\d"
    rf"|[12]\d{{3}}-\d\d|\d{{4}}-{_MONTH}-\d\d?"
    rf"|\d\d?[-/. ]+{_MONTH}[-/., ]+\d\d(?:\d\d)?|{_MONTH}[-. ]+(?:\d\d?[-, ]+)?\d{{4}}"
)
_CLOCK = r"\d\d?:[0-5]\d(?::[0-6]\d(?:[.,]\d+)?)?\s?(?:[ap]m)?"
_TIME = rf"(?<clock>{_CLOCK})\s?(?:z|utc|gmt)?(?<zone>[-+]\d\d:?(?:\d\d)?)?"
DATE_LIKE = rf"(?i)^(?:(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*,? )?(?<date>{_DATE})(?:(?:t|,? +){_TIME})?$"

# Each table has the shapes of a tidied text, and the format for each: strptime alone would take 24 for a year.
_DATE_FORMATS = {
    r"^\d{4}-\d+-\d+$": "%Y-%m-%d",
    r"^\d{4}-\d+$": "%Y-%m",
    r"^\d{4}-[a-z]+-\d+$": "%Y-%b-%d",
    r"^\d\d?-[a-z]+-\d{4}$": "%d-%b-%Y",
    r"^\d\d?-[a-z]+-\d\d$": "%d-%b-%y",
    r"^[a-z]+-\d+-\d{4}$": "%b-%d-%Y",
    r"^[a-z]+-\d{4}$": "%b-%Y",
}
_FORMATS_BY_ORDER = {
    DAY_FIRST: {r"^\d\d?-\d\d?-\d{4}$": "%d-%m-%Y", r"^\d\d?-\d\d?-\d\d$": "%d-%m-%y"},
    MONTH_FIRST: {r"^\d\d?-\d\d?-\d{4}$": "%m-%d-%Y", r"^\d\d?-\d\d?-\d\d$": "%m-%d-%y"},
    YEAR_FIRST: {r"^\d\d-\d\d?-\d\d?$": "%y-%m-%d"},
}
_TIME_FORMATS = {
    r"^\d+:\d+[-+]": "%H:%M%#z",
    r"^\d+:\d+:[\d.]+[-+]": "%H:%M:%S%.f%#z",
    r"^\d+:\d+[ap]m": "%I:%M%p%#z",
    r"^\d+:\d+:[\d.]+[ap]m": "%I:%M:%S%.f%p%#z",
}
_ISO_FORMATS = {10: ISO, 19: "%Y-%m-%d %H:%M:%S"}  # by length
_DAY_SECONDS = 24 * 60 * 60
_NEAR_FUTURE_SECONDS = 5 * 365 * _DAY_SECONDS  # a two-digit year that lies further ahead may be a century back
_ORDER_WORDS = {DAY_FIRST: "the day", MONTH_FIRST: "the month", YEAR_FIRST: "the year"}


@dataclass(frozen=True)
class Dates:
    seconds: Floats  # NaN where the text is not a date
    format: str
    is_doubtful: Flags | None = None  # which texts can be read in two ways, if any can
    doubt: str = ""


def read_dates(texts: pl.Series, known_format: str | None, is_binding: bool, basic: bool) -> Dates:
    """`known_format` settles 01/02/2024. The texts may overrule it, unless it is binding.

    With `basic`, a two-digit year never comes first, and its century is never in doubt.
    """
    # The commonest spelling needs no taking apart, which is the slow step.
    if len(texts) and texts.str.contains(r"^[0-9]{4}-[0-9]{2}-[0-9]{2}([ T][0-9:]{8}Z?)?$").all():
        tidy = texts.str.strip_suffix("Z").str.replace("T", " ", literal=True)
        seconds = parse_dates(tidy, _ISO_FORMATS[len(tidy[0])])
        if not np.isnan(seconds).any():
            return Dates(seconds, ISO)
    parts = texts.str.extract_groups(DATE_LIKE).struct.unnest()
    days = parts["date"].str.to_lowercase().str.replace_all("[-/., ]+", "-")
    days = days.str.replace("([a-z]{3})[a-z]*", "${1}")  # january to jan
    time_of_day = _time_of_day(parts["clock"], parts["zone"])
    seconds = _parse_by_shape(days, _DATE_FORMATS)
    if known_format and known_format not in (ISO, *_FORMATS_BY_ORDER):
        seconds = np.where(np.isnan(seconds), parse_dates(texts, known_format), seconds)

    readings = {order: _parse_by_shape(days, formats) for order, formats in _FORMATS_BY_ORDER.items()}
    known_order = _order_in(known_format)
    if basic or not (known_order == YEAR_FIRST or _may_be_year_first(readings, parts["date"])):
        del readings[YEAR_FIRST]
    orders = _possible_orders(readings, parts["date"], known_order, is_binding)
    first = readings[orders[0]]
    is_numeric = np.isfinite(first).any()
    seconds = np.fmax(seconds, first) + time_of_day
    differs = np.any([np.nan_to_num(readings[order]) != np.nan_to_num(first) for order in orders], axis=0)
    if differs.any():
        return Dates(seconds, ISO, differs, f"may have {' or '.join(_ORDER_WORDS[order] for order in orders)} first")
    is_far = seconds > time.time() + _NEAR_FUTURE_SECONDS
    if is_far.any() and not basic:
        is_far &= ~days.str.contains(r"\d{4}").fill_null(True).to_numpy()
        if is_far.any():
            return Dates(seconds, ISO, is_far, "has a two-digit year, which may be in either century")
    return Dates(seconds, orders[0] if is_numeric and len(orders) == 1 else ISO)


def _may_be_year_first(readings: dict[str, Floats], days: pl.Series) -> bool:
    """Whether 23-03-14 may be in March 2023. A day that is taken for the year scatters the dates over decades."""
    spans = {
        order: np.ptp(values[np.isfinite(values)]) for order, values in readings.items() if np.isfinite(values).any()
    }
    span = spans.pop(YEAR_FIRST, None)
    if span is None or not spans:
        return span is not None
    if np.nanmax(readings[YEAR_FIRST]) > time.time():
        return False
    # With dashes it is as usual as the other orders. With slashes or dots it needs the closer dates.
    has_dashes = days.str.contains("-", literal=True).any()
    return bool(span <= 2 * min(spans.values()) if has_dashes else span < min(spans.values()))


def _possible_orders(readings: dict[str, Floats], days: pl.Series, known: str | None, is_binding: bool) -> list[str]:
    """The orders that read the most texts, or the known one."""
    counts = {order: int(np.isfinite(values).sum()) for order, values in readings.items()}
    orders = [order for order, count in counts.items() if count == max(counts.values())]
    if known in orders or (known in readings and is_binding):
        return [str(known)]
    if DAY_FIRST in orders and not days.str.contains(r"^\d\d?[-/]\d").any():
        return [order for order in orders if order != MONTH_FIRST]  # nobody writes the month first with dots
    return orders


def _order_in(date_format: str | None) -> str | None:
    if date_format == YEAR_FIRST:
        return YEAR_FIRST
    match = re.match(r"%([dm]).?%[dm]", date_format or "")
    if match is None:
        return None
    return DAY_FIRST if match[1] == "d" else MONTH_FIRST


def _parse_by_shape(texts: pl.Series, formats: dict[str, str]) -> Floats:
    seconds = np.full(len(texts), np.nan)
    for shape, date_format in formats.items():
        if (fits := texts.str.contains(shape).fill_null(False)).any():
            seconds[fits.to_numpy()] = parse_dates(texts.filter(fits), date_format)
    return seconds


def _time_of_day(clocks: pl.Series, zones: pl.Series) -> Floats:
    """Seconds after midnight in UTC: 0 where there is no clock time, and NaN where it is impossible."""
    times, codes = factorize(clocks.fill_null("0:00") + zones.fill_null("+00"))
    times = times.str.to_lowercase().str.replace(r"\s", "").str.replace(",", ".")
    times = times.str.replace(r"^0?0(:.*m)", "12${1}")  # 0:30 AM
    times = times.str.replace(r"^((?:1[3-9]|2\d):.*)pm", "${1}")  # 13:05 PM
    is_next_day = times.str.starts_with("24:").to_numpy()  # meters and timetables end a day at 24:00
    seconds = _parse_by_shape(times.str.replace("^24:", "0:"), _TIME_FORMATS)
    return np.where(is_next_day, seconds + _DAY_SECONDS, seconds)[codes]
