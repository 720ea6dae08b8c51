"""Targets: which output neurons each takes, and how its values map onto theirs."""

import math
import os
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from nnrun.data import cells
from nnrun.data.cells import Array, Categories
from nnrun.data.inputs import centre_and_spread
from nnrun.data.table import Table
from nnrun.engine.transfers import TRANSFERS
from nnrun.errors import DataError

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

    @property
    def span(self) -> slice:
        return slice(self.first, self.first + self.width)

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
        return (truth[:, None] == indexes).astype(np.float64)

    def decide(self, outputs: Array) -> Array:
        """Each row's number or class index, from all the outputs as numbers and scores."""
        if not self.classes:
            return outputs[:, self.first]
        return (
            (outputs[:, self.first] > 0.5).astype(np.int64) if self.width == 1 else outputs[:, self.span].argmax(axis=1)
        )

    def scores(self, outputs: Array) -> Array:
        """Rows x classes."""
        own = outputs[:, self.span]
        return np.hstack([1 - own, own]) if self.width == 1 else own

    def labels(self) -> Array:
        """The classes as a user gave them: text, whole numbers or numbers."""
        labels = np.array(self.classes, object if isinstance(self.classes[0], str) else np.float64)
        whole = labels.dtype != object and (labels == labels.round()).all() and np.abs(labels).max() < 2**53
        return labels.astype(np.int64) if whole else labels


def is_class_column(table: Table, column: int) -> bool:
    """Whatever the config and the network say."""
    if column in table.levels or (table.format == "idx" and table.cells.dtype.kind in "iu" and len(table.names) == 1):
        return True
    values = table.cells[:, column]
    return bool(
        ((values == 0) | (values == 1) | np.isnan(values)).all() and (values == 0).any() and (values == 1).any()
    )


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
    low, high = (
        max(TRANSFERS[each].low for each in transfers),
        min(TRANSFERS[each].high for each in transfers),
    )
    likely = bool(classes) and set(transfers) <= {"softmax", "sigmoid"}
    truth = Target(name, names, first, len(transfers), classes, 0, 1, 0, likely).truth(table)
    if classes:
        off, on = (low, high) if math.isfinite(high) else (0, 1)
        offset, factor, baseline = (
            -off / (on - off),
            1 / (on - off),
            np.bincount(truth.astype(np.int64)).argmax(),
        )
    else:
        (offset, factor), baseline = _number_scale(name, truth, transfers[0], scale), truth.mean()
    return Target(name, names, first, len(transfers), classes, float(offset), float(factor), float(baseline), likely)


def _number_scale(name: str, values: Array, transfer: str, scale: str) -> tuple[float, float]:
    least, most, low, high = values.min(), values.max(), TRANSFERS[transfer].low, TRANSFERS[transfer].high
    never_centred = low == 0 and math.isinf(high)
    if (scale == "none" or never_centred) and not low <= least <= most <= high:
        remedy = "`transfer: linear`" + ("" if never_centred else ", or remove `scale: none`")
        raise ValueError(
            f"'{name}' runs from {least:g} to {most:g}, but `{transfer}` reaches only {low:g} to {high:g}. Use {remedy}."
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
