"""A target's entry under `intervals` in model.json."""

from typing import Annotated

import numpy as np
from pydantic import Field

from nnrun.arrays import Array
from nnrun.intervals import Calibration, NoiseCurve
from nnrun.storage.array_json import Float64Array, Int32Array
from nnrun.storage.schema import Stored, check

MOST_TOTAL_EFFECT = 700  # the exponential of more overflows


class StoredCurve(Stored):
    column: Annotated[int, Field(ge=0)] | None
    knots: Float64Array
    effects: Float64Array
    missing_effect: float

    def restore(self, columns: int) -> NoiseCurve:
        check(self.column is None or self.column < columns, "a noise curve reads a column that the model lacks")
        check(len(self.knots) == len(self.effects) > 0, "a noise curve's knots do not fit its effects")
        check(_rises(self.knots), "a noise curve's knots are out of order")
        return self.to(NoiseCurve)


class StoredCalibration(Stored):
    curves: list[StoredCurve]
    ranks: Int32Array
    scores: Float64Array
    never_negative: bool

    def restore(self, columns: int) -> Calibration:
        """`columns` counts the model's input columns."""
        check(len(self.ranks) == len(self.scores) > 0, "an interval's ranks do not fit its scores")
        check(self.ranks[0] == 1 and _rises(self.ranks), "an interval's ranks are out of order")
        check(self.scores[0] >= 0 and (self.scores[1:] >= self.scores[:-1]).all(), "an interval's scores are wrong")
        curves = [curve.restore(columns) for curve in self.curves]
        total_effect = sum(float(np.abs([*curve.effects, curve.missing_effect]).max()) for curve in curves)
        check(total_effect <= MOST_TOTAL_EFFECT, "a noise curve's effects are too large")
        return self.to(Calibration, curves=curves)


def _rises(values: Array) -> bool:
    return bool((values[1:] > values[:-1]).all())


def store_calibration(calibration: Calibration) -> StoredCalibration:
    return StoredCalibration.of(calibration, curves=[StoredCurve.of(curve) for curve in calibration.curves])
