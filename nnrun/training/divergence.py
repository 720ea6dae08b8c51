"""Tells a restart that too high a learning rate has ruined from one that is noisy, or has little to learn."""

import math
from dataclasses import replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from nnrun.engine.runtime.threads import StoppedError
from nnrun.engine.runtime.workspace import Workspace
from nnrun.training import costs
from nnrun.training.batches import BatchRunner
from nnrun.training.defaults import FOLD_RATE_BOOST, default_learning_rate
from nnrun.training.saturation import LayerSaturation, measure_saturation
from nnrun.training.setup import TrainingSetup

# The thresholds below were set so that noisy and shuffled data cause no recovery, and ruined runs always do.
SAMPLE_ROWS = 1024
SATURATION_ROWS = 32
# As multiples of the normal loss, which is the worse of that of the start values and that of a constant answer:
BLOWN_UP = 50
FAR_WORSE = 4  # if it lasts for more than FAR_WORSE_CHECKS
FAR_WORSE_CHECKS = 2
# As multiples of the loss of a constant answer:
NOT_LEARNING = 0.5
HARMFUL = 1.3
# A layer is stuck if this fraction of its values is flat, and that is so much more than at the start:
STUCK_FRACTION, STUCK_RISE = 0.85, 0.2
# Sums that grow THROWN times in LASTING_STEPS steps did not drift there.
THROWN, LASTING_STEPS = 30, 100
LEAST_SUM_SIZE = 0.5  # growth from sums near 0 means nothing
# The trial run that asks whether there is anything to learn: Adam at a rate that is safe for any scaled data.
TRIAL_RATE, TRIAL_BATCH, TRIAL_STEPS, TRIAL_ROWS = 0.003, 32, 1000, 4096
TRIAL_SECONDS = 1.0  # in the nominal seconds of `costs`
LEAST_ROWS_TO_HOLD_OUT = 30
LEAST_LEARNABLE = 0.1  # a smaller gain over a constant answer may be luck


class DivergenceState(NamedTuple):
    """What the monitor carries from one check to the next. A snapshot stores it."""

    inspected_at: float = 0  # the step of the last full inspection
    worse_streak: float = 0  # inspections in a row with a loss over FAR_WORSE
    stuck_streak: float = 0  # inspections in a row with a stuck layer


class Verdict(NamedTuple):
    trouble: str  # what has gone wrong, in words; "" if nothing has
    state: DivergenceState


