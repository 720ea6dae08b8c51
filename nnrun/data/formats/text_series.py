"""Conversions of a Polars series of text that guess nothing: to codes, to floats, and to dates in a given format."""

import numpy as np
import polars as pl

from nnrun.data.formats.raw_table import Floats, Indexes


def factorize(texts: pl.Series) -> tuple[pl.Series, Indexes]:
    """The distinct texts, and each text's index among them."""
    distinct = texts.unique(maintain_order=True)
    if distinct.is_empty():
        return distinct, np.zeros(0, np.intp)
    # A join is nearly twice as fast as a cast to an Enum where most texts differ.
    numbered = texts.to_frame("text").join(distinct.to_frame("text").with_row_index(), "text", maintain_order="left")
    assert len(numbered) == len(texts)  # only a null would find no match
    return distinct, numbered["index"].to_numpy().astype(np.intp)


def parse_floats(texts: pl.Series) -> Floats:
    """Numbers such as -1234.5 or 1e3. NaN where a text is anything else."""
    return texts.cast(pl.Float64, strict=False).to_numpy()


def parse_dates(texts: pl.Series, date_format: str) -> Floats:
    """Seconds since 1970 of dates in one strftime format, in UTC if it has no zone. NaN where a text does not fit."""
    # Polars needs a whole date, and minutes after an hour. What the format lacks is taken from the start of 1970.
    if not any(field in date_format for field in ("%m", "%b", "%B", "%j")):
        texts = "1 1 " + texts
        date_format = "%m %d " + date_format
        if "%y" not in date_format.lower():
            texts = "1970 " + texts
            date_format = "%Y " + date_format
    if "%H" in date_format and "%M" not in date_format:
        texts += " 0"
        date_format += " %M"
    try:
        moments = texts.str.to_datetime(date_format, time_unit="us", strict=False, cache=False)
    except (pl.exceptions.PolarsError, pl.exceptions.PanicException):
        return np.full(len(texts), np.nan)
    return np.asarray(moments.dt.epoch("us").cast(pl.Float64).to_numpy() / 1e6)
