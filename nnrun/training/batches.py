"""Which rows each step takes, and at what rate. Both follow from the step's number alone, so a run can resume."""

import math

import numpy as np

from nnrun.arrays import Array
from nnrun.engine.runtime.stepper import Stepper, StepPlan, StepSettings
from nnrun.engine.runtime.workspace import Workspace
from nnrun.training.settings import ResolvedSettings
from nnrun.training.setup import TrainingSetup

PLANNED_ROWS = 2**16  # small data is planned many passes ahead, so that NumPy's overhead does not show
NOISE_STREAM = 2**40  # a number that no plan's random stream has


def plan_at(step: int, rows: int, settings: ResolvedSettings, restart: int, rate: float) -> StepPlan:
    """The plan that holds `step`: one or more whole passes over the rows. `rate` is before the schedule."""
    steps_per_pass = math.ceil(rows / settings.batch)
    rows_per_pass = steps_per_pass * settings.batch if settings.sampling == "random" else rows
    passes = max(PLANNED_ROWS // rows_per_pass, 1)
    steps = passes * steps_per_pass
    plan_number = step // steps

    random = np.random.default_rng([settings.seed, restart, plan_number + 1])
    if settings.sampling == "random":
        order = random.integers(rows, size=passes * rows_per_pass, dtype=np.int32)
    else:
        order = np.tile(np.arange(rows, dtype=np.int32), (passes, 1))
        if settings.sampling == "shuffle" and settings.batch < rows:
            random.permuted(order, axis=1, out=order)

    starts = np.arange(passes)[:, None] * rows_per_pass + np.arange(steps_per_pass) * settings.batch
    bounds = np.append(starts, passes * rows_per_pass).astype(np.int32)
    first_step = plan_number * steps
    return StepPlan(first_step, order.ravel(), bounds, rate * schedule(settings, first_step + np.arange(steps)))


def schedule(settings: ResolvedSettings, steps: Array) -> Array:
    """The fraction of the learning rate that each of these steps, counted from 0, uses."""
    done = steps / settings.planned_steps
    if settings.schedule == "constant":
        return np.ones(len(steps))
    return 1 - done if settings.schedule == "linear" else (1 + np.cos(np.pi * done)) / 2


class BatchRunner:
    """Keeps a `Stepper` supplied with the batches and rates of one restart."""

    def __init__(self, setup: TrainingSetup, workspace: Workspace, restart: int) -> None:
        settings, rows = setup.settings, setup.encoded["train"]
        self._settings, self._restart, self._rows = settings, restart, len(rows)
        is_noisy = settings.shift or setup.topology.has_dropout
        random = np.random.default_rng([settings.seed, restart, NOISE_STREAM])
        step_settings = StepSettings(
            optimizer=settings.optimizer,
            batch=settings.batch,
            momentum=settings.momentum,
            l2=settings.l2 or 0.0,
            decays=setup.decays() if settings.l2 else None,
            shift=settings.shift,
            noise_key=int(random.integers(1, 2**62)) if is_noisy else 0,
            bounds=setup.bounds(restart - 1),
        )
        self.stepper = Stepper(workspace, rows, step_settings)

    def seek(self, step: int, rate: float) -> None:
        """Get ready to go on from `step`. `rate` is before the schedule."""
        self.rate = rate
        self.stepper.follow(plan_at(step, self._rows, self._settings, self._restart, rate))

    def run(self, step: int, until: int) -> Array:
        """Take some or all of the steps from `step` up to `until`, and return a view of their losses."""
        if step >= self.stepper.plan.end_step:
            self.seek(step, self.rate)
        return self.stepper.run(step, until)

    def rate_at(self, step: int) -> float:
        """After the schedule."""
        plan = self.stepper.plan
        if step >= plan.first_step:
            return float(plan.rates[step - plan.first_step])
        return float(self.rate * schedule(self._settings, np.array([step]))[0])
