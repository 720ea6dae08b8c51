"""A target's entry under `intervals` in model.json."""

from typing import Annotated

import numpy as np
from pydantic import Field

from nnrun.arrays import Array
from nnrun.intervals import Calibration, HorizonErrors, NoiseCurve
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


class StoredHorizonErrors(Stored):
    horizons: Int32Array
    coverages: Float64Array
    errors: Float64Array  # horizons x coverages, flat
    scale_power: Annotated[float, Field(ge=0, le=1)] = 0.0

    def restore(self) -> HorizonErrors:
        check(len(self.errors) == len(self.horizons) * len(self.coverages) > 0, "an interval's horizons lack errors")
        check(self.horizons[0] >= 1 and _rises(self.horizons), "an interval's horizons are out of order")
        errors = self.errors.reshape(len(self.horizons), -1)
        are_in_order = _rises(self.coverages) and errors.min() >= 0 and (errors[1:] >= errors[:-1]).all()
        check(are_in_order, "an interval's errors by horizon are wrong")
        return self.to(HorizonErrors, errors=errors)


class StoredCalibration(Stored):
    curves: list[StoredCurve]
    ranks: Int32Array
    scores: Float64Array
    never_negative: bool
    by_horizon: StoredHorizonErrors | None = None

    def restore(self, columns: int) -> Calibration:
        """`columns` counts the model's input columns."""
        check(len(self.ranks) == len(self.scores) > 0, "an interval's ranks do not fit its scores")
        check(self.ranks[0] == 1 and _rises(self.ranks), "an interval's ranks are out of order")
        check(self.scores[0] >= 0 and (self.scores[1:] >= self.scores[:-1]).all(), "an interval's scores are wrong")
        curves = [curve.restore(columns) for curve in self.curves]
        total_effect = sum(float(np.abs([*curve.effects, curve.missing_effect]).max()) for curve in curves)
        check(total_effect <= MOST_TOTAL_EFFECT, "a noise curve's effects are too large")
        return self.to(Calibration, curves=curves, by_horizon=self.by_horizon.restore() if self.by_horizon else None)


def _rises(values: Array) -> bool:
    return bool((values[1:] > values[:-1]).all())


def store_calibration(calibration: Calibration) -> StoredCalibration:
    by_horizon = calibration.by_horizon
    return StoredCalibration.of(
        calibration,
        curves=[StoredCurve.of(curve) for curve in calibration.curves],
        by_horizon=StoredHorizonErrors.of(by_horizon, errors=by_horizon.errors.ravel()) if by_horizon else None,
    )
