"""Levenberg-Marquardt, with Bayesian regularisation (MacKay's evidence rule) for `l2: auto`."""

import math

import numpy as np
from scipy.linalg import lapack

from nnrun.arrays import Array
from nnrun.engine.memory import allocate
from nnrun.engine.runtime.workspace import Workspace
from nnrun.training.loop import TrainingLoop
from nnrun.training.state import Snapshot

CHUNK_VALUES = 2**18  # of the Jacobian at a time
MOST_DAMPING = 1e12
LEAST_FALL = 1e-7  # of the objective, as a share, ...
CALM_STEPS = 5  # ... so many times running is convergence
BURN_IN = 10  # iterations before the penalty is first tuned: an unfitted network looks like pure noise


def curvature_weights(losses: list[str], outputs: Array, goals: Array) -> Array:
    """Rows x outputs: w such that the sum of w * J' J is the Gauss-Newton matrix of the loss."""
    weights, names = np.ones_like(outputs, np.float64), np.array(losses)
    for name in set(losses) - {"squared"}:
        own = outputs[:, names == name].astype(np.float64)
        if name.endswith("entropy"):
            weights[:, names == name] = 1 / np.maximum(own * (1 - own) if name == "sigmoid_entropy" else own, 1e-12)
        else:
            error = np.abs(own - goals[:, names == name])
            weights[:, names == name] = 1 / np.maximum(error, 1.0 if name == "huber" else 1e-2 * error.mean() + 1e-30)
    return weights


class LevenbergMarquardt:
    def __init__(self, loop: TrainingLoop) -> None:
        self.loop, self.parameters, self.train = loop, loop.workspace.parameters, loop.train
        setup, topology = loop.setup, loop.setup.topology
        self.free = np.flatnonzero(topology.free)
        self.decays = setup.decays()[self.free]
        self.probe = Workspace(setup.program, ["probe"] * len(topology.outputs), 1, loop.bus.stop_flag, self.parameters)
        per_row = len(topology.outputs) * max(topology.parameter_count, 1)
        self.chunk = min(max(CHUNK_VALUES // per_row, 256 // len(topology.outputs), 1), len(self.train))
        self.buffer = allocate(self.chunk * per_row, self.parameters.dtype)
        start = {"damping": 0.0, "l2": loop.settings.l2 or 0.0, "calm": 0.0}
        self.figures = {name: loop.state.point.figures.get(name, value) for name, value in start.items()}
        self.accepted = self.parameters.copy()

    def point(self) -> Snapshot:
        self.parameters[:] = self.accepted
        return self.loop.point({}, dict(self.figures))

    def _curvature(self, outputs: Array) -> Array:
        """The Gauss-Newton matrix of the mean loss, summed chunk by chunk."""
        train, matrix = self.train, np.zeros((len(self.free), len(self.free)))
        for start in range(0, len(train), self.chunk):
            rows = slice(start, start + self.chunk)
            weights = curvature_weights(self.loop.setup.spec.losses, outputs[rows], train.targets[rows])
            jacobian = self.probe.jacobian(train.inputs[rows], self.buffer)
            jacobian *= np.sqrt(weights * train.weights[rows, None] / len(train))[:, :, None]
            flat = jacobian.reshape(-1, jacobian.shape[2])
            flat = flat if len(self.free) == flat.shape[1] else flat[:, self.free]
            matrix += flat.T @ flat
        return matrix

    def _penalty(self, l2: float) -> float:
        return float(l2 * (self.decays @ self.parameters[self.free] ** 2) / 2)

    def _factor(self, matrix: Array, l2: float, damping: float) -> Array | None:
        damped = matrix.copy()
        damped.flat[:: len(matrix) + 1] += l2 * self.decays + damping
        factor, failed = lapack.dpotrf(damped.T, lower=True, overwrite_a=True)
        return None if failed else factor

    def _tuned_l2(self, matrix: Array, loss: float, l2: float) -> float:
        """The penalty at which the evidence is highest, as far as this point can tell."""
        floor = 1e-12 * matrix.trace()
        factor = self._factor(matrix, l2, floor)
        size = 2 * self._penalty(1.0)
        if factor is None or not size:
            return l2
        variances = (lapack.dtrtri(factor, lower=True, overwrite_c=True)[0] ** 2).sum(axis=0)
        # How many weights the data determines, and how far its targets scatter.
        determined = (self.decays > 0) @ (1 - (l2 * self.decays + floor) * variances)
        losses, rows = self.loop.setup.spec.losses, len(self.train)
        values = rows * len(losses)
        noise = 1.0 if any("entropy" in name for name in losses) else 2 * loss * rows / max(values - determined - 1, 1)
        tuned = max(determined, 1e-3) / size * noise / rows
        return float(min(tuned, 2 * l2) if l2 else tuned)

    def _next_l2(self, matrix: Array, loss: float) -> tuple[float, bool]:
        """The penalty for this iteration, and whether it has settled."""
        l2 = self.figures["l2"]
        if self.loop.settings.l2 is not None:
            return l2, True
        if self.loop.state.point.epoch < BURN_IN:
            return 1e-2 * loss / len(self.train), False
        tuned = self._tuned_l2(matrix, loss, l2)
        return tuned, math.isclose(tuned, l2, rel_tol=1e-2)

    def _iterate(self) -> tuple[float, dict[str, float]] | None:
        """Take one step downhill. Return the new loss and figures, or None if there is no such step."""
        workspace, figures = self.loop.workspace, self.figures
        loss, gradient = workspace.loss_and_gradient(self.train)
        matrix = self._curvature(workspace.measure(self.train)[1])
        if not (loss > 0 and np.isfinite(matrix).all() and matrix.trace() > 0):
            return None
        l2, settled = self._next_l2(matrix, loss)
        values, objective, scale = self.accepted[self.free], loss + self._penalty(l2), matrix.diagonal().max()
        slope = gradient[self.free] + l2 * self.decays * values
        damping, growth = figures["damping"] or 0.1 * scale, 2.0
        while 0 < damping < MOST_DAMPING * scale:
            if (factor := self._factor(matrix, l2, damping)) is not None:
                step = -lapack.dpotrs(factor, slope, lower=True)[0]
                self.parameters[self.free] = values + step
                new_loss = workspace.measure(self.train)[0]
                if (fall := objective - new_loss - self._penalty(l2)) > 0:
                    gain = min(fall / (step @ (damping * step - slope) / 2), 1)  # of what the quadratic promised
                    damping = max(damping * max(1 / 3, 1 - (2 * gain - 1) ** 3), 1e-16 * scale)  # Nielsen's rule
                    calm = figures["calm"] + 1 if settled and fall < LEAST_FALL * objective else 0.0
                    return new_loss, {"damping": float(damping), "l2": l2, "calm": calm}
            damping, growth = damping * growth, growth * 2
        self.parameters[:] = self.accepted
        return None if settled else (loss, {"damping": 0.0, "l2": l2, "calm": 0.0})

    def run(self) -> str:
        loop, stopped = self.loop, ""
        if not loop.state.point.history_rows:
            loss = loop.workspace.measure(self.train)[0]
            loop.require_finite_start(loss)
            stopped = loop.end_iteration(loss)
        while not stopped:
            result = self._iterate() if len(self.free) and self.figures["calm"] < CALM_STEPS else None
            if result is None:
                return "converged"
            stopped = loop.end_iteration(result[0])
            self.accepted, self.figures = self.parameters.copy(), result[1]
            loop.offer_state(self.point)
        return stopped
