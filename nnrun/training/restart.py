"""Trains one network from one start."""

import importlib
import math
from dataclasses import replace
from typing import Protocol

import numpy as np

from nnrun.analysis.metrics import Metrics, measure, scalars
from nnrun.network.threads import HaltedError
from nnrun.training.course import Course, DivergedError
from nnrun.training.problem import Problem
from nnrun.training.state import HISTORY_COLUMNS, Point, State
from nnrun.training.watcher import Watcher

# Module and class. Each is imported when it is used, since SciPy is slow to import.
OPTIMIZERS = {
    "sgd": ("descent", "Descent"),
    "adam": ("descent", "Descent"),
    "rmsprop": ("descent", "Descent"),
    "lbfgs": ("lbfgs", "Lbfgs"),
    "lm": ("lm", "LevenbergMarquardt"),
}


class Optimizer(Protocol):
    def __init__(self, course: Course) -> None: ...

    def run(self) -> str:
        """Train from the course's point until something stops it, and say what."""

    def point(self) -> Point:
        """The last whole step, even after a halt in the middle of one."""


def optimizer_class(name: str) -> type[Optimizer]:
    module, attribute = OPTIMIZERS[name]
    return getattr(importlib.import_module(f"nnrun.training.{module}"), attribute)  # type: ignore[no-any-return]


def train_restart(problem: Problem, start: int | State, watcher: Watcher, threads: int) -> State:
    """`start` is the restart's number, from 1, or its state in a checkpoint."""
    if isinstance(start, int):
        start = State(start, Point(problem.start_values(start - 1)))
    state = replace(start.copy(), stopped="")
    with np.errstate(all="ignore"):  # a blown-up network is dealt with, not warned of
        course = Course(problem, state, watcher, threads)
        optimizer = optimizer_class(problem.recipe.optimizer)(course)
        try:
            state.stopped = optimizer.run()
        except HaltedError:
            state.stopped = "interrupted"
        except DivergedError as error:
            state.stopped, state.diagnosis = "diverged", str(error)
        state.point = optimizer.point()
        if state.finished:
            state.good, state.point = None, replace(state.point, moments={})
        if state.stopped != "diverged":
            _assess(course, state)
    return state


def _assess(course: Course, state: State) -> None:
    """Find the loss by which the restart ranks and, if it is one of several, its metrics."""
    problem, point = course.problem, state.point
    last = dict(zip(HISTORY_COLUMNS, state.history[-len(HISTORY_COLUMNS) :], strict=False))
    ranking = "validation_loss" if "validation" in problem.splits else "loss"
    loss = last.get(ranking, math.nan) if point.best is None else point.best_loss
    state.loss = math.inf if math.isnan(loss) else loss
    if problem.recipe.restarts > 1 and state.finished:
        course.workspace.parameters[:] = state.kept
        course.workspace.ignore_halt()
        for name, split in problem.splits.items():
            state.metrics |= split_columns(name, measure(problem.blank_model, course.outputs(name)[1], split.truth))


def split_columns(split: str, metrics: Metrics) -> dict[str, float]:
    """A split's metrics under their names in restarts.csv."""
    return {key if split == "train" else f"{split}_{key}": value for key, value in scalars(metrics).items()}
