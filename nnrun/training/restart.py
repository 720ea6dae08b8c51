"""Trains one network from one start."""

import importlib
import math
from dataclasses import replace
from typing import Protocol

import numpy as np

from nnrun.engine.runtime.threads import StoppedError
from nnrun.scoring.metrics import Metrics, measure, scalars
from nnrun.training.event_bus import EventBus
from nnrun.training.loop import DivergedError, TrainingLoop
from nnrun.training.setup import TrainingSetup
from nnrun.training.state import HISTORY_COLUMNS, RestartState, Snapshot

# Module and class. Each is imported when it is used, since SciPy is slow to import.
OPTIMIZERS = {
    "sgd": ("gradient_descent", "GradientDescent"),
    "adam": ("gradient_descent", "GradientDescent"),
    "rmsprop": ("gradient_descent", "GradientDescent"),
    "lbfgs": ("lbfgs", "Lbfgs"),
    "lm": ("lm", "LevenbergMarquardt"),
}


class Optimizer(Protocol):
    def __init__(self, loop: TrainingLoop) -> None: ...

    def run(self) -> str:
        """Train from the course's point until something stops it, and say what."""

    def point(self) -> Snapshot:
        """The last whole step, even after a halt in the middle of one."""


def optimizer_class(name: str) -> type[Optimizer]:
    module, attribute = OPTIMIZERS[name]
    return getattr(importlib.import_module(f"nnrun.training.optimizers.{module}"), attribute)  # type: ignore[no-any-return]


def train_restart(setup: TrainingSetup, start: int | RestartState, bus: EventBus, threads: int) -> RestartState:
    """`start` is the restart's number, from 1, or its state in a checkpoint."""
    if isinstance(start, int):
        start = RestartState(start, Snapshot(setup.start_values(start - 1)))
    state = replace(start.copy(), stopped="")
    with np.errstate(all="ignore"):  # a blown-up network is dealt with, not warned of
        loop = TrainingLoop(setup, state, bus, threads)
        optimizer = optimizer_class(setup.settings.optimizer)(loop)
        try:
            state.stopped = optimizer.run()
        except StoppedError:
            state.stopped = "interrupted"
        except DivergedError as error:
            state.stopped, state.diagnosis = "diverged", str(error)
        state.point = optimizer.point()
        if state.finished:
            state.good, state.point = None, replace(state.point, moments={})
        if state.stopped != "diverged":
            _assess(loop, state)
    return state


def _assess(loop: TrainingLoop, state: RestartState) -> None:
    """Find the loss by which the restart ranks and, if it is one of several, its metrics."""
    setup, point = loop.setup, state.point
    last = dict(zip(HISTORY_COLUMNS, state.history[-len(HISTORY_COLUMNS) :], strict=False))
    ranking = "validation_loss" if "validation" in setup.splits else "loss"
    loss = last.get(ranking, math.nan) if point.best is None else point.best_loss
    state.loss = math.inf if math.isnan(loss) else loss
    if setup.settings.restarts > 1 and state.finished:
        loop.workspace.parameters[:] = state.kept
        loop.workspace.ignore_stop_flag()
        for name, split in setup.splits.items():
            state.metrics |= split_columns(name, measure(setup.blank_model, loop.outputs(name)[1], split.truth))


def split_columns(split: str, metrics: Metrics) -> dict[str, float]:
    """A split's metrics under their names in restarts.csv."""
    return {key if split == "train" else f"{split}_{key}": value for key, value in scalars(metrics).items()}
