"""Measures how far an export's answers are from its model's, and words that."""

from dataclasses import dataclass

import numpy as np

from nnrun.arrays import Array
from nnrun.data.targets import Target
from nnrun.errors import counted

ACCEPTED_FRACTION = 0.01  # of a target's spread; a larger difference gets a warning
CLASS_SPREAD = 0.5  # the standard deviation of two even classes, coded 0 and 1


@dataclass(frozen=True)
class Difference:
    """For one target, over some rows."""

    target: str
    largest: float  # in the file's units, or in a class's score
    spread: float  # the standard deviation of the model's predictions, or CLASS_SPREAD
    changed_rows: int | None  # those that get another class; None for a number

    @property
    def fraction(self) -> float:
        """`largest` over `spread`; 0 for a model that predicts a constant."""
        return self.largest / self.spread if self.spread else 0.0

    def __str__(self) -> str:
        if self.changed_rows is None:
            return f"at most {self.largest:.2g}, which is {self.fraction:.3%} of the predictions' standard deviation"
        return f"at most {self.largest:.2g} in a score, and another class in {counted(self.changed_rows, 'row')}"


def differences(targets: list[Target], found: Array, expected: Array) -> list[Difference]:
    """`found` is the export's rows x output neurons, and `expected` is the model's."""
    return [_difference(target, found, expected) for target in targets]


def _difference(target: Target, found: Array, expected: Array) -> Difference:
    largest = float(np.abs(found - expected)[:, target.span].max())
    if not target.classes:
        return Difference(target.name, largest, float(expected[:, target.span].std()), None)
    changed_rows = int((target.decide(found) != target.decide(expected)).sum())
    return Difference(target.name, largest, CLASS_SPREAD, changed_rows)
