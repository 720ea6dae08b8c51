"""The loss of one tile, and the gradients with which it starts the backward pass."""

from nnrun.engine.codegen.jit import kernel
from nnrun.engine.codegen.lanewise import Cell, lanewise_choice
from nnrun.engine.codegen.vector_math import VectorMath
from nnrun.engine.kernels.elementwise import add_scaled, dot, fill
from nnrun.engine.structs import KernelBlock, TileBuffers
from nnrun.formulas.losses import LOSSES, Loss

# A bit for each loss: whether its derivative is by the neuron's sum, rather than by its value
ON_SUM = sum(loss.on_sum << code for code, loss in enumerate(LOSSES.values()))


def _loss(loss: Loss, ops: VectorMath, row_loss: Cell, target: Cell, sums: Cell, values: Cell, weight: Cell) -> None:
    arguments = (ops, sums.value, values.value, target.value)
    row_loss.value += loss.function(*arguments)
    target.value = weight.value * loss.derivative(*arguments)


_apply_loss = lanewise_choice(_loss, list(LOSSES.values()))


@kernel
def compute_loss(tile: TileBuffers) -> float:
    """Return the tile's part of the batch's loss, and replace its targets by the loss's derivatives."""
    stride = tile.stride
    fill(stride, tile.row_losses, 0.0)
    for output in range(tile.output_count):
        sums = tile.sums + tile.outputs[output] * stride
        values = tile.values + tile.outputs[output] * stride
        targets = tile.targets + output * stride
        _apply_loss(tile.losses[output], stride, tile.row_losses, targets, sums, values, tile.row_weights)
    loss: float = dot(tile.rows, tile.row_losses, tile.row_weights)
    return loss


@kernel
def add_loss_gradients(tile: TileBuffers, block: KernelBlock, on_sum: bool) -> None:
    """Add what `compute_loss` left to the gradients of the block's outputs: those by the sum, or those by the value."""
    stride = tile.stride
    for index in range(block.output_count):
        output = block.outputs[index]
        if (ON_SUM >> tile.losses[output] & 1) == on_sum:
            add_scaled(stride, tile.gradients + tile.outputs[output] * stride, tile.targets + output * stride, 1.0)
