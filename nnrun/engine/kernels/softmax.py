"""The part of softmax that ties a group's neurons together. What remains is `exp`, a plain transfer function."""

from nnrun.engine.codegen.jit import kernel
from nnrun.engine.codegen.lanewise import Cell, lanewise
from nnrun.engine.codegen.microkernels import lane_count
from nnrun.engine.codegen.vector_math import VectorMath
from nnrun.engine.kernels.elementwise import add_scaled, add_up, fill
from nnrun.engine.kernels.extremes import LOWEST
from nnrun.engine.memory import Reals
from nnrun.engine.structs import KernelBlock, TileBuffers
from nnrun.formulas.transfers import TRANSFER_CODES

SOFTMAX = TRANSFER_CODES["softmax"]


@lanewise
def _keep_peak(ops: VectorMath, peak: Cell, sums: Cell) -> None:
    x = sums.value
    before = peak.value
    peak.value = ops.where(x > before, x, before)


@lanewise
def _add_exponential(ops: VectorMath, total: Cell, peak: Cell, sums: Cell) -> None:
    total.value += ops.exp(sums.value - peak.value)


@lanewise
def _take_log(ops: VectorMath, total: Cell) -> None:
    total.value = ops.log(total.value)


@lanewise
def _subtract_product(ops: VectorMath, out: Cell, first: Cell, second: Cell) -> None:
    out.value -= first.value * second.value


@kernel
def log_softmax(tile: TileBuffers, block: KernelBlock) -> None:
    """Turn the block's sums x into log probabilities: x - peak - log(sum(exp(x - peak))), for each row."""
    stride = tile.stride
    sums = tile.sums + block.first_neuron * stride
    # The running values fill whole vectors: a part of one is slow to read back just after it is written.
    padded = max(stride, lane_count(sums))
    peak = tile.scratch
    total = tile.scratch + padded
    fill(padded, peak, LOWEST)
    fill(padded, total, 0.0)
    for neuron in range(block.neuron_count):
        _keep_peak(padded, peak, sums + neuron * stride)
    for neuron in range(block.neuron_count):
        _add_exponential(padded, total, peak, sums + neuron * stride)
    _take_log(padded, total)
    for neuron in range(block.neuron_count):
        for row in range(stride):
            sums[neuron * stride + row] = sums[neuron * stride + row] - peak[row] - total[row]


@kernel
def backward_log_softmax(tile: TileBuffers, neurons: int, gradients: Reals, probabilities: Reals) -> None:
    """gradients -= probabilities * sum(gradients), for each row."""
    stride = tile.stride
    if stride == 1:
        add_scaled(neurons, gradients, probabilities, -add_up(neurons, gradients))
        return
    total = tile.scratch
    fill(stride, total, 0.0)
    for neuron in range(neurons):
        add_scaled(stride, total, gradients + neuron * stride, 1.0)
    for neuron in range(neurons):
        _subtract_product(stride, gradients + neuron * stride, probabilities + neuron * stride, total)
