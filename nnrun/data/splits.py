"""Cuts rows into held-out parts and folds."""

from dataclasses import dataclass, replace
from enum import IntEnum

import numpy as np

from nnrun.arrays import Array

_TIE_STREAM = 1  # keeps the random numbers that break ties apart from those that shuffle


class Salt(IntEnum):
    """Joins the seed, so that each use has its own random numbers. A changed value changes every run's rows."""

    VALIDATION = 1
    TEST = 2
    TUNING_FOLDS = 3
    COMPARISON_FOLDS = 4
    REWIRING = 5


@dataclass(frozen=True)
class Splitter:
    """`strata` and `groups` have a whole number per row. A group stays together, and a stratum is spread evenly."""

    seed: int
    ordered: bool  # whether the last rows are held out, and not random ones
    strata: Array
    groups: Array | None = None

    def take(self, rows: Array) -> "Splitter":
        """The splitter of a table that holds only these rows."""
        return replace(self, strata=self.strata[rows], groups=None if self.groups is None else self.groups[rows])

    def hold_out(self, rows: Array, fraction: float, salt: int) -> tuple[Array, Array]:
        """The rows that stay and the rows that are held out, which are at least one."""
        count = max(round(len(rows) * fraction), 1)
        is_held = np.zeros(len(rows), bool)
        if self.groups is not None:
            groups, sizes = self._shuffled_groups(rows, salt)
            totals = np.cumsum(sizes)[: max(len(sizes) - 1, 1)]  # the last group stays, if there is another
            is_held = groups <= np.abs(totals - count).argmin()
        elif self.ordered:
            is_held[-count:] = True
        else:
            is_held[self._stratified_order(rows, salt)[:count]] = True
        return rows[~is_held], rows[is_held]

    def folds(self, rows: Array, count: int, salt: int) -> list[tuple[Array, Array]]:
        """For each fold, the rows that stay and the rows that are held out. Ordered folds are unbroken runs."""
        row_folds = np.arange(len(rows)) * count // len(rows)
        if self.groups is not None:
            groups, sizes = self._shuffled_groups(rows, salt)
            row_folds = _group_folds(sizes, count)[groups]
        elif not self.ordered:
            row_folds[self._shuffled_by_stratum(rows, salt)] = np.arange(len(rows)) % count
        return [(rows[row_folds != fold], rows[row_folds == fold]) for fold in range(count)]

    def _shuffled_by_stratum(self, rows: Array, salt: int) -> Array:
        """Positions in `rows`, sorted by stratum, and in random order within each."""
        order = np.random.default_rng([self.seed, salt]).permutation(len(rows))
        return order[np.argsort(self.strata[rows][order], kind="stable")]

    def _stratified_order(self, rows: Array, salt: int) -> Array:
        """Positions in `rows`, in a random order whose every beginning holds a like fraction of each stratum."""
        order = self._shuffled_by_stratum(rows, salt)
        strata = self.strata[rows][order]
        ranks = np.arange(len(rows)) - np.searchsorted(strata, strata)
        quantiles = (ranks + 0.5) / np.bincount(strata)[strata]  # each row's place in its stratum, from 0 to 1
        tie_breaks = np.random.default_rng([self.seed, salt, _TIE_STREAM]).random(len(rows))
        return order[np.lexsort((tie_breaks, quantiles))]

    def _shuffled_groups(self, rows: Array, salt: int) -> tuple[Array, Array]:
        """Each row's group, numbered in random order; and each group's size."""
        assert self.groups is not None
        distinct, groups = np.unique(self.groups[rows], return_inverse=True)
        groups = np.random.default_rng([self.seed, salt]).permutation(len(distinct))[groups]
        return groups, np.bincount(groups)


def _group_folds(sizes: Array, count: int) -> Array:
    """Each group's fold. From the largest group down, each goes to the fold with the fewest rows."""
    fold_sizes = np.zeros(count)
    folds = np.zeros(len(sizes), np.int64)
    for group in np.argsort(-sizes, kind="stable"):
        folds[group] = fold_sizes.argmin()
        fold_sizes[folds[group]] += sizes[group]
    return folds
