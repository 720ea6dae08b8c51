"""Takes steps of SGD, Adam or RMSProp in the kernel. It knows nothing of epochs, stopping or recovery."""

import numpy as np

from nnrun.engine import layouts
from nnrun.engine.structs import allocate
from nnrun.network.blocks import Array, Listed
from nnrun.network.topology import Topology
from nnrun.network.workspace import Task, Workspace
from nnrun.training.batches import schedule, window_at
from nnrun.training.problem import Problem

ADAM_MOMENTUM = 0.9
CACHED_PARAMETERS = 8192


def _uses_each_weight_once(topology: Topology) -> bool:
    weighted = [block for block in topology.blocks if block.parameter_count]
    plain = all(isinstance(block.wiring, Listed) and block.aggregate in ("sum", "mean") for block in weighted)
    return plain and len(weighted) == len(topology.owners)


def _starts_wide(topology: Topology) -> bool:
    """Whether the first layer is one plain dense group, too large for the first-level cache."""
    first = topology.blocks[0]
    dense = len(topology.layers[0].blocks) == 1 and first.wiring.patches == 1 and isinstance(first.wiring, Listed)
    plain = first.aggregate == "sum" and not first.frozen and first.parameter_count > CACHED_PARAMETERS
    return dense and plain and np.array_equal(first.wiring.sources, np.arange(topology.inputs))


class Stepper:
    def __init__(self, problem: Problem, workspace: Workspace, restart: int) -> None:
        recipe, topology, dtype = problem.recipe, problem.topology, workspace.dtype
        self._recipe, self._restart, self._rows = recipe, restart, len(problem.examples["train"])
        self.moments = {name: allocate(topology.parameter_count, dtype) for name in ("velocity", "square")}
        width, channels = (1, *topology.input_shape)[-2:]
        self.task = Task(
            workspace, problem.examples["train"], recipe.batch, **self.moments, task=layouts.STEPS,
            momentum=ADAM_MOMENTUM if recipe.optimizer == "adam" else recipe.momentum,
            l2=recipe.l2, decays=problem.decays().astype(dtype) if recipe.l2 else np.zeros(0, dtype),
            shift=recipe.shift, image_width=width, channels=channels,
        )  # fmt: skip
        # Plain SGD can add its gradient straight to the weights, if none of them is read again in the step.
        plain = recipe.optimizer == "sgd" and not (recipe.momentum or recipe.l2)
        one_tile = self.task.shards == 1 and recipe.batch <= problem.program.tile_rows
        direct = plain and one_tile and _uses_each_weight_once(topology)
        self.task.job.set(update=layouts.DIRECT if direct else layouts.UPDATES.index(recipe.optimizer))
        self.task.job.set(looks_ahead=direct and recipe.batch == 1 and not recipe.shift and _starts_wide(topology))
        noisy = recipe.shift or topology.has_dropout
        self._key = int(np.random.default_rng([recipe.seed, restart, 2**40]).integers(1, 2**62)) if noisy else 0

    def seek(self, step: int, rate: float) -> None:
        """Get ready to go on from this step, with this rate before the schedule."""
        window = self._window = window_at(step, self._rows, self._recipe, self._restart)
        self.rate, self._losses = rate, np.zeros(window.steps)
        self._rates = rate * schedule(self._recipe, window.first_step + np.arange(window.steps))
        self.task.job.set(
            order=window.order, bounds=window.bounds, rates=self._rates, step_losses=self._losses,
            steps_before=window.first_step, key=self._key and self._key + window.first_step,
        )  # fmt: skip

    def take(self, step: int, until: int) -> Array:
        """Take some or all of the steps from `step` to `until`, and return a view of their losses."""
        if step >= self._window.first_step + self._window.steps:
            self.seek(step, self.rate)
        first = step - self._window.first_step
        last = min(first + until - step, self._window.steps)
        self.task.job.set(first_step=first, last_step=last)
        return self._losses[first : first + self.task.run(last - first)]

    def rate_at(self, step: int) -> float:
        index = step - self._window.first_step
        return float(self._rates[index] if index >= 0 else self.rate * schedule(self._recipe, np.array([step]))[0])
