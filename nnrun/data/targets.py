"""Targets: which output neurons each takes, and how its values map onto theirs."""

import math
import os
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from nnrun.arrays import Array
from nnrun.data import cells
from nnrun.data.cells import Categories
from nnrun.data.inputs import centre_and_spread
from nnrun.data.table import Table
from nnrun.errors import DataError
from nnrun.formulas.transfers import TRANSFERS

MOST_CLASSES = 10_000


@dataclass(frozen=True)
class Target:
    """`neuron * scale + offset` is a number in the file's units, or a class's score from 0 to 1."""

    name: str
    columns: list[str]  # one, or the one-hot columns of a class
    first: int  # among the outputs
    width: int
    classes: Categories  # none for a number. Two on one neuron: the later is the positive one.
    offset: float
    scale: float
    baseline: float  # the training rows' mean, or the index of their commonest class
    gives_probabilities: bool
    date_format: str | None = None  # as seen in training, where the numbers are dates: seconds since 1970

    @property
    def span(self) -> slice:
        return slice(self.first, self.first + self.width)

    @property
    def class_names(self) -> list[str]:
        return [cells.category_text(label) for label in self.classes]

    def truth(self, table: Table) -> Array:
        """Each row's number or class index; NaN where it has none."""
        found = cells.require(table, self.columns)
        if len(found) > 1:
            codes = np.column_stack([cells.numbers(table, column) for column in found])
            index = np.where((codes == 1).sum(axis=1) == 1, codes.argmax(axis=1), cells.UNSEEN)
            return np.where(np.isnan(codes).any(axis=1), np.nan, index)
        if self.classes:
            return cells.category_indexes(table, found[0], self.classes)
        return cells.numbers(table, found[0])

    def ideal(self, truth: Array) -> Array:
        """Rows x width: the numbers or scores of a perfect model."""
        if not self.classes:
            return truth[:, None]
        indexes = [1] if self.width == 1 else np.arange(self.width)
        return np.asarray(truth[:, None] == indexes, np.float64)

    def decide(self, outputs: Array) -> Array:
        """Each row's number or class index, from all the outputs as numbers and scores."""
        if not self.classes:
            return outputs[:, self.first]
        if self.width == 1:
            return (outputs[:, self.first] > 0.5).astype(np.int64)
        return np.asarray(outputs[:, self.span].argmax(axis=1))

    def answers(self, outputs: Array) -> Array:
        """Each row's number, date or class, as a user would give it."""
        decided = self.decide(outputs)
        if self.classes:
            labels: Array = self.labels()[decided]
            return labels
        return decided if self.date_format is None else cells.as_dates(decided, "s")

    def scores(self, outputs: Array) -> Array:
        """Rows x classes."""
        own = outputs[:, self.span]
        return np.hstack([1 - own, own]) if self.width == 1 else own

    def labels(self) -> Array:
        """The classes as a user gave them: text, whole numbers or numbers."""
        if isinstance(self.classes[0], str):
            return np.array(self.classes, object)
        labels = np.array(self.classes, np.float64)
        return labels.astype(np.int64) if cells.are_whole(labels) else labels


def is_class_column(table: Table, column: int) -> bool:
    """Whatever the config and the network say."""
    if column in table.levels or (table.format == "idx" and table.cells.dtype.kind in "iu" and len(table.names) == 1):
        return True
    values = table.cells[:, column]
    zeros, ones = values == 0, values == 1
    return bool(zeros.any() and ones.any() and (zeros | ones | np.isnan(values)).all())


def classes_of(table: Table, column: int) -> Categories:
    classes = cells.categories_in(table, column, declared=True)
    place = f"{table.source}, column '{table.names[column]}'"
    if len(classes) < 2:
        raise DataError(f"{place}: the training rows hold only one class. Add rows of another, or hold out fewer.")
    if len(classes) > MOST_CLASSES or (table.kinds[column] != "nominal" and len(classes) > max(table.rows * 0.9, 64)):
        raise DataError(f"{place}: {len(classes):,} different values are too many classes. Choose another target.")
    return classes


def fit_target(
    table: Table, columns: Sequence[int], classes: Categories, first: int, transfers: list[str], scale: str
) -> Target:
    """`transfers` are those of its neurons. Raises ValueError, with advice, if they cannot reach it."""
    names = [table.names[column] for column in columns]
    name = names[0] if len(names) == 1 else os.path.commonprefix(names).rstrip("_-.=: ") or "class"  # noqa: RUF071
    probabilities = bool(classes) and set(transfers) <= {"softmax", "sigmoid"}
    target = Target(name, names, first, len(transfers), classes, 0.0, 1.0, 0.0, probabilities)
    truth = target.truth(table)
    if classes:
        offset, factor = _code_scale(transfers)
        return replace(target, offset=offset, scale=factor, baseline=float(np.bincount(truth.astype(int)).argmax()))
    offset, factor = map(float, _number_scale(name, truth, transfers[0], scale))
    date_format = table.date_formats.get(columns[0], "") if table.kinds[columns[0]] == "date" else None
    return replace(target, offset=offset, scale=factor, baseline=float(truth.mean()), date_format=date_format)


def _code_scale(transfers: list[str]) -> tuple[float, float]:
    """The offset and scale that turn the ends of the neurons' range into 0 and 1."""
    low, high = max(TRANSFERS[each].low for each in transfers), min(TRANSFERS[each].high for each in transfers)
    off, on = (low, high) if math.isfinite(high) else (0, 1)
    return -off / (on - off), 1 / (on - off)


def _number_scale(name: str, values: Array, transfer: str, scale: str) -> tuple[float, float]:
    """The offset and scale that bring the values within the reach of `transfer`."""
    least, most, low, high = values.min(), values.max(), TRANSFERS[transfer].low, TRANSFERS[transfer].high
    never_centred = low == 0 and math.isinf(high)
    if (scale == "none" or never_centred) and not low <= least <= most <= high:
        remedy = "`transfer: linear`" + ("" if never_centred else ", or remove `scale: none`")
        raise ValueError(
            f"'{name}' runs from {least:g} to {most:g}, but `{transfer}` reaches only {low:g} to {high:g}. "
            f"Use {remedy}."
        )
    if scale == "none":
        return 0, 1
    with np.errstate(over="ignore"):
        centre, spread = centre_and_spread(values, least, most, scale)
    if not np.isfinite(spread):
        raise ValueError(f"the values of '{name}' are too large to scale. Change its unit.")
    if never_centred:
        return 0, (np.sqrt(np.mean(values**2)) if scale == "standard" else most) or 1
    if math.isfinite(high):
        factor = (most - least) / (high - low) or 1
        return least - low * factor, factor
    return float(least if math.isfinite(low) else centre), float(spread) or 1
