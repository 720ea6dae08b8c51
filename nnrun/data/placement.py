"""Deals the output layer's neurons out to the targets, in order."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, field

import numpy as np

from nnrun.data import cells
from nnrun.data.cells import Categories
from nnrun.data.table import Table
from nnrun.data.targets import Target, classes_of, fit_target, is_class_column
from nnrun.errors import DataError, counted, listing

OutputSpec = tuple[int | None, str | None]  # a group's neurons and transfer function, where the config gives them
Part = tuple[int, str]  # neurons and their transfer function


@dataclass
class _Claim:
    columns: list[int]
    classes: Categories
    width: int
    transfers: list[str] = field(default_factory=list)  # of the neurons dealt so far

    @property
    def lacking(self) -> int:
        return self.width - len(self.transfers)

    def take(self, room: int | None, transfer: str | None) -> Part:
        """As many neurons as it lacks, from a group that has `room` left."""
        share = min(self.lacking, room or self.width)
        if transfer == "softmax" and (share != self.width or room not in (None, share)):
            raise _MisfitError
        if transfer is None and self.classes:
            transfer = "softmax" if 1 < share == self.width else "sigmoid"
        transfer = transfer or "linear"
        self.transfers += [transfer] * share
        return share, transfer


class _MisfitError(Exception):
    pass


class Placement:
    """Call it with the output layer's groups. It completes them, and keeps the fitted `targets`."""

    def __init__(self, table: Table, columns: Sequence[int], categorical: Collection[int], scale: str) -> None:
        self.table, self.columns, self.scale = table, list(columns), scale
        self.targets: list[Target] = []
        self._classes: dict[int, Categories] = {}
        for column in columns:
            if column in table.faults and column not in categorical:
                raise DataError(table.faults[column])
            if column in categorical or is_class_column(table, column):
                self._classes[column] = classes_of(table, column)
        # A label of a multi-label table may happen to be all 0 in the training rows.
        others = [column for column in columns if column not in self._classes]
        if self._classes and len(columns) > 2 and np.isin(table.cells[:, columns], (0, 1)).all():
            self._classes |= {column: [0.0, 1.0] for column in others}

    def __call__(self, wishes: list[OutputSpec]) -> list[list[Part]]:
        """Raises ValueError, with advice, if the groups do not match the targets."""
        prefers_softmax = len(self.columns) == 1 and wishes[0][1] != "sigmoid"
        for pair_width in (2, 1) if prefers_softmax else (1, 2):
            try:
                claims, parts = self._deal(wishes, pair_width)
            except _MisfitError:
                continue
            firsts = np.cumsum([0, *(claim.width for claim in claims)]).tolist()
            self.targets = [
                fit_target(self.table, claim.columns, claim.classes, first, claim.transfers, self.scale)
                for claim, first in zip(claims, firsts, strict=False)
            ]
            return parts
        raise ValueError(self._misfit(wishes))

    def _deal(self, wishes: list[OutputSpec], pair_width: int) -> tuple[list[_Claim], list[list[Part]]]:
        """`pair_width` is how many neurons a target of two classes takes."""
        waiting: list[int] = self.columns[::-1]
        claims: list[_Claim] = []
        all_parts = []
        for index, (neurons, transfer) in enumerate(wishes):
            parts: list[Part] = []
            room = neurons
            while room != 0:
                if not claims or not claims[-1].lacking:
                    claims.append(self._next_claim(waiting, room, transfer, pair_width))
                parts.append(claims[-1].take(room, transfer))
                if room is not None:
                    room -= parts[-1][0]
                elif not waiting or index < len(wishes) - 1:
                    break  # a group with no size takes one target; the last one takes all that are left
            all_parts.append(_joined(parts))
        if waiting or claims[-1].lacking:
            raise _MisfitError
        return claims, all_parts

    def _next_claim(self, waiting: list[int], room: int | None, transfer: str | None, pair_width: int) -> _Claim:
        if not waiting:
            raise _MisfitError
        if transfer == "softmax" and (count := self._one_hot_run(waiting[::-1], room)):
            columns = [waiting.pop() for _ in range(count)]
            return _Claim(columns, [self.table.names[column] for column in columns], count)
        column = waiting.pop()
        if transfer == "softmax":
            classes = self._classes.get(column) or classes_of(self.table, column)
            return _Claim([column], classes, len(classes))
        classes = self._classes.get(column, [])
        return _Claim([column], classes, pair_width if len(classes) == 2 else len(classes) or 1)

    def _one_hot_run(self, columns: list[int], room: int | None) -> int:
        """How many of the columns, from the first, hold exactly one 1 in each row; or 0."""
        total = np.zeros(self.table.rows)
        for count, column in enumerate(columns[:room], 1):
            try:
                values = cells.numbers(self.table, column)
            except DataError:
                return 0
            total += np.where(np.isin(values, (0, 1)), values, np.nan)
            if count > 1 and count == (room or count) and (total == 1).all():
                return count
        return 0

    def _misfit(self, wishes: list[OutputSpec]) -> str:
        softmax = any(transfer == "softmax" for _, transfer in wishes)
        needs, total = [], 0
        for column in self.columns:
            classes = self._classes.get(column, [])
            if softmax and len(self.columns) == 1:
                classes = cells.categories_in(self.table, column, declared=True)
            kind = f"{len(classes):,} classes" if classes else "a number"
            needs.append(f"'{self.table.names[column]}' ({kind})")
            total += len(classes) or 1
        given = sum(neurons or 0 for neurons, _ in wishes)
        if softmax and given in (0, total):
            return (
                f"a softmax group must hold the classes of one target, and the targets are {listing(needs)}. "
                "Write a group for each."
            )
        return (
            f"the output layer has {counted(given, 'neuron')}, but the targets need {total:,}: {listing(needs)}. "
            "Change `neurons`, or leave it out. To make a number column a class, list it in `data.categorical`."
        )


def _joined(parts: list[Part]) -> list[Part]:
    """Neighbours with one transfer function become one part, but each softmax stays alone."""
    joined: list[Part] = []
    for neurons, transfer in parts:
        if joined and joined[-1][1] == transfer != "softmax":
            joined[-1] = (joined[-1][0] + neurons, transfer)
        else:
            joined.append((neurons, transfer))
    return joined
