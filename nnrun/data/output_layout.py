"""Gives each target its output neurons, in order, and so completes the output layer that a config describes."""

from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from nnrun.data import cells
from nnrun.data.cells import Categories
from nnrun.data.roles import Roles
from nnrun.data.scaling import EncodingOptions
from nnrun.data.table import Table
from nnrun.data.target_fitting import classes_of, fit_class_target, fit_number_target, is_class_column
from nnrun.data.targets import Target
from nnrun.errors import DataError, counted, listing
from nnrun.formulas.losses import number_transfer

LOPSIDED_FRACTION = 0.8  # where one class has this much of the rows, chance may hold all the others out


class OutputSpec(NamedTuple):
    """A group of the output layer as the config gives it: either value may be left out."""

    neurons: int | None
    transfer: str | None


class OutputSegment(NamedTuple):
    """Neighbouring output neurons with one transfer function. A group has several if its targets need that."""

    neurons: int
    transfer: str


class OutputLayout(NamedTuple):
    targets: list[Target]
    segments: list[list[OutputSegment]]  # by group


class _MismatchError(Exception):
    """The groups cannot hold the targets."""


@dataclass
class _PendingTarget:
    """A target that is being given its neurons."""

    columns: list[int]
    classes: Categories
    width: int
    transfers: list[str] = field(default_factory=list)  # of the neurons that it has so far

    @property
    def lacking(self) -> int:
        return self.width - len(self.transfers)

    def take(self, room: int | None, transfer: str | None, number_default: str) -> OutputSegment:
        """As many neurons as it lacks, from a group that has `room` left; None is any number."""
        count = min(self.lacking, room or self.width)
        is_whole = count == self.width
        if transfer == "softmax" and not (is_whole and room in (None, count)):
            raise _MismatchError
        if transfer is None and self.classes:
            transfer = "softmax" if is_whole and count > 1 else "sigmoid"
        transfer = transfer or number_default
        self.transfers += [transfer] * count
        return OutputSegment(count, transfer)


