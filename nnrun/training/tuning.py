"""`l2: auto` by trial runs, judged on the validation rows or on folds of the training rows."""

import math
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from nnrun.config.schema import StopConfig
from nnrun.engine.runtime.workspace import Workspace
from nnrun.events import Progress
from nnrun.formulas.optimizers import OPTIMIZERS
from nnrun.training import costs
from nnrun.training.event_bus import EventBus
from nnrun.training.parallel.workers import Workers, spread_tasks
from nnrun.training.restart import train_restart
from nnrun.training.settings import ResolvedSettings
from nnrun.training.setup import Split, TrainingSetup

STRENGTHS = (0.003, 0.03, 0.1, 0.3, 1.0, 3.0, 10.0, 30.0)  # from next to no penalty to a nearly constant answer
FOLDS = 5
LEAST_ROWS = 10  # two for each fold
ENOUGH_HELD_OUT_ROWS = 3000  # more would seldom change the choice
TRIAL_SECONDS = 2.5  # for all trials, in the nominal seconds of `costs`
MOST_TRIAL_STEPS = 50_000


class Trial(NamedTuple):
    fold: int
    strength: float


def tune_l2(setup: TrainingSetup, workers: Workers, bus: EventBus) -> float:
    """The `l2` at the strength with the lowest mean held-out loss."""
    settings = _shortened(setup.settings)
    folds = [
        replace(setup, settings=settings, splits={"train": fitted, "held_out": held_out})
        for fitted, held_out in _folds(setup, settings)
    ]
    if not (folds and setup.settings.epochs):
        return _l2_at(setup, STRENGTHS[0])

    trials = [Trial(fold, strength) for strength in STRENGTHS for fold in range(len(folds))]
    losses = np.full(len(trials), math.inf)
    start_values = setup.start_values(0)

    def receive(index: int, loss: float) -> None:
        losses[index] = loss
        event = Progress(
            restart=0,
            epoch=0,
            step=0,
            loss=loss,
            learning_rate=None,
            done=(index + 1) / len(trials),
            parameters=start_values,
            untrained_model=setup.untrained_model,
        )
        bus.emit(event, bus.timed)

    spread_tasks(_held_out_loss, folds, trials, workers, bus, receive, settings.full_batch is not None)
    by_strength = losses.reshape(len(STRENGTHS), -1).mean(axis=1)
    return _l2_at(setup, STRENGTHS[int(by_strength.argmin())])


def _l2_at(setup: TrainingSetup, strength: float) -> float:
    return OPTIMIZERS[setup.settings.optimizer].l2_at_strength(strength, len(setup.splits["train"]))


def _shortened(settings: ResolvedSettings) -> ResolvedSettings:
    """One restart with no stopping rule. On batches, half the steps in two epochs: nobody reads a trial's history."""
    plain = replace(settings, restarts=1, stop=StopConfig(), record="epoch")
    if settings.full_batch:
        return plain
    steps = min(settings.epochs * settings.steps_per_epoch / 2, MOST_TRIAL_STEPS)
    return replace(plain, epochs=2, steps_per_epoch=math.ceil(steps / 2))


def _folds(setup: TrainingSetup, settings: ResolvedSettings) -> list[tuple[Split, Split]]:
    """As many pairs of rows to train on and rows to judge by as are affordable. Test rows are never among them."""
    train = setup.splits["train"]
    if "validation" in setup.splits:
        return [(train, setup.splits["validation"])]
    if len(train) < LEAST_ROWS:
        return []
    if settings.full_batch:
        step_cost = costs.iteration_cost(setup.topology, len(train), settings.full_batch)
    else:
        step_cost = costs.step_cost(setup.topology, settings.batch)
    affordable = int(TRIAL_SECONDS / (len(STRENGTHS) * step_cost * settings.planned_steps))
    needed = math.ceil(ENOUGH_HELD_OUT_ROWS * FOLDS / len(train))
    folds = setup.splitter.tuning_folds(np.arange(len(train)), FOLDS)
    count = max(min(affordable, needed), 1)
    return [(train.take(fitted), train.take(held_out)) for fitted, held_out in folds[:count]]


def _held_out_loss(folds: list[TrainingSetup], trial: Trial, bus: EventBus, threads: int) -> float:
    setup = folds[trial.fold].with_l2(_l2_at(folds[trial.fold], trial.strength))
    silent_bus = EventBus(stop_flag=bus.stop_flag)
    silent_bus.deadline = bus.deadline
    state = train_restart(setup, trial.fold + 1, silent_bus, threads)
    if not state.succeeded:
        return math.inf
    workspace = Workspace(setup.program, setup.spec.losses, threads)
    workspace.parameters[:] = state.kept
    loss = workspace.measure(setup.encoded["held_out"])[0]
    return loss if math.isfinite(loss) else math.inf
