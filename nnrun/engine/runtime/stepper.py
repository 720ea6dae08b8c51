"""Takes an optimizer's steps in the training kernel. It knows nothing of epochs, stopping or recovery."""

from dataclasses import dataclass

import numpy as np

from nnrun.arrays import Array
from nnrun.engine import structs
from nnrun.engine.memory import allocate
from nnrun.engine.runtime.fast_paths import most_slices, starts_wide, uses_each_weight_once
from nnrun.engine.runtime.workspace import EncodedRows, KernelCall, Workspace, shards_within
from nnrun.formulas.optimizers import STEP_OPTIMIZERS
from nnrun.network.monotonic import WeightBounds
from nnrun.network.topology import Topology

SLICE_WORK = 750_000  # multiply-adds that repay two more meetings of the threads


@dataclass(frozen=True, kw_only=True)
class StepSettings:
    optimizer: str  # a name in `STEP_OPTIMIZERS`
    batch: int
    momentum: float  # the config's; an optimizer with a momentum of its own ignores it
    l2: float
    decays: Array | None  # by parameter, its factor in the penalty; None where `l2` is 0
    shift: int  # the most pixels by which an image is moved
    noise_key: int  # seeds dropout and shifts; 0 turns both off
    bounds: WeightBounds | None = None


@dataclass(frozen=True)
class StepPlan:
    """Consecutive steps from `first_step`. The i-th takes the rows `order[bounds[i]:bounds[i + 1]]` at `rates[i]`."""

    first_step: int
    order: Array
    bounds: Array
    rates: Array

    @property
    def end_step(self) -> int:
        return self.first_step + len(self.rates)


class Stepper:
    """Changes the workspace's parameters in place. `moments` are the optimizer's arrays, by name."""

    def __init__(self, workspace: Workspace, rows: EncodedRows, settings: StepSettings) -> None:
        topology = workspace.topology
        dtype = workspace.dtype
        optimizer = STEP_OPTIMIZERS[settings.optimizer]
        momentum = settings.momentum if optimizer.momentum is None else optimizer.momentum
        image_width, channels = (1, *topology.input_shape)[-2:]
        self.moments = {name: allocate(topology.parameter_count, dtype) for name in ("velocity", "square")}
        self._noise_key = settings.noise_key
        fits_a_tile = settings.batch <= workspace.program.tile_rows
        slices = _slice_count(topology, settings.batch) if fits_a_tile and not settings.shift else 1
        self._call = KernelCall(
            workspace,
            rows,
            settings.batch,
            slices=slices,
            mode=structs.GRADIENT,
            optimizer=list(STEP_OPTIMIZERS).index(settings.optimizer),
            momentum=momentum,
            corrected_decay=optimizer.corrected_decay or 0.0,
            l2=settings.l2,
            decays=np.zeros(0, dtype) if settings.decays is None else settings.decays.astype(dtype),
            shift=settings.shift,
            image_width=image_width,
            channels=channels,
            **self.moments,
        )
        if settings.bounds:
            lowest, highest = (allocate(topology.parameter_count, dtype) for _ in settings.bounds)
            lowest[:], highest[:] = settings.bounds
            self._call.arguments.set(is_bounded=1, lowest=lowest, highest=highest)
        self.step_work = self._call.step_work  # multiply-adds

        # Plain SGD can add its gradient straight to the weights, if none of them is read again in the step.
        is_plain = optimizer.is_plain_without_momentum and not (momentum or settings.l2 or settings.bounds)
        is_one_tile = fits_a_tile and self._call.shards == slices
        is_direct = is_plain and is_one_tile and uses_each_weight_once(topology)
        looks_ahead = is_direct and settings.batch == 1 and not settings.shift and starts_wide(topology)
        self._call.arguments.set(update=structs.DIRECT if is_direct else structs.BY_OPTIMIZER, looks_ahead=looks_ahead)

    def follow(self, plan: StepPlan) -> None:
        """Make these the steps that `run` takes."""
        self.plan = plan
        self._losses = np.zeros(len(plan.rates))
        self._call.arguments.set(
            order=plan.order,
            bounds=plan.bounds,
            rates=plan.rates,
            step_losses=self._losses,
            steps_before=plan.first_step,
            noise_key=self._noise_key + plan.first_step if self._noise_key else 0,
        )

    def run(self, step: int, until: int) -> Array:
        """Take the plan's steps from `step` up to `until`, and return a view of their losses.

        There are fewer if the plan ends sooner, or if the workspace's stop flag is set.
        """
        first = step - self.plan.first_step
        end = min(until, self.plan.end_step) - self.plan.first_step
        self._call.arguments.set(first_step=first, end_step=end)
        return self._losses[first : first + self._call.run(end - first)]

    def loss_sum(self, name: str) -> float:
        """`epoch_loss` or `stretch_loss`: two running sums of the steps' losses, which the caller resets."""
        return float(self._call.arguments.get(name))

    def set_loss_sums(self, **sums: float) -> None:
        self._call.arguments.set(**sums)


def _slice_count(topology: Topology, batch: int) -> int:
    """A power of 2. As with shards, it sets the order of sums, so the cores play no part."""
    repaid = batch * topology.blocks[0].parameter_count // SLICE_WORK
    return shards_within(repaid, most_slices(topology)) if batch > 1 else 1
