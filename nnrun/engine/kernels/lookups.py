"""Embeddings: a block whose sums are the row of its weights that its one source names. Each data row has its own."""

from nnrun.engine.codegen.jit import inlined, kernel
from nnrun.engine.memory import Reals
from nnrun.engine.structs import KernelBlock, TileBuffers


@inlined
def _first_weight(tile: TileBuffers, block: KernelBlock, row: int) -> int:
    """Where the vector of one row of the tile starts in the parameters; -1 if its number names none."""
    number = tile.values[block.sources[0] * tile.stride + row]
    if 1 <= number <= block.lookup_rows:
        return block.offset + (int(number) - 1) * block.width
    return -1


@kernel
def forward_lookup(tile: TileBuffers, block: KernelBlock) -> None:
    sums = tile.sums + block.first_neuron * tile.stride
    for row in range(tile.stride):  # the padding too, which later blocks read
        first = _first_weight(tile, block, row)
        for neuron in range(block.width):
            sums[neuron * tile.stride + row] = tile.parameters[first + neuron] if first >= 0 else 0.0


@kernel
def backward_lookup(tile: TileBuffers, block: KernelBlock, out: Reals, scale: float) -> None:
    """Add to the gradient of each vector that was looked up. A row number has no gradient."""
    gradients = tile.gradients + block.first_neuron * tile.stride
    for row in range(tile.rows if block.learns else 0):
        first = _first_weight(tile, block, row)
        for neuron in range(block.width if first >= 0 else 0):
            out[first + neuron] += scale * gradients[neuron * tile.stride + row]
