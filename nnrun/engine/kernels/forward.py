"""The forward pass over one tile. Each block sums its sources, adds its residuals, activates and drops out."""

from nnrun.engine.codegen.jit import inlined, kernel
from nnrun.engine.codegen.lanewise import Cell, lanewise_choice
from nnrun.engine.codegen.vector_math import VectorMath
from nnrun.engine.codegen.vectors import Vector
from nnrun.engine.kernels.elementwise import add_scaled
from nnrun.engine.kernels.extremes import forward_extremes, takes_extreme
from nnrun.engine.kernels.lookups import forward_lookup
from nnrun.engine.kernels.noise import drop_out
from nnrun.engine.kernels.patches import Patch, find_patch, has_separate_bias, summed_links
from nnrun.engine.kernels.products import product
from nnrun.engine.kernels.softmax import SOFTMAX, log_softmax
from nnrun.engine.structs import LOOKUP, KernelBlock, TileBuffers
from nnrun.formulas.transfers import TRANSFERS, Transfer


def _transfer(transfer: Transfer, ops: VectorMath, values: Cell, sums: Cell, slope: Vector) -> None:
    values.value = transfer.function(ops, sums.value, slope)


_apply_transfer = lanewise_choice(_transfer, list(TRANSFERS.values()))


@kernel
def slope_of(tile: TileBuffers, block: KernelBlock) -> float:
    """The slope of a leaky transfer function, fixed or learnt."""
    return block.slope if block.slope_index < 0 else tile.parameters[block.slope_index]


@kernel
def activate(tile: TileBuffers, block: KernelBlock) -> None:
    """values = transfer(sums), for the block's neurons."""
    start = block.first_neuron * tile.stride
    count = block.neuron_count * tile.stride
    _apply_transfer(block.transfer, count, tile.values + start, tile.sums + start, slope_of(tile, block))


@inlined
def sum_links(tile: TileBuffers, block: KernelBlock, patch: Patch, start: int, stop: int, scale: float) -> None:
    """Add scale * weight * source, over the links from `start` to `stop`, to the sums. Link 0 starts them afresh."""
    stride = tile.stride
    sums = tile.sums + patch.first_neuron * stride
    weight_rows = (patch.weight_rows + start, patch.row_step)
    sources = (patch.sources + start, stride)
    in_order = (tile.identity, 1)
    if stride == 1:  # the vectors run along the neurons
        product(
            out=sums,
            out_rows=in_order,
            left=tile.values,
            left_rows=in_order,
            left_depth=sources,
            right=patch.weights,
            right_depth=weight_rows,
            rows=1,
            depth=stop - start,
            width=block.width,
            scale=scale,
            accumulate=start > 0,
        )
    else:  # the vectors run along the rows
        product(
            out=sums,
            out_rows=(tile.identity, stride),
            left=patch.weights,
            left_rows=in_order,
            left_depth=weight_rows,
            right=tile.values,
            right_depth=sources,
            rows=block.width,
            depth=stop - start,
            width=stride,
            scale=scale,
            accumulate=start > 0,
        )


@inlined
def _forward_patches(tile: TileBuffers, block: KernelBlock) -> None:
    """Write the sums of a block whose sources and weights are the same for every row."""
    for index in range(block.patch_count):
        patch = find_patch(tile, block, index)
        if takes_extreme(block):
            forward_extremes(tile, block, patch)
        else:
            links, factor = summed_links(block, patch)
            sum_links(tile, block, patch, 0, links, factor)
        if has_separate_bias(block):
            sum_links(tile, block, patch, patch.link_count, patch.link_count + 1, 1.0)


@inlined
def _add_residuals(tile: TileBuffers, block: KernelBlock) -> None:
    stride = tile.stride
    for residual in range(block.residual_count):
        sources = block.residuals + residual * block.neuron_count
        for neuron in range(block.neuron_count):
            sums = tile.sums + (block.first_neuron + neuron) * stride
            add_scaled(stride, sums, tile.values + sources[neuron] * stride, 1.0)


@kernel
def forward(tile: TileBuffers) -> None:
    """From the inputs' values, work out the sums and values of all neurons."""
    for number in range(tile.block_count):
        block = tile.blocks[number]
        if block.wiring == LOOKUP:
            forward_lookup(tile, block)
        elif number > 0 or not tile.summed_ahead:
            _forward_patches(tile, block)
        _add_residuals(tile, block)
        if block.transfer == SOFTMAX:
            log_softmax(tile, block)
        activate(tile, block)
        if tile.noise_key and block.dropout > 0:
            drop_out(tile, block, tile.values)
