"""The per-epoch record of one restart, as history.csv gives it.

It is one flat array of doubles, row after row, with NaN for "not measured". A run may have millions of epochs, and
this form is cheap to append to, to copy and to store.
"""

import array
import math
from collections.abc import Iterable
from dataclasses import fields
from typing import Any, TypeAlias

import numpy as np

from nnrun.arrays import Array
from nnrun.events import Epoch

Series: TypeAlias = "array.array[float]"

HISTORY_COLUMNS = [column.name for column in fields(Epoch) if column.name != "restart"]
ALWAYS_WRITTEN = ("epoch", "step", "seconds", "learning_rate", "loss")


def empty_series() -> Series:
    return array.array("d")


def log_epoch(history: Series, epoch: Epoch) -> None:
    _, *values = vars(epoch).values()  # the first is the restart
    log_row(history, values)


def log_row(history: Series, values: Iterable[float | None]) -> None:
    """A value for each of HISTORY_COLUMNS."""
    history.fromlist([math.nan if value is None else value for value in values])


def logged_value(history: Series, column: str, row: int = -1) -> float:
    """`row` counts back from the end, so -1 is the latest. NaN if the history is shorter."""
    index = row * len(HISTORY_COLUMNS) + HISTORY_COLUMNS.index(column)
    return history[index] if -index <= len(history) else math.nan


def truncate_history(history: Series, rows: int) -> None:
    del history[rows * len(HISTORY_COLUMNS) :]


def history_columns(history: Series) -> dict[str, Array]:
    """By name, without the optional columns that hold nothing."""
    matrix = np.array(history).reshape(-1, len(HISTORY_COLUMNS))
    columns = dict(zip(HISTORY_COLUMNS, matrix.T, strict=True))
    for name in ("epoch", "step"):
        columns[name] = columns[name].astype(np.int64)
    return {name: values for name, values in columns.items() if name in ALWAYS_WRITTEN or not np.isnan(values).all()}


def history_rows(history: Series) -> list[dict[str, Any]]:
    """A dict per epoch, with None for "not measured"."""
    columns = history_columns(history)
    lists = [[None if math.isnan(value) else value for value in values.tolist()] for values in columns.values()]
    return [dict(zip(columns, row, strict=True)) for row in zip(*lists, strict=True)]
