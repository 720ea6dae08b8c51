"""Prints metrics, for `train` and `evaluate`."""

from collections.abc import Iterable, Iterator
from typing import Any

from nnrun.cli.terminal import LINE_WIDTH, show, show_table
from nnrun.errors import listing

Metrics = dict[str, Any]
METRIC_ORDER = (
    "rows",
    "loss",
    "rmse",
    "mae",
    "mse",
    "r2",
    "correct_rate",
    "accuracy",
    "misclassified",
    "balanced_accuracy",
    "precision",
    "recall",
    "f1",
    "mcc",
    "auc",
    "average_precision",
    "log_loss",
)
TARGET_METRICS = ("rmse", "mae", "r2", "accuracy", "misclassified", "f1", "mcc", "auc")  # as many as fit a line
# More than these would not fit a screen. The JSON has everything.
MOST_CLASSES = 20  # in a confusion matrix
MOST_TARGETS = 20
MOST_MATRICES = 3
MOST_FORECASTS = 24  # of a target at a horizon


def show_metrics(by_split: dict[str, Metrics]) -> None:
    """A column of metrics per split. The two baselines, the targets and the confusion are those of the last."""
    if not by_split:
        return
    split, last = list(by_split.items())[-1]
    of_split = f" ({split})" if len(by_split) > 1 else ""
    columns = dict(by_split)
    if "linear" in last:
        columns[f"linear{of_split}"] = last["linear"]
    # Beside the linear model's heading, there is no room to name the split again.
    if "forecast" not in last or last.get("accuracy") is not None:  # a series has the last value, below
        columns["baseline" if "linear" in last else f"baseline{of_split}"] = last["baseline"]
    rows = [[key, *(metrics.get(key) for metrics in columns.values())] for key in METRIC_ORDER if key in last]
    show_table(["", *columns], rows)
    if "forecast" in last:
        _show_forecast(last["forecast"], of_split)
    targets = last.get("targets")
    if not targets:
        _show_confusion(last, of_split)
        return
    _show_targets(targets, of_split)
    if len(targets) <= MOST_MATRICES:
        for name, metrics in targets.items():
            _show_confusion(metrics, f" of {name}{of_split}")


def _show_forecast(forecast: Metrics, of_split: str) -> None:
    entries = forecast["horizons"]
    titles = {"target": "target", "steps": "steps ahead", "rows": "rows", "rmse": "model", "linear": "linear"}
    titles |= {"last_value": "last value", "last_season": f"last season ({forecast['season']})"}
    keys = [key for key in titles if key in entries[0]]
    show("", f"RMSE of forecasts{of_split}")
    show_table([titles[key] for key in keys], [[entry[key] for key in keys] for entry in entries[:MOST_FORECASTS]])
    if len(entries) > MOST_FORECASTS:
        show(f"... and {len(entries) - MOST_FORECASTS:,} more, in the JSON.")
    if forecast["known_inputs"]:
        names = listing(map(repr, forecast["known_inputs"]))
        show(f"These scores take the future values of {names} as known.")


def _show_targets(targets: dict[str, Metrics], of_split: str) -> None:
    keys = [key for key in TARGET_METRICS if any(key in metrics for metrics in targets.values())]
    rows = [[name, *(metrics.get(key) for key in keys)] for name, metrics in targets.items()]
    show("")
    show_table([f"target{of_split}", *keys], rows[:MOST_TARGETS])
    if len(rows) > MOST_TARGETS:
        show(f"... and {len(rows) - MOST_TARGETS:,} more targets, in the JSON.")


def _show_confusion(metrics: Metrics, subject: str) -> None:
    classes = metrics.get("classes", ())
    if not 0 < len(classes) <= MOST_CLASSES:
        return
    show("", f"Confusion matrix{subject}: true down, predicted across")
    rows = [[label, *row] for label, row in zip(classes, metrics["confusion"], strict=True)]
    header_width = sum(len(label) + 2 for label in classes)  # two spaces part the columns
    if max(map(len, classes)) + header_width <= LINE_WIDTH:
        show_table(["", *classes], rows)
    else:
        show(*_numbered_matrix(classes, metrics["confusion"]))


def _numbered_matrix(classes: list[str], confusion: list[list[int]]) -> Iterator[str]:
    """For names too long to stand above their columns: numbers do, and the names follow their rows."""
    numbers = range(1, len(classes) + 1)
    widths = [len(str(max(number, *column))) for number, *column in zip(numbers, *confusion, strict=True)]

    def line(counts: Iterable[int]) -> str:
        return " ".join(f"{count or '.':>{width}}" for count, width in zip(counts, widths, strict=True))

    yield f"    {line(numbers)}"
    for number, label, row in zip(numbers, classes, confusion, strict=True):
        yield f"{number:2}  {line(row)}  {label}"
