"""All that one restart has come to. A checkpoint stores it, and recovery goes back to an earlier one."""

import array
import math
from dataclasses import dataclass, field, fields, replace
from typing import Any

import numpy as np

from nnrun.arrays import Array
from nnrun.events import Epoch, Recovery
from nnrun.results import Curves

HISTORY_COLUMNS = [column.name for column in fields(Epoch)][1:]


def numbers() -> "array.array[float]":
    return array.array("d")


@dataclass
class Snapshot:
    """A moment of training. Its arrays are never changed in place."""

    parameters: Array
    epoch: int = 0  # finished
    step: int = 0
    history_rows: int = 0
    moments: dict[str, Array] = field(default_factory=dict)  # the optimizer's arrays
    figures: dict[str, float] = field(default_factory=dict)  # and its numbers
    best: Array | None = None  # the parameters to keep, if not the last
    best_loss: float = math.inf
    best_epoch: int = 0
    mark_loss: float = math.inf  # the last loss that counted as an improvement
    mark_epoch: int = 0


@dataclass
class RestartState:
    restart: int  # from 1
    point: Snapshot
    good: Snapshot | None = None  # where recovery would go back to, if not the start
    history: "array.array[float]" = field(default_factory=numbers)  # rows of HISTORY_COLUMNS, NaN for none
    step_losses: "array.array[float]" = field(default_factory=numbers)
    recoveries: list[Recovery] = field(default_factory=list)
    seconds: float = 0.0
    # Once it has ended:
    stopped: str = ""
    loss: float = math.inf  # by which it is ranked
    diagnosis: str = ""
    metrics: dict[str, float] = field(default_factory=dict)

    @property
    def finished(self) -> bool:
        return self.stopped not in ("", "interrupted")

    @property
    def kept(self) -> Array:
        return self.point.parameters if self.point.best is None else self.point.best

    @property
    def kept_epoch(self) -> int:
        return self.point.epoch if self.point.best is None else self.point.best_epoch

    def copy(self) -> "RestartState":
        return replace(
            self, point=replace(self.point), history=self.history[:], step_losses=self.step_losses[:],
            recoveries=self.recoveries[:],
        )  # fmt: skip

    def outline(self) -> "RestartState":
        """Only what restarts.csv needs."""
        point = Snapshot(np.zeros(0), self.point.epoch, self.point.step)
        return replace(self, point=point, good=None, history=numbers(), step_losses=numbers())

    def curves(self) -> Curves:
        losses = np.array(self.step_losses) if self.step_losses else None
        return Curves(history_rows(self.history), self.recoveries, self.kept_epoch, losses)


def history_columns(history: "array.array[float]") -> dict[str, Array]:
    """The columns that hold anything, after the five that history.csv always has."""
    matrix = np.array(history).reshape(-1, len(HISTORY_COLUMNS))
    columns = dict(zip(HISTORY_COLUMNS, matrix.T, strict=True))
    columns |= {name: columns[name].astype(np.int64) for name in ("epoch", "step")}
    return {name: values for at, (name, values) in enumerate(columns.items()) if at < 5 or not np.isnan(values).all()}


def history_rows(history: "array.array[float]") -> list[dict[str, Any]]:
    columns = history_columns(history)
    lists = [[None if math.isnan(value) else value for value in values.tolist()] for values in columns.values()]
    return [dict(zip(columns, row, strict=True)) for row in zip(*lists, strict=True)]


def log_epoch(history: "array.array[float]", epoch: Epoch) -> None:
    history.extend([math.nan if value is None else value for value in vars(epoch).values()][1:])
