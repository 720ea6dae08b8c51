"""Ranks cross-validated candidates, and says whether their differences are larger than the noise."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.special import stdtr

from nnrun.analysis.compare.controls import CONTROLS
from nnrun.analysis.compare.folds import Outcome
from nnrun.arrays import Array
from nnrun.errors import ConfigError, TrainingError
from nnrun.scoring.metrics import Metrics, scalars

LEVEL = 0.05


@dataclass(frozen=True)
class CandidateScore:
    name: str
    folds: list[Metrics]  # none if it failed
    failure: str = ""

    @classmethod
    def of(cls, name: str, outcomes: list[Outcome]) -> "CandidateScore":
        """One that failed on any fold has no score."""
        scores = []
        for outcome in outcomes:
            if isinstance(outcome, str):
                return cls(name, [], outcome)
            scores.append(outcome)
        return cls(name, scores)

    @property
    def metric(self) -> str:
        return "rmse" if "mse" in self.folds[0] else "accuracy"

    @property
    def baseline(self) -> "CandidateScore":
        return CandidateScore("baseline", [fold | fold["baseline"] for fold in self.folds])

    @property
    def merits(self) -> Array:
        """Per fold; higher is better."""
        values = np.array([fold[self.metric] for fold in self.folds])
        return -values if self.metric == "rmse" else values

    def summary(self) -> dict[str, Any]:
        values: dict[str, list[float]] = {}
        for fold in self.folds:
            for key, value in scalars(fold).items():  # a fold of one class has no AUC
                values.setdefault(key, []).append(value)
        metrics = {key: _mean_and_spread(own) for key, own in values.items()}
        return {"name": self.name, "metrics": metrics} | ({"failure": self.failure} if self.failure else {})


def _mean_and_spread(values: list[float]) -> dict[str, float]:
    with np.errstate(all="ignore"):  # a blown-up fold may score infinity
        return {"mean": float(np.mean(values)), "std": float(np.std(values, ddof=1)) if len(values) > 1 else 0.0}


def standings(names: Sequence[str], outcomes: list[list[Outcome]]) -> list[CandidateScore]:
    """In the candidates' order."""
    found = [CandidateScore.of(name, own) for name, own in zip(names, outcomes, strict=True)]
    if all(standing.failure for standing in found):
        raise TrainingError(f"{found[0].name}: {found[0].failure}")
    if len({standing.metric for standing in found if standing.folds}) > 1:
        raise ConfigError("Some configs predict classes and others numbers, which no metric compares. Make them agree.")
    return found


def ranked(found: Sequence[CandidateScore]) -> list[CandidateScore]:
    """Best first. The loss settles ties, and failures come last."""

    def order(standing: CandidateScore) -> tuple[bool, float, float]:
        merit = math.nan if standing.failure else float(standing.merits.mean())
        shortfall = -round(merit, 12) if math.isfinite(merit) else math.inf
        return bool(standing.failure), shortfall, sum(fold["loss"] for fold in standing.folds)

    return sorted(found, key=order)


def chance_of_gap(one: CandidateScore, other: CandidateScore) -> float:
    """The two-sided p-value of a paired t-test, widened as Nadeau and Bengio do, since folds share their rows."""
    differences = one.merits - other.merits
    folds, gap, variance = len(differences), abs(float(differences.mean())), float(differences.var(ddof=1))
    if one.metric == "accuracy":
        # A few folds may agree by luck, but a share of so many rows cannot be steadier than this.
        variance = max(variance, gap * (1 - gap) * folds / sum(fold["rows"] for fold in one.folds))
    noise = math.sqrt(variance * (1 / folds + 1 / (folds - 1)))
    return float(2 * stdtr(folds - 1, -gap / noise)) if noise else float(gap == 0)


def _has_learnt(standing: CandidateScore) -> bool:
    """A one-sided test against always answering the mean, or the commonest class."""
    baseline = standing.baseline
    return bool(standing.merits.mean() > baseline.merits.mean()) and chance_of_gap(standing, baseline) / 2 < LEVEL


def verdict(own: CandidateScore, other: CandidateScore) -> str:
    better, worse = ranked([own, other])
    both = f"{own.name} and {other.name}"
    if not _has_learnt(better):
        advice = " So few folds can tell little; raise --folds." if len(better.folds) < 4 else ""
        return f"{both}: no difference. Neither does clearly better than the trivial baseline.{advice}"
    gap, chance = f"gap of {(better.merits - worse.merits).mean():.3g} in {own.metric}", chance_of_gap(own, other)
    if chance < LEVEL:
        return f"{better.name} beats {worse.name}: the {gap} is larger than the noise (p = {chance:.2g})."
    return f"{both}: no clear difference. The {gap} is within the noise (p = {chance:.2g})."


def verdicts(found: list[CandidateScore], controls: bool) -> list[str]:
    """Plain sentences on the two best of the user's candidates, and on the first against each of its controls."""
    count = len(found) - len(CONTROLS) if controls else len(found)
    pairs = [(found[0], control) for control in found[count:]]
    if count > 1:
        best, second, *_ = ranked(found[:count])
        pairs.insert(0, (best, second))
    return [verdict(*pair) for pair in pairs if all(_is_scored(standing) for standing in pair)]


def _is_scored(standing: CandidateScore) -> bool:
    return not standing.failure and bool(np.isfinite(standing.merits).all())
