"""How input columns become a network's inputs: fills, scales and one-hot codes, fitted on the training rows."""

from collections import Counter
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from nnrun.arrays import Array
from nnrun.data import cells
from nnrun.data.cells import Categories
from nnrun.data.table import Table, name_key
from nnrun.errors import DataError, listing
from nnrun.formulas.codings import Coding

MOST_CATEGORIES = 200  # in a text column that the config does not ask for by name
BLOCK_CELLS = 2**21
FAR_OUTSIDE = "far outside the training range"
UNSEEN_CATEGORY = "of a category unseen in training"

Surprises = Counter[tuple[str, str]]  # by column, and FAR_OUTSIDE or UNSEEN_CATEGORY


@dataclass(frozen=True, eq=False)
class InputEncoder:
    """Each array has an entry per column. A column with scale 0 was constant or empty, and has no effect."""

    names: list[str]
    fill: Array
    offset: Array
    scale: Array
    low: Array  # the range of the training rows
    high: Array
    categories: dict[int, Categories]  # by column
    dates: dict[int, str]  # by column, the format seen in training. A date is seconds since 1970.

    @cached_property
    def widths(self) -> Array:
        """How many inputs each column makes."""
        widths = np.ones(len(self.names), np.int64)
        widths[list(self.categories)] = [len(categories) for categories in self.categories.values()]
        return widths

    @cached_property
    def text_columns(self) -> list[int]:
        return [column for column, categories in self.categories.items() if isinstance(categories[0], str)]

    @cached_property
    def coding(self) -> Coding:
        """From `raw` rows, in which a text category is its 1-based number and any other is its value."""
        column = np.repeat(np.arange(len(self.names), dtype=np.int32), self.widths)
        category, ends = np.full(len(column), np.nan), np.cumsum(self.widths)
        for index, categories in self.categories.items():
            codes = range(1, len(categories) + 1) if isinstance(categories[0], str) else categories
            category[ends[index] - len(categories) : ends[index]] = codes
        return Coding(len(self.names), column, category, self.fill[column], self.offset[column], self.scale[column])

    def input_names(self) -> list[str]:
        """A name per input: the column's, or `column=category`."""
        return [
            f"{name}={cells.category_text(category)}" if index in self.categories else name
            for index, name in enumerate(self.names)
            for category in self.categories.get(index, [""])
        ]

    def raw(self, table: Table) -> Array:
        """Rows x columns, as `coding` reads them. An unseen text category is 0."""
        found = cells.locate(table, self.names)
        if absent := [self.names[at] for at, index in enumerate(found) if index is None and self.scale[at]]:
            raise cells.missing_columns(table, absent, self.names)
        special = {*table.levels, *table.faults, None}
        reread = {at for at, index in enumerate(found) if index in special}.union(self.text_columns)
        if found == list(range(len(found))) and not reread:
            return table.cells[:, : len(found)]
        raw = np.take(table.cells, [index or 0 for index in found], axis=1).astype(np.float64, copy=False)
        for at in sorted(reread):
            index = found[at]
            if index is None or not self.scale[at]:
                raw[:, at] = np.nan
            elif at in self.categories and isinstance(self.categories[at][0], str):
                raw[:, at] = cells.category_indexes(table, index, self.categories[at]) + 1
            else:
                raw[:, at] = cells.numbers(table, index)
        return raw

    def surprises(self, raw: Array) -> Surprises:
        """How many cells hold an unseen category, or lie far outside the training range."""
        margin = (self.high - self.low) / 2
        counts: Surprises = Counter()
        if not len(raw):
            return counts
        low, high = self.low - margin, self.high + margin
        suspects = (np.fmin.reduce(raw) < low) | (np.fmax.reduce(raw) > high)
        for at in np.flatnonzero(suspects & (self.scale != 0)).tolist():
            if at not in self.categories:
                counts[self.names[at], FAR_OUTSIDE] = int(((raw[:, at] < low[at]) | (raw[:, at] > high[at])).sum())
        for at, categories in self.categories.items():
            values = raw[:, at]
            unseen = values == 0 if isinstance(categories[0], str) else ~np.isin(values, categories) & ~np.isnan(values)
            counts[self.names[at], UNSEEN_CATEGORY] = int(unseen.sum()) if self.scale[at] else 0
        return +counts


def describe_surprises(counts: Surprises) -> Iterator[str]:
    for what in (UNSEEN_CATEGORY, FAR_OUTSIDE):
        columns = [(name, count) for (name, kind), count in counts.most_common() if kind == what]
        if total := sum(count for _, count in columns):
            where = listing(f"{count:,} in '{name}'" for name, count in columns)
            yield f"{total:,} {'value is' if total == 1 else 'values are'} {what}: {where}."


