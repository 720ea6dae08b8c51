"""Looks a table over: which columns to predict, which to leave out, and which give the answer away."""

import re
from collections.abc import Iterator, Sequence

import numpy as np

from nnrun.config.references import Choices
from nnrun.data import cells
from nnrun.data.cells import Array
from nnrun.data.inputs import why_left_out
from nnrun.data.table import Table, name_key
from nnrun.data.targets import is_class_column
from nnrun.errors import ConfigError, DataError

CLASS_NAMES = ("class", "label", "category", "digit", "species")
TARGET_NAMES = ("target", "y", "outcome", "response", *CLASS_NAMES)
NEAR_COPY = 0.95  # the share of a target's variation that one input accounts for
SAMPLE_ROWS = 5000
_ID_NAME = re.compile(r"(?i:(^|[\W_])(id|index|idx|key|row|no|nr|unnamed: \d+))$|[a-z]I[dD]$")


def pick_columns(table: Table, words: Sequence[str], option: str) -> list[int]:
    """On the command line a number is a position, unless a column has it as its name."""

    def complain(_: int, message: str) -> None:
        raise ConfigError(f"{option}: {message}")

    choices = Choices.of_columns(table.names, table.source)
    words = [part for word in words for part in ([word] if choices.named(word) else word.split(","))]
    references = [
        int(word) if word.isdecimal() and len(word) < 18 and not choices.named(word) else word for word in words
    ]
    return list(choices.pick(references, complain).tolist())


def guess_target(table: Table, ignored: Sequence[int]) -> int:
    columns = [column for column in range(len(table.names)) if column not in ignored] or [0]
    named = [column for column in columns if name_key(table.names[column]) in TARGET_NAMES and table.format != "arff"]
    usable = (column for column in reversed(columns) if not reason_to_leave_out(table, column))
    return named[-1] if (named and named[-1] not in (1, 2)) or named == columns[-1:] else next(usable, columns[-1])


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
    if table.kinds[column] == "number" and len(known) >= 10 and (known[:10] == known[:10].round()).all():
        counts_rows = (np.diff(known) == 1).all() and known[0] in (0, 1) and table.names[column] == f"c{column + 1}"
        named = _ID_NAME.search(table.names[column].strip()) and len(np.unique(known)) > 0.9 * len(known)
        if named or (counts_rows and len(table.names) > 2):
            return "a different whole number in each row: an id"
    return why_left_out(table, column)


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
    if column in table.levels and is_class:
        classes, counts = np.unique(y, return_counts=True)
        return min(_explained(x, (y == label) * 1.0) for label in classes[np.argsort(-counts)[:3]])
    if column in table.levels or is_class:
        return _explained(y, x) if is_class else _explained(x, y)
    return float(np.corrcoef(x / np.abs(x).max(), y / np.abs(y).max())[0, 1] ** 2)


def near_copies(table: Table, inputs: Sequence[int], targets: Sequence[int], classes: Sequence[int]) -> Iterator[str]:
    sample = table.cells[:: max(table.rows // SAMPLE_ROWS, 1)].astype(np.float64)
    with np.errstate(all="ignore"):
        for target in targets:
            # One product finds the number columns worth a closer look, however many there are.
            centred = np.nan_to_num(sample - np.nan_to_num(sample).sum(axis=0) / (~np.isnan(sample)).sum(axis=0))
            closeness = np.abs(centred[:, target] @ centred) / np.linalg.norm(centred, axis=0)
            suspects = {*np.argsort(-np.nan_to_num(closeness))[:30].tolist(), *list(table.levels)[:100]}
            for column in (column for column in inputs if column in suspects):
                if _agreement(table, sample, column, target, target in classes) >= NEAR_COPY:
                    yield (
                        f"'{table.names[column]}' nearly copies the target '{table.names[target]}'. "
                        "If it will not be known when you predict, add it to `ignore`."
                    )


def count_inputs(table: Table, inputs: Sequence[int]) -> int:
    for column in inputs:
        if column in table.faults:
            raise DataError(f"{table.faults[column]} Or leave the column out with --ignore.")
    return sum(len(cells.categories_in(table, column)) if column in table.levels else 1 for column in inputs)
