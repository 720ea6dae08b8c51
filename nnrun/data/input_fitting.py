"""Fits an `InputEncoder` to the training rows."""

from collections.abc import Collection, Sequence
from typing import NamedTuple

import numpy as np

from nnrun.arrays import Array
from nnrun.data import cells
from nnrun.data.bins import fit_bins
from nnrun.data.cells import Categories
from nnrun.data.date_cycles import visible_cycles
from nnrun.data.inputs import InputEncoder
from nnrun.data.logarithms import positive_numbers
from nnrun.data.scaling import EncodingOptions, centre_and_spread
from nnrun.data.table import Table
from nnrun.data.wild_values import NO_FENCES, Fences, find_fences
from nnrun.errors import DataError

MOST_ONE_HOT = 64  # a column with more categories is looked up, so that memory follows the rows alone
MOST_WITHOUT_LOOKUPS = 200  # where there can be none, a text column with more categories is left out
LEAST_FLAGGED_GAPS = 3  # a flag for fewer would only learn those rows by heart
BLOCK_CELLS = 2**21  # fitted at a time, which bounds the temporary arrays
# A column of more texts than this may be an id; of more than the second number, if none recurs at all.
FEW_TEXTS, VERY_FEW_TEXTS = 10, 5
# It is a category all the same if this fraction of its cells hold a text that occurs so many times.
RECURRING_FRACTION, RECURRING_COUNT = 0.25, 3


class _Statistics(NamedTuple):
    """An entry per column."""

    fill: Array
    offset: Array
    scale: Array
    low: Array
    high: Array
    gaps: Array  # how many cells are missing or wild


def why_left_out(table: Table, column: int, can_look_up: bool = True) -> str | None:
    """Why a text column is no input unless it is asked for: its texts do not recur, so new rows will not share them."""
    if table.kinds[column] != "text" or column in table.faults:
        return None
    codes = table.cells[:, column]
    _, counts = np.unique(codes[~np.isnan(codes)], return_counts=True)
    distinct, filled = len(counts), int(counts.sum())
    is_mostly_new = (distinct > FEW_TEXTS and distinct > filled / 2) or VERY_FEW_TEXTS < distinct == filled
    if can_look_up:
        is_id = is_mostly_new and counts[counts >= RECURRING_COUNT].sum() < RECURRING_FRACTION * filled
    else:
        is_id = is_mostly_new or distinct > MOST_WITHOUT_LOOKUPS
    return f"{distinct:,} different texts in {filled:,} cells: an id or free text" if is_id else None


def fit_inputs(
    table: Table,
    columns: Sequence[int],
    categorical: Collection[int],
    logs: Collection[int],
    options: EncodingOptions,
    times: Collection[str] = (),
) -> InputEncoder:
    """`columns`, `categorical` and `logs` index the table's columns. Of `times`, only the waves are read."""
    categories = _find_categories(table, columns, categorical)
    lookups = {index for index, found in categories.items() if len(found) > MOST_ONE_HOT and options.adds_inputs}
    own_logs = {index for index, column in enumerate(columns) if column in logs}

    if options.is_image:
        statistics, fences = _fit_pixels(table, columns, options), dict[int, Fences]()
    else:
        statistics, fences = _fit_columns(table, columns, categories.keys(), own_logs, options)
    _require_finite(statistics, table, columns)
    fill, offset, scale, low, high, gaps = statistics
    for index, found in categories.items():  # their codes stay 0 and 1
        fill[index] = offset[index] = low[index] = high[index] = 0
        scale[index] = len(found) > 1 or gaps[index] > 0

    dates = {
        index: table.date_formats.get(column, "")
        for index, column in enumerate(columns)
        if table.kinds[column] == "date"
    }
    flagged, cycles = set[int](), dict[int, list[str]]()
    if options.adds_inputs:
        # A column that is otherwise constant has only its gaps to tell. One-hot codes show a gap by being all 0.
        is_worth_a_flag = (gaps >= np.where(scale == 0, 1, LEAST_FLAGGED_GAPS)) & (gaps < table.rows)
        flagged = set(np.flatnonzero(is_worth_a_flag).tolist()) - (categories.keys() - lookups)
        for index in dates.keys() - categories.keys():
            seconds = table.cells[:, columns[index]]
            if visible := visible_cycles(seconds[~fences.get(index, NO_FENCES).exclude(seconds)]):
                cycles[index] = visible
                if table.names[columns[index]] in times:  # every forecast would lie beyond the dates of training
                    scale[index] = 0

    bins = {}
    for index, column in enumerate(columns if options.bins and options.adds_inputs else ()):
        if index not in categories and index not in dates:
            values = table.cells[:, column]
            if found_bins := fit_bins(values[~fences.get(index, NO_FENCES).exclude(values)], options.bins):
                bins[index] = found_bins

    return InputEncoder(
        names=[table.names[column] for column in columns],
        fill=fill,
        offset=offset,
        scale=scale,
        low=low,
        high=high,
        categories=categories,
        dates=dates,
        logs=frozenset(own_logs),
        fences=fences,
        complete=frozenset(np.flatnonzero(gaps == 0).tolist()),
        flagged=frozenset(flagged),
        cycles=dict(sorted(cycles.items())),
        lookups=frozenset(lookups),
        bins=bins,
    )


