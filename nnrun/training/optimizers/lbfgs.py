"""SciPy's L-BFGS-B on the compiled loss."""

import math
from typing import Any

import numpy as np
from scipy.optimize import Bounds, minimize

from nnrun.arrays import Array
from nnrun.training.evaluator import constant_loss
from nnrun.training.loop import TrainingLoop
from nnrun.training.state import Snapshot

UNLIMITED = 2**31 - 1  # the training loop counts the iterations
SCIPY_OPTIONS = {"ftol": 1e-9, "gtol": 1e-6, "maxcor": 10, "maxls": 50, "maxiter": UNLIMITED, "maxfun": UNLIMITED}
CEILING = 1e6  # times the first objective: anything higher counts as an overflow


class Lbfgs:
    def __init__(self, loop: TrainingLoop) -> None:
        self.loop = loop
        self.parameters = loop.workspace.parameters
        is_free = loop.setup.topology.free
        self.free = slice(None) if is_free.all() else is_free  # a slice copies nothing
        self.decay = (loop.settings.l2 or 0.0) * loop.setup.decays()[self.free]
        self.accepted = self.parameters[self.free].astype(np.float64)  # where the last whole iteration ended
        # SciPy's tolerances are absolute, so it sees the objective divided by that of a constant answer.
        self.unit = 1.0
        self.ceiling = math.inf  # in that unit
        # Of the latest evaluation:
        self.loss = math.nan
        self.gradient = np.zeros_like(self.accepted)
        self.stopped = ""

    def snapshot(self) -> Snapshot:
        self.parameters[self.free] = self.accepted
        return self.loop.snapshot(moments={}, scalars={})

    def run(self) -> str:
        loss = self.loop.evaluator.loss("train")
        self.loop.require_finite_start(loss)
        self.stopped = self.loop.end_iteration(loss)
        first_objective = float(loss + self.decay @ self.accepted**2 / 2)
        if not self.stopped and first_objective and len(self.accepted):
            self.unit = min(first_objective, max(constant_loss(self.loop.setup, "train"), 1e-30 * first_objective))
            self.ceiling = CEILING * first_objective / self.unit
            bounds = self.loop.setup.bounds(self.loop.state.restart - 1)
            minimize(
                self._objective,
                self.accepted,
                jac=lambda _: self.gradient,
                method="L-BFGS-B",
                bounds=Bounds(bounds.lowest[self.free], bounds.highest[self.free]) if bounds else None,
                callback=self._end_iteration,
                options=SCIPY_OPTIONS,
            )
        return self.stopped or "converged"

    def _objective(self, values: Array) -> float:
        """The loss plus the penalty. It leaves its gradient in `gradient`, which SciPy always asks for next."""
        self.parameters[self.free] = values
        self.loss, gradient = self.loop.workspace.loss_and_gradient(self.loop.setup.encoded["train"])
        objective = self.loss
        gradient = gradient[self.free].astype(np.float64, copy=False)
        if self.loop.settings.l2:
            penalty_gradient = self.decay * values
            objective += float(penalty_gradient @ values) / 2
            gradient = gradient + penalty_gradient
        if objective < self.ceiling * self.unit and math.isfinite(gradient @ gradient):
            self.gradient = gradient / self.unit
            return objective / self.unit
        # An infinite loss would end the search. A high one that slopes back makes it shorten its step.
        step = values - self.accepted
        self.gradient = step * (self.ceiling / (step @ step or 1))
        return self.ceiling

    def _end_iteration(self, intermediate_result: Any) -> None:
        self.accepted = intermediate_result.x.copy()  # SciPy reuses its buffer
        self.stopped = self.loop.end_iteration(self.loss)
        if self.stopped:
            raise StopIteration
