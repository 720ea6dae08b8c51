"""What cross-validation yields: each fold's result, and a candidate's results over all folds."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np

from nnrun.analysis.compare.metric_choice import RankingMetric
from nnrun.arrays import Array
from nnrun.errors import TrainingError
from nnrun.report.loss_history import LossHistory
from nnrun.scoring.metrics import Metrics, scalar_metrics


@dataclass(frozen=True)
class FoldScore:
    metrics: Metrics  # of the scored rows, with their `baseline`
    # How well the predictions follow the targets within the fold: 2 AUC - 1 for classes and the correlation for
    # numbers, averaged over the targets. 0 is chance, whatever the fold's level. NaN where the targets do not vary.
    association: float = math.nan
    history: LossHistory | None = field(default=None, compare=False)


FoldResult = FoldScore | str  # a text says why training failed


@dataclass(frozen=True, eq=False)
class CandidateScore:
    name: str
    folds: list[FoldScore]  # none if it failed
    failure: str = ""

    @classmethod
    def of(cls, name: str, results: Sequence[FoldResult]) -> "CandidateScore":
        """One that failed on any fold has no score."""
        scores = []
        for result in results:
            if isinstance(result, str):
                return cls(name, [], result)
            scores.append(result)
        return cls(name, scores)

    @property
    def baseline(self) -> "CandidateScore":
        """The score, on the same folds, of always answering the training rows' mean or class fractions."""
        return CandidateScore("baseline", [FoldScore(fold.metrics["baseline"]) for fold in self.folds])

    @property
    def associations(self) -> Array:
        return np.array([fold.association for fold in self.folds])

    @property
    def rows(self) -> int:
        return sum(fold.metrics["rows"] for fold in self.folds)

    def signed(self, metric: RankingMetric) -> Array:
        """The metric by fold, negated if it is an error, so that higher is better. NaN where a fold has none."""
        values = np.array([fold.metrics.get(metric.name) for fold in self.folds], np.float64)
        return -values if metric.is_error else values

    def fold_metrics(self) -> list[dict[str, float]]:
        """By fold, the count of its rows and the metrics that are single numbers."""
        return [{"rows": fold.metrics["rows"], **scalar_metrics(fold.metrics)} for fold in self.folds]

    def metric_summary(self) -> dict[str, dict[str, float]]:
        """Each metric's mean and deviation over the folds that have it. A fold of one class has no AUC."""
        values: dict[str, list[float]] = {}
        for fold in self.folds:
            for key, value in scalar_metrics(fold.metrics).items():
                values.setdefault(key, []).append(value)
        return {key: _mean_and_std(per_fold) for key, per_fold in values.items()}


def _mean_and_std(values: list[float]) -> dict[str, float]:
    with np.errstate(all="ignore"):  # a blown-up fold may score infinity
        return {"mean": float(np.mean(values)), "std": float(np.std(values, ddof=1)) if len(values) > 1 else 0.0}


def known_mean(values: Array) -> float:
    """The mean of the values that are not NaN; NaN if there is none."""
    known = values[~np.isnan(values)]
    return float(known.mean()) if len(known) else math.nan


def score_candidates(names: Sequence[str], results: Sequence[Sequence[FoldResult]]) -> list[CandidateScore]:
    """A score per candidate, in the order given. Raises if all failed."""
    scores = [CandidateScore.of(name, per_fold) for name, per_fold in zip(names, results, strict=True)]
    if all(score.failure for score in scores):
        raise TrainingError(f"{scores[0].name}: {scores[0].failure}")
    return scores
