"""Finds a patch's neurons, sources and weights. Link lists, convolutions and pooling differ in nothing else."""

from typing import NamedTuple

from nnrun.engine.codegen.jit import inlined, kernel
from nnrun.engine.memory import Indexes, Reals
from nnrun.engine.structs import (
    CONVOLUTION,
    LINK_LIST,
    POOLING,
    KernelBlock,
    TileBuffers,
)
from nnrun.formulas.aggregates import MEAN, SUM


class Patch(NamedTuple):
    """Link k joins `sources[k]` to the patch's neuron n by `weights[weight_rows[k] * row_step + n]`."""

    first_neuron: int
    link_count: int  # without the bias, which follows as one more link
    sources: Indexes
    weight_rows: Indexes
    weights: Reals
    offset: int  # of the weights in the parameters
    row_step: int


@kernel
def _list_window(tile: TileBuffers, block: KernelBlock, position: int, first_channel: int, channels: int) -> int:
    """Write the links of a window that fall inside the image to the tile's lists, and return how many there are.

    The window reads all channels or one. Only in the first case are the links' weight rows listed.
    """
    top = position // block.positions_across * block.window_stride - block.pad_top
    left = position % block.positions_across * block.window_stride - block.pad_left
    x_start = max(left, 0)
    x_stop = min(left + block.window_width, block.image_width)
    links_per_line = (x_stop - x_start) * channels
    sources = tile.window_sources
    weight_rows = tile.window_weight_rows
    count = 0
    for y in range(max(top, 0), min(top + block.window_height, block.image_height)):
        line = block.sources + ((y * block.image_width + x_start) * block.channels + first_channel)
        first_row = ((y - top) * block.window_width + x_start - left) * channels
        if channels == block.channels:
            for index in range(links_per_line):
                sources[count + index] = line[index]
                weight_rows[count + index] = first_row + index
        else:
            for index in range(links_per_line):
                sources[count + index] = line[index * block.channels]
        count += links_per_line
    sources[count] = tile.bias_neuron
    weight_rows[count] = block.window_height * block.window_width * channels
    return count


@kernel
def find_patch(tile: TileBuffers, block: KernelBlock, index: int) -> Patch:
    """The block's patch number `index`. A window's lists hold until the next call."""
    first_neuron = block.first_neuron + index * block.width
    if block.wiring == LINK_LIST:
        start = block.source_starts[index]
        links = block.source_starts[index + 1] - start - block.biased
        offset = block.offset + start * block.width
        weights = tile.parameters + offset
        return Patch(first_neuron, links, block.sources + start, tile.identity, weights, offset, block.width)
    if block.wiring == CONVOLUTION:
        links = _list_window(tile, block, position=index, first_channel=0, channels=block.channels)
        offset = block.offset
        weights = tile.parameters + offset
        return Patch(first_neuron, links, tile.window_sources, tile.window_weight_rows, weights, offset, block.width)
    if block.wiring == POOLING:
        position = index // block.channels
        links = _list_window(tile, block, position, first_channel=index % block.channels, channels=1)
        # Pooling has no parameters: with a row step of 0, every link's weight is the bias neuron's 1.
        weights = tile.values + tile.bias_neuron * tile.stride
        return Patch(first_neuron, links, tile.window_sources, tile.identity, weights, 0, 0)
    raise NotImplementedError("the kernel `find_patch` does not know this block's wiring")


@inlined
def summed_links(block: KernelBlock, patch: Patch) -> tuple[int, float]:
    """For `sum` and `mean`: how many of the patch's links one product adds up, and the factor on that sum."""
    if block.aggregate == SUM:
        return patch.link_count + block.biased, 1.0
    if block.aggregate == MEAN:
        return patch.link_count, 1 / patch.link_count
    raise NotImplementedError("the kernel `summed_links` does not know this block's aggregate")


@inlined
def has_separate_bias(block: KernelBlock) -> bool:
    """A plain sum takes its bias as one more link; other aggregates add it afterwards."""
    return block.biased != 0 and block.aggregate != SUM
