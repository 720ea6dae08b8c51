"""Levenberg-Marquardt, with Bayesian regularisation (MacKay's evidence rule) for `l2: auto`.

An iteration solves `(H + l2 * diag(decays) + damping * I) step = -gradient`, where H is the Gauss-Newton matrix of
the mean loss. It raises the damping until the step lowers the objective, which is the loss plus the penalty.
"""

import math
from typing import NamedTuple

import numpy as np
from scipy.linalg import lapack

from nnrun.arrays import Array
from nnrun.engine.memory import allocate
from nnrun.engine.runtime.workspace import Workspace
from nnrun.formulas.losses import LOSSES
from nnrun.training.loop import TrainingLoop
from nnrun.training.state import Snapshot

CHUNK_VALUES = 2**18  # of the Jacobian at a time: 2 MB, which stays in the cache
LEAST_CHUNK_ROWS = 256  # of the Jacobian, below which BLAS is slow
# As multiples of the largest entry of H's diagonal:
FIRST_DAMPING, LEAST_DAMPING, MOST_DAMPING = 0.1, 1e-16, 1e12
# It has converged when the objective falls by less than this fraction, so many times running:
LEAST_FALL, CALM_STEPS = 1e-7, 5
BURN_IN = 10  # iterations before the penalty is first tuned: an unfitted network looks like pure noise
BURN_IN_STRENGTH = 1e-2  # meanwhile, l2 is this times the loss per row
SETTLED_CHANGE = 1e-2  # a tuned penalty that changes by less has settled


class LmState(NamedTuple):
    """What one iteration hands to the next. A snapshot stores it."""

    damping: float  # 0 starts afresh
    l2: float
    calm: float  # how many iterations running have gained next to nothing


