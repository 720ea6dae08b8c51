"""Puts a run's scores into tables of text, for report.html."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np

from nnrun.report.formatting import number_text, percent_text, score_text
from nnrun.report.interval_checks import IntervalCheck
from nnrun.report.metric_lookup import reported_split, target_metrics
from nnrun.results import Run

MAX_TARGETS = 200  # rows in the table of targets; summary.json has them all
# By key, a metric's heading and its meaning.
METRICS = {
    "rows": ("rows", "How many rows were scored."),
    "accuracy": ("accuracy", "The share of rows whose class is right."),
    "misclassified": ("misclassified", "The number of rows whose class is wrong."),
    "balanced_accuracy": ("balanced accuracy", "Accuracy, as if every class were equally common."),
    "precision": ("precision", "Of the rows put in a class, the share that belong to it."),
    "recall": ("recall", "Of a class's rows, the share that are found."),
    "f1": ("F1", "Precision and recall in one figure; 1 is perfect."),
    "mcc": ("MCC", "How well answers and truth agree: 1 is perfect, 0 is chance."),
    "auc": ("AUC", "How often a class's row outscores another row: 0.5 is chance."),
    "average_precision": ("average precision", "Precision over all thresholds; chance is the class's share."),
    "log_loss": ("log loss", "How far off the probabilities are; 0 is perfect."),
    "correct_rate": ("correct rate", "The share of rows within the config's tolerance."),
    "rmse": ("RMSE", "The typical error, in the outputs' units; large misses count most."),
    "mae": ("MAE", "The mean size of an error, in the target's units."),
    "mse": ("MSE", "The mean squared error: RMSE squared."),
    "r2": ("R²", "The share of the variance that is explained: 1 is all, 0 is none."),
    "loss": ("loss", "What training lowers, on scaled targets."),
}
SPLIT_ROLES = {
    "train": "The train rows trained the model, so their figures flatter it.",
    "validation": "The validation rows steered it (when to stop, what to keep), so theirs flatter it too.",
    "test": "The test rows were held out from training.",
}
FORECAST_HEADINGS = {"rmse": "model", "linear": "linear", "last_value": "last value", "last_season": "last season"}


class Row(NamedTuple):
    name: str
    cells: list[str]
    meaning: str = ""


class Table(NamedTuple):
    corner: str  # the heading over the rows' names
    headings: list[str]
    rows: list[Row]


def scores_table(run: Run) -> Table:
    """A row for each metric. The columns are the splits, then the simpler models on the reported one."""
    split = reported_split(run)
    reported = run.metrics[split]
    columns = run.metrics | {f"{name} ({split})": reported[name] for name in ("linear", "baseline") if name in reported}
    rows = [
        Row(heading, [_metric_text(key, metrics.get(key)) for metrics in columns.values()], meaning)
        for key, (heading, meaning) in METRICS.items()
        if any(metrics.get(key) is not None for metrics in columns.values())
    ]
    return Table("", list(columns), rows)


def targets_table(run: Run) -> Table | None:
    """A row for each target, on the reported split; None if there is only one target."""
    names = run.model.targets[:MAX_TARGETS]
    if len(names) <= 1:
        return None
    by_target = {name: target_metrics(run.metrics[reported_split(run)], name) for name in names}
    keys = [key for key in METRICS if any(metrics.get(key) is not None for metrics in by_target.values())]
    rows = [Row(name, [_metric_text(key, metrics.get(key)) for key in keys]) for name, metrics in by_target.items()]
    return Table("", [METRICS[key][0] for key in keys], rows)


def _metric_text(key: str, value: float | None) -> str:
    if value is None:
        return ""
    if key in ("accuracy", "balanced_accuracy", "correct_rate"):
        return percent_text(value)
    if key in ("r2", "mcc", "auc", "precision", "recall", "f1", "average_precision"):
        return score_text(value)
    return number_text(value)


def intervals_table(run: Run, checks: list[IntervalCheck]) -> Table | None:
    """Only test rows can check a coverage: any others have fitted the model or its intervals."""
    if not checks:
        return None
    is_tested = reported_split(run) == "test"
    rows = []
    for check in checks:
        name = f"{check.coverage:.0%}" + (f" of {check.target}" if len(run.model.targets) > 1 else "")
        held = [f"{check.is_inside.mean():.1%}"] if is_tested else []
        rows.append(Row(name, [*held, number_text(float(np.median(check.high - check.low)))]))
    return Table("asked for", ["test rows inside"] * is_tested + ["median width"], rows)


def forecast_table(run: Run) -> Table | None:
    """The RMSE at each horizon."""
    forecast = run.metrics[reported_split(run)].get("forecast")
    if not forecast:
        return None
    entries = forecast["horizons"][:MAX_TARGETS]
    keys = [key for key in FORECAST_HEADINGS if key in entries[0]]
    rows = []
    for entry in entries:
        name = f"{entry['steps']:,}" + (f" ({entry['target']})" if len(run.model.targets) > 1 else "")
        rows.append(Row(name, [_metric_text("rmse", entry.get(key)) for key in keys]))
    return Table("steps ahead", [FORECAST_HEADINGS[key] for key in keys], rows)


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
