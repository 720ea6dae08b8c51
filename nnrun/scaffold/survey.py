"""Looks a table over: which columns to predict, which to leave out, and which give the answer away."""

import re
from collections.abc import Iterator, Sequence

import numpy as np

from nnrun.arrays import Array
from nnrun.data.cells import are_whole
from nnrun.data.inputs import why_left_out
from nnrun.data.table import Table, name_key
from nnrun.data.targets import is_class_column

CLASS_NAMES = ("class", "label", "category", "digit", "species")
TARGET_NAMES = ("target", "y", "outcome", "response", *CLASS_NAMES)
NEAR_COPY = 0.95  # the share of a target's variation that one input accounts for
SAMPLE_ROWS = 5000
FEWEST_OF_CLASS = 5  # in fewer rows, an input may match a class by chance
_ID_NAME = re.compile(r"(?i:(^|[\W_])(id|index|idx|key|row|no|nr|unnamed: \d+))$|[a-z]I[dD]$")


def guess_target(table: Table, ignored: Sequence[int]) -> int:
    """A column that is named like a target, else the last that could be an input."""
    columns = [column for column in range(len(table.names)) if column not in ignored] or [0]
    keys = [name_key(name) for name in table.names]
    named = [column for column in columns if keys[column] in TARGET_NAMES]
    if "x" in keys:  # then a `y` is a coordinate, unless it comes last
        named = [column for column in named if keys[column] != "y"]
    if named and table.format != "arff":
        return named[-1]
    return next((column for column in reversed(columns) if not reason_to_leave_out(table, column)), columns[-1])


def is_coded_class(table: Table, column: int) -> bool:
    """A number column whose name and values say that it holds classes."""
    values = np.unique(table.cells[:, column])
    whole = np.array_equal(values, values.round(), equal_nan=True)
    small = 2 <= len(values) <= min(50, table.rows / 4)
    return name_key(table.names[column]) in CLASS_NAMES and whole and small and not is_class_column(table, column)


def reason_to_leave_out(table: Table, column: int) -> str | None:
    values = table.cells[:, column]
    known = values[~np.isnan(values)]
    if not len(known):
        return "empty"
    if known.min() == known.max() and (column not in table.levels or len(known) == len(values)):
        return "the same in every row"
    return (
        "a different whole number in each row: an id" if _is_id(table, column, known) else why_left_out(table, column)
    )


def _is_id(table: Table, column: int, known: Array) -> bool:
    """By its name or, where it has none, by counting the rows."""
    if table.kinds[column] != "number" or len(known) < 10 or not are_whole(known):
        return False
    if _ID_NAME.search(table.names[column].strip()):
        return len(np.unique(known)) > 0.9 * len(known)
    is_unnamed = table.names[column] == f"c{column + 1}"
    return is_unnamed and len(table.names) > 2 and known[0] in (0, 1) and bool((np.diff(known) == 1).all())


def _explained(groups: Array, values: Array) -> float:
    """The share of the values' variance that their group accounts for, less what so many groups would by chance."""
    groups = np.unique(groups, return_inverse=True)[1]
    counts = np.bincount(groups)
    within = ((values - (np.bincount(groups, values) / counts)[groups]) ** 2).sum() / max(len(values) - len(counts), 1)
    return 1 - within / values.var(ddof=1) if len(counts) < len(values) / 2 else 0.0


def _agreement(table: Table, sample: Array, column: int, target: int, is_class: bool) -> float:
    x, y = sample[:, [column, target]][~np.isnan(sample[:, [column, target]]).any(axis=1)].T.astype(np.float64)
    if len(x) < max(10, len(sample) / 2) or x.min() == x.max() or y.min() == y.max():
        return 0.0
    classes, counts = np.unique(y, return_counts=True)
    if is_class and len(y) - counts.max() < FEWEST_OF_CLASS:
        return 0.0
    if column in table.levels and is_class:
        return min(_explained(x, (y == label) * 1.0) for label in classes[np.argsort(-counts)[:3]])
    if column in table.levels or is_class:
        return _explained(y, x) if is_class else _explained(x, y)
    return float(np.corrcoef(x / np.abs(x).max(), y / np.abs(y).max())[0, 1] ** 2)


def near_copies(table: Table, inputs: Sequence[int], targets: Sequence[int], classes: Sequence[int]) -> list[str]:
    """A warning for each input that nearly gives a target away."""
    sample = table.cells[:: max(table.rows // SAMPLE_ROWS, 1)].astype(np.float64)
    with np.errstate(all="ignore"):
        return [
            f"'{table.names[column]}' nearly copies the target '{table.names[target]}'. "
            "If it will not be known when you predict, add it to `ignore`."
            for target, column in _suspects(table, sample, inputs, targets)
            if _agreement(table, sample, column, target, target in classes) >= NEAR_COPY
        ]


def _suspects(table: Table, sample: Array, inputs: Sequence[int], targets: Sequence[int]) -> Iterator[tuple[int, int]]:
    """The pairs of a target and an input that are worth a closer look. One product finds them, however many."""
    means = np.nan_to_num(sample).sum(axis=0) / (~np.isnan(sample)).sum(axis=0)
    centred = np.nan_to_num(sample - means)
    closeness = np.nan_to_num(np.abs(centred[:, targets].T @ centred) / np.linalg.norm(centred, axis=0))
    text = [column for column in inputs if column in table.levels][:100]  # the order of their codes means nothing
    for target, own in zip(targets, closeness[:, inputs], strict=True):
        closest = (inputs[at] for at in np.argsort(-own)[:30])
        yield from ((target, column) for column in sorted({*closest, *text}))
