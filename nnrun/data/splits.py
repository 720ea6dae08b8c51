"""Cuts rows into held-out parts and folds."""

from dataclasses import dataclass, replace
from enum import IntEnum

import numpy as np

from nnrun.arrays import Array
from nnrun.data.stable_sample import stable_sample
from nnrun.errors import DataError, counted

_TIE_STREAM = 1  # keeps the random numbers that break ties apart from those that shuffle
FIRST_TRAINING_FRACTION = 1 / 3  # of ordered rows, in no fold: a model that saw fewer would say little of the final one
MOST_OVERSHOOT = 1.5  # a group with more than this many times the rows that were asked for is not held out


class Salt(IntEnum):
    """Joins the seed, so that each use has its own random numbers. A changed value changes every run's rows."""

    VALIDATION = 1
    TEST = 2
    TUNING_FOLDS = 3
    COMPARISON_FOLDS = 4
    REWIRING = 5


@dataclass(frozen=True)
class Splitter:
    """The arrays have a whole number per row. A group stays together, and a stratum is spread evenly."""

    seed: int
    ordered: bool  # whether the latest rows are held out, and not random ones
    strata: Array
    groups: Array | None = None  # those that the config names
    copies: Array | None = None  # where there are no groups: equal for the copies of a row, which stay together
    times: Array | None = None  # of ordered rows; their positions if None. The rows of one time stay together

    def take(self, rows: Array) -> "Splitter":
        """The splitter of a table that holds only these rows."""
        return replace(
            self,
            strata=self.strata[rows],
            groups=None if self.groups is None else self.groups[rows],
            copies=None if self.copies is None else self.copies[rows],
            times=None if self.times is None else self.times[rows],
        )

    def hold_out(self, rows: Array, fraction: float, salt: int) -> tuple[Array, Array]:
        """The rows that stay and the rows that are held out, which are at least one."""
        is_held = self._latest(rows, fraction) if self.ordered else self._sample(rows, fraction, salt)
        return rows[~is_held], rows[is_held]

    def folds(self, rows: Array, count: int, salt: int) -> list[tuple[Array, Array]]:
        """For each fold, the rows that train and the rows that are held out.

        Ordered folds follow each other in time and train on the rows before them, so the earliest rows are in none.
        """
        if self.ordered:
            if len(rows) <= count:
                shortage = f"{counted(len(rows), 'row')} in order cannot fill {count:,} folds"
                raise DataError(f"{shortage}, since the first row only trains. Add rows, or use fewer folds.")
            periods = self._periods(rows, count)
            return [(rows[periods <= fold], rows[periods == fold + 1]) for fold in range(count)]
        row_folds = self._random_folds(rows, count, salt)
        return [(rows[row_folds != fold], rows[row_folds == fold]) for fold in range(count)]

    def tuning_folds(self, rows: Array, count: int) -> list[tuple[Array, Array]]:
        """The `folds` that choose settings, without any empty ones. Backwards, so that the latest rows judge first."""
        folds = reversed(self.folds(rows, count, Salt.TUNING_FOLDS))
        return [(fitted, held_out) for fitted, held_out in folds if len(fitted) and len(held_out)]

    def _time_ranks(self, rows: Array, least: int) -> Array:
        """Each row's time, counted from 0. Where there are fewer than `least` times, ties go by position."""
        times = rows if self.times is None else self.times[rows]
        distinct, ranks = np.unique(times, return_inverse=True)
        return ranks if len(distinct) >= least else np.argsort(np.argsort(ranks, kind="stable"))

    def _latest(self, rows: Array, fraction: float) -> Array:
        """Whether each row is among the latest."""
        count = _held_count(len(rows), fraction)
        if count == len(rows):
            return np.ones(len(rows), bool)
        ranks = self._time_ranks(rows, least=2)
        rows_until = np.cumsum(np.bincount(ranks))[:-1]
        is_later: Array = ranks > np.abs(rows_until - (len(rows) - count)).argmin()
        return is_later

    def _periods(self, rows: Array, count: int) -> Array:
        """For each row, 0 if it only trains, else its ordered fold, from 1."""
        ranks = self._time_ranks(rows, least=count + 1)
        rows_until = np.cumsum(np.bincount(ranks))
        first_end = len(rows) * max(FIRST_TRAINING_FRACTION, 1 / (count + 1))
        last_ranks = [-1]  # of each period
        for period, end in enumerate(np.linspace(first_end, len(rows), count, endpoint=False)):
            nearest = int(np.abs(rows_until - end).argmin())
            latest_allowed = len(rows_until) - 1 - (count - period)  # leaves a time for each later period
            last_ranks.append(max(min(nearest, latest_allowed), last_ranks[-1] + 1))
        return np.searchsorted(last_ranks[1:], ranks)

    def _units(self, rows: Array) -> tuple[Array, Array]:
        """A unit is a group, a row with its copies, or a lone row. Returns each row's unit, and each unit's stratum.

        Units are numbered as they first appear and take their first row's stratum, so later rows change neither.
        """
        together = self.copies if self.groups is None else self.groups
        if together is None:
            return np.arange(len(rows)), self.strata[rows]
        units, first_rows = _by_first_appearance(together[rows])
        return units, self.strata[rows[first_rows]]

    def _sample(self, rows: Array, fraction: float, salt: int) -> Array:
        """Whether each row is held out, at random."""
        count = _held_count(len(rows), fraction)
        if count == len(rows):
            return np.ones(len(rows), bool)
        units, strata = self._units(rows)
        sizes = np.bincount(units)
        random = np.random.default_rng([self.seed, salt])
        is_held = stable_sample(_by_first_appearance(strata)[0], fraction, random)
        is_held &= sizes <= MOST_OVERSHOOT * max(count, float(np.median(sizes)))
        if not is_held.any():
            misses = np.abs(sizes - count) + random.random(len(sizes))  # ties are broken at random
            is_held[misses.argmin()] = True
        by_row: Array = is_held[units]
        return by_row

    def _random_folds(self, rows: Array, count: int, salt: int) -> Array:
        """Each row's fold. Units are dealt out in turn, stratum by stratum, from the largest down."""
        if self.groups is not None:
            groups, sizes = self._shuffled_groups(rows, salt)
            group_folds: Array = _group_folds(sizes, count)[groups]
            return group_folds
        units, strata = self._units(rows)
        order = np.random.default_rng([self.seed, salt]).permutation(len(strata))
        order = order[np.lexsort((-np.bincount(units)[order], strata[order]))]
        unit_folds = np.zeros(len(order), np.int64)
        unit_folds[order] = np.arange(len(order)) % count
        return unit_folds[units]

    def _shuffled_groups(self, rows: Array, salt: int) -> tuple[Array, Array]:
        """Each row's group, numbered in random order; and each group's size."""
        assert self.groups is not None
        distinct, groups = np.unique(self.groups[rows], return_inverse=True)
        groups = np.random.default_rng([self.seed, salt]).permutation(len(distinct))[groups]
        return groups, np.bincount(groups)


