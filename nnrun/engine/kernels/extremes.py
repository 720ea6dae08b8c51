"""The `max` and `min` aggregates. A minimum is the maximum with the weights' signs turned."""

from typing import Any

from nnrun.engine.codegen.lanewise import Cell, copy, fill, lanewise, summed
from nnrun.engine.codegen.pointers import kernel
from nnrun.engine.codegen.vector_math import VectorMath
from nnrun.engine.codegen.vectors import Vector
from nnrun.engine.kernels.patches import Patch
from nnrun.engine.memory import Reals
from nnrun.engine.structs import Frame, Stage
from nnrun.formulas.aggregates import MAX

LOWEST = float("-inf")


@lanewise
def _raise_to(ops: VectorMath, best: Cell, source: Cell, weight: Vector) -> None:
    term, before = source.value * weight, best.value
    best.value = ops.where(ops.builder.or_(term > before, term.is_nan()), term, before)


@lanewise
def _negate(ops: VectorMath, target: Cell) -> None:
    target.value = -target.value


@summed
def _pay_winner(
    ops: VectorMath, owed: Cell, best: Cell, source: Cell, delta: Cell, weight: Vector, sign: Vector
) -> Any:
    """The first link that reaches the maximum takes the whole delta."""
    value, left = source.value, owed.value
    paid = ops.where(value * (weight * sign) < best.value, 0.0, left)
    owed.value = left - paid
    delta.value += paid * weight
    return paid * value


@kernel
def _find_best(frame: Frame, patch: Patch, neuron: int, sign: float, best: Reals) -> None:
    stride = frame.stride
    fill(stride, best, LOWEST)
    for link in range(patch.links):
        weight = patch.weights[patch.rows[link] * patch.row_step + neuron]
        _raise_to(stride, best, frame.values + patch.sources[link] * stride, weight * sign)


@kernel
def combine_extremes(frame: Frame, stage: Stage, patch: Patch) -> None:
    sign = 1.0 if stage.aggregate == MAX else -1.0
    for neuron in range(stage.width):
        best = frame.sums + (patch.first + neuron) * frame.stride
        _find_best(frame, patch, neuron, sign, best)
        if sign < 0:
            _negate(frame.stride, best)


@kernel
def reverse_extremes(frame: Frame, stage: Stage, patch: Patch, gradient: Reals, scale: float) -> None:
    sign = 1.0 if stage.aggregate == MAX else -1.0
    stride = frame.stride
    best, owed = frame.scratch, frame.scratch + stride
    for neuron in range(stage.width):
        _find_best(frame, patch, neuron, sign, best)
        copy(stride, owed, frame.deltas + (patch.first + neuron) * stride)
        for link in range(patch.links):
            at, source = patch.rows[link] * patch.row_step + neuron, patch.sources[link] * stride
            weight = patch.weights[at]
            slope = _pay_winner(stride, owed, best, frame.values + source, frame.deltas + source, weight, sign)
            if stage.learns:
                gradient[patch.offset + at] += scale * slope
