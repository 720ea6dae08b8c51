"""SciPy's L-BFGS-B on the compiled loss."""

import math
from typing import Any

import numpy as np
from scipy.optimize import minimize

from nnrun.arrays import Array
from nnrun.training.divergence import constant_loss
from nnrun.training.loop import TrainingLoop
from nnrun.training.state import Snapshot

# SciPy's tolerances are absolute, so it sees the loss as a share of what a constant answer would have.
OPTIONS = {"ftol": 1e-9, "gtol": 1e-6, "maxcor": 10, "maxls": 50, "maxiter": 2**31 - 1, "maxfun": 2**31 - 1}
WALL = 1e6  # times the first loss


class Lbfgs:
    def __init__(self, loop: TrainingLoop) -> None:
        self.loop, self.parameters = loop, loop.workspace.parameters
        topology = loop.setup.topology
        self.free = slice(None) if topology.free.all() else topology.free
        self.decay = (loop.settings.l2 or 0.0) * loop.setup.decays()[self.free]
        self.accepted = self.slope = self.parameters[self.free].astype(np.float64)
        self.unit = self.wall = self.loss = 1.0
        self.stopped = ""

    def point(self) -> Snapshot:
        self.parameters[self.free] = self.accepted
        return self.loop.point({}, {})

    def _objective(self, values: Array) -> float:
        """Leaves its gradient in `slope`, which SciPy always asks for next."""
        self.parameters[self.free] = values
        self.loss, gradient = self.loop.workspace.loss_and_gradient(self.loop.train)
        total, gradient = self.loss, gradient[self.free].astype(np.float64, copy=False)
        if self.loop.settings.l2:
            pull = self.decay * values
            total, gradient = total + float(pull @ values) / 2, gradient + pull
        if total < self.wall * self.unit and math.isfinite(gradient @ gradient):
            self.slope = gradient / self.unit
            return total / self.unit
        # An infinite loss would end the search. A high one that slopes back makes it shorten its step.
        away = values - self.accepted
        self.slope = away * (self.wall / (away @ away or 1))
        return self.wall

    def _accept(self, intermediate_result: Any) -> None:
        self.accepted = intermediate_result.x.copy()  # SciPy reuses its buffer
        self.stopped = self.loop.end_iteration(self.loss)
        if self.stopped:
            raise StopIteration

    def run(self) -> str:
        loop = self.loop
        loss = loop.workspace.measure(loop.train)[0]
        loop.require_finite_start(loss)
        self.stopped = loop.end_iteration(loss)
        first = float(loss + self.decay @ self.accepted**2 / 2)
        if not self.stopped and first and len(self.accepted):
            self.unit = min(first, max(constant_loss(loop.setup, "train", slice(None)), 1e-30 * first))
            self.wall = WALL * first / self.unit
            minimize(
                self._objective, self.accepted, jac=lambda _: self.slope, method="L-BFGS-B", callback=self._accept,
                options=OPTIONS,
            )  # fmt: skip
        return self.stopped or "converged"
