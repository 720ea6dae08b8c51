"""Prints metrics, for `train` and `evaluate`."""

from typing import Any

from nnrun.cli.terminal import show, show_table

SHOWN = (
    "rows",
    "loss",
    "rmse",
    "mae",
    "mse",
    "r2",
    "correct_rate",
    "accuracy",
    "misclassified",
    "mcc",
    "auc",
)
MOST_CLASSES = 20
MOST_TARGETS = 20


def show_scores(by_split: dict[str, dict[str, Any]]) -> None:
    """The baseline, the targets and the confusion matrix are those of the last split."""
    if not by_split:
        return
    last_name, last = list(by_split.items())[-1]
    columns = by_split | {"baseline" + f" ({last_name})" * (len(by_split) > 1): last["baseline"]}
    show_table(["", *columns], ([key, *(own.get(key) for own in columns.values())] for key in SHOWN if key in last))
    targets = last.get("targets", {})
    if targets:
        keys = [key for key in SHOWN if any(key in own for own in targets.values())]
        show("")
        rows = [[name, *(own.get(key) for key in keys)] for name, own in targets.items()]
        show_table([f"target ({last_name})", *keys], rows[:MOST_TARGETS])
        show(*[f"... and {len(rows) - MOST_TARGETS:,} more targets, in the JSON."] * (len(rows) > MOST_TARGETS))
    for name, own in (targets if len(targets) <= 3 else {}).items() if targets else [("", last)]:
        if 0 < len(own.get("classes", ())) <= MOST_CLASSES:
            show("", f"Confusion matrix{f' of {name}' * bool(name)} ({last_name}): true down, predicted across")
            show_table(
                ["", *own["classes"]],
                ([label, *row] for label, row in zip(own["classes"], own["confusion"], strict=True)),
            )
