"""Conformal prediction intervals of a number target. `training.calibration` fits them to held-out rows.

A row's *score* is its absolute error over its *noise scale*, `exp(sum of the noise curves at the row)`. An interval
is the prediction plus and minus the noise scale times a quantile of the held-out rows' scores. For a target in
`data.log`, the errors and predictions are those of its logarithm.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from nnrun.arrays import Array
from nnrun.data.targets import Target
from nnrun.errors import ConfigError, counted

ROUNDING = 1e-9  # 0.7 * 10 must not count as more than 7


@dataclass(frozen=True, eq=False)
class NoiseCurve:
    """How the logarithm of the noise scale follows one value: straight between the knots, and level beyond them."""

    column: int | None  # of the encoder's raw rows; None is the prediction
    knots: Array  # rising
    effects: Array  # by knot
    missing_effect: float

    def effects_at(self, values: Array) -> Array:
        return np.where(np.isnan(values), self.missing_effect, np.interp(values, self.knots, self.effects))


def noise_scales(curves: Sequence[NoiseCurve], raw: Array, predictions: Array) -> Array:
    """By row. `raw` is rows x input columns."""
    logarithms = np.zeros(len(predictions))
    for curve in curves:
        logarithms += curve.effects_at(predictions if curve.column is None else raw[:, curve.column])
    return np.exp(logarithms)


@dataclass(frozen=True, eq=False)
class Calibration:
    """What the held-out rows say of one target's errors."""

    curves: list[NoiseCurve]
    ranks: Array  # some places among the sorted scores, rising from 1 to the number of rows
    scores: Array  # by rank
    never_negative: bool

    def score_for(self, coverage: float) -> float:
        """The score that a new row stays within with this probability: of n rows, the `ceil((n + 1) * coverage)`th."""
        if not 0 < coverage < 1:
            raise ConfigError(f"An interval covers a fraction of the rows, not {coverage}. Give one such as 0.9.")
        rows = int(self.ranks[-1])
        rank = math.ceil((rows + 1) * coverage - ROUNDING)
        if rank > rows:
            needed = math.ceil((coverage - ROUNDING) / (1 - coverage))
            raise ConfigError(
                f"An interval of {coverage} needs {counted(needed, 'held-out row')}, and this model had {rows:,}. "
                "Ask for a lower coverage, or train with more rows held out."
            )
        return float(np.interp(rank, self.ranks, self.scores))

    def bounds(self, target: Target, raw: Array, outputs: Array, coverage: float) -> tuple[Array, Array]:
        """Each row's low and high bound in the file's units, from rows x input columns and rows x output neurons."""
        predictions = target.decide(outputs).astype(np.float64)
        with np.errstate(over="ignore"):
            margins = self.score_for(coverage) * noise_scales(self.curves, raw, predictions)
            if target.is_log:
                return predictions * np.exp(-margins), predictions * np.exp(margins)
        least = 0 if self.never_negative else -math.inf
        return np.maximum(predictions - margins, least), np.maximum(predictions + margins, least)
