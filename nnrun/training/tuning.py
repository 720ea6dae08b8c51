"""`l2: auto` for the optimizers other than `lm`: trial runs, judged on held-out parts of the training rows."""

import math
from dataclasses import replace

import numpy as np

from nnrun.config.schema import StopConfig
from nnrun.events import Progress
from nnrun.formulas.optimizers import FULL_BATCH_OPTIMIZERS
from nnrun.training import costs
from nnrun.training.event_bus import EventBus
from nnrun.training.loop import TrainingLoop
from nnrun.training.parallel.workers import Workers, spread_tasks
from nnrun.training.restart import train_restart
from nnrun.training.settings import ResolvedSettings
from nnrun.training.setup import Split, TrainingSetup
from nnrun.training.state import RestartState, Snapshot

STRENGTHS = (0.003, 0.03, 0.1, 0.3, 1.0, 3.0, 10.0, 30.0)  # l2 times the number of rows
FOLDS = 5
LEAST_ROWS = 10
ENOUGH_JUDGES = 3000  # held-out rows
TRIAL_BUDGET = 2.5  # in the seconds of `costs`


def _shortened(settings: ResolvedSettings) -> ResolvedSettings:
    """Half the steps, in two epochs, since nobody reads a trial's history."""
    plain = replace(settings, restarts=1, stop=StopConfig(), record="epoch")
    if settings.optimizer in FULL_BATCH_OPTIMIZERS:
        return plain
    return replace(
        plain, epochs=2, steps_per_epoch=min(math.ceil(settings.epochs * settings.steps_per_epoch / 4), 25_000)
    )


def _cuts(setup: TrainingSetup, settings: ResolvedSettings) -> list[tuple[Split, Split]]:
    """Rows to train on, and rows to judge by. The test rows are never among them."""
    train, rows = setup.splits["train"], len(setup.splits["train"].raw)
    if "validation" in setup.splits:
        return [(train, setup.splits["validation"])]
    if settings.optimizer in FULL_BATCH_OPTIMIZERS:
        step = costs.iteration_cost(setup.topology, rows, settings.optimizer)
    else:
        step = costs.step_cost(setup.topology, settings.batch)
    affordable = TRIAL_BUDGET / (len(STRENGTHS) * step * max(settings.epochs * settings.steps_per_epoch, 1))
    count = max(min(int(affordable), math.ceil(ENOUGH_JUDGES * FOLDS / rows)), 1)
    folds = setup.splitter.folds(np.arange(rows), FOLDS, salt=3) if rows >= LEAST_ROWS else []
    usable = [(staying, held) for staying, held in reversed(folds) if len(staying) and len(held)]
    return [(train.take(staying), train.take(held)) for staying, held in usable[:count]]


def _try(trials: list[TrainingSetup], task: tuple[int, float], bus: EventBus, threads: int) -> float:
    """The held-out loss after a trial run."""
    fold, strength = task
    setup = trials[fold].with_l2(strength / len(trials[fold].splits["train"].raw))
    silent = EventBus(stop_flag=bus.stop_flag)
    silent.deadline = bus.deadline
    state = train_restart(setup, fold + 1, silent, threads)
    if state.stopped in ("diverged", "interrupted"):
        return math.inf
    with np.errstate(all="ignore"):
        loss = TrainingLoop(setup, RestartState(0, Snapshot(state.kept)), EventBus(), threads).measure("judge")[0]
    return loss if math.isfinite(loss) else math.inf


def tune_l2(setup: TrainingSetup, workers: Workers, bus: EventBus) -> float:
    rows, settings = len(setup.splits["train"].raw), _shortened(setup.settings)
    trials = [
        replace(setup, settings=settings, splits={"train": own, "judge": held}) for own, held in _cuts(setup, settings)
    ]
    if not (trials and setup.settings.epochs):
        return STRENGTHS[0] / rows
    tasks = [(fold, strength) for strength in STRENGTHS for fold in range(len(trials))]
    losses, start = np.full(len(tasks), math.inf), setup.start_values(0)

    def receive(index: int, loss: float) -> None:
        losses[index] = loss
        bus.emit(Progress(0, 0, 0, loss, None, (index + 1) / len(tasks), start, setup.topology), bus.timed)

    spread_tasks(_try, trials, tasks, workers, bus, receive, settings.optimizer in FULL_BATCH_OPTIMIZERS)
    return STRENGTHS[int(losses.reshape(len(STRENGTHS), -1).mean(axis=1).argmin())] / rows