@dataclass(frozen=True)
class BasicSplitter(Splitter):
    """The cuts of `splitting: basic`. Checkpoints of format 1 resume on them, so they must never change."""

    def hold_out(self, rows: Array, fraction: float, salt: int) -> tuple[Array, Array]:
        count = _held_count(len(rows), fraction)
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
        """Ordered folds are unbroken runs, and train on the rows on both sides."""
        if not self.ordered:
            return super().folds(rows, count, salt)
        row_folds = np.arange(len(rows)) * count // len(rows)
        return [(rows[row_folds != fold], rows[row_folds == fold]) for fold in range(count)]

    def _stratified_order(self, rows: Array, salt: int) -> Array:
        """Positions in `rows`, in a random order whose every beginning holds a like fraction of each stratum."""
        order = np.random.default_rng([self.seed, salt]).permutation(len(rows))
        order = order[np.argsort(self.strata[rows][order], kind="stable")]
        strata = self.strata[rows][order]
        ranks = np.arange(len(rows)) - np.searchsorted(strata, strata)
        quantiles = (ranks + 0.5) / np.bincount(strata)[strata]  # each row's place in its stratum, from 0 to 1
        tie_breaks = np.random.default_rng([self.seed, salt, _TIE_STREAM]).random(len(rows))
        return order[np.lexsort((tie_breaks, quantiles))]


def _held_count(rows: int, fraction: float) -> int:
    return max(round(rows * fraction), 1)


def _by_first_appearance(keys: Array) -> tuple[Array, Array]:
    """The keys, numbered from 0 as they first appear; and the position where each does."""
    _, firsts, codes = np.unique(keys, return_index=True, return_inverse=True)
    return np.argsort(np.argsort(firsts))[codes], np.sort(firsts)


def _group_folds(sizes: Array, count: int) -> Array:
    """Each group's fold. From the largest group down, each goes to the fold with the fewest rows."""
    fold_sizes = np.zeros(count)
    folds = np.zeros(len(sizes), np.int64)
    for group in np.argsort(-sizes, kind="stable"):
        folds[group] = fold_sizes.argmin()
        fold_sizes[folds[group]] += sizes[group]
    return folds
