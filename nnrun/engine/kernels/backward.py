"""The backward pass over one tile: the gradients of its loss by the neurons and by the parameters."""

from typing import Any

from nnrun.engine.codegen.jit import inlined, kernel
from nnrun.engine.codegen.lanewise import Cell, lanewise_choice, summed
from nnrun.engine.codegen.microkernels import lane_count
from nnrun.engine.codegen.vector_math import VectorMath
from nnrun.engine.codegen.vectors import Vector
from nnrun.engine.kernels.elementwise import add_scaled, fill
from nnrun.engine.kernels.extremes import backward_extremes, takes_extreme
from nnrun.engine.kernels.forward import activate, slope_of
from nnrun.engine.kernels.lookups import backward_lookup
from nnrun.engine.kernels.loss import add_loss_gradients
from nnrun.engine.kernels.noise import drop_out
from nnrun.engine.kernels.patches import Patch, find_patch, has_separate_bias, summed_links
from nnrun.engine.kernels.products import add_dots, product, transpose, vectors_for
from nnrun.engine.kernels.softmax import SOFTMAX, backward_log_softmax
from nnrun.engine.memory import Reals
from nnrun.engine.structs import LOOKUP, KernelBlock, TileBuffers
from nnrun.formulas.transfers import TRANSFERS, Transfer

NARROW = 8  # up to this many neurons, dot products beat transposing the gradients
SHORT_VECTORS = 2  # up to this many vectors, adding a row of zeros costs less than a branch to skip it


def _chain_rule(transfer: Transfer, ops: VectorMath, gradient: Cell, sums: Cell, values: Cell, slope: Vector) -> None:
    gradient.value *= transfer.derivative(ops, sums.value, values.value, slope)


_apply_chain_rule = lanewise_choice(_chain_rule, list(TRANSFERS.values()))


@summed
def _learnt_slope_gradient(ops: VectorMath, gradient: Cell, sums: Cell) -> Any:
    x = sums.value
    return ops.where(x > 0, 0.0, x * gradient.value)


@kernel
def _backward_activation(tile: TileBuffers, block: KernelBlock, out: Reals, scale: float) -> None:
    """Turn the gradients by a block's values into gradients by its sums, and pass those to its residuals."""
    stride = tile.stride
    slope = slope_of(tile, block)
    count = block.neuron_count * stride
    start = block.first_neuron * stride
    gradients = tile.gradients + start
    sums = tile.sums + start
    values = tile.values + start
    add_loss_gradients(tile, block, on_sum=False)
    if tile.noise_key and block.dropout > 0:
        drop_out(tile, block, tile.gradients)
        activate(tile, block)  # the derivative needs the values as they were before the dropout
    if block.learns and block.slope_index >= 0:
        out[block.slope_index] += scale * _learnt_slope_gradient(count, gradients, sums)
    _apply_chain_rule(block.transfer, count, gradients, sums, values, slope)
    add_loss_gradients(tile, block, on_sum=True)
    if block.transfer == SOFTMAX:
        backward_log_softmax(tile, block.neuron_count, gradients, values)
    for residual in range(block.residual_count):
        sources = block.residuals + residual * block.neuron_count
        for neuron in range(block.neuron_count):
            add_scaled(stride, tile.gradients + sources[neuron] * stride, gradients + neuron * stride, 1.0)


@inlined
def _add_source_gradients(tile: TileBuffers, block: KernelBlock, patch: Patch, scale: float) -> None:
    """gradient[source] += scale * sum over the patch's neurons of weight * gradient[neuron]."""
    stride = tile.stride
    gradients = tile.gradients + patch.first_neuron * stride
    weight_rows = (patch.weight_rows, patch.row_step)
    sources = (patch.sources, stride)
    if stride == 1:
        add_dots(
            tile.gradients, sources, gradients, 1, patch.weights, weight_rows, patch.link_count, block.width, scale
        )
    else:
        product(
            out=tile.gradients,
            out_rows=sources,
            left=patch.weights,
            left_rows=weight_rows,
            left_depth=(tile.identity, 1),
            right=gradients,
            right_depth=(tile.identity, stride),
            rows=patch.link_count,
            depth=block.width,
            width=stride,
            scale=scale,
            accumulate=True,
        )


@inlined
def add_weight_gradients(
    tile: TileBuffers, block: KernelBlock, patch: Patch, start: int, stop: int, out: Reals, scale: float
) -> None:
    """out[link, neuron] += scale * sum over the rows of source * gradient[neuron], for links from `start` to `stop`."""
    stride = tile.stride
    width = block.width
    values = tile.values
    lanes = lane_count(values)
    gradients = tile.gradients + patch.first_neuron * stride
    weight_rows = (patch.weight_rows + start, patch.row_step)
    sources = (patch.sources + start, stride)
    if stride == 1 and width > SHORT_VECTORS * lanes:
        # Backwards: the forward pass left the last weights in the cache.
        for link in range(stop - 1, start - 1, -1):
            value = values[patch.sources[link]]
            if value != 0:
                add_scaled(width, out + patch.weight_rows[link] * patch.row_step, gradients, value * scale)
    elif stride > 1 and width <= NARROW:
        add_dots(out, weight_rows, gradients, width, values, sources, stop - start, stride, scale)
    else:
        padded_width = vectors_for(width, lanes) * lanes
        by_row = gradients if stride == 1 else tile.scratch  # a single row is its own transpose
        if stride > 1 and (start == 0 or takes_extreme(block)):  # a mean's bias finds the gradients transposed already
            transpose(by_row, padded_width, gradients, (tile.identity, stride), width, tile.rows)
        product(
            out=out,
            out_rows=weight_rows,
            left=values,
            left_rows=sources,
            left_depth=(tile.identity, 1),
            right=by_row,
            right_depth=(tile.identity, padded_width),
            rows=stop - start,
            depth=tile.rows,
            width=width,
            scale=scale,
            accumulate=True,
        )


@inlined
def _backward_patches(tile: TileBuffers, block: KernelBlock, out: Reals, scale: float) -> None:
    """From the gradients by a block's sums, add to those of its sources and, in `out`, of its parameters."""
    for index in range(block.patch_count):
        patch = find_patch(tile, block, index)
        if takes_extreme(block):
            backward_extremes(tile, block, patch, out, scale)
        else:
            links, factor = summed_links(block, patch)
            if block.feeds_back:
                _add_source_gradients(tile, block, patch, factor)
            if block.learns:
                add_weight_gradients(tile, block, patch, 0, links, out + patch.offset, scale * factor)
        if block.learns and has_separate_bias(block):
            bias = patch.link_count
            add_weight_gradients(tile, block, patch, bias, bias + 1, out + patch.offset, scale)


@kernel
def backward(tile: TileBuffers, out: Reals, scale: float, skip_first_weights: bool) -> None:
    """After `compute_loss`, add `scale` times the loss's gradient by the parameters to `out`.

    A patch's weights are read before its gradient is written, so `out` may be the parameters themselves.
    With `skip_first_weights`, the first block gets the gradients by its sums, but its weights are left to the caller.
    """
    neurons = tile.bias_neuron - tile.input_count
    fill(neurons * tile.stride, tile.gradients + tile.input_count * tile.stride, 0.0)
    for number in range(tile.block_count - 1, -1, -1):
        block = tile.blocks[number]
        if not (block.learns or block.feeds_back or block.residual_count):
            continue
        _backward_activation(tile, block, out, scale)
        if block.wiring == LOOKUP:
            backward_lookup(tile, block, out, scale)
        elif number > 0 or not skip_first_weights:
            _backward_patches(tile, block, out, scale)
