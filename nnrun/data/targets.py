"""A fitted target: which output neurons it takes, and how its values map onto theirs."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from nnrun.arrays import Array
from nnrun.data import cells
from nnrun.data.cells import Categories
from nnrun.data.logarithms import positive_numbers
from nnrun.data.table import BOOLEAN_WORDS, Table
from nnrun.data.wild_values import NO_FENCES, Fences
from nnrun.errors import ConfigError, listing


@dataclass(frozen=True)
class Target:
    """`neuron * scale + offset` is a class's score from 0 to 1, or a number in the file's units or its logarithm."""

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
    # Of a number, in the file's units:
    is_log: bool = False
    floor: float | None = None  # the least that is predicted
    fences: Fences = NO_FENCES  # a true value outside them is wild
    low: float | None = None  # the range of the training rows
    high: float | None = None
    # Of classes:
    class_fractions: tuple[float, ...] = ()  # in the training rows; format 1 did not store them
    is_balanced: bool = False  # whether it decides by each class's score divided by its training fraction
    threshold: float | None = None  # of two classes, the later is answered from this score up

    @property
    def span(self) -> slice:
        return slice(self.first, self.first + self.width)

    @property
    def class_names(self) -> list[str]:
        return [cells.category_text(label) for label in self.classes]

    @property
    def deciding_span(self) -> slice:
        """The outputs that `decide` reads. One alone is compared with `cutoff`; several are divided by `divisors`."""
        return self.span if self.threshold is None else slice(self.span.stop - 1, self.span.stop)

    @property
    def cutoff(self) -> float:
        """Where one score decides between two classes, the later is answered above this."""
        if self.threshold is not None:
            return math.nextafter(self.threshold, -math.inf)  # so that the threshold itself is above it
        return self.divisors[1] / sum(self.divisors)

    @property
    def divisors(self) -> list[float]:
        """By class, what its score is divided by before the highest is chosen."""
        if not self.is_balanced:
            return [1.0] * len(self.classes)
        return [fraction or 1.0 for fraction in self.class_fractions]  # a class with no rows gets no help

    def truth(self, table: Table) -> Array:
        """Each row's number or class index; NaN where it has none."""
        found = cells.require(table, self.columns)
        if len(found) > 1:
            codes = np.column_stack([cells.numbers(table, column) for column in found])
            index = np.where((codes == 1).sum(axis=1) == 1, codes.argmax(axis=1), cells.UNSEEN)
            return np.where(np.isnan(codes).any(axis=1), np.nan, index)
        if self.classes:
            return cells.category_indexes(table, found[0], self.classes)
        return positive_numbers(table, found[0]) if self.is_log else cells.numbers(table, found[0])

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
        scores = outputs[:, self.deciding_span]
        if scores.shape[1] == 1:
            return (scores[:, 0] > self.cutoff).astype(np.int64)
        if self.is_balanced:
            scores = scores / self.divisors
        return np.asarray(scores.argmax(axis=1))

    def answers(self, outputs: Array) -> Array:
        """Each row's number, date or class, as a user would give it."""
        decided = self.decide(outputs)
        if self.classes and (is_empty := np.isnan(outputs[:, self.first])).any():
            return np.where(is_empty, np.array(None), self.answers(np.nan_to_num(outputs)).astype(object))
        is_format_1 = not self.class_fractions
        if tuple(self.classes) == BOOLEAN_WORDS and not is_format_1:
            return decided.astype(bool)  # as a string, "False" would be true and equal no boolean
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


def with_threshold(targets: Sequence[Target], threshold: float | None) -> list[Target]:
    """Copies in which every target of two classes has this `threshold`. None changes nothing."""
    if threshold is None:
        return list(targets)
    if not 0 <= threshold <= 1:
        raise ConfigError(f"The threshold is a probability, so it cannot be {threshold:g}. Give one from 0 to 1.")
    if not any(len(target.classes) == 2 for target in targets):
        kinds = [
            f"'{target.name}' has {len(target.classes):,}" if target.classes else f"'{target.name}' is a number"
            for target in targets
        ]
        raise ConfigError(f"A threshold needs a target of two classes, but {listing(kinds)}. Leave it out.")
    return [replace(target, threshold=float(threshold)) if len(target.classes) == 2 else target for target in targets]
