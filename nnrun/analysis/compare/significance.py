"""Tests on the folds' scores: is a gap larger than the noise, and has a candidate learnt anything?"""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy.special import stdtr

from nnrun.analysis.compare.metric_choice import RANKING_METRICS, RankingMetric
from nnrun.analysis.compare.scores import CandidateScore, known_mean
from nnrun.arrays import Array

LEAST_FOLDS = 2  # that have a value: one alone has no variance


@dataclass(frozen=True)
class FoldTest:
    """Two-sided paired t-tests, widened as Nadeau and Bengio do, since folds share their training rows."""

    scored_per_trained: float  # the ratio of the folds' scored rows to their training rows
    ordered: bool = False

    @classmethod
    def of(cls, folds: Sequence[tuple[Array, Array]], ordered: bool) -> "FoldTest":
        trained = sum(len(rows) for rows, _ in folds)
        scored = sum(len(rows) for _, rows in folds)
        return cls(scored / trained, ordered)

    def gap(self, one: CandidateScore, other: CandidateScore, metric: RankingMetric) -> float:
        """The p-value of `one`'s lead over `other`; 1 if it has none."""
        with np.errstate(invalid="ignore"):  # both may be infinite
            leads = one.signed(metric) - other.signed(metric)
        return self._p_value(leads, one.rows if metric.is_fraction else None)

    def association_above(self, score: CandidateScore, level: float) -> float:
        """The p-value of the lead of a candidate's association over a fixed level; 1 if it has none."""
        return self._p_value(score.associations - level, score.rows)

    def skill(self, score: CandidateScore) -> float:
        """The p-value against having learnt nothing: it follows the targets within folds, or it beats a constant."""
        if not score.associations.any():  # one answer for all rows, even if it is a hair better than the baseline's
            return 1.0
        follows_targets = self.association_above(score, 0)
        # Where the targets drift, a model beats the mean of all the past merely by lying nearer to its end.
        if self.ordered and np.isfinite(score.associations).sum() >= LEAST_FOLDS:
            return follows_targets
        error = RANKING_METRICS["rmse" if "mse" in score.folds[0].metrics else "log_loss"]
        return min(follows_targets, self.gap(score, score.baseline, error))

    def _p_value(self, leads: Array, counted_rows: int | None) -> float:
        """`leads` are by fold. The variance of their mean is `(1 / folds + scored_per_trained) * var(leads)`."""
        leads = leads[np.isfinite(leads)]
        folds = len(leads)
        mean = known_mean(leads)
        if folds < LEAST_FOLDS or mean <= 0:
            return 1.0
        variance = float(leads.var(ddof=1))
        if counted_rows:
            # A few folds may agree by luck, but a fraction of so many rows has at least the binomial variance.
            variance = max(variance, mean * (1 - mean) * folds / counted_rows)
        standard_error = math.sqrt(variance * (1 / folds + self.scored_per_trained))
        return float(2 * stdtr(folds - 1, -mean / standard_error)) if standard_error else 0.0


def holm_adjusted(p_values: Sequence[float]) -> list[float]:
    """P-values, in the same order, that allow for how many there are (Holm's step-down method)."""
    adjusted = [1.0] * len(p_values)
    highest = 0.0
    for rank, index in enumerate(np.argsort(p_values, kind="stable")):
        highest = max(highest, (len(p_values) - rank) * p_values[index])
        adjusted[index] = min(highest, 1.0)
    return adjusted