class LevenbergMarquardt:
    def __init__(self, loop: TrainingLoop) -> None:
        setup, topology = loop.setup, loop.setup.topology
        self.loop = loop
        self.parameters = loop.workspace.parameters
        self.accepted = self.parameters.copy()  # where the last whole iteration ended
        self.train = setup.encoded["train"]
        self.losses = setup.spec.losses
        self.free = np.flatnonzero(topology.free)
        self.decays = setup.decays()[self.free]
        bounds = setup.bounds(loop.state.restart - 1)
        self.lowest = bounds.lowest[self.free] if bounds else -np.inf
        self.highest = bounds.highest[self.free] if bounds else np.inf

        outputs = len(topology.outputs)
        self.jacobians = Workspace(setup.program, ["probe"] * outputs, 1, loop.bus.stop_flag, self.parameters)
        values_per_row = outputs * max(topology.parameter_count, 1)
        self.chunk_rows = min(max(CHUNK_VALUES // values_per_row, LEAST_CHUNK_ROWS // outputs, 1), len(self.train))
        self.buffer = allocate(self.chunk_rows * values_per_row, self.parameters.dtype)

        fresh = LmState(damping=0.0, l2=loop.settings.l2 or 0.0, calm=0.0)
        self.state = fresh._replace(
            **{name: value for name, value in loop.state.latest.scalars.items() if name in fresh._fields}
        )

    def snapshot(self) -> Snapshot:
        self.parameters[:] = self.accepted
        return self.loop.snapshot(moments={}, scalars=self.state._asdict())

    def run(self) -> str:
        stopped = ""
        if not self.loop.has_begun:
            loss = self.loop.evaluator.loss("train")
            self.loop.require_finite_start(loss)
            stopped = self.loop.end_iteration(loss)
        while not stopped:
            result = self._iterate() if len(self.free) and self.state.calm < CALM_STEPS else None
            if result is None:
                return "converged"
            loss, state = result
            stopped = self.loop.end_iteration(loss)
            self.accepted = self.parameters.copy()
            self.state = state
            self.loop.offer_checkpoint(self.snapshot)
        return stopped

    def _iterate(self) -> tuple[float, LmState] | None:
        """Take one step downhill. Returns the new loss and state, or None if there is no such step."""
        workspace = self.loop.workspace
        loss, loss_gradient = workspace.loss_and_gradient(self.train)
        hessian = self._gauss_newton_matrix(workspace.measure(self.train)[1])
        if not (loss > 0 and np.isfinite(hessian).all() and hessian.trace() > 0):
            return None
        l2, has_settled = self._next_l2(hessian, loss)
        start = self.accepted[self.free]
        objective = loss + self._penalty(l2)
        gradient = loss_gradient[self.free] + l2 * self.decays * start

        scale = hessian.diagonal().max()
        # A weight that is pressed against its bound sits this iteration out.
        is_held = ((start <= self.lowest) & (gradient >= 0)) | ((start >= self.highest) & (gradient <= 0))
        gradient[is_held] = hessian[is_held] = hessian[:, is_held] = 0
        damping = self.state.damping or FIRST_DAMPING * scale
        growth = 2.0
        while 0 < damping < MOST_DAMPING * scale:
            if (factor := self._cholesky(hessian, l2, damping)) is not None:
                step = -lapack.dpotrs(factor, gradient, lower=True)[0]
                self.parameters[self.free] = np.clip(start + step, self.lowest, self.highest)
                new_loss = workspace.measure(self.train)[0]
                fall = objective - new_loss - self._penalty(l2)
                if fall > 0:
                    promised_fall = step @ (damping * step - gradient) / 2
                    damping = max(damping * _nielsen_factor(fall / promised_fall), LEAST_DAMPING * scale)
                    is_calm = has_settled and fall < LEAST_FALL * objective
                    return new_loss, LmState(float(damping), l2, self.state.calm + 1 if is_calm else 0.0)
            damping *= growth
            growth *= 2
        self.parameters[:] = self.accepted
        # While the penalty still moves, a later iteration may find a way down.
        return None if has_settled else (loss, LmState(damping=0.0, l2=l2, calm=0.0))

    def _gauss_newton_matrix(self, outputs: Array) -> Array:
        """Free x free parameters: the mean over the rows of `w * J' J`, summed chunk by chunk."""
        train = self.train
        matrix = np.zeros((len(self.free), len(self.free)))
        for start in range(0, len(train), self.chunk_rows):
            rows = slice(start, start + self.chunk_rows)
            weights = _curvatures(self.losses, outputs[rows], train.targets[rows])
            jacobian = self.jacobians.jacobian(train.inputs[rows], self.buffer)
            jacobian *= np.sqrt(weights * train.weights[rows, None] / len(train))[:, :, None]
            flat = jacobian.reshape(-1, jacobian.shape[2])
            if len(self.free) < flat.shape[1]:
                flat = flat[:, self.free]
            matrix += flat.T @ flat
        return matrix

    def _penalty(self, l2: float) -> float:
        return float(l2 * (self.decays @ self.parameters[self.free] ** 2) / 2)

    def _cholesky(self, hessian: Array, l2: float, damping: float) -> Array | None:
        """The lower factor of the damped matrix; None if that is not positive definite."""
        damped = hessian.copy()
        damped.flat[:: len(hessian) + 1] += l2 * self.decays + damping
        factor, failed = lapack.dpotrf(damped.T, lower=True, overwrite_a=True)
        return None if failed else factor

    def _next_l2(self, hessian: Array, loss: float) -> tuple[float, bool]:
        """The penalty for this iteration, and whether it has settled."""
        if self.loop.settings.l2 is not None:
            return self.state.l2, True
        if self.loop.state.latest.epoch < BURN_IN:
            return BURN_IN_STRENGTH * loss / len(self.train), False
        tuned = self._l2_by_evidence(hessian, loss, self.state.l2)
        return tuned, math.isclose(tuned, self.state.l2, rel_tol=SETTLED_CHANGE)

    def _l2_by_evidence(self, hessian: Array, loss: float, l2: float) -> float:
        """MacKay's update: `l2 = determined * noise / (sum(decays * weights ** 2) * rows)`, at most doubled."""
        jitter = 1e-12 * hessian.trace()  # so that a singular matrix can be factorised
        factor = self._cholesky(hessian, l2, jitter)
        squared_weights = 2 * self._penalty(1.0)
        if factor is None or not squared_weights:
            return l2
        variances = (lapack.dtrtri(factor, lower=True, overwrite_c=True)[0] ** 2).sum(axis=0)
        determined = (self.decays > 0) @ (1 - (l2 * self.decays + jitter) * variances)  # weights that the data fixes

        rows = len(self.train)
        if any(LOSSES[name].for_classes for name in self.losses):
            noise = 1.0
        else:
            degrees_of_freedom = max(rows * len(self.losses) - determined - 1, 1)
            noise = 2 * loss * rows / degrees_of_freedom
        tuned = max(determined, 1e-3) / squared_weights * noise / rows
        return float(min(tuned, 2 * l2) if l2 else tuned)


def _nielsen_factor(gain: float) -> float:
    """What multiplies the damping after a step that gained this fraction of what the quadratic model promised."""
    return max(1 / 3, 1 - (2 * min(gain, 1) - 1) ** 3)


def _curvatures(losses: list[str], outputs: Array, targets: Array) -> Array:
    """Rows x outputs: the weight of each value in the Gauss-Newton matrix."""
    weights = np.empty(outputs.shape)
    names = np.array(losses)
    for name in set(losses):
        columns = names == name
        weights[:, columns] = LOSSES[name].curvature(outputs[:, columns].astype(np.float64), targets[:, columns])
    return weights
