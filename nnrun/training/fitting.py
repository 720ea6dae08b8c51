"""Runs all restarts of a setup, ranks them and makes the model."""

import math
import time
from collections.abc import Callable

import numpy as np

from nnrun.errors import TrainingError
from nnrun.events import Epoch, RestartEnd
from nnrun.model import Model
from nnrun.training.event_bus import EventBus
from nnrun.training.history import history_rows
from nnrun.training.parallel.workers import Workers, spread_tasks
from nnrun.training.restart import solver_class, train_restart
from nnrun.training.settings import ResolvedSettings
from nnrun.training.setup import TrainingSetup
from nnrun.training.state import RestartState, RunState
from nnrun.training.tuning import tune_l2

TUNING_FRACTION = 1 / 3  # of `stop.seconds`, so that most is left for the restarts


def fit(
    setup: TrainingSetup,
    workers: Workers,
    bus: EventBus,
    run_state: RunState,
    on_change: Callable[[], None] = lambda: None,
) -> None:
    """Train the restarts that `run_state` lacks, and put each there as it ends."""
    settings = setup.settings
    solver_class(settings.optimizer)  # its import is not to be timed as training
    setup.warm_up()
    began = time.monotonic() - run_state.seconds
    seconds = settings.stop.seconds or math.inf

    if settings.needs_l2_trials:
        if run_state.l2 is None:
            bus.deadline = began + seconds * TUNING_FRACTION
            l2 = tune_l2(setup, workers, bus)
            if bus.stop_flag:
                return
            run_state.l2 = l2
        setup = setup.with_l2(run_state.l2)

    leaders = [state for state in run_state.kept(settings.restarts) if state.finished]

    def receive(index: int, state: RestartState) -> None:
        if workers.cluster and bus.callbacks:  # local processes serve only runs that nobody monitors
            _replay_events(state, bus)
        run_state.states[state.restart] = state
        if state.finished and not state.diverged:
            leaders.append(state)
            _drop_beaten(leaders, settings.keep, run_state)
        if state.finished and settings.restarts > 1:
            bus.emit(RestartEnd(state.restart, state.stopped, state.loss))
        run_state.seconds = time.monotonic() - began
        on_change()

    bus.deadline = began + seconds
    starts = _unfinished_restarts(run_state, settings)
    spread_tasks(train_restart, setup, starts, workers, bus, receive, settings.full_batch is not None)
    run_state.seconds = time.monotonic() - began


def _unfinished_restarts(run_state: RunState, settings: ResolvedSettings) -> list[int | RestartState]:
    """For each, its state if it can go on from there, and else its number."""
    can_resume = settings.full_batch is None or settings.full_batch.resumes
    starts: list[int | RestartState] = []
    for restart in range(1, settings.restarts + 1):
        state = run_state.states.get(restart)
        if state is None or not state.finished:
            starts.append(state if state and can_resume else restart)
    return starts


def _replay_events(state: RestartState, bus: EventBus) -> None:
    """Tell the callbacks of a restart that ran on another machine."""
    for recovery in state.recoveries:
        bus.emit(recovery)
    for row in history_rows(state.history):
        bus.emit(Epoch(state.restart, **row))


def _drop_beaten(leaders: list[RestartState], keep: int, run_state: RunState) -> None:
    """Free the arrays of the restarts that can no longer be among the best `keep`."""
    leaders.sort(key=lambda leader: (leader.loss, leader.restart))
    for beaten in leaders[keep:]:
        run_state.states[beaten.restart] = beaten.without_arrays()
    del leaders[keep:]


def make_model(setup: TrainingSetup, run_state: RunState) -> Model:
    kept = run_state.kept(setup.settings.keep)
    if not kept:
        subject = "Every restart" if len(run_state.states) > 1 else "Training"
        diagnoses = (state.diagnosis for state in run_state.ranked() if state.diagnosis)
        raise TrainingError(f"{subject} failed: {next(diagnoses, 'it was stopped too soon.')}")
    return setup.model(np.array([state.kept for state in kept], setup.program.dtype))