def why_left_out(table: Table, column: int) -> str | None:
    """Why a text column is no input unless it is asked for."""
    if table.kinds[column] != "text" or column in table.faults:
        return None
    codes = table.cells[:, column]
    codes = codes[~np.isnan(codes)]
    distinct = len(np.unique(codes))
    if distinct > MOST_CATEGORIES or (distinct > 10 and distinct > len(codes) / 2) or 5 < distinct == len(codes):
        return f"{distinct:,} different texts in {len(codes):,} cells: an id or free text"
    return None


def fit_inputs(
    table: Table,
    columns: Sequence[int],
    categorical: Collection[int],
    scale: str,
    missing: str | float,
    is_image: bool,
) -> InputEncoder:
    categories: dict[int, Categories] = {}
    for at, column in enumerate(columns):
        if column in table.faults and column not in categorical:
            raise DataError(table.faults[column])
        if (column in table.levels or column in categorical) and (found := cells.categories_in(table, column)):
            categories[at] = found
    fitted = (_fit_pixels if is_image else _fit_columns)(table, columns, scale, missing)
    if not np.isfinite(fitted).all():
        name = table.names[columns[int(np.isfinite(fitted).all(axis=0).argmin())]]
        raise DataError(
            f"{table.source}, column '{name}': its values are too large or small to scale. Change its unit."
        )
    for at, found in categories.items():
        varies = len(found) > 1 or np.isnan(table.cells[:, columns[at]]).any()
        fitted[:, at] = (0, 0, varies, 0, 0)  # the codes stay 0 and 1
    dates = {
        at: table.date_formats.get(column, "") for at, column in enumerate(columns) if table.kinds[column] == "date"
    }
    fill, offset, factor, low, high = fitted
    return InputEncoder([table.names[column] for column in columns], fill, offset, factor, low, high, categories, dates)


def _fit_pixels(table: Table, columns: Sequence[int], scale: str, missing: str | float) -> Array:
    """All pixels are fitted as one column, so that an image keeps its contrasts."""
    is_all = list(columns) == list(range(len(table.names)))
    pixels = (table.cells if is_all else table.cells[:, columns]).reshape(-1, 1)
    return np.repeat(_fit_numbers(pixels, scale, missing), len(columns), axis=1)


def _fit_columns(table: Table, columns: Sequence[int], scale: str, missing: str | float) -> Array:
    step = max(BLOCK_CELLS // table.rows, 1)
    blocks = (table.cells[:, columns[at : at + step]] for at in range(0, len(columns), step))
    return np.hstack([_fit_numbers(block, scale, missing) for block in blocks])


def _fit_numbers(values: Array, scale: str, missing: str | float) -> Array:
    """Fill, offset, scale, low and high, by column."""
    empty = np.isnan(np.fmin.reduce(values))
    if empty.any():
        values = np.where(empty, 0.0, values)
    with np.errstate(all="ignore"):
        fill = _fill(values, missing)
        if _has_gaps(values):
            values = np.where(np.isnan(values), fill, values)
        low, high = values.min(axis=0).astype(np.float64), values.max(axis=0).astype(np.float64)
        offset, spread = centre_and_spread(values, low, high, scale)
        useful = ~empty & ((low < high) | (scale == "none"))
        return np.array([fill, offset, np.where(useful, 1 / spread, 0), low, high], np.float64)


def _has_gaps(values: Array) -> bool:
    return values.dtype.kind == "f" and bool(np.isnan(values).any())


def _fill(values: Array, missing: str | float) -> Array:
    if missing == "mean":
        fill = (np.nanmean if _has_gaps(values) else np.mean)(values, axis=0, dtype=np.float64)
    elif missing == "median":
        fill = (np.nanmedian if _has_gaps(values) else np.median)(values, axis=0)
    else:
        fill = np.fmin.reduce(values) if missing == "min" else np.full(values.shape[1], missing)
    return np.asarray(fill, np.float64)


def centre_and_spread(values: Array, low: Array, high: Array, scale: str) -> tuple[Array, Array]:
    """What to subtract from each column, and what to divide it by."""
    if scale == "standard":
        return values.mean(axis=0, dtype=np.float64), values.std(axis=0, dtype=np.float64)
    if scale == "minmax":
        return (low + high) / 2, (high - low) / 2
    return (low, high - low) if scale == "unit" else (np.zeros_like(low), np.ones_like(low))


def describe_inputs(inputs: InputEncoder) -> Iterator[str]:
    """What a user would want to know of the fitted columns."""
    if idle := [name for name, scale in zip(inputs.names, inputs.scale, strict=True) if not scale]:
        yield f"Constant or empty in the training rows, and so without effect: {listing(idle)}."
    for at in inputs.text_columns:
        yield from describe_spellings(inputs.names[at], inputs.categories[at])


def describe_spellings(name: str, categories: Categories) -> Iterator[str]:
    first: dict[str, str] = {}
    for category in map(cells.category_text, categories):
        if first.setdefault(name_key(category), category) != category:
            yield (
                f"In column '{name}', '{first[name_key(category)]}' and '{category}' differ only in letter case, and "
                "count as two categories. If they are one, spell them alike."
            )
            return