class DivergenceMonitor:
    """Judges on a fixed sample of the training rows, since one batch's loss can be anything."""

    def __init__(self, setup: TrainingSetup, workspace: Workspace, restart: int) -> None:
        self._setup = setup
        self._workspace = workspace
        self._restart = restart
        train = setup.encoded["train"]
        rows = np.random.default_rng(0).choice(len(train), min(len(train), SAMPLE_ROWS), replace=False)
        self._sample = train.take(rows)
        self._tile = self._sample.take(slice(min(SATURATION_ROWS, setup.program.tile_rows)))
        self.constant_loss = setup.constant_loss("train", rows)

    def check(
        self, before: DivergenceState, *, step: int, rate: float, recent_loss: float, start_loss: float, is_last: bool
    ) -> Verdict:
        """`recent_loss` is the mean of the steps since the last check, and `rate` is before the schedule."""
        if not math.isfinite(recent_loss):
            return Verdict("the loss is no longer finite", before)
        normal = max(self.constant_loss, start_loss)
        # A run with little to learn stays above this loss for good, so it is inspected ever more rarely.
        is_due = recent_loss > NOT_LEARNING * self.constant_loss and step >= 1.5 * before.inspected_at + 8
        if not (is_due or is_last or recent_loss > BLOWN_UP * normal):
            return Verdict("", before)

        loss = self._workspace.measure(self._sample)[0]
        normal_of_sample = max(self.constant_loss, self._at_start[0], 1e-30)
        is_far_worse = loss > FAR_WORSE * normal_of_sample and recent_loss > FAR_WORSE * normal
        worse_streak = before.worse_streak + 1 if is_far_worse else 0
        if not loss < BLOWN_UP * normal_of_sample or worse_streak > FAR_WORSE_CHECKS:
            return Verdict("the loss blew up", before)

        stuck = self._stuck_layers(step) if loss > NOT_LEARNING * self.constant_loss else {}
        has_lasted = before.stuck_streak and (step >= LASTING_STEPS or is_last)
        for title, was_thrown in stuck.items():
            if was_thrown or (has_lasted and self._is_rate_to_blame(rate, loss, recent_loss)):
                return Verdict(f"{title} died or saturated", before)
        return Verdict("", DivergenceState(step, worse_streak, before.stuck_streak + 1 if stuck else 0))

    def _is_rate_to_blame(self, rate: float, loss: float, recent_loss: float) -> bool:
        """With nothing to learn, a network falls silent at any rate, and cutting the rate would only harm."""
        settings = self._setup.settings
        boost = FOLD_RATE_BOOST if settings.folds else 1
        if rate <= default_learning_rate(self._setup.topology, settings.optimizer, settings.momentum, boost):
            return False
        if min(loss, recent_loss) > HARMFUL * self.constant_loss:
            return True
        learnt = 1 - loss / (self.constant_loss or 1)
        return self._learnable_fraction > max(LEAST_LEARNABLE, 2 * learnt)

    def _stuck_layers(self, step: int) -> dict[str, bool]:
        """By title, the layers that training has silenced; and whether the sums of each were thrown far."""
        stuck = {}
        saturations = measure_saturation(self._setup, self._workspace, self._tile)
        for layer, start, now in zip(self._setup.topology.layers, self._at_start[1], saturations, strict=True):
            was_thrown = now.sum_size > THROWN * max(start.sum_size, LEAST_SUM_SIZE) * max(step / LASTING_STEPS, 1)
            has_risen = now.flat_fraction > start.flat_fraction + STUCK_RISE
            if now.flat_fraction >= STUCK_FRACTION and (was_thrown or has_risen):
                stuck[layer.title] = was_thrown
        return stuck

    @cached_property
    def _at_start(self) -> tuple[float, list[LayerSaturation]]:
        """The sample's loss and each layer's saturation, under the start values."""
        parameters = self._workspace.parameters
        trained = parameters.copy()
        parameters[:] = self._setup.start_values(self._restart - 1)
        try:
            loss = self._workspace.measure(self._sample)[0]
            return loss, measure_saturation(self._setup, self._workspace, self._tile)
        finally:
            parameters[:] = trained

    @cached_property
    def _learnable_fraction(self) -> float:
        """How much of a constant answer's loss a short, careful run removes, on rows that it does not train on."""
        trial = _careful_trial(self._setup)
        workspace = Workspace(self._setup.program, trial.spec.losses, 1, self._workspace.stop_flag)
        workspace.parameters[:] = trial.start_values(self._restart - 1)
        runner = BatchRunner(trial, workspace, self._restart)
        runner.seek(0, TRIAL_RATE)
        step = 0
        while step < trial.settings.planned_steps:
            step += len(runner.run(step, trial.settings.planned_steps))
            if workspace.stop_flag:
                raise StoppedError
        loss = workspace.measure(trial.encoded["held_out"])[0]
        return 1 - loss / (trial.constant_loss("held_out") or 1)


def _careful_trial(setup: TrainingSetup) -> TrainingSetup:
    train = setup.splits["train"]
    rows = np.random.default_rng(0).permutation(len(train))[:TRIAL_ROWS]
    held_out, fitted = np.split(rows, [len(rows) // 3]) if len(rows) >= LEAST_ROWS_TO_HOLD_OUT else (rows, rows)
    affordable_steps = math.ceil(TRIAL_SECONDS / costs.step_cost(setup.topology, TRIAL_BATCH))
    settings = replace(
        setup.settings,
        optimizer="adam",
        learning_rate=TRIAL_RATE,
        schedule="linear",
        epochs=1,
        steps_per_epoch=min(affordable_steps, TRIAL_STEPS),
        batch=min(TRIAL_BATCH, len(fitted)),
        sampling="shuffle",
    )
    return replace(setup, settings=settings, splits={"train": train.take(fitted), "held_out": train.take(held_out)})