class TargetColumns:
    """The target columns of the training rows. `loss` is the config's, which may call for a transfer function.

    The classes are those of `whole_file`, so that a rare one keeps its neuron when its rows are all held out.
    """

    def __init__(self, table: Table, whole_file: Table, roles: Roles, options: EncodingOptions, loss: str) -> None:
        self.table = table
        self.columns = roles.targets
        self._whole_file = table if options.is_basic else whole_file
        self._logs = roles.log_targets
        self._options = options
        self._number_transfer = number_transfer(loss)
        self._classes: dict[int, Categories] = {}
        for column in self.columns:
            is_listed = column in roles.categorical_targets
            if column in table.faults and not is_listed:
                raise DataError(table.faults[column])
            # Under a loss that is made for numbers, such as counts, a column of 0s and 1s is a number too.
            may_be_class = column in table.levels or self._number_transfer is None
            if is_listed or (may_be_class and is_class_column(self._whole_file, column)):
                self._classes[column] = self._classes_of(column)
        # A label of a multi-label table may happen to be 0 in every row.
        if self._classes and len(self.columns) > 2 and np.isin(table.cells[:, self.columns], (0, 1)).all():
            self._classes = {column: self._classes.get(column, [0.0, 1.0]) for column in self.columns}

    def _classes_of(self, column: int) -> Categories:
        _, counts = np.unique(self._whole_file.cells[:, column], return_counts=True)
        if counts.max() < LOPSIDED_FRACTION * counts.sum():
            classes_of(self.table, column)  # which refuses a split that leaves only one class to train on
        return classes_of(self._whole_file, column)

    def fit(self, specs: list[OutputSpec]) -> OutputLayout:
        """Raises ValueError, with advice, if the groups do not match the targets."""
        if OutputSpec(1, "softmax") in specs:
            raise ValueError("a softmax of one neuron is always 1. Use `sigmoid`, or a neuron per class.")
        prefers_softmax = len(self.columns) == 1 and specs[0].transfer != "sigmoid"
        for binary_width in (2, 1) if prefers_softmax else (1, 2):
            try:
                pending, segments = self._assign_neurons(specs, binary_width)
            except _MismatchError:
                continue
            targets: list[Target] = []
            for target in pending:
                first = targets[-1].span.stop if targets else 0
                targets.append(self._fit_target(target, first))
            return OutputLayout(targets, segments)
        raise ValueError(self._mismatch_advice(specs))

    def _fit_target(self, target: _PendingTarget, first: int) -> Target:
        if target.classes:
            return fit_class_target(self.table, target.columns, target.classes, first, target.transfers)
        (column,) = target.columns
        return fit_number_target(self.table, column, first, target.transfers[0], column in self._logs, self._options)

    def _assign_neurons(
        self, specs: list[OutputSpec], binary_width: int
    ) -> tuple[list[_PendingTarget], list[list[OutputSegment]]]:
        """`binary_width` is how many neurons a target of two classes takes."""
        waiting = self.columns[::-1]  # the next one is last
        targets: list[_PendingTarget] = []
        by_group = []
        for index, (room, transfer) in enumerate(specs):
            is_last_group = index == len(specs) - 1
            segments: list[OutputSegment] = []
            while room != 0:
                if not targets or not targets[-1].lacking:
                    targets.append(self._next_target(waiting, room, transfer, binary_width))
                segments.append(targets[-1].take(room, transfer, self._number_transfer or "linear"))
                if room is not None:
                    room -= segments[-1].neurons
                elif not (waiting and is_last_group):
                    break  # a group with no size takes one target; the last one takes all that are left
            by_group.append(_joined(segments))
        if waiting or targets[-1].lacking:
            raise _MismatchError
        return targets, by_group

    def _next_target(
        self, waiting: list[int], room: int | None, transfer: str | None, binary_width: int
    ) -> _PendingTarget:
        if not waiting:
            raise _MismatchError
        if transfer == "softmax" and (count := self._one_hot_columns(waiting[::-1], room)):
            columns = [waiting.pop() for _ in range(count)]
            return _PendingTarget(columns, [self.table.names[column] for column in columns], count)
        column = waiting.pop()
        classes = self._classes.get(column, [])
        if transfer == "softmax":
            classes = classes or self._classes_of(column)
        elif len(classes) == 2:
            return _PendingTarget([column], classes, binary_width)
        return _PendingTarget([column], classes, len(classes) or 1)

    def _one_hot_columns(self, columns: list[int], room: int | None) -> int:
        """How many of the columns, from the first, together hold exactly one 1 in each row; or 0."""
        ones = np.zeros(self.table.rows)
        for count, column in enumerate(columns[:room], 1):
            try:
                values = cells.numbers(self.table, column)
            except DataError:
                return 0
            ones += np.where(np.isin(values, (0, 1)), values, np.nan)
            fills_group = room is None or count == room
            if count > 1 and fills_group and (ones == 1).all():
                return count
        return 0

    def _mismatch_advice(self, specs: list[OutputSpec]) -> str:
        has_softmax = any(spec.transfer == "softmax" for spec in specs)
        descriptions, needed = [], 0
        for column in self.columns:
            classes = self._classes.get(column, [])
            if has_softmax and len(self.columns) == 1:
                classes = cells.categories_in(self._whole_file, column, declared=True)
            kind = f"{len(classes):,} classes" if classes else "a number"
            descriptions.append(f"'{self.table.names[column]}' ({kind})")
            needed += len(classes) or 1
        given = sum(spec.neurons or 0 for spec in specs)
        if has_softmax and given in (0, needed):
            return (
                f"a softmax group must hold the classes of one target, and the targets are {listing(descriptions)}. "
                "Write a group for each."
            )
        return (
            f"the output layer has {counted(given, 'neuron')}, but the targets need {needed:,}: "
            f"{listing(descriptions)}. Change `neurons`, or leave it out. To make a number column a class, list it in "
            "`data.categorical`."
        )


def _joined(segments: list[OutputSegment]) -> list[OutputSegment]:
    """Neighbours with one transfer function become one segment, but each softmax stays alone."""
    joined: list[OutputSegment] = []
    for segment in segments:
        if joined and joined[-1].transfer == segment.transfer != "softmax":
            joined[-1] = OutputSegment(joined[-1].neurons + segment.neurons, segment.transfer)
        else:
            joined.append(segment)
    return joined
