"""A faster first layer for plain SGD on single rows.

Such a step spends its time moving a wide first layer's weights through the cache, twice. So one pass updates them
and, with them, sums the next step's row. The bits are those of two passes.
"""

from nnrun.engine.codegen.jit import kernel
from nnrun.engine.codegen.microkernels import SINGLE_VECTORS, lane_count, update_and_sum_panel
from nnrun.engine.kernels.products import DEPTH_CHUNK, vectors_for
from nnrun.engine.memory import Reals
from nnrun.engine.structs import KernelBlock, TileBuffers


@kernel
def update_and_sum(tile: TileBuffers, block: KernelBlock, next_row: Reals, scale: float) -> None:
    """Add `scale` times their gradient to the block's weights, and leave its sums for `next_row`.

    The block must be the first, be one group, sum its links, and read each input once, in order.
    """
    inputs = tile.input_count
    values = tile.values
    scaled_inputs = tile.input_rows
    next_inputs = tile.input_rows + (inputs + 1)
    for index in range(inputs):
        scaled_inputs[index] = values[index] * scale
        next_inputs[index] = next_row[index]
    scaled_inputs[inputs] = scale  # the bias is one more input, always 1
    next_inputs[inputs] = 1.0

    lanes = lane_count(next_row)
    width = block.width
    links = inputs + block.biased
    for start in range(0, links, DEPTH_CHUNK):
        stop = min(start + DEPTH_CHUNK, links)
        for column in range(0, width, SINGLE_VECTORS * lanes):
            remaining = width - column
            vectors = min(vectors_for(remaining, lanes), SINGLE_VECTORS)
            sums = tile.sums + (block.first_neuron + column)
            gradients = tile.gradients + (block.first_neuron + column)
            weights = tile.parameters + (block.offset + column)
            update_and_sum_panel(
                vectors, sums, weights, gradients, scaled_inputs, next_inputs, start, stop, width, remaining
            )
