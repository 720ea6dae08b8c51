"""Runs all restarts of a setup, picks the best and makes the model."""

import math
import time
from collections.abc import Callable, Iterable
from typing import Any

import numpy as np

from nnrun.arrays import Array
from nnrun.errors import TrainingError
from nnrun.events import Epoch, RestartEnd
from nnrun.model import Model
from nnrun.network.names import named_neurons
from nnrun.training.calibration import calibrate
from nnrun.training.event_bus import EventBus
from nnrun.training.fold_restarts import FoldRestarts, train_on_fold
from nnrun.training.fold_selection import FoldSelector, Selection
from nnrun.training.held_out_skill import has_held_out_skill
from nnrun.training.history import history_rows
from nnrun.training.parallel.workers import Work, Workers, spread_tasks
from nnrun.training.restart import solver_class, train_restart
from nnrun.training.setup import TrainingSetup
from nnrun.training.state import RestartState, RunState
from nnrun.training.tuning import tune_l2

TUNING_FRACTION = 1 / 3  # of `stop.seconds`, so that most is left for the restarts


class Trainer:
    """Trains the restarts that `run_state` lacks, and puts each there as it ends."""

    def __init__(self, setup: TrainingSetup, run_state: RunState) -> None:
        self.setup = setup
        self.run_state = run_state
        self.folds = FoldRestarts(setup) if setup.settings.folds else None
        self.selection: Selection | None = None  # with folds, once any restart has finished
        self.has_finished = False

    @property
    def planned_restarts(self) -> int:
        return FoldSelector(self.folds, self.run_state).planned if self.folds else self.setup.settings.restarts

    def parameter_counts(self) -> dict[int, int]:
        """By the number of each restart that there may be."""
        if self.folds is None:
            return dict.fromkeys(range(1, self.setup.settings.restarts + 1), self.setup.topology.parameter_count)
        numbers = range(1, self.folds.slots * len(self.folds.variants) + 1)
        return {number: self.folds.parameter_count(number) for number in numbers}

    def fit(self, workers: Workers, bus: EventBus, on_change: Callable[[], None] = lambda: None) -> None:
        solver_class(self.setup.settings.optimizer)  # its import is not to be timed as training
        self.setup.warm_up()
        self._workers, self._bus, self._on_change = workers, bus, on_change
        self._began = time.monotonic() - self.run_state.seconds
        if self.folds:
            self._fit_on_folds(self.folds)
        else:
            self._fit_on_all_rows()

    def _set_deadline(self, fraction: float = 1) -> None:
        self._bus.deadline = self._began + fraction * (self.setup.settings.stop.seconds or math.inf)

    def _fit_on_folds(self, folds: FoldRestarts) -> None:
        selector = FoldSelector(folds, self.run_state)
        self._set_deadline()
        for restarts in selector.rounds():
            self.has_finished = self._train(train_on_fold, folds, restarts, after_each=lambda state: None)
            if not self.has_finished or time.monotonic() > self._bus.deadline:
                break
        self.selection = selector.select()
        self.run_state.selected = self.selection.restarts if self.selection else None

    def _fit_on_all_rows(self) -> None:
        setup, run_state = self.setup, self.run_state
        if setup.settings.needs_l2_trials:
            if run_state.l2 is None:
                self._set_deadline(TUNING_FRACTION)
                l2 = tune_l2(setup, self._workers, self._bus)
                if self._bus.stop_flag:
                    return
                run_state.l2 = l2
            setup = setup.with_l2(run_state.l2)
        leaders = [state for state in run_state.kept(setup.settings.restarts) if state.finished]

        def drop_beaten(state: RestartState) -> None:
            """Free the arrays of the restarts that can no longer be among the best."""
            leaders.append(state)
            leaders.sort(key=lambda leader: (leader.loss, leader.restart))
            for beaten in leaders[setup.settings.keep :]:
                run_state.states[beaten.restart] = beaten.without_arrays()
            del leaders[setup.settings.keep :]

        self._set_deadline()
        self.has_finished = self._train(train_restart, setup, range(1, setup.settings.restarts + 1), drop_beaten)

    def _train(
        self, work: Work, shared: Any, restarts: Iterable[int], after_each: Callable[[RestartState], None]
    ) -> bool:
        """Returns whether all these restarts have now finished. `after_each` gets those that finish well."""
        states, bus, settings = self.run_state.states, self._bus, self.setup.settings

        def receive(index: int, state: RestartState) -> None:
            if self._workers.cluster and bus.callbacks:  # local processes serve only runs that nobody monitors
                _replay_events(state, bus)
            states[state.restart] = state
            if state.succeeded:
                after_each(state)
            if state.finished and settings.restarts > 1:
                bus.emit(RestartEnd(state.restart, state.stopped, state.loss))
            self.run_state.seconds = time.monotonic() - self._began
            self._on_change()

        unfinished = [restart for restart in restarts if restart not in states or not states[restart].finished]
        can_resume = settings.full_batch is None or settings.full_batch.resumes
        starts = [states.get(restart, restart) if can_resume else restart for restart in unfinished]
        if starts:
            spread_tasks(work, shared, starts, self._workers, bus, receive, settings.full_batch is not None)
        self.run_state.seconds = time.monotonic() - self._began
        return all(restart in states and states[restart].finished for restart in unfinished)

    def model(self) -> Model:
        model = self.model_without_intervals()
        held_out = self.selection.held_out if self.selection else None
        model.intervals = calibrate(model, self.setup, held_out)
        if len(named_neurons(model.topology)) > 1:  # else there is no node that `explain` could call
            model.has_skill = has_held_out_skill(model, self.setup, held_out)
        return model

    def model_without_intervals(self) -> Model:
        if self.selection:
            return self.setup.model(np.asarray(self.selection.members, self.setup.program.dtype))
        kept = self.run_state.kept(self.setup.settings.keep)
        if not kept:
            subject = "Every restart" if len(self.run_state.states) > 1 else "Training"
            diagnoses = (state.diagnosis for state in self.run_state.ranked() if state.diagnosis)
            raise TrainingError(f"{subject} failed: {next(diagnoses, 'it was stopped too soon.')}")
        members = [state.kept for state in kept]
        if self.folds:  # stopped before any restart had finished
            members = [self.folds.whole_parameters(kept[0])]
        return self.setup.model(np.array(members, self.setup.program.dtype))

    def stages(self) -> dict[int, Array]:
        """By epoch, the whole network's parameters as the best restart passed through them, up to the kept ones."""
        (best,) = self.run_state.kept(1)
        if not best.stages:
            return {}
        stages = {epoch: values for epoch, values in best.stages.items() if epoch < best.kept_epoch}
        stages[best.kept_epoch] = best.kept
        if self.folds is None:
            return stages
        subnetwork = self.folds.subnetworks[self.folds.variant_of(best.restart)]
        return {epoch: subnetwork.expand(values) for epoch, values in stages.items()}

    def fold_columns(self, restart: int) -> dict[str, Any]:
        """What a run on folds adds to the restart's row of restarts.csv."""
        if self.folds is None:
            return {}
        state = self.run_state.states[restart]
        is_judged = state.succeeded and len(self.folds.fold_of(restart).held_out) > 0
        return {
            "held_out_loss": state.loss if is_judged else None,
            "variant": self.folds.variants[self.folds.variant_of(restart)].describe(),
        }


def _replay_events(state: RestartState, bus: EventBus) -> None:
    """Tell the callbacks of a restart that ran on another machine."""
    for recovery in state.recoveries:
        bus.emit(recovery)
    for row in history_rows(state.history):
        bus.emit(Epoch(state.restart, **row))
