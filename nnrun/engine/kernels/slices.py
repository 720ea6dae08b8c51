"""Shares a wide first layer among threads by its links, where a batch has too few rows to share.

Each shard keeps one *slice* of the links for good, so its weights stay in one core's cache, and only the layer's sums
and their gradients travel. The block must be as `lookahead.py` says, and no other may read the inputs.
"""

from nnrun.engine.codegen.jit import kernel
from nnrun.engine.kernels.backward import add_weight_gradients
from nnrun.engine.kernels.elementwise import add_scaled, copy
from nnrun.engine.kernels.forward import sum_links
from nnrun.engine.kernels.patches import Patch, find_patch
from nnrun.engine.kernels.tiles import gather, start_tile
from nnrun.engine.memory import Indexes, Reals
from nnrun.engine.structs import TrainArguments


@kernel
def first_link(call: TrainArguments, shard: int) -> int:
    return call.tiles[0].input_count * shard // call.shard_count


@kernel
def _slice_of(call: TrainArguments, shard: int) -> Patch:
    """Here the bias counts as a link. It goes with the last slice."""
    tile = call.tiles[shard]
    block = tile.blocks[0]
    whole = find_patch(tile, block, 0)
    start = first_link(call, shard)
    links = first_link(call, shard + 1) - start + (block.biased if shard + 1 == call.shard_count else 0)
    return Patch(
        whole.first_neuron,
        links,
        whole.sources + start,
        whole.weight_rows + start,
        whole.weights,
        whole.offset,
        whole.row_step,
    )


@kernel
def sum_slice(call: TrainArguments, shard: int, rows: Indexes, batch: int) -> None:
    """Load the slice's inputs into the shard's tile, and leave its part of the layer's sums there."""
    tile = call.tiles[shard]
    start_tile(tile, batch)
    start = first_link(call, shard)
    columns = first_link(call, shard + 1) - start
    gather(tile, tile.values + start * tile.stride, call.inputs + start, (rows, tile.input_count), columns)
    patch = _slice_of(call, shard)
    sum_links(tile, tile.blocks[0], patch, 0, patch.link_count, 1.0)


@kernel
def join_slices(call: TrainArguments) -> None:
    """Complete the layer's sums in the first tile, which runs the rest of the network."""
    tile = call.tiles[0]
    start = tile.blocks[0].first_neuron * tile.stride
    for other in range(1, call.shard_count):
        add_scaled(tile.blocks[0].width * tile.stride, tile.sums + start, call.tiles[other].sums + start, 1.0)


@kernel
def add_slice_gradient(call: TrainArguments, shard: int, out: Reals, scale: float) -> None:
    """Add `scale` times the gradient of the slice's weights to `out`, from what the first tile's backward pass left."""
    tile = call.tiles[shard]
    block = tile.blocks[0]
    start = block.first_neuron * tile.stride
    if shard > 0:
        copy(block.width * tile.stride, tile.gradients + start, call.tiles[0].gradients + start)
    patch = _slice_of(call, shard)
    add_weight_gradients(tile, block, patch, 0, patch.link_count, out + patch.offset, scale)
