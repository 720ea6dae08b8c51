"""The data lines of an ARFF file, dense or sparse, as one list of values with their rows and columns."""

from dataclasses import dataclass

import numpy as np
import polars as pl
from numpy.typing import NDArray

from nnrun.data.formats.arff_header import TOKEN
from nnrun.data.formats.raw_table import Flags, Floats, Indexes
from nnrun.data.formats.text_series import parse_floats
from nnrun.errors import DataError


@dataclass(frozen=True)
class Entries:
    """The values that some rows give. A sparse row gives fewer than there are columns."""

    tokens: pl.Series  # the values, still in their quotes
    rows: Indexes
    columns: Indexes
    lines: NDArray[np.int64]  # by row
    weights: Floats  # by row; NaN where none is given


def split_entries(texts: list[str], first_line: int, width: int, source: str) -> Entries:
    """The entries of lines of data, of which the first is line `first_line` of the file."""
    tokens, rows, lines = _tokens(texts, first_line)

    def refuse(faulty_rows: Indexes, problem: str) -> None:
        if len(faulty_rows):
            raise DataError(f"{source}, line {lines[faulty_rows[0]]}: {problem}")

    refuse(rows[tokens.is_in(["'", '"']).to_numpy()], "a quote opens and never closes. Close it or remove it.")
    opens = (tokens == "{").to_numpy()
    closes = (tokens == "}").to_numpy()
    counts = np.bincount(rows, minlength=len(lines))
    starts = counts.cumsum() - counts
    ends = starts + counts

    # A weight is a row's last three tokens: {, a number and }.
    is_weighted: Flags = (counts > 3) & closes[ends - 1] & opens[np.maximum(ends - 3, 0)]
    weights = np.full(len(lines), np.nan)
    weights[is_weighted] = parse_floats(tokens.gather(ends[is_weighted] - 2))
    is_sound = np.isfinite(weights) & (weights >= 0)
    refuse(np.flatnonzero(is_weighted & ~is_sound), "the row's weight is faulty. Give a number, 0 or more.")
    ends -= 3 * is_weighted

    is_sparse = opens[starts] & closes[ends - 1]
    starts += is_sparse
    ends -= is_sparse
    offsets = np.arange(len(tokens)) - starts[rows]
    is_inside = (offsets >= 0) & (offsets < (ends - starts)[rows])
    sparse_form = "Write a sparse row like {0 1.5, 3 yes}, and put values with braces or spaces in quotes."
    refuse(rows[is_inside & (opens | closes)], f"a brace is out of place. {sparse_form}")
    refuse(np.flatnonzero(is_sparse & ((ends - starts) % 2 == 1)), f"an index has no value. {sparse_form}")
    refuse(
        np.flatnonzero(~is_sparse & (ends - starts != width)),
        f"the row does not have one value for each of the {width:,} attributes. "
        "Write ? for a missing value, and put values with spaces or commas in quotes.",
    )

    # In a sparse row, indexes and values take turns.
    values = np.flatnonzero(is_inside & (~is_sparse[rows] | (offsets % 2 == 1)))
    rows = rows[values]
    columns = offsets[values]
    if (indexed := is_sparse[rows]).any():
        indexes = tokens.gather(values[indexed] - 1).cast(pl.Int32, strict=False)
        columns[indexed] = indexes.fill_null(-1).to_numpy()
        refuse(rows[(columns < 0) | (columns >= width)], f"an index is faulty. Use 0 to {width - 1}.")
        places = np.sort(rows * width + columns)
        refuse(places[1:][places[1:] == places[:-1]] // width, "an index is repeated. Give each one once.")
    return Entries(tokens.gather(values), rows, columns, lines, weights)


def _tokens(texts: list[str], first_line: int) -> tuple[pl.Series, Indexes, NDArray[np.int64]]:
    """The tokens but for comments, the row of each, and the line of each row."""
    series = pl.Series(texts, dtype=pl.String)
    has_data = series.str.contains(r"^[\x00-\x20,]*[^\x00-\x20,%]")
    lines = first_line + np.flatnonzero(has_data.to_numpy()).astype(np.int64)
    if not len(lines):
        return series.clear(), np.zeros(0, np.intp), lines
    by_row = series.filter(has_data).str.extract_all(TOKEN)
    tokens = by_row.explode()
    rows = np.repeat(np.arange(len(lines)), by_row.list.len().to_numpy())
    is_value = ~tokens.str.starts_with("%")
    return tokens.filter(is_value), rows[is_value.to_numpy()], lines
