"""L-BFGS on all rows."""

import numpy as np

from nnrun.engine.runtime.descent import Descent
from nnrun.network.monotonic import WeightBounds
from nnrun.training.loop import TrainingLoop
from nnrun.training.state import Snapshot


class Lbfgs:
    def __init__(self, loop: TrainingLoop) -> None:
        self.loop = loop
        self.parameters = loop.workspace.parameters
        self.descent: Descent | None = None

    def snapshot(self) -> Snapshot:
        if self.descent:
            self.parameters[:] = self.descent.accepted
        return self.loop.snapshot(moments={}, scalars={})

    def run(self) -> str:
        loop = self.loop
        first_loss = loop.evaluator.loss("train")
        loop.require_finite_start(first_loss)
        stopped = loop.end_iteration(first_loss)
        decays = (loop.settings.l2 or 0.0) * loop.setup.decays()
        first_objective = float(first_loss + decays @ self.parameters**2 / 2)
        if stopped or not (first_objective and len(self.parameters)):
            return stopped or "converged"

        # Progress is judged beside the loss of a constant answer, since the start may be far worse.
        unit = min(first_objective, max(loop.setup.constant_training_loss, 1e-30 * abs(first_objective)))
        measure, gradient = loop.workspace.gradient_in_place(loop.setup.encoded["train"])
        self.descent = Descent(self.parameters, gradient, measure, decays=decays, bounds=self._bounds(), unit=abs(unit))
        while not stopped and (loss := self.descent.iterate()) is not None:
            stopped = loop.end_iteration(loss)
        return stopped or "converged"

    def _bounds(self) -> WeightBounds:
        """Both are the present value of a frozen parameter."""
        setup = self.loop.setup
        lowest, highest = setup.bounds(self.loop.state.restart - 1) or (-np.inf, np.inf)
        return WeightBounds(*(np.where(setup.topology.free, bound, self.parameters) for bound in (lowest, highest)))
