"""Finds the rows that are copies of each other, and tells them from rows that are equal by chance."""

import math
from collections.abc import Sequence

import numpy as np

from nnrun.arrays import Array
from nnrun.data.roles import Roles
from nnrun.data.rows import Rows
from nnrun.data.table import Table

BLOCK_CELLS = 2**16  # hashed at a time, so that the copy as float64 stays in the cache
LEAST_DISTINCT_ROWS = 10  # fewer could not fill the folds if each stayed with its copies
MOST_DISCRETE_VALUES = 20  # a column of fractions with more is a measurement, not a choice of settings
MOST_REPLICATES = 10  # equal inputs that come more often, with different targets, are a common case and no copies
CHANCE_FACTOR = 4  # columns that are correlated repeat a few times as often as independent ones
MOST_CHANCE_TWINS = 1.5  # per row; with more, chance leaves too few rows without a twin to miss them

Column = tuple[Table, int]


def find_copies(rows: Rows, roles: Roles) -> Array | None:
    """For each row, the position of the first row that it is a copy of, or its own. None if there are no copies.

    Rows with equal inputs are copies, unless chance explains so many. Where it does, rows that also agree in a target
    of many values may still be.
    """
    input_hashes = _hashes(rows.features, roles.inputs, stream=0)
    if np.diff(np.sort(input_hashes)).all():
        return None
    same_inputs = _first_equal(input_hashes)
    same_rows = _first_equal(input_hashes + _hashes(rows.labels, roles.targets, stream=1))
    inputs = [(rows.features, column) for column in roles.inputs]
    targets = [(rows.labels, column) for column in roles.targets]
    positions = np.arange(len(rows))

    has_other_target = same_rows != same_inputs
    is_varied = np.bincount(same_inputs, weights=has_other_target) > 0
    is_common_case = (is_varied & (np.bincount(same_inputs) > MOST_REPLICATES))[same_inputs]
    copies = np.where(is_common_case, positions, same_inputs)
    if _exceeds_chance(copies, inputs):
        return copies
    # Targets that follow from the inputs, or have few values, agree wherever the inputs do, or often.
    has_fine_target = any(len(np.unique(table.cells[:, column])) > MOST_DISCRETE_VALUES for table, column in targets)
    if has_other_target.any() and has_fine_target and _exceeds_chance(same_rows, inputs + targets):
        return same_rows
    return None


def _hashes(table: Table, columns: Sequence[int], stream: int) -> Array:
    """A uint64 for each row, equal where the cells of `columns` are."""
    keys = np.random.default_rng(stream).integers(2**64, size=len(columns), dtype=np.uint64) | np.uint64(1)
    picked = np.array(columns, np.int64)
    hashes = np.zeros(table.rows, np.uint64)
    step = max(BLOCK_CELLS // len(columns), 1)
    for start in range(0, table.rows, step):
        cells = table.cells[start : start + step].take(picked, axis=1)
        if cells.dtype.kind == "f":
            bits = np.where(np.isnan(cells), np.nan, cells + 0.0).astype(np.float64).view(np.uint64)  # one 0, one NaN
            bits ^= bits >> np.uint64(32)  # a round number's low bits are all 0
        else:
            bits = cells.astype(np.uint64)
        hashes[start : start + step] = np.einsum("rc,c->r", bits, keys)
    return hashes


def _first_equal(hashes: Array) -> Array:
    _, firsts, codes = np.unique(hashes, return_index=True, return_inverse=True)
    return firsts[codes]


def _exceeds_chance(firsts: Array, columns: Sequence[Column]) -> bool:
    """Whether rows have far more twins, or are far less often alone, than if the columns were drawn independently."""
    sizes = np.bincount(firsts)
    distinct_rows = np.flatnonzero(sizes)
    if not LEAST_DISTINCT_ROWS <= len(distinct_rows) < len(firsts):
        return False
    twins = float(np.mean(sizes[firsts] - 1))
    chance_twins = len(firsts) - 1.0
    for table, column in columns:
        chance_twins *= _match_probability(table, column, distinct_rows)
        if twins > CHANCE_FACTOR * chance_twins:
            return True
    lone_fraction = float(np.mean(sizes[firsts] == 1))
    return chance_twins < MOST_CHANCE_TWINS and lone_fraction * CHANCE_FACTOR < math.exp(-chance_twins)


def _match_probability(table: Table, column: int, distinct_rows: Array) -> float:
    """The probability that two rows agree in the column. Of a measurement, copies are no evidence of that."""
    cells = table.cells[:, column]
    values, counts = np.unique(cells, return_counts=True)
    is_measurement = len(values) > MOST_DISCRETE_VALUES and (np.nan_to_num(values) % 1).any()
    if is_measurement:
        _, counts = np.unique(cells[distinct_rows], return_counts=True)
    total = float(counts.sum())
    return float((counts * (counts - 1.0)).sum()) / (total * (total - 1))