def _find_categories(table: Table, columns: Sequence[int], categorical: Collection[int]) -> dict[int, Categories]:
    categories = {}
    for index, column in enumerate(columns):
        if column in table.faults and column not in categorical:
            raise DataError(table.faults[column])
        if (column in table.levels or column in categorical) and (found := cells.categories_in(table, column)):
            categories[index] = found
    return categories


def _require_finite(statistics: _Statistics, table: Table, columns: Sequence[int]) -> None:
    is_finite = np.isfinite(statistics).all(axis=0)
    if not is_finite.all():
        name = table.names[columns[int(is_finite.argmin())]]
        raise DataError(
            f"{table.source}, column '{name}': its values are too large or small to scale. Change its unit."
        )


def _fit_pixels(table: Table, columns: Sequence[int], options: EncodingOptions) -> _Statistics:
    """All pixels are fitted as one column, so that an image keeps its contrasts."""
    is_whole_table = list(columns) == list(range(len(table.names)))
    pixels = (table.cells if is_whole_table else table.cells[:, columns]).reshape(-1, 1)
    return _Statistics(*np.repeat(_fit_numbers(pixels, options), len(columns), axis=1))


def _fit_columns(
    table: Table, columns: Sequence[int], categories: Collection[int], logs: Collection[int], options: EncodingOptions
) -> tuple[_Statistics, dict[int, Fences]]:
    """`categories`, `logs` and the fences are by index into `columns`."""
    fences: dict[int, Fences] = {}
    parts = []
    step = max(BLOCK_CELLS // table.rows, 1)
    for first in range(0, len(columns), step):
        block = table.cells[:, columns[first : first + step]]  # a copy
        for index in (index for index in logs if first <= index < first + step):
            block = block.astype(np.float64, copy=False)
            block[:, index - first] = np.log(positive_numbers(table, columns[index]))
        for offset, found in ({} if options.keeps_wild else find_fences(block)).items():
            if first + offset not in categories:
                block = block.astype(np.float64, copy=False)
                block[found.exclude(block[:, offset]), offset] = np.nan
                fences[first + offset] = found
        parts.append(_fit_numbers(block, options))

    statistics = _Statistics(*np.hstack(parts))
    for index in logs:  # ranges and fences are in the file's units
        statistics.low[index], statistics.high[index] = np.exp([statistics.low[index], statistics.high[index]])
        if index in fences:
            fences[index] = fences[index].exp()
    return statistics, fences


def _fit_numbers(values: Array, options: EncodingOptions) -> Array:
    """The fields of `_Statistics` x columns, from rows x columns."""
    gaps = np.isnan(values).sum(axis=0) if values.dtype.kind == "f" else np.zeros(values.shape[1])
    is_empty = gaps == len(values)
    if is_empty.any():
        values = np.where(is_empty, 0.0, values)
    has_gaps = bool(gaps[~is_empty].any())
    with np.errstate(all="ignore"):
        fill = _fill(values, options.missing, has_gaps)
        if has_gaps:
            values = np.where(np.isnan(values), fill, values)
        low = values.min(axis=0).astype(np.float64)
        high = values.max(axis=0).astype(np.float64)
        offset, spread = centre_and_spread(values, low, high, options.scale)
        varies = ~is_empty & ((low < high) | (options.scale == "none"))
        return np.array([fill, offset, np.where(varies, 1 / spread, 0), low, high, gaps], np.float64)


def _fill(values: Array, missing: str | float, has_gaps: bool) -> Array:
    """NumPy's functions that skip NaN copy the array, so they are used only where needed."""
    if missing == "mean":
        mean = (np.nanmean if has_gaps else np.mean)(values, axis=0, dtype=np.float64)
        # Rounding can put the mean of equal values beside them, and the column would then seem to vary.
        fill = np.clip(mean, np.fmin.reduce(values), np.fmax.reduce(values))
    elif missing == "median":
        fill = (np.nanmedian if has_gaps else np.median)(values, axis=0)
    elif missing == "min":
        fill = np.fmin.reduce(values)
    else:
        fill = np.full(values.shape[1], missing)
    return np.asarray(fill, np.float64)
