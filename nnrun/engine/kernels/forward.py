"""The forward pass over one tile: combine, add the residual, apply the transfer function, drop out."""

from nnrun.engine.codegen.lanewise import Cell, add_scaled, copy, fill, lanewise, lanewise_choice
from nnrun.engine.codegen.pointers import kernel
from nnrun.engine.codegen.vector_math import VectorMath
from nnrun.engine.codegen.vectors import Vector
from nnrun.engine.kernels.extremes import LOWEST, combine_extremes
from nnrun.engine.kernels.noise import drop_out
from nnrun.engine.kernels.patches import find_patch
from nnrun.engine.kernels.products import lane_count, product, transpose
from nnrun.engine.memory import Indexes, Reals
from nnrun.engine.structs import Frame, Stage
from nnrun.formulas.aggregates import MAX, MEAN, SUM
from nnrun.formulas.transfers import TRANSFER_CODES, TRANSFERS, Transfer

SOFTMAX = TRANSFER_CODES["softmax"]


def _transfer(transfer: Transfer, ops: VectorMath, value: Cell, total: Cell, slope: Vector) -> None:
    value.value = transfer.function(ops, total.value, slope)


_apply_transfer = lanewise_choice(_transfer, list(TRANSFERS.values()))


@lanewise
def _track_peak(ops: VectorMath, peak: Cell, total: Cell) -> None:
    x, before = total.value, peak.value
    peak.value = ops.where(x > before, x, before)


@lanewise
def _track_mass(ops: VectorMath, mass: Cell, peak: Cell, total: Cell) -> None:
    mass.value += ops.exp(total.value - peak.value)


@lanewise
def _take_log(ops: VectorMath, mass: Cell) -> None:
    mass.value = ops.log(mass.value)


@kernel
def _normalise(frame: Frame, stage: Stage) -> None:
    """Turn a softmax group's sums into log probabilities."""
    stride, sums = frame.stride, frame.sums + stage.first * frame.stride
    # The running values fill whole vectors: a part of one is slow to read back just after it is written.
    whole = max(stride, lane_count(sums))
    peak, mass = frame.scratch, frame.scratch + whole
    fill(whole, peak, LOWEST)
    fill(whole, mass, 0.0)
    for neuron in range(stage.neurons):
        _track_peak(whole, peak, sums + neuron * stride)
    for neuron in range(stage.neurons):
        _track_mass(whole, mass, peak, sums + neuron * stride)
    _take_log(whole, mass)
    for neuron in range(stage.neurons):
        for row in range(stride):
            sums[neuron * stride + row] = sums[neuron * stride + row] - peak[row] - mass[row]


@kernel
def slope_of(frame: Frame, stage: Stage) -> float:
    return stage.slope if stage.slope_at < 0 else frame.parameters[stage.slope_at]


@kernel
def activate(frame: Frame, stage: Stage) -> None:
    at = stage.first * frame.stride
    count = stage.neurons * frame.stride
    _apply_transfer(stage.transfer, count, frame.values + at, frame.sums + at, slope_of(frame, stage))


@kernel
def start_tile(frame: Frame, rows: int) -> None:
    lanes = lane_count(frame.values)
    frame.rows = rows
    frame.stride = 1 if rows == 1 else (rows + lanes - 1) // lanes * lanes
    fill(frame.stride, frame.values + frame.one * frame.stride, 1.0)


@kernel
def gather(frame: Frame, out: Reals, source: Reals, rows: Indexes, columns: int) -> None:
    """Lay the given rows of a row-major matrix out as a tile."""
    if frame.stride == 1:
        copy(columns, out, source + rows[0] * columns)
    else:
        transpose(out, frame.stride, source, (rows, columns), frame.rows, columns)


@kernel
def forward(frame: Frame) -> None:
    stride, values, counting = frame.stride, frame.values, frame.counting
    for number in range(frame.stage_count):
        stage = frame.stages[number]
        for index in range(0 if number == 0 and frame.summed_ahead else stage.patches):
            patch = find_patch(frame, stage, index)
            sums = frame.sums + patch.first * stride
            # A plain sum takes its bias as one more link; other aggregates add it afterwards.
            start, end = 0, patch.links + stage.biased
            if stage.aggregate >= MAX:
                combine_extremes(frame, stage, patch)
                start = patch.links
            while start < end:
                averaging = stage.aggregate == MEAN and start == 0
                stop = end if stage.aggregate == SUM or start > 0 else patch.links
                scale = 1 / patch.links if averaging else 1.0
                weights, sources = (patch.rows + start, patch.row_step), (patch.sources + start, stride)
                if stride == 1:  # the vectors run along the neurons
                    product(
                        sums, (counting, stride), values, (counting, stride), sources, patch.weights, weights,
                        stride, stop - start, stage.width, scale, start > 0,
                    )  # fmt: skip
                else:  # the vectors run along the rows
                    product(
                        sums, (counting, stride), patch.weights, (counting, 1), weights,
                        values, sources, stage.width, stop - start, stride, scale, start > 0,
                    )  # fmt: skip
                start = stop
        for add in range(stage.adds):
            residual = stage.residuals + add * stage.neurons
            for neuron in range(stage.neurons):
                sums = frame.sums + (stage.first + neuron) * stride
                add_scaled(stride, sums, values + residual[neuron] * stride, 1.0)
        if stage.transfer == SOFTMAX:
            _normalise(frame, stage)
        activate(frame, stage)
        if frame.noise and stage.dropout > 0:
            drop_out(frame, stage, values)
