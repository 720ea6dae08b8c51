"""The metrics that can rank a comparison: which way is better, and which targets each applies to."""

from collections.abc import Sequence
from dataclasses import dataclass
from difflib import get_close_matches
from typing import Literal

from nnrun.analysis.compare.comparison import Candidate
from nnrun.errors import ConfigError
from nnrun.scoring.metrics import Metrics


@dataclass(frozen=True)
class RankingMetric:
    name: str
    is_error: bool  # whether lower is better
    needs: Literal["classes", "numbers", "tolerance"] | None
    is_fraction: bool = False  # whether it counts rows or pairs of rows, and so moves in steps


RANKING_METRICS = {
    metric.name: metric
    for metric in (
        RankingMetric("rmse", is_error=True, needs=None),
        RankingMetric("loss", is_error=True, needs=None),
        RankingMetric("mse", is_error=True, needs="numbers"),
        RankingMetric("mae", is_error=True, needs="numbers"),
        RankingMetric("r2", is_error=False, needs="numbers"),
        RankingMetric("correct_rate", is_error=False, needs="tolerance", is_fraction=True),
        RankingMetric("log_loss", is_error=True, needs="classes"),
        RankingMetric("misclassified", is_error=True, needs="classes"),
        RankingMetric("accuracy", is_error=False, needs="classes", is_fraction=True),
        RankingMetric("balanced_accuracy", is_error=False, needs="classes", is_fraction=True),
        RankingMetric("precision", is_error=False, needs="classes", is_fraction=True),
        RankingMetric("recall", is_error=False, needs="classes", is_fraction=True),
        RankingMetric("f1", is_error=False, needs="classes", is_fraction=True),
        RankingMetric("mcc", is_error=False, needs="classes", is_fraction=True),
        RankingMetric("auc", is_error=False, needs="classes", is_fraction=True),
        RankingMetric("average_precision", is_error=False, needs="classes", is_fraction=True),
    )
}


def choose_metric(name: str | None, candidates: Sequence[Candidate]) -> RankingMetric:
    """The metric of this name; by default RMSE if any target is a number, and else log loss.

    Raises unless it applies to every candidate.
    """
    if len({_are_classes(candidate) for candidate in candidates}) > 1:
        raise ConfigError("Some configs predict classes and others numbers, which no metric compares. Make them agree.")
    if name is None:
        return RANKING_METRICS["log_loss" if all(_are_classes(candidates[0])) else "rmse"]
    obstacles = {known: _obstacle(metric, candidates) for known, metric in RANKING_METRICS.items()}
    usable = [known for known, obstacle in obstacles.items() if not obstacle]
    if name in usable:
        return RANKING_METRICS[name]
    guess = "".join(f" Did you mean '{close}'?" for close in get_close_matches(name.lower(), usable, n=1))
    reason = obstacles.get(name, f"there is no such metric.{guess}")
    raise ConfigError(f"--metric {name}: {reason} Choose from: {', '.join(usable)}.")


def _are_classes(candidate: Candidate) -> tuple[bool, ...]:
    """By target."""
    return tuple(bool(target.classes) for target in candidate.spec.encoder.targets)


def _obstacle(metric: RankingMetric, candidates: Sequence[Candidate]) -> str:
    """Why the metric cannot rank these candidates, or ""."""
    are_classes = _are_classes(candidates[0])
    tolerances = {candidate.loaded.settings.training.tolerance for candidate in candidates}
    if metric.needs == "classes" and not any(are_classes):
        return "it scores classes, and every target is a number."
    if metric.needs == "numbers" and all(are_classes):
        return "it scores numbers, and every target is a class."
    if metric.needs == "tolerance" and (None in tolerances or len(tolerances) > 1):
        return "it needs the same `training.tolerance` in every config."
    if metric.name == "loss" and len({_loss_definition(candidate) for candidate in candidates}) > 1:
        return "the configs differ in their losses or in the scales of their targets."
    return ""


def _loss_definition(candidate: Candidate) -> tuple[object, ...]:
    targets = candidate.spec.encoder.targets
    return (*candidate.spec.losses, candidate.loaded.settings.data.scale, *(target.is_log for target in targets))


def require_measured(metric: RankingMetric, folds: Sequence[Metrics]) -> None:
    """Raises if none of these folds, which are those of all candidates, has a value of the metric."""
    if all(fold.get(metric.name) is None for fold in folds):
        raise ConfigError(
            f"No fold has a value of {metric.name}: its rows are too few or too alike, or no row was called positive. "
            "Lower --folds, or choose another --metric."
        )
