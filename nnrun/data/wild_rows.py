"""Finds the labelled rows that a wild value would spoil, and names their cells."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from nnrun.arrays import Array
from nnrun.data import cells
from nnrun.data.dataset import Rows
from nnrun.data.encoder import Encoder
from nnrun.data.table import Table
from nnrun.data.wild_values import NO_FENCES, Fences
from nnrun.errors import counted

# A held-out value this many widths beyond the training range is wild, unless more rows than these are out there too.
# Then the rows were held out in order to test extrapolation.
WILD_WIDTHS = 20
MOST_STRAYS, MOST_STRAY_FRACTION = 2, 0.02
MOST_NAMED_CELLS = 3
REMEDY = "If they are real, set `data.wild: keep`."


class WildCells(NamedTuple):
    table: Table
    name: str  # of the column
    rows: Array  # True for each row


def describe_cells(rows: Rows, wild: WildCells) -> str:
    """Such as `rows.csv, column 'x': 1e+06 on line 17, -999 on line 40 and 3 more`."""
    (column,) = cells.require(wild.table, [wild.name])
    indexes = np.flatnonzero(wild.rows)
    first = wild.table.take(indexes[:MOST_NAMED_CELLS])
    noun, numbers = ("row", rows.numbers[indexes]) if first.lines is None else ("line", first.lines)
    values = (value if isinstance(value, str) else f"{value:.12g}" for value in cells.as_typed(first, column).tolist())
    named = ", ".join(f"{value} on {noun} {number}" for value, number in zip(values, numbers, strict=False))
    more = f" and {len(indexes) - first.rows:,} more" if len(indexes) > first.rows else ""
    return f"{wild.table.source}, column '{wild.name}': {named}{more}"


def tame_rows(rows: Rows, encoder: Encoder, noun: str, notes: list[str]) -> Array:
    """True for each row to use. A wild input that the encoder takes as missing costs no row.

    `noun` is what the notes call a row.
    """
    is_wild = np.zeros(len(rows), bool)
    for wild in _wild_cells(rows, encoder) if encoder.finds_wild else ():
        if wild.rows.any() and not (is_wild | wild.rows).all():
            is_wild |= wild.rows
            count = counted(int(wild.rows.sum()), noun)
            notes.append(f"Left out {count} with a wild value: {describe_cells(rows, wild)}. {REMEDY}")
    return ~is_wild


def _wild_cells(rows: Rows, encoder: Encoder) -> Iterator[WildCells]:
    for target, values in zip(encoder.targets, encoder.truth(rows.labels).T, strict=True):
        if target.low is not None and target.high is not None:
            is_wild = target.fences.exclude(values)
            strays = _strays(np.where(is_wild, np.nan, values), target.low, target.high)
            yield WildCells(rows.labels, target.name, is_wild | strays)

    inputs = encoder.inputs
    raw = inputs.raw(rows.features)
    for column in inputs.fences.keys() - inputs.gap_fences.keys():
        yield WildCells(rows.features, inputs.names[column], inputs.fences[column].exclude(raw[:, column]))
    is_outside = (np.fmin.reduce(raw) < inputs.low) | (np.fmax.reduce(raw) > inputs.high)
    for column in np.flatnonzero(is_outside & (inputs.scale != 0)).tolist():
        if column not in inputs.categories and column not in inputs.logs:
            values = raw[:, column]
            values = np.where(inputs.fences.get(column, NO_FENCES).exclude(values), np.nan, values)
            yield WildCells(
                rows.features, inputs.names[column], _strays(values, inputs.low[column], inputs.high[column])
            )


def _strays(values: Array, low: float, high: float) -> Array:
    reach = WILD_WIDTHS * (high - low)
    is_stray = Fences(low - reach, high + reach).exclude(values)
    are_few = is_stray.sum() <= max(MOST_STRAYS, MOST_STRAY_FRACTION * len(values))
    return is_stray & bool(are_few and reach)
