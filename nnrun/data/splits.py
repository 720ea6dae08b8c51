"""Cuts rows into held-out parts and folds."""

from dataclasses import dataclass, replace

import numpy as np

from nnrun.arrays import Array


@dataclass(frozen=True)
class Splitter:
    """`strata` and `groups` have a whole number per row."""

    seed: int
    ordered: bool
    strata: Array
    groups: Array | None = None

    def take(self, rows: Array) -> "Splitter":
        return replace(self, strata=self.strata[rows], groups=None if self.groups is None else self.groups[rows])

    def _shuffled(self, rows: Array, salt: int) -> tuple[Array, Array]:
        """The rows' positions by stratum, in random order within each; and each one's stratum."""
        order = np.random.default_rng([self.seed, salt]).permutation(len(rows))
        order = order[np.argsort(self.strata[rows][order], kind="stable")]
        return order, self.strata[rows][order]

    def _group_positions(self, rows: Array, salt: int) -> tuple[Array, Array]:
        """Each row's group, numbered in random order; and each group's size."""
        assert self.groups is not None
        distinct, groups = np.unique(self.groups[rows], return_inverse=True)
        groups = np.random.default_rng([self.seed, salt]).permutation(len(distinct))[groups]
        return groups, np.bincount(groups)

    def hold_out(self, rows: Array, fraction: float, salt: int) -> tuple[Array, Array]:
        """The rows that stay and the rows that are held out. `salt` makes one cut differ from another."""
        count = max(round(len(rows) * fraction), 1)
        held = np.zeros(len(rows), bool)
        if self.groups is not None:
            groups, sizes = self._group_positions(rows, salt)
            totals = np.cumsum(sizes)[: max(len(sizes) - 1, 1)]  # the last group stays, if there is another
            held = groups <= np.abs(totals - count).argmin()
        elif self.ordered:
            held[-count:] = True
        else:
            # Each row's place within its stratum, from 0 to 1. The lowest places take a like share of each.
            order, strata = self._shuffled(rows, salt)
            ranks = np.arange(len(rows)) - np.searchsorted(strata, strata)
            shares = (ranks + 0.5) / np.bincount(strata)[strata]
            ties = np.random.default_rng([self.seed, salt, 1]).random(len(rows))
            held[order[np.lexsort((ties, shares))[:count]]] = True
        return rows[~held], rows[held]

    def folds(self, rows: Array, count: int, salt: int) -> list[tuple[Array, Array]]:
        """For each fold, the rows that stay and the rows that are held out. Ordered folds are unbroken runs."""
        fold = np.arange(len(rows)) * count // len(rows)
        if self.groups is not None:
            groups, sizes = self._group_positions(rows, salt)
            loads, homes = np.zeros(count), np.zeros(len(sizes), np.int64)
            for group in np.argsort(-sizes, kind="stable"):
                homes[group] = loads.argmin()
                loads[homes[group]] += sizes[group]
            fold = homes[groups]
        elif not self.ordered:
            fold[self._shuffled(rows, salt)[0]] = np.arange(len(rows)) % count
        return [(rows[fold != index], rows[fold == index]) for index in range(count)]
