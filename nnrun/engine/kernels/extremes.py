"""The `max` and `min` aggregates. A minimum is the maximum with the weights' signs turned."""

from typing import Any

from nnrun.engine.codegen.jit import inlined, kernel
from nnrun.engine.codegen.lanewise import Cell, lanewise, summed
from nnrun.engine.codegen.vector_math import VectorMath
from nnrun.engine.codegen.vectors import Vector
from nnrun.engine.kernels.elementwise import copy, fill
from nnrun.engine.kernels.patches import Patch
from nnrun.engine.memory import Reals
from nnrun.engine.structs import KernelBlock, TileBuffers
from nnrun.formulas.aggregates import MAX, MIN

LOWEST = float("-inf")


@lanewise
def _keep_larger(ops: VectorMath, maximum: Cell, source: Cell, weight: Vector) -> None:
    term = source.value * weight
    before = maximum.value
    maximum.value = ops.where(ops.either(term > before, term.is_nan()), term, before)


@lanewise
def _negate(ops: VectorMath, out: Cell) -> None:
    out.value = -out.value


@summed
def _route_gradient(
    ops: VectorMath, unrouted: Cell, maximum: Cell, source: Cell, source_gradient: Cell, weight: Vector, sign: Vector
) -> Any:
    """Pass a row's whole gradient down the first link that reaches its maximum. Returns the weight's gradient."""
    value = source.value
    gradient = unrouted.value
    routed = ops.where(value * (weight * sign) < maximum.value, 0.0, gradient)
    unrouted.value = gradient - routed
    source_gradient.value += routed * weight
    return routed * value


@inlined
def takes_extreme(block: KernelBlock) -> bool:
    return block.aggregate == MAX or block.aggregate == MIN


@kernel
def _find_maximum(tile: TileBuffers, patch: Patch, neuron: int, sign: float, maximum: Reals) -> None:
    """For each row, the largest of sign * weight * source over the neuron's links."""
    stride = tile.stride
    fill(stride, maximum, LOWEST)
    for link in range(patch.link_count):
        weight = patch.weights[patch.weight_rows[link] * patch.row_step + neuron]
        _keep_larger(stride, maximum, tile.values + patch.sources[link] * stride, weight * sign)


@kernel
def forward_extremes(tile: TileBuffers, block: KernelBlock, patch: Patch) -> None:
    """Write the patch's sums, without the bias."""
    sign = 1.0 if block.aggregate == MAX else -1.0
    for neuron in range(block.width):
        sums = tile.sums + (patch.first_neuron + neuron) * tile.stride
        _find_maximum(tile, patch, neuron, sign, sums)
        if sign < 0:
            _negate(tile.stride, sums)


@kernel
def backward_extremes(tile: TileBuffers, block: KernelBlock, patch: Patch, out: Reals, scale: float) -> None:
    """Add to the gradients of the patch's sources, and add `scale` times those of its weights to `out`."""
    sign = 1.0 if block.aggregate == MAX else -1.0
    stride = tile.stride
    maximum = tile.scratch
    unrouted = tile.scratch + stride
    for neuron in range(block.width):
        _find_maximum(tile, patch, neuron, sign, maximum)
        copy(stride, unrouted, tile.gradients + (patch.first_neuron + neuron) * stride)
        for link in range(patch.link_count):
            weight_index = patch.weight_rows[link] * patch.row_step + neuron
            weight = patch.weights[weight_index]
            source = patch.sources[link] * stride
            weight_gradient = _route_gradient(
                stride, unrouted, maximum, tile.values + source, tile.gradients + source, weight, sign
            )
            if block.learns:
                out[patch.offset + weight_index] += scale * weight_gradient
