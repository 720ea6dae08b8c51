"""Ranks cross-validated candidates, and says whether their differences are larger than the noise."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.special import stdtr

from nnrun.analysis.metrics import Metrics, scalars
from nnrun.data.cells import Array
from nnrun.errors import TrainingError

LEVEL = 0.05


@dataclass(frozen=True)
class Standing:
    name: str
    folds: list[Metrics]  # none if it failed
    failure: str = ""

    @property
    def metric(self) -> str:
        return "rmse" if "mse" in self.folds[0] else "accuracy"

    def merits(self, baseline: bool = False) -> Array:
        """Per fold; higher is better."""
        values = np.array([(fold["baseline"] if baseline else fold)[self.metric] for fold in self.folds])
        return -values if self.metric == "rmse" else values

    def summary(self) -> dict[str, Any]:
        each = [scalars(fold) for fold in self.folds]
        values = {key: [fold[key] for fold in each if key in fold] for fold in each for key in fold}
        metrics = {
            key: {"mean": float(np.mean(own)), "std": float(np.std(own, ddof=len(own) > 1))}
            for key, own in values.items()
        }
        return {"name": self.name, "metrics": metrics} | ({"failure": self.failure} if self.failure else {})


def standings(names: Sequence[str], results: list[list[Metrics | str]]) -> list[Standing]:
    """In the candidates' order. One that failed on any fold has no score."""
    found = []
    for name, folds in zip(names, results, strict=True):
        failure = next((fold for fold in folds if isinstance(fold, str)), "")
        found.append(Standing(name, [fold for fold in folds if not (failure or isinstance(fold, str))], failure))  # type: ignore[misc]
    if all(standing.failure for standing in found):
        raise TrainingError(f"{found[0].name}: {found[0].failure}")
    if len({standing.metric for standing in found if standing.folds}) > 1:
        raise TrainingError(
            "Some configs predict classes and others numbers, which no metric compares. Make them agree."
        )
    return found


def ranked(found: list[Standing]) -> list[Standing]:
    def order(standing: Standing) -> tuple[float, float]:
        if standing.failure:
            return math.inf, 0
        merit = float(standing.merits().mean())
        return -round(merit, 12) if math.isfinite(merit) else math.inf, sum(fold["loss"] for fold in standing.folds)

    return sorted(found, key=order)


def chance_of(differences: Array) -> float:
    """The two-sided p-value of a paired t-test, widened as Nadeau and Bengio do, since folds share their rows."""
    folds = len(differences)
    noise = math.sqrt(differences.var(ddof=1) * (1 / folds + 1 / (folds - 1)))
    if not noise:
        return float(differences.mean() == 0)
    return float(2 * stdtr(folds - 1, -abs(differences.mean()) / noise))


def verdicts(own: Standing, others: Sequence[Standing]) -> Iterator[str]:
    """A plain sentence on `own` against each of the others."""
    for other in others:
        if own.failure or other.failure:
            continue
        differences = own.merits() - other.merits()
        better, worse = (own, other) if differences.mean() > 0 else (other, own)
        over_baseline = better.merits() - better.merits(baseline=True)
        gap, chance = f"{abs(differences.mean()):.3g} in {own.metric}", chance_of(differences)
        if over_baseline.mean() <= 0 or chance_of(over_baseline) >= 2 * LEVEL:
            yield f"{own.name} and {other.name}: no difference. Neither does clearly better than the trivial baseline."
        elif chance < LEVEL:
            yield f"{better.name} beats {worse.name}: the gap of {gap} is larger than the noise (p = {chance:.2g})."
        else:
            yield f"{own.name} and {other.name}: no clear difference. The gap of {gap} is within the noise (p = {chance:.2g})."
