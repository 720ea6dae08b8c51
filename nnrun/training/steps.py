"""Takes steps of SGD, Adam or RMSProp in the kernel. It knows nothing of epochs, stopping or recovery."""

import numpy as np

from nnrun.engine import structs
from nnrun.engine.memory import allocate
from nnrun.engine.runtime.workspace import Task, Workspace
from nnrun.network.blocks import Array, LinkList
from nnrun.network.topology import Topology
from nnrun.training.batches import schedule, window_at
from nnrun.training.setup import TrainingSetup

ADAM_MOMENTUM = 0.9
CACHED_PARAMETERS = 8192


def _uses_each_weight_once(topology: Topology) -> bool:
    weighted = [block for block in topology.blocks if block.parameter_count]
    plain = all(isinstance(block.wiring, LinkList) and block.aggregate in ("sum", "mean") for block in weighted)
    return plain and len(weighted) == len(topology.owners)


def _starts_wide(topology: Topology) -> bool:
    """Whether the first layer is one plain dense group, too large for the first-level cache."""
    first = topology.blocks[0]
    dense = len(topology.layers[0].blocks) == 1 and first.wiring.patches == 1 and isinstance(first.wiring, LinkList)
    plain = first.aggregate == "sum" and not first.frozen and first.parameter_count > CACHED_PARAMETERS
    return dense and plain and np.array_equal(first.wiring.sources, np.arange(topology.inputs))


class Stepper:
    def __init__(self, setup: TrainingSetup, workspace: Workspace, restart: int) -> None:
        settings, topology, dtype = setup.settings, setup.topology, workspace.dtype
        self._recipe, self._restart, self._rows = settings, restart, len(setup.examples["train"])
        self.moments = {name: allocate(topology.parameter_count, dtype) for name in ("velocity", "square")}
        width, channels = (1, *topology.input_shape)[-2:]
        self.task = Task(
            workspace, setup.examples["train"], settings.batch, **self.moments, task=structs.STEPS,
            momentum=ADAM_MOMENTUM if settings.optimizer == "adam" else settings.momentum,
            l2=settings.l2, decays=setup.decays().astype(dtype) if settings.l2 else np.zeros(0, dtype),
            shift=settings.shift, image_width=width, channels=channels,
        )  # fmt: skip
        # Plain SGD can add its gradient straight to the weights, if none of them is read again in the step.
        plain = settings.optimizer == "sgd" and not (settings.momentum or settings.l2)
        one_tile = self.task.shards == 1 and settings.batch <= setup.program.tile_rows
        direct = plain and one_tile and _uses_each_weight_once(topology)
        self.task.job.set(update=structs.DIRECT if direct else structs.UPDATES.index(settings.optimizer))
        self.task.job.set(looks_ahead=direct and settings.batch == 1 and not settings.shift and _starts_wide(topology))
        noisy = settings.shift or topology.has_dropout
        self._key = int(np.random.default_rng([settings.seed, restart, 2**40]).integers(1, 2**62)) if noisy else 0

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
