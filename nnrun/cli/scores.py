"""Prints metrics, for `train` and `evaluate`."""

from collections.abc import Iterable, Iterator
from typing import Any

from nnrun.cli.terminal import show, show_table

Metrics = dict[str, Any]
SHOWN = ("rows", "loss", "rmse", "mae", "mse", "r2", "correct_rate", "accuracy", "misclassified", "mcc", "auc")
MOST_CLASSES = 20
MOST_TARGETS = 20
MOST_MATRICES = 3
LINE_WIDTH = 80


def show_scores(by_split: dict[str, Metrics]) -> None:
    """The baseline, the targets and the confusion matrix are those of the last split."""
    if not by_split:
        return None
    split, last = list(by_split.items())[-1]
    of_split = f" ({split})" if len(by_split) > 1 else ""
    columns = by_split | {f"baseline{of_split}": last["baseline"]}
    show_table(["", *columns], ([key, *(own.get(key) for own in columns.values())] for key in SHOWN if key in last))
    targets = last.get("targets")
    if not targets:
        return _show_confusion(last, of_split)
    _show_targets(targets, of_split)
    if len(targets) <= MOST_MATRICES:
        for name, own in targets.items():
            _show_confusion(own, f" of {name}{of_split}")
    return None


def _show_targets(targets: dict[str, Metrics], of_split: str) -> None:
    keys = [key for key in SHOWN if key != "mse" and any(key in own for own in targets.values())]
    rows = [[name, *(own.get(key) for key in keys)] for name, own in targets.items()]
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
    if sum(len(label) + 2 for label in classes) + max(map(len, classes)) <= LINE_WIDTH:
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
