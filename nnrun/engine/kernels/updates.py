"""The update of the parameters after a batch. It uses the gradient up, and leaves zeros for the next step."""

import math

from nnrun.engine.codegen.lanewise import Cell, lanewise, lanewise_choice
from nnrun.engine.codegen.pointers import kernel
from nnrun.engine.codegen.vector_math import VectorMath
from nnrun.engine.codegen.vectors import Vector
from nnrun.engine.structs import NO_UPDATE, Job
from nnrun.formulas.optimizers import EPSILON, STEP_OPTIMIZERS, Hyperparameters, ParameterState, StepOptimizer

CHUNK = 2048  # parameters that stay in the first-level cache through all passes


def _take(cell: Cell) -> Vector:
    value: Vector = cell.value
    cell.value = 0.0
    return value


def _store_changed(cells: tuple[Cell, ...], before: tuple[Vector, ...], after: tuple[Vector, ...]) -> None:
    """A buffer that the formula leaves alone is neither written nor, in the machine code, read."""
    for cell, old, new in zip(cells, before, after, strict=True):
        if new is not old:
            cell.value = new


@lanewise
def _merge(ops: VectorMath, gradient: Cell, other: Cell) -> None:
    gradient.value += _take(other)


def _decay(
    optimizer: StepOptimizer, ops: VectorMath, weight: Cell, gradient: Cell, decays: Cell, l2: Vector, rate: Vector
) -> None:
    before = (weight.value, gradient.value)
    penalty = ops.flushed(before[0]) * decays.value * l2
    _store_changed((weight, gradient), before, optimizer.weight_decay(*before, penalty, rate))


def _step(
    optimizer: StepOptimizer,
    ops: VectorMath,
    weight: Cell,
    velocity: Cell,
    square: Cell,
    gradient: Cell,
    *hyper: Vector,
) -> None:
    before = ParameterState(weight.value, velocity.value, square.value)
    after = optimizer.update(ops, before, _take(gradient), Hyperparameters(*hyper))
    _store_changed((weight, velocity, square), before, after)


_apply_decay = lanewise_choice(_decay, list(STEP_OPTIMIZERS.values()))
_apply_step = lanewise_choice(_step, list(STEP_OPTIMIZERS.values()))


@kernel
def update(job: Job, step: int, shard: int) -> None:
    """Sum the shards' gradients and update the parameters, over this shard's slice of them."""
    rate, epsilon = job.rates[step], EPSILON
    if job.corrected_decay > 0:  # Adam's two bias corrections, folded into the rate and epsilon
        age = float(job.steps_before + step + 1)
        correction = math.sqrt(1 - job.corrected_decay**age)
        rate, epsilon = rate * correction / (1 - job.momentum**age), epsilon * correction
    chunks = (job.parameter_count + CHUNK - 1) // CHUNK
    for chunk in range(chunks * shard // job.shards, chunks * (shard + 1) // job.shards):
        at = chunk * CHUNK
        count = min(CHUNK, job.parameter_count - at)
        weights, gradient = job.frames[0].parameters + at, job.frames[0].gradient + at
        for other in range(1, job.shards):
            _merge(count, gradient, job.frames[other].gradient + at)
        if job.update == NO_UPDATE:
            continue
        if job.l2 > 0:
            _apply_decay(job.optimizer, count, weights, gradient, job.decays + at, job.l2, job.rates[step])
        velocity, square = job.velocity + at, job.square + at
        _apply_step(job.optimizer, count, weights, velocity, square, gradient, rate, job.momentum, epsilon)
