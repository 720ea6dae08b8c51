"""Puts a run's outcome and metrics into sentences and tables of text, for report.html."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple

from nnrun.errors import counted
from nnrun.report.formatting import number_text, percent_text, score_text
from nnrun.report.metric_lookup import reported_split, target_metrics
from nnrun.results import Run
from nnrun.scoring.metrics import Metrics

MAX_TARGETS = 200  # rows in the table of targets; summary.json has them all
METRIC_HEADINGS = {
    "rows": "rows",
    "loss": "loss",
    "accuracy": "accuracy",
    "misclassified": "misclassified",
    "balanced_accuracy": "balanced accuracy",
    "precision": "precision",
    "recall": "recall",
    "f1": "F1",
    "mcc": "MCC",
    "auc": "AUC",
    "average_precision": "average precision",
    "log_loss": "log loss",
    "correct_rate": "correct rate",
    "rmse": "RMSE",
    "mae": "MAE",
    "mse": "MSE",
    "r2": "R²",
}
SPLIT_ROLES = {
    "train": "The train rows trained the model, so their figures flatter it.",
    "validation": "The validation rows steered it (when to stop, what to keep), so theirs flatter it too.",
    "test": "The test rows were held out from training.",
}
STOP_REASONS = {
    "epochs": "ran all its epochs",
    "converged": "could gain no more",
    "correct_rate": "reached its correct rate",
    "loss": "reached its loss",
    "patience": "stopped improving",
    "seconds": "ran out of time",
    "interrupted": "was interrupted",
    "diverged": "diverged",
}


class MetricsRow(NamedTuple):
    name: str
    cells: list[str]
    is_baseline: bool


@dataclass(frozen=True)
class MetricsTable:
    headings: list[str]
    rows: list[MetricsRow]


def headline(run: Run) -> str:
    """What follows the verdict: why training stopped, how long it took, and what the model is."""
    summary = run.summary
    stop_reason = STOP_REASONS.get(summary["stopped"], "stopped")
    epochs = counted(summary["epochs"], "epoch")
    steps = counted(summary["steps"], "step")
    seconds = number_text(summary["train_seconds"], digits=3)
    parameters = counted(summary["parameters"], "parameter")
    text = f"Training {stop_reason}: {epochs}, {steps}, {seconds} s. The network has {parameters}."
    if len(run.restarts) > 1:
        networks = len(run.model.members)
        kept = f"averages the best {networks:,}" if networks > 1 else "is the best"
        text += f" The model {kept} of {len(run.restarts):,} restarts."
    return text


def splits_table(run: Run) -> MetricsTable:
    """A row for each split, and under it those of the linear model and the baseline."""
    rows = []
    for split, metrics in run.metrics.items():
        rows.append((split, metrics, False))
        rows += [(name, metrics[name], True) for name in ("linear", "baseline") if name in metrics]
    return _metrics_table(rows)


def targets_table(run: Run) -> MetricsTable | None:
    """A row for each target, on the reported split; None if there is only one target."""
    names = run.model.targets[:MAX_TARGETS]
    if len(names) <= 1:
        return None
    metrics = run.metrics[reported_split(run)]
    return _metrics_table([(name, target_metrics(metrics, name), False) for name in names])


def _metrics_table(rows: list[tuple[str, Metrics, bool]]) -> MetricsTable:
    """Each row is a name, its metrics and whether it is a baseline. A metric that no row has gets no column."""
    keys = [key for key in METRIC_HEADINGS if any(metrics.get(key) is not None for _, metrics, _ in rows)]
    table_rows = []
    for name, metrics, is_baseline in rows:
        cells = [_metric_text(key, metrics.get(key)) for key in keys]
        table_rows.append(MetricsRow(name, cells, is_baseline))
    return MetricsTable([METRIC_HEADINGS[key] for key in keys], table_rows)


def _metric_text(key: str, value: float | None) -> str:
    if value is None:
        return ""
    if key in ("accuracy", "balanced_accuracy", "correct_rate"):
        return percent_text(value)
    if key in ("r2", "mcc", "auc", "precision", "recall", "f1", "average_precision"):
        return score_text(value)
    return number_text(value)


def provenance_rows(run: Run) -> list[tuple[str, str]]:
    """The data's hashes and the packages' versions, as names and values."""
    return _flatten("data", run.summary.get("data")) + _flatten("versions", run.summary.get("versions"))


def _flatten(name: str, value: Any) -> list[tuple[str, str]]:
    """Each value inside nested mappings and lists, under a dotted name such as `data.1.file`. None is left out."""
    if isinstance(value, list | tuple):
        value = dict(enumerate(value, 1))
    if isinstance(value, Mapping):
        return [row for key, item in value.items() for row in _flatten(f"{name}.{key}", item)]
    return [] if value is None else [(name, str(value))]
