"""Runs a problem's restarts, ranks them and makes the model."""

import time
from collections.abc import Callable
from dataclasses import dataclass, field

import numpy as np

from nnrun.config.schema import SECOND_ORDER
from nnrun.errors import TrainingError
from nnrun.events import Epoch, RestartEnd
from nnrun.model import Model
from nnrun.training.problem import Problem
from nnrun.training.recipe import Recipe
from nnrun.training.restart import optimizer_class, train_restart
from nnrun.training.state import State, history_rows
from nnrun.training.tuning import tune_l2
from nnrun.training.watcher import Watcher
from nnrun.training.workers import Workers, spread_tasks

TUNING_SHARE = 1 / 3  # of `stop.seconds`


@dataclass
class Ledger:
    """How far a run has come: what a checkpoint holds."""

    states: dict[int, State] = field(default_factory=dict)  # by restart
    l2: float | None = None  # once trial runs have chosen it
    seconds: float = 0.0

    def ranked(self) -> list[State]:
        """Best first; those that diverged last."""
        return sorted(self.states.values(), key=lambda state: (state.stopped == "diverged", state.loss, state.restart))

    def kept(self, keep: int) -> list[State]:
        usable = [state for state in self.ranked() if state.stopped != "diverged" and np.isfinite(state.kept).all()]
        return [state for state in usable if len(state.kept) or len(state.history)][:keep]

    def has_finished(self, restarts: int) -> bool:
        return sum(state.finished for state in self.states.values()) == restarts


def fit(
    problem: Problem,
    workers: Workers,
    watcher: Watcher,
    ledger: Ledger,
    changed: Callable[[], None] = lambda: None,
) -> None:
    """Train what `ledger` lacks, and note it there."""
    recipe = problem.recipe
    optimizer_class(recipe.optimizer)  # its import is not to be timed as training
    problem.warm_up()
    began = time.monotonic() - ledger.seconds
    seconds = recipe.stop.seconds or np.inf
    if recipe.l2 is None and recipe.optimizer != "lm":
        if ledger.l2 is None:
            watcher.deadline = began + seconds * TUNING_SHARE
            l2 = tune_l2(problem, workers, watcher)
            if watcher.halt:
                return
            ledger.l2 = l2
        problem = problem.with_l2(ledger.l2)
    watcher.deadline = began + seconds
    leaders = [state for state in ledger.kept(recipe.restarts) if state.finished]

    def receive(index: int, state: State) -> None:
        if workers.cluster and watcher.callbacks:  # local processes serve only runs that nobody monitors
            _replay(state, watcher)
        ledger.states[state.restart] = state
        if state.finished and state.stopped != "diverged":
            leaders.append(state)
            _trim(leaders, recipe.keep, ledger)
        if state.finished and recipe.restarts > 1:
            watcher.emit(RestartEnd(state.restart, state.stopped, state.loss))
        ledger.seconds = time.monotonic() - began
        changed()

    starts = _starts_left(ledger, recipe)
    spread_tasks(train_restart, problem, starts, workers, watcher, receive, recipe.optimizer in SECOND_ORDER)
    ledger.seconds = time.monotonic() - began


def _starts_left(ledger: Ledger, recipe: Recipe) -> list[int | State]:
    """For each restart that has not finished: its state if it can go on from there, else its number."""
    starts: list[int | State] = []
    for restart in range(1, recipe.restarts + 1):
        state = ledger.states.get(restart)
        if state is None or not state.finished:
            can_go_on = recipe.optimizer != "lbfgs"  # SciPy keeps that one's memory to itself
            starts.append(state if state and can_go_on else restart)
    return starts


def _replay(state: State, watcher: Watcher) -> None:
    """Tell the callbacks of a restart that ran out of their sight."""
    for recovery in state.recoveries:
        watcher.emit(recovery)
    for row in history_rows(state.history):
        watcher.emit(Epoch(state.restart, **row))


def _trim(leaders: list[State], keep: int, ledger: Ledger) -> None:
    """Drop the parameters of the restarts that can no longer be among the best."""
    leaders.sort(key=lambda leader: (leader.loss, leader.restart))
    for beaten in leaders[keep:]:
        ledger.states[beaten.restart] = beaten.outline()
    del leaders[keep:]


def make_model(problem: Problem, ledger: Ledger) -> Model:
    kept = ledger.kept(problem.recipe.keep)
    if not kept:
        which = "Every restart" if len(ledger.states) > 1 else "Training"
        diagnosis = next((state.diagnosis for state in ledger.ranked() if state.diagnosis), "it was stopped too soon.")
        raise TrainingError(f"{which} failed: {diagnosis}")
    return problem.model(np.array([state.kept for state in kept], problem.program.dtype))
