"""Conformal prediction intervals of a number target. `training.calibration` fits them to held-out rows.

A row's *score* is its absolute error over its *noise scale*, `exp(sum of the noise curves at the row)`. An interval
is the prediction plus and minus the noise scale times a quantile of the held-out rows' scores. For a target in
`data.log`, the errors and predictions are those of its logarithm.

A forecast of several steps takes the same quantile of the held-out errors at its horizon, but is never surer than the
first step of its run.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from nnrun.arrays import Array
from nnrun.data.targets import Target
from nnrun.errors import ConfigError, counted

ROUNDING = 1e-9  # 0.7 * 10 must not count as more than 7
GROWTH_SPAN = 4  # past the last horizon, errors grow by the power that they did since a quarter of it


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


class Horizons(NamedTuple):
    """By row of a forecast."""

    steps: Array  # since the last row whose targets are known
    first_rows: Array  # the row that follows that one


@dataclass(frozen=True, eq=False)
class HorizonErrors:
    """Quantiles of the absolute errors of held-out forecasts."""

    horizons: Array  # rising
    coverages: Array  # rising
    errors: Array  # horizons x coverages; it rises along both
    # The errors are divided by this power of the noise scale at their run's first row. It is near 1 where some series
    # are always noisier than others, and near 0 where a calm spell soon ends.
    scale_power: float = 0.0

    def margins(self, steps: Array, first_scales: Array, coverage: float) -> Array:
        by_horizon = np.array([np.interp(coverage, self.coverages, errors) for errors in self.errors])
        last = self.horizons[-1]
        earlier = max(last / GROWTH_SPAN, 1)
        earlier_error = np.interp(earlier, self.horizons, by_horizon)
        power = math.log(by_horizon[-1] / earlier_error, last / earlier) if earlier_error and last > 1 else 0
        growth = np.maximum(steps / last, 1) ** min(power, 1)
        return np.asarray(np.interp(steps, self.horizons, by_horizon) * growth * first_scales**self.scale_power)


@dataclass(frozen=True, eq=False)
class Calibration:
    """What the held-out rows say of one target's errors."""

    curves: list[NoiseCurve]
    ranks: Array  # some places among the sorted scores, rising from 1 to the number of rows
    scores: Array  # by rank
    never_negative: bool
    by_horizon: HorizonErrors | None = None  # where the model's answers are fed back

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

    def bounds(
        self, target: Target, raw: Array, outputs: Array, coverage: float, horizons: Horizons | None = None
    ) -> tuple[Array, Array]:
        """Each row's low and high bound in the file's units, from rows x input columns and rows x output neurons.

        Rows more than a step ahead get NaN if no such errors were measured.
        """
        predictions = target.decide(outputs).astype(np.float64)
        with np.errstate(over="ignore"):
            scales = noise_scales(self.curves, raw, predictions)
            margins = self.score_for(coverage) * scales
            if horizons is not None:
                steps, first_rows = horizons
                later = self.by_horizon.margins(steps, scales[first_rows], coverage) if self.by_horizon else np.nan
                margins = np.where(steps > 1, np.maximum(margins[first_rows], later), margins)
            if target.is_log:
                return predictions * np.exp(-margins), predictions * np.exp(margins)
        least = 0 if self.never_negative else -math.inf
        return np.maximum(predictions - margins, least), np.maximum(predictions + margins, least)
