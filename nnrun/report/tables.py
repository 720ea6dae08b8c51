"""The figures of a run as rows of text, for the page."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from nnrun.errors import counted
from nnrun.report.confusion import judging_split, target_metrics
from nnrun.report.words import number_text, percent_text, score_text
from nnrun.results import Run

MOST_TARGETS = 200
METRICS = {
    "rows": "rows", "loss": "loss", "accuracy": "accuracy", "misclassified": "misclassified", "mcc": "MCC",
    "auc": "AUC", "correct_rate": "correct rate", "rmse": "RMSE", "mae": "MAE", "mse": "MSE", "r2": "R²",
}  # fmt: skip
ROLES = {
    "train": "The train rows trained the model, so their figures flatter it.",
    "validation": "The validation rows steered it (when to stop, what to keep), so theirs flatter it too.",
    "test": "The test rows played no part in training.",
}
STOPS = {
    "epochs": "ran all its epochs", "converged": "converged", "correct_rate": "reached its correct rate",
    "loss": "reached its loss", "patience": "stopped improving", "seconds": "ran out of time",
    "interrupted": "was interrupted", "diverged": "diverged",
}  # fmt: skip


@dataclass(frozen=True)
class Grid:
    headings: list[str]
    rows: list[tuple[str, list[str], bool]]  # a name, its cells, and whether it is only there for comparison


def headline(run: Run) -> str:
    summary, networks = run.summary, len(run.model.members)
    words = (
        f"Training {STOPS.get(summary['stopped'], 'stopped')}: {counted(summary['epochs'], 'epoch')}, "
        f"{counted(summary['steps'], 'step')}, {number_text(summary['train_seconds'], 3)} s. "
        f"The network has {counted(summary['parameters'], 'parameter')}."
    )
    if len(run.restarts) > 1:
        kept = f"averages the best {networks:,}" if networks > 1 else "is the best"
        words += f" The model {kept} of {len(run.restarts):,} restarts."
    return words


def metrics_grid(run: Run) -> Grid:
    rows = []
    for split, metrics in run.metrics.items():
        rows.append((split, metrics, False))
        if "baseline" in metrics:
            rows.append(("baseline", metrics["baseline"], True))
    return _grid(rows)


def targets_grid(run: Run) -> Grid | None:
    metrics, names = run.metrics[judging_split(run)], run.model.targets[:MOST_TARGETS]
    return _grid([(name, target_metrics(metrics, name), False) for name in names]) if len(names) > 1 else None


def _grid(rows: list[tuple[str, dict[str, Any], bool]]) -> Grid:
    keys = [key for key in METRICS if any(metrics.get(key) is not None for _, metrics, _ in rows)]
    cells = [(name, [_cell(key, metrics.get(key)) for key in keys], aside) for name, metrics, aside in rows]
    return Grid([METRICS[key] for key in keys], cells)


def _cell(key: str, value: float | None) -> str:
    if value is None:
        return ""
    if key in ("accuracy", "correct_rate"):
        return percent_text(value)
    return score_text(value) if key in ("r2", "mcc", "auc") else number_text(value)


def flat_facts(facts: Mapping[str, Any], prefix: str = "") -> list[tuple[str, str]]:
    """Nested settings under dotted names."""
    rows = []
    for key, value in facts.items():
        if isinstance(value, Mapping):
            rows += flat_facts(value, f"{prefix}{key}.")
        elif isinstance(value, list | tuple):
            rows += flat_facts(dict(enumerate(value, 1)), f"{prefix}{key}.")  # type: ignore[arg-type]
        elif value is not None:
            rows.append((f"{prefix}{key}", str(value)))
    return rows
