"""The update of the parameters after a batch. It uses the gradient up, and leaves zeros for the next step."""

import math

from nnrun.engine.codegen.jit import kernel
from nnrun.engine.codegen.lanewise import Cell, lanewise, lanewise_choice
from nnrun.engine.codegen.vector_math import VectorMath
from nnrun.engine.codegen.vectors import Vector
from nnrun.engine.kernels.elementwise import clipped
from nnrun.engine.structs import NO_UPDATE, TrainArguments
from nnrun.formulas.optimizers import EPSILON, STEP_OPTIMIZERS, Hyperparameters, ParameterState, StepOptimizer

CHUNK = 2048  # parameters that stay in the first-level cache through all passes


def _read_and_clear(cell: Cell) -> Vector:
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
    gradient.value += _read_and_clear(other)


@lanewise
def _clip(ops: VectorMath, weight: Cell, lowest: Cell, highest: Cell) -> None:
    weight.value = clipped(ops, weight.value, lowest.value, highest.value)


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
    after = optimizer.update(ops, before, _read_and_clear(gradient), Hyperparameters(*hyper))
    _store_changed((weight, velocity, square), before, after)


_apply_decay = lanewise_choice(_decay, list(STEP_OPTIMIZERS.values()))
_apply_step = lanewise_choice(_step, list(STEP_OPTIMIZERS.values()))


@kernel
def update(call: TrainArguments, step: int, first: int, end: int, tiles: int) -> None:
    """Update the parameters from `first` to `end`, by the sum of so many tiles' gradients."""
    rate = call.rates[step]
    epsilon = EPSILON
    if call.corrected_decay > 0:  # Adam's two bias corrections, folded into the rate and epsilon
        age = float(call.steps_before + step + 1)
        correction = math.sqrt(1 - call.corrected_decay**age)
        rate = rate * correction / (1 - call.momentum**age)
        epsilon = epsilon * correction
    for start in range(first, end, CHUNK):
        count = min(CHUNK, end - start)
        weights = call.tiles[0].parameters + start
        gradient = call.tiles[0].parameter_gradient + start
        for other in range(1, tiles):
            _merge(count, gradient, call.tiles[other].parameter_gradient + start)
        if call.update == NO_UPDATE:
            continue
        if call.l2 > 0:
            _apply_decay(call.optimizer, count, weights, gradient, call.decays + start, call.l2, call.rates[step])
        velocity = call.velocity + start
        square = call.square + start
        _apply_step(call.optimizer, count, weights, velocity, square, gradient, rate, call.momentum, epsilon)
        if call.is_bounded:
            _clip(count, weights, call.lowest + start, call.highest + start)
