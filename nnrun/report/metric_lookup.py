"""Picks, from a run's metrics, those that the plots and the page report."""

from nnrun.results import Run
from nnrun.scoring.metrics import Metrics


def reported_split(run: Run) -> str:
    """The name of the split that had the least to do with training."""
    return next(split for split in ("test", "validation", "train") if split in run.metrics)


def target_metrics(metrics: Metrics, name: str) -> Metrics:
    """One target's metrics, from those of a split. With only one target, they are the split's."""
    found: Metrics = metrics["targets"][name] if "targets" in metrics else metrics
    return found
