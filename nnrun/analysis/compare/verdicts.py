"""Ranks cross-validated candidates, and says whether their differences are larger than the noise."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.special import stdtr

from nnrun.analysis.compare.controls import CONTROLS
from nnrun.analysis.compare.cross_validation import FoldResult
from nnrun.arrays import Array
from nnrun.errors import ConfigError, TrainingError
from nnrun.scoring.metrics import Metrics, scalar_metrics

SIGNIFICANCE_LEVEL = 0.05  # the customary one
LEAST_TELLING_FOLDS = 4  # with fewer, the t-test has so few degrees of freedom that it seldom finds anything
TIE_DIGITS = 12  # means that agree to this many decimals differ only by rounding


@dataclass(frozen=True)
class CandidateScore:
    """A candidate's metrics on the held-out rows of each fold."""

    name: str
    folds: list[Metrics]  # none if it failed
    failure: str = ""

    @classmethod
    def of(cls, name: str, results: list[FoldResult]) -> "CandidateScore":
        """One that failed on any fold has no score."""
        scores = []
        for result in results:
            if isinstance(result, str):
                return cls(name, [], result)
            scores.append(result)
        return cls(name, scores)

    @property
    def metric(self) -> str:
        """The one that ranks."""
        return "rmse" if "mse" in self.folds[0] else "accuracy"

    @property
    def baseline(self) -> "CandidateScore":
        """The score, on the same folds, of always answering the mean or the commonest class."""
        return CandidateScore("baseline", [fold | fold["baseline"] for fold in self.folds])

    @property
    def signed_scores(self) -> Array:
        """`metric` for each fold, negated if it is an error, so that higher is always better."""
        values = np.array([fold[self.metric] for fold in self.folds])
        return -values if self.metric == "rmse" else values

    def summary(self) -> dict[str, Any]:
        """As `compare --json` prints it: each metric's mean and deviation over the folds."""
        values: dict[str, list[float]] = {}
        for fold in self.folds:
            for key, value in scalar_metrics(fold).items():  # a fold of one class has no AUC
                values.setdefault(key, []).append(value)
        metrics = {key: _mean_and_std(per_fold) for key, per_fold in values.items()}
        return {"name": self.name, "metrics": metrics} | ({"failure": self.failure} if self.failure else {})


def _mean_and_std(values: list[float]) -> dict[str, float]:
    with np.errstate(all="ignore"):  # a blown-up fold may score infinity
        return {"mean": float(np.mean(values)), "std": float(np.std(values, ddof=1)) if len(values) > 1 else 0.0}


def score_candidates(names: Sequence[str], results: list[list[FoldResult]]) -> list[CandidateScore]:
    """A score per candidate, in the order given. Raises if all failed, or if no one metric ranks them all."""
    scores = [CandidateScore.of(name, per_fold) for name, per_fold in zip(names, results, strict=True)]
    if all(score.failure for score in scores):
        raise TrainingError(f"{scores[0].name}: {scores[0].failure}")
    if len({score.metric for score in scores if score.folds}) > 1:
        raise ConfigError("Some configs predict classes and others numbers, which no metric compares. Make them agree.")
    return scores


def ranked(scores: Sequence[CandidateScore]) -> list[CandidateScore]:
    """Best first. The loss settles ties, and failures come last."""

    def sort_key(score: CandidateScore) -> tuple[bool, float, float]:
        mean = math.nan if score.failure else float(score.signed_scores.mean())
        lowest_first = -round(mean, TIE_DIGITS) if math.isfinite(mean) else math.inf
        return bool(score.failure), lowest_first, sum(fold["loss"] for fold in score.folds)

    return sorted(scores, key=sort_key)


def p_value_of_gap(one: CandidateScore, other: CandidateScore) -> float:
    """The two-sided p-value of a paired t-test, widened as Nadeau and Bengio do, since folds share their rows."""
    differences = one.signed_scores - other.signed_scores
    folds = len(differences)
    gap = abs(float(differences.mean()))
    variance = float(differences.var(ddof=1))
    if one.metric == "accuracy":
        # A few folds may agree by luck, but a fraction of so many rows has at least the binomial variance.
        rows = sum(fold["rows"] for fold in one.folds)
        variance = max(variance, gap * (1 - gap) * folds / rows)
    test_to_train_ratio = 1 / (folds - 1)
    standard_error = math.sqrt(variance * (1 / folds + test_to_train_ratio))
    if not standard_error:
        return float(gap == 0)
    return float(2 * stdtr(folds - 1, -gap / standard_error))


def _beats_baseline(score: CandidateScore) -> bool:
    """A one-sided test against always answering the mean, or the commonest class."""
    baseline = score.baseline
    is_better = bool(score.signed_scores.mean() > baseline.signed_scores.mean())
    return is_better and p_value_of_gap(score, baseline) / 2 < SIGNIFICANCE_LEVEL


def verdict(one: CandidateScore, other: CandidateScore) -> str:
    """A sentence on whether one of the two is better by more than the noise between folds."""
    better, worse = ranked([one, other])
    both = f"{one.name} and {other.name}"
    if not _beats_baseline(better):
        advice = " So few folds can tell little; raise --folds." if len(better.folds) < LEAST_TELLING_FOLDS else ""
        return f"{both}: no difference. Neither does clearly better than the trivial baseline.{advice}"
    gap = f"gap of {(better.signed_scores - worse.signed_scores).mean():.3g} in {one.metric}"
    p_value = p_value_of_gap(one, other)
    if p_value < SIGNIFICANCE_LEVEL:
        return f"{better.name} beats {worse.name}: the {gap} is larger than the noise (p = {p_value:.2g})."
    return f"{both}: no clear difference. The {gap} is within the noise (p = {p_value:.2g})."


def verdicts(scores: list[CandidateScore], controls: bool) -> list[str]:
    """Plain sentences on the two best of the user's candidates, and on the first against each of its controls."""
    count = len(scores) - len(CONTROLS) if controls else len(scores)
    pairs = [(scores[0], control) for control in scores[count:]]
    if count > 1:
        best, second, *_ = ranked(scores[:count])
        pairs.insert(0, (best, second))
    return [verdict(*pair) for pair in pairs if all(_is_scored(score) for score in pair)]


def _is_scored(score: CandidateScore) -> bool:
    return not score.failure and bool(np.isfinite(score.signed_scores).all())
