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
from nnrun.training.restart import optimizer_class, train_restart
from nnrun.training.state import State, history_rows
from nnrun.training.tuning import tune_l2
from nnrun.training.watcher import Watcher
from nnrun.training.workers import Workers, spread_tasks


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


def fit(
    problem: Problem,
    workers: Workers,
    watcher: Watcher,
    ledger: Ledger,
    changed: Callable[[], None] = lambda: None,
) -> None:
    """Train what `ledger` lacks, and note it there."""
    recipe = problem.recipe
    optimizer_class(recipe.optimizer)
    problem.warm_up()
    began = time.monotonic() - ledger.seconds
    if recipe.l2 is None and recipe.optimizer != "lm":
        watcher.deadline = began + (recipe.stop.seconds or np.inf) / 3
        l2 = tune_l2(problem, workers, watcher) if ledger.l2 is None else ledger.l2
        ledger.l2 = None if watcher.halt else l2
        problem = problem.with_l2(l2)
    watcher.deadline = began + (recipe.stop.seconds or np.inf)
    leaders = [state for state in ledger.kept(recipe.restarts) if state.finished]

    def receive(index: int, state: State, apart: bool) -> None:
        if apart and watcher.callbacks:
            for event in (
                *state.recoveries,
                *(Epoch(state.restart, **row) for row in history_rows(state.history)),
            ):
                watcher.emit(event)
        ledger.states[state.restart] = state
        if state.finished and state.stopped != "diverged":
            leaders.append(state)
            leaders.sort(key=lambda leader: (leader.loss, leader.restart))
            for beaten in leaders[recipe.keep :]:
                ledger.states[beaten.restart] = beaten.outline()
            del leaders[recipe.keep :]
        if state.finished and recipe.restarts > 1:
            watcher.emit(RestartEnd(state.restart, state.stopped, state.loss))
        ledger.seconds = time.monotonic() - began
        changed()

    known = [ledger.states.get(restart, restart) for restart in range(1, recipe.restarts + 1)]
    starts = [
        start.restart if isinstance(start, State) and recipe.optimizer == "lbfgs" else start  # SciPy keeps its memory
        for start in known
        if isinstance(start, int) or not start.finished
    ]
    spread_tasks(train_restart, problem, starts, workers, watcher, receive, recipe.optimizer in SECOND_ORDER)
    ledger.seconds = time.monotonic() - began


def make_model(problem: Problem, ledger: Ledger) -> Model:
    kept = ledger.kept(problem.recipe.keep)
    if not kept:
        which = "Every restart" if len(ledger.states) > 1 else "Training"
        diagnosis = next((state.diagnosis for state in ledger.ranked() if state.diagnosis), "it was stopped too soon.")
        raise TrainingError(f"{which} failed: {diagnosis}")
    return problem.model(np.array([state.kept for state in kept], problem.program.dtype))
