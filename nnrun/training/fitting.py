"""Runs a problem's restarts, ranks them and makes the model."""

import time
from collections.abc import Callable
from dataclasses import dataclass, field

import numpy as np

from nnrun.errors import TrainingError
from nnrun.events import Epoch, RestartEnd
from nnrun.formulas.optimizers import FULL_BATCH_OPTIMIZERS
from nnrun.model import Model
from nnrun.training.event_bus import EventBus
from nnrun.training.parallel.workers import Workers, spread_tasks
from nnrun.training.restart import optimizer_class, train_restart
from nnrun.training.settings import ResolvedSettings
from nnrun.training.setup import TrainingSetup
from nnrun.training.state import RestartState, history_rows
from nnrun.training.tuning import tune_l2

TUNING_SHARE = 1 / 3  # of `stop.seconds`


@dataclass
class RunState:
    """How far a run has come: what a checkpoint holds."""

    states: dict[int, RestartState] = field(default_factory=dict)  # by restart
    l2: float | None = None  # once trial runs have chosen it
    seconds: float = 0.0

    def ranked(self) -> list[RestartState]:
        """Best first; those that diverged last."""
        return sorted(self.states.values(), key=lambda state: (state.stopped == "diverged", state.loss, state.restart))

    def kept(self, keep: int) -> list[RestartState]:
        usable = [state for state in self.ranked() if state.stopped != "diverged" and np.isfinite(state.kept).all()]
        return [state for state in usable if len(state.kept) or len(state.history)][:keep]

    def has_finished(self, restarts: int) -> bool:
        return sum(state.finished for state in self.states.values()) == restarts


def fit(
    setup: TrainingSetup,
    workers: Workers,
    bus: EventBus,
    run_state: RunState,
    changed: Callable[[], None] = lambda: None,
) -> None:
    """Train what `ledger` lacks, and note it there."""
    settings = setup.settings
    optimizer_class(settings.optimizer)  # its import is not to be timed as training
    setup.warm_up()
    began = time.monotonic() - run_state.seconds
    seconds = settings.stop.seconds or np.inf
    if settings.l2 is None and settings.optimizer != "lm":
        if run_state.l2 is None:
            bus.deadline = began + seconds * TUNING_SHARE
            l2 = tune_l2(setup, workers, bus)
            if bus.stop_flag:
                return
            run_state.l2 = l2
        setup = setup.with_l2(run_state.l2)
    bus.deadline = began + seconds
    leaders = [state for state in run_state.kept(settings.restarts) if state.finished]

    def receive(index: int, state: RestartState) -> None:
        if workers.cluster and bus.callbacks:  # local processes serve only runs that nobody monitors
            _replay(state, bus)
        run_state.states[state.restart] = state
        if state.finished and state.stopped != "diverged":
            leaders.append(state)
            _trim(leaders, settings.keep, run_state)
        if state.finished and settings.restarts > 1:
            bus.emit(RestartEnd(state.restart, state.stopped, state.loss))
        run_state.seconds = time.monotonic() - began
        changed()

    starts = _starts_left(run_state, settings)
    spread_tasks(train_restart, setup, starts, workers, bus, receive, settings.optimizer in FULL_BATCH_OPTIMIZERS)
    run_state.seconds = time.monotonic() - began


def _starts_left(run_state: RunState, settings: ResolvedSettings) -> list[int | RestartState]:
    """For each restart that has not finished: its state if it can go on from there, else its number."""
    starts: list[int | RestartState] = []
    for restart in range(1, settings.restarts + 1):
        state = run_state.states.get(restart)
        if state is None or not state.finished:
            can_go_on = settings.optimizer != "lbfgs"  # SciPy keeps that one's memory to itself
            starts.append(state if state and can_go_on else restart)
    return starts


def _replay(state: RestartState, bus: EventBus) -> None:
    """Tell the callbacks of a restart that ran out of their sight."""
    for recovery in state.recoveries:
        bus.emit(recovery)
    for row in history_rows(state.history):
        bus.emit(Epoch(state.restart, **row))


def _trim(leaders: list[RestartState], keep: int, run_state: RunState) -> None:
    """Drop the parameters of the restarts that can no longer be among the best."""
    leaders.sort(key=lambda leader: (leader.loss, leader.restart))
    for beaten in leaders[keep:]:
        run_state.states[beaten.restart] = beaten.outline()
    del leaders[keep:]


def make_model(setup: TrainingSetup, run_state: RunState) -> Model:
    kept = run_state.kept(setup.settings.keep)
    if not kept:
        which = "Every restart" if len(run_state.states) > 1 else "Training"
        diagnosis = next(
            (state.diagnosis for state in run_state.ranked() if state.diagnosis), "it was stopped too soon."
        )
        raise TrainingError(f"{which} failed: {diagnosis}")
    return setup.model(np.array([state.kept for state in kept], setup.program.dtype))
