"""Trains one network from one set of start values."""

import importlib
import math
from dataclasses import replace
from typing import Protocol

import numpy as np

from nnrun.engine.runtime.threads import StoppedError
from nnrun.formulas.optimizers import FULL_BATCH_OPTIMIZERS, STEP_OPTIMIZERS
from nnrun.scoring.metrics import Metrics, measure, scalar_metrics
from nnrun.training.event_bus import EventBus
from nnrun.training.history import logged_value
from nnrun.training.loop import DivergedError, TrainingLoop
from nnrun.training.optimizers.gradient_descent import GradientDescent
from nnrun.training.setup import TrainingSetup
from nnrun.training.state import RestartState, Snapshot


class Solver(Protocol):
    """The Python side of an optimizer."""

    def __init__(self, loop: TrainingLoop) -> None: ...

    def run(self) -> str:
        """Train from the loop's state until something stops it, and say what, as summary.json does."""

    def snapshot(self) -> Snapshot:
        """As of the last whole step, even after a stop in the middle of one."""


def solver_class(optimizer: str) -> type[Solver]:
    if optimizer in STEP_OPTIMIZERS:
        return GradientDescent
    module, _, name = FULL_BATCH_OPTIMIZERS[optimizer].solver.partition(":")
    found: type[Solver] = getattr(importlib.import_module(f"nnrun.training.optimizers.{module}"), name)
    return found


def train_restart(setup: TrainingSetup, start: int | RestartState, bus: EventBus, threads: int) -> RestartState:
    """`start` is the restart's number, from 1, or its state in a checkpoint."""
    if isinstance(start, int):
        start = RestartState(start, Snapshot(setup.start_values(start - 1)))
    state = replace(start.copy(), stopped="")
    with np.errstate(all="ignore"):  # a blown-up network is dealt with, not warned of
        loop = TrainingLoop(setup, state, bus, threads)
        solver = solver_class(setup.settings.optimizer)(loop)
        try:
            state.stopped = solver.run()
        except StoppedError:
            state.stopped = "interrupted"
        except DivergedError as error:
            state.stopped = "diverged"
            state.diagnosis = str(error)
        state.latest = solver.snapshot()
        if state.finished:  # it will never resume
            state.last_good = None
            state.latest = replace(state.latest, moments={})
        if not state.diverged:
            state.loss = _ranking_loss(setup, state)
            if state.finished and setup.settings.restarts > 1:  # a lone restart's metrics are the model's
                state.metrics = _metrics(loop)
    return state


def _ranking_loss(setup: TrainingSetup, state: RestartState) -> float:
    if state.latest.best is None:
        loss = logged_value(state.history, "validation_loss" if "validation" in setup.splits else "loss")
    else:
        loss = state.latest.best_loss
    return math.inf if math.isnan(loss) else loss


def _metrics(loop: TrainingLoop) -> dict[str, float]:
    loop.workspace.parameters[:] = loop.state.kept
    loop.workspace.ignore_stop_flag()
    columns: dict[str, float] = {}
    for name, split in loop.setup.splits.items():
        _, outputs = loop.evaluator.loss_and_outputs(name)
        columns |= split_columns(name, measure(loop.setup.untrained_model, outputs, split.truth))
    return columns


def split_columns(split: str, metrics: Metrics) -> dict[str, float]:
    """A split's metrics under their names in restarts.csv."""
    prefix = "" if split == "train" else f"{split}_"
    return {prefix + name: value for name, value in scalar_metrics(metrics).items()}
