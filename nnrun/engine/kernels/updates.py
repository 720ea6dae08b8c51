"""The first-order optimizers. Each uses the gradient up, and leaves zeros for the next step."""

import math

from nnrun.engine.codegen.lanewise import Cell, lanewise
from nnrun.engine.codegen.pointers import kernel
from nnrun.engine.codegen.vector_math import VectorMath
from nnrun.engine.codegen.vectors import Vector
from nnrun.engine.structs import ADAM, RMSPROP, SGD, Job

ADAM_MEMORY = 0.999
RMSPROP_MEMORY = 0.99
EPSILON = 1e-8
CHUNK = 2048  # parameters that stay in the first-level cache through all passes


def _take(cell: Cell) -> Vector:
    value: Vector = cell.value
    cell.value = 0.0
    return value


@lanewise
def _merge(ops: VectorMath, gradient: Cell, other: Cell) -> None:
    gradient.value += _take(other)


@lanewise
def _penalise(ops: VectorMath, gradient: Cell, weight: Cell, decays: Cell, l2: Vector) -> None:
    gradient.value += ops.flushed(weight.value) * decays.value * l2


@lanewise
def _sgd(ops: VectorMath, weight: Cell, gradient: Cell, velocity: Cell, rate: Vector, momentum: Vector) -> None:
    moving = ops.flushed(momentum * velocity.value + _take(gradient))
    velocity.value = moving
    weight.value -= rate * moving


@lanewise
def _adam(
    ops: VectorMath, weight: Cell, gradient: Cell, velocity: Cell, square: Cell,
    rate: Vector, momentum: Vector, epsilon: Vector,
) -> None:  # fmt: skip
    slope = _take(gradient)
    moving = ops.flushed(momentum * velocity.value + (1 - momentum) * slope)
    spread = ops.flushed(ADAM_MEMORY * square.value + (1 - ADAM_MEMORY) * slope * slope)
    velocity.value, square.value = moving, spread
    weight.value -= rate * moving / (ops.sqrt(spread) + epsilon)


@lanewise
def _rmsprop(ops: VectorMath, weight: Cell, gradient: Cell, square: Cell, rate: Vector) -> None:
    slope = _take(gradient)
    spread = ops.flushed(RMSPROP_MEMORY * square.value + (1 - RMSPROP_MEMORY) * slope * slope)
    square.value = spread
    weight.value -= rate * slope / (ops.sqrt(spread) + EPSILON)


@kernel
def update(job: Job, step: int, shard: int) -> None:
    """Sum the shards' gradients and update the parameters, over this shard's slice of them."""
    rate, epsilon = job.rates[step], EPSILON
    if job.update == ADAM:  # its two bias corrections, folded into the rate and epsilon
        age = float(job.steps_before + step + 1)
        correction = math.sqrt(1 - ADAM_MEMORY**age)
        rate, epsilon = rate * correction / (1 - job.momentum**age), epsilon * correction
    chunks = (job.parameter_count + CHUNK - 1) // CHUNK
    for chunk in range(chunks * shard // job.shards, chunks * (shard + 1) // job.shards):
        at = chunk * CHUNK
        count = min(CHUNK, job.parameter_count - at)
        weights, gradient = job.frames[0].parameters + at, job.frames[0].gradient + at
        for other in range(1, job.shards):
            _merge(count, gradient, job.frames[other].gradient + at)
        if job.l2 > 0:
            _penalise(count, gradient, weights, job.decays + at, job.l2)
        if job.update == SGD:
            _sgd(count, weights, gradient, job.velocity + at, rate, job.momentum)
        elif job.update == ADAM:
            _adam(count, weights, gradient, job.velocity + at, job.square + at, rate, job.momentum, epsilon)
        elif job.update == RMSPROP:
            _rmsprop(count, weights, gradient, job.square + at, rate)
