"""SciPy's L-BFGS-B on the compiled loss."""

import math
from typing import Any

import numpy as np
from scipy.optimize import minimize

from nnrun.network.blocks import Array
from nnrun.training.course import Course
from nnrun.training.state import Point

MEMORY = 20
LEAST_FALL = 1e-12  # of the loss in an iteration, as a share of the loss at the start
LEAST_SLOPE = 1e-9  # in the same unit


class Lbfgs:
    def __init__(self, course: Course) -> None:
        self.course, self.parameters = course, course.workspace.parameters
        topology = course.problem.topology
        self.free = slice(None) if topology.free.all() else topology.free
        self.decay = (course.recipe.l2 or 0.0) * topology.penalised[self.free]
        self.accepted = self.parameters[self.free].astype(np.float64)
        self.unit = self.loss = 1.0
        self.stopped = ""

    def point(self) -> Point:
        self.parameters[self.free] = self.accepted
        return self.course.point({}, {})

    def _objective(self, values: Array) -> tuple[float, Array]:
        self.parameters[self.free] = values
        self.loss, gradient = self.course.workspace.loss_and_gradient(self.course.train)
        total, gradient = self.loss, gradient[self.free].astype(np.float64, copy=False)
        if self.course.recipe.l2:
            pull = self.decay * values
            total, gradient = total + pull @ values / 2, gradient + pull
        if not (total < 1e6 * self.unit and math.isfinite(gradient @ gradient)):
            # An infinite loss would end the search. A high one that slopes back makes it shorten its step.
            away = values - self.accepted
            return 1e6, away * (1e6 / (away @ away or 1))
        return total / self.unit, gradient / self.unit

    def _accept(self, intermediate_result: Any) -> None:
        self.accepted = intermediate_result.x.copy()  # SciPy reuses its buffer
        self.stopped = self.course.end_iteration(self.loss)
        if self.stopped:
            raise StopIteration

    def run(self) -> str:
        course = self.course
        loss = course.workspace.measure(course.train)[0]
        course.require_finite_start(loss)
        self.stopped = course.end_iteration(loss)
        # SciPy's tolerances are absolute, so it sees the loss as a share of the first.
        self.unit = loss + self.decay @ self.accepted**2 / 2
        if not self.stopped and self.unit and len(self.accepted):
            options = {"maxiter": 2**31 - 1, "maxfun": 2**31 - 1, "maxcor": MEMORY, "maxls": 50}
            options |= {"ftol": LEAST_FALL, "gtol": LEAST_SLOPE}  # type: ignore[dict-item]
            minimize(
                self._objective,
                self.accepted,
                jac=True,
                method="L-BFGS-B",
                callback=self._accept,
                options=options,
            )
        return self.stopped or "converged"
