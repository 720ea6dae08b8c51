"""Counts the cells of new rows that are unlike any that trained the model, and words that for the user."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field

import numpy as np

from nnrun.arrays import Array
from nnrun.data import cells
from nnrun.data.inputs import InputEncoder
from nnrun.data.table import Table
from nnrun.errors import listing
from nnrun.text import quoted

UNSEEN_CATEGORY = "of a category unseen in training"
FAR_OUTSIDE = "far outside the training range"
WILD = "wild, and taken as missing"
NEW_GAP = "missing where no training row was"
FAR_WIDTHS = 0.5  # beyond the training range by this much of its width, a prediction is a guess
MOST_EXAMPLES = 3


@dataclass
class Surprises:
    counts: Counter[tuple[str, str]] = field(default_factory=Counter)  # by column and kind
    examples: dict[str, list[str]] = field(default_factory=dict)  # by kind, the first few distinct values

    def add(self, other: "Surprises") -> None:
        self.counts += other.counts
        for kind, examples in other.examples.items():
            self.examples[kind] = list(dict.fromkeys([*self.examples.get(kind, ()), *examples]))[:MOST_EXAMPLES]

    def sentences(self) -> Iterator[str]:
        for kind in (UNSEEN_CATEGORY, FAR_OUTSIDE, WILD, NEW_GAP):
            columns = [(name, count) for (name, own_kind), count in self.counts.most_common() if own_kind == kind]
            if total := sum(count for _, count in columns):
                where = listing(f"{count:,} in '{name}'" for name, count in columns)
                examples = f" The first: {', '.join(self.examples[kind])}." if self.examples.get(kind) else ""
                yield f"{total:,} {'value is' if total == 1 else 'values are'} {kind}: {where}.{examples}"


def usual_range(inputs: InputEncoder) -> tuple[Array, Array]:
    """By column, the raw values that are no surprise. Infinite values always are, even where a column is not used."""
    margin = FAR_WIDTHS * (inputs.high - inputs.low)
    largest = np.finfo(np.float64).max
    has_range = inputs.scale != 0
    has_range[list(inputs.categories)] = False
    low = np.where(has_range, inputs.low - margin, -largest)
    high = np.where(has_range, inputs.high + margin, largest)
    for column in inputs.logs:
        factor = (inputs.high[column] / inputs.low[column]) ** FAR_WIDTHS
        low[column], high[column] = inputs.low[column] / factor, inputs.high[column] * factor
    return low, high


def expects_gaps(inputs: InputEncoder) -> Array:
    """By column, whether a missing value is no surprise."""
    expected = np.ones(len(inputs.names), bool)
    expected[list(inputs.complete)] = False
    return expected | ~inputs.is_used


def find_surprises(inputs: InputEncoder, raw: Array, table: Table) -> Surprises:
    """`raw` is `inputs.raw(table)`."""
    surprises = Surprises()
    if not len(raw):
        return surprises
    table_columns = cells.locate(table, inputs.names)
    for column, kind, rows in _surprising_cells(inputs, raw):
        if count := int(rows.sum()):
            examples: list[str] = []
            index = table_columns[column]
            if index is not None and kind != NEW_GAP and len(surprises.examples.get(kind, ())) < MOST_EXAMPLES:
                examples = _first_values(table, index, rows)
            surprises.add(Surprises(Counter({(inputs.names[column], kind): count}), {kind: examples}))
    return surprises


def _surprising_cells(inputs: InputEncoder, raw: Array) -> Iterator[tuple[int, str, Array]]:
    """A column, a kind of surprise, and True for each row that has it."""
    low, high = usual_range(inputs)
    for column in np.flatnonzero((np.fmin.reduce(raw) < low) | (np.fmax.reduce(raw) > high)).tolist():
        values = raw[:, column]
        is_far = (values < low[column]) | (values > high[column])
        if column in inputs.gap_fences:
            is_wild = inputs.fences[column].exclude(values)
            is_far &= ~is_wild
            yield column, WILD, is_wild
        yield column, FAR_OUTSIDE, is_far
    for column, categories in inputs.categories.items():
        values = raw[:, column]
        if inputs.is_used[column]:
            is_numbered = column in inputs.numbered_columns
            is_seen = values != 0 if is_numbered else np.isin(values, categories) | np.isnan(values)
            yield column, UNSEEN_CATEGORY, ~is_seen
    for column in np.flatnonzero(np.isnan(raw.min(axis=0)) & ~expects_gaps(inputs)).tolist():
        yield column, NEW_GAP, np.isnan(raw[:, column])


def _first_values(table: Table, column: int, rows: Array) -> list[str]:
    values = cells.as_typed(table.take(np.flatnonzero(rows)[: 20 * MOST_EXAMPLES]), column).tolist()
    texts = (quoted(value) if isinstance(value, str) else f"{value:.12g}" for value in values)
    return list(dict.fromkeys(texts))[:MOST_EXAMPLES]
