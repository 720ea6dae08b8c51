"""Writes the config."""

import json
import re
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from nnrun.config.references import as_ranges
from nnrun.data.table import Table
from nnrun.data.targets import classes_of, is_class_column
from nnrun.errors import ConfigError, DataError, counted, listing
from nnrun.files import relative_path
from nnrun.starter import survey
from nnrun.text import printable
from nnrun.training.defaults import suggested_layers

TEST_SHARE = 0.2
LEAST_ROWS_TO_TEST = 10
MOST_NAMED = 12  # more columns than this are written as ranges of positions


def _scalar(text: str) -> str:
    plain = re.fullmatch(r"[A-Za-z_./][\w./-]*", text, re.ASCII) and text.lower() not in (
        "null",
        "none",
        "no",
        "yes",
        "on",
        "off",
        "true",
        "false",
        "y",
        "n",
    )
    return text if plain or text == "y" else printable(json.dumps(text, ensure_ascii=False))


def _columns(table: Table, columns: Sequence[int]) -> str:
    many = len(columns) > MOST_NAMED
    words = map(str, as_ranges(np.array(columns))) if many else (_scalar(table.names[column]) for column in columns)
    return f"[{', '.join(words)}]"


def draft_config(table: Table, data: Path, out: Path, targets: list[int], ignored: list[int]) -> tuple[str, list[str]]:
    """The config's text, and what to tell the user."""
    if both := set(targets) & set(ignored):
        raise ConfigError(f"'{table.names[min(both)]}' is both a --target and an --ignore. Choose one.")
    labelled = table.take(~np.isnan(table.cells[:, targets]).any(axis=1))
    if labelled.rows < 2:
        raise DataError(
            f"{table.source}: fewer than 2 rows have a value for '{table.names[targets[0]]}'. Choose another target."
        )
    survey.count_inputs(table, targets)
    coded = [column for column in targets if survey.is_coded_class(labelled, column)]
    classes = {
        column: classes_of(labelled, column)
        for column in targets
        if column in coded or is_class_column(labelled, column)
    }
    others = sorted(set(range(len(table.names))) - {*targets, *ignored})
    reasons = dict.fromkeys(ignored, "as asked")
    reasons |= {column: reason for column in others if (reason := survey.reason_to_leave_out(labelled, column))}
    inputs = [column for column in others if column not in reasons]
    if not inputs:
        raise DataError(f"{table.source}: no column is left to predict from. Check the file's separator and --ignore.")
    warnings = list(survey.near_copies(labelled, inputs, targets, list(classes)))
    width = survey.count_inputs(labelled, inputs)
    lines = [
        f"# {counted(labelled.rows, 'row')}, {counted(len(inputs), 'input column')}. Train it with: nnrun train {printable(out.name)}",
        *(f"# Warning: {printable(warning)}" for warning in warnings),
        f"name: {_scalar(data.name.partition('.')[0].strip() or 'network')}",
        "",
        "data:",
        f"  train: {_scalar(relative_path(data, out.parent))}",
        f"  targets: {_columns(table, targets)}  # {_describe_targets(targets, classes)}",
        *([f"  categorical: {_columns(table, coded)}  # these numbers stand for classes"] if coded else []),
        *_ignore_lines(table, reasons),
        f"  {'# ' * (labelled.rows < LEAST_ROWS_TO_TEST)}test: {TEST_SHARE}  # held out, only to report an honest score",
        *(
            ["  # split: ordered  # to test on the last rows, if you will predict later dates"]
            * any(table.kinds[at] == "date" for at in inputs)
        ),
        "",
        "layers:",
        *(
            f"  - {{neurons: {neurons}, transfer: {transfer}}}"
            for neurons, transfer in suggested_layers(labelled.rows, width, _outputs(targets, classes), bool(classes))
        ),
        f"  - {{neurons: {_outputs(targets, classes)}}}  # the output layer",
        "",
        "# With no `training` section, nnrun chooses the optimizer, the penalty and the restarts, and says what it chose.",
    ]
    by_reason: dict[str, list[str]] = {}
    for column, reason in reasons.items():
        by_reason.setdefault(reason, []).append(table.names[column])
    told = [f"Left out {listing(names)} ({reason})." for reason, names in by_reason.items()]
    return "\n".join(lines) + "\n", [*told, *(f"Warning: {warning}" for warning in warnings)]


def _outputs(targets: list[int], classes: dict[int, Sequence[object]]) -> int:
    return sum(len(classes[column]) if len(classes.get(column, ())) > 2 else 1 for column in targets)


def _describe_targets(targets: list[int], classes: dict[int, Sequence[object]]) -> str:
    if len(targets) > 1:
        return f"{len(targets) - len(classes)} with numbers, {len(classes)} with classes"
    return (
        f"{len(classes[targets[0]])} classes"
        if classes
        else "a number; if it stands for classes, list it in `categorical` too"
    )


def _ignore_lines(table: Table, reasons: dict[int, str]) -> list[str]:
    if len(reasons) > MOST_NAMED:
        return [f"  ignore: {_columns(table, sorted(reasons))}  # {listing(dict.fromkeys(reasons.values()), 3)}"]
    items = [f"    - {_scalar(table.names[column])}  # {reasons[column]}" for column in sorted(reasons)]
    return ["  ignore:", *items] if items else []
