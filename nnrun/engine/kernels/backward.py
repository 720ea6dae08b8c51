"""The loss of one tile, and the backward pass."""

from typing import Any

from nnrun.engine.codegen.lanewise import Cell, add_scaled, fill, lanewise, lanewise_choice, summed
from nnrun.engine.codegen.pointers import kernel
from nnrun.engine.codegen.vector_math import VectorMath
from nnrun.engine.codegen.vectors import Vector
from nnrun.engine.kernels.extremes import reverse_extremes
from nnrun.engine.kernels.forward import SOFTMAX, activate, slope_of
from nnrun.engine.kernels.noise import drop_out
from nnrun.engine.kernels.patches import find_patch
from nnrun.engine.kernels.products import add_dots, lane_count, product, transpose
from nnrun.engine.memory import Reals
from nnrun.engine.structs import Frame, Stage
from nnrun.formulas.aggregates import MAX, MEAN, SUM
from nnrun.formulas.losses import LOSSES, Loss
from nnrun.formulas.transfers import TRANSFERS, Transfer

ON_SUM = sum(loss.on_sum << code for code, loss in enumerate(LOSSES.values()))  # a bit per loss code
NARROW = 8  # up to this many neurons, dot products beat transposing the deltas


def _score(loss: Loss, ops: VectorMath, row_loss: Cell, goal: Cell, total: Cell, value: Cell, share: Cell) -> None:
    arguments = (ops, total.value, value.value, goal.value)
    row_loss.value += loss.function(*arguments)
    goal.value = share.value * loss.derivative(*arguments)


def _chain(transfer: Transfer, ops: VectorMath, delta: Cell, total: Cell, value: Cell, slope: Vector) -> None:
    delta.value *= transfer.derivative(ops, total.value, value.value, slope)


_apply_loss = lanewise_choice(_score, list(LOSSES.values()))
_apply_derivative = lanewise_choice(_chain, list(TRANSFERS.values()))


@summed
def _dot(ops: VectorMath, first: Cell, second: Cell) -> Any:
    return first.value * second.value


@summed
def _total(ops: VectorMath, terms: Cell) -> Any:
    return terms.value


@summed
def _slope_gradient(ops: VectorMath, delta: Cell, total: Cell) -> Any:
    x = total.value
    return ops.where(x > 0, 0.0, x * delta.value)


@lanewise
def _subtract_product(ops: VectorMath, target: Cell, first: Cell, second: Cell) -> None:
    target.value -= first.value * second.value


@kernel
def score(frame: Frame) -> float:
    """Return the tile's part of the loss, and replace the goals by the loss's derivatives."""
    stride = frame.stride
    fill(stride, frame.row_losses, 0.0)
    for output in range(frame.output_count):
        at, goals = frame.outputs[output] * stride, frame.goals + output * stride
        code = frame.losses[output]
        _apply_loss(code, stride, frame.row_losses, goals, frame.sums + at, frame.values + at, frame.shares)
    return _dot(frame.rows, frame.row_losses, frame.shares)  # type: ignore[no-any-return]


@kernel
def _add_loss_deltas(frame: Frame, stage: Stage, on_sum: bool) -> None:
    stride = frame.stride
    for index in range(stage.output_count):
        output = stage.outputs[index]
        if (ON_SUM >> frame.losses[output] & 1) == on_sum:
            add_scaled(stride, frame.deltas + frame.outputs[output] * stride, frame.goals + output * stride, 1.0)


@kernel
def _centre(frame: Frame, neurons: int, deltas: Reals, chances: Reals) -> None:
    """The part of a softmax's derivative that ties its neurons together."""
    stride = frame.stride
    if stride == 1:
        add_scaled(neurons, deltas, chances, -_total(neurons, deltas))
        return
    fill(stride, frame.scratch, 0.0)
    for neuron in range(neurons):
        add_scaled(stride, frame.scratch, deltas + neuron * stride, 1.0)
    for neuron in range(neurons):
        _subtract_product(stride, deltas + neuron * stride, chances + neuron * stride, frame.scratch)


@kernel
def _reverse_transfer(frame: Frame, stage: Stage, gradient: Reals, scale: float) -> None:
    """Turn a block's deltas by its values into deltas by its sums."""
    stride, slope = frame.stride, slope_of(frame, stage)
    at, count = stage.first * stride, stage.neurons * stride
    deltas, sums, values = frame.deltas + at, frame.sums + at, frame.values + at
    _add_loss_deltas(frame, stage, False)
    if frame.noise and stage.dropout > 0:
        drop_out(frame, stage, frame.deltas)
        activate(frame, stage)  # the derivative needs the values as they were before the dropout
    if stage.learns and stage.slope_at >= 0:
        gradient[stage.slope_at] += scale * _slope_gradient(count, deltas, sums)
    _apply_derivative(stage.transfer, count, deltas, sums, values, slope)
    _add_loss_deltas(frame, stage, True)
    if stage.transfer == SOFTMAX:
        _centre(frame, stage.neurons, deltas, values)
    for add in range(stage.adds):
        residual = stage.residuals + add * stage.neurons
        for neuron in range(stage.neurons):
            add_scaled(stride, frame.deltas + residual[neuron] * stride, deltas + neuron * stride, 1.0)


@kernel
def backward(frame: Frame, gradient: Reals, scale: float, leave_first: bool) -> None:
    """Add `scale` times the gradient of the scored tile to `gradient`.

    A patch's weights are read before its gradient is written, so `gradient` may be the parameters themselves.
    With `leave_first`, the first block gets its deltas, but its weights are left to the caller.
    """
    stride, values, counting = frame.stride, frame.values, frame.counting
    lanes = lane_count(values)
    fill((frame.one - frame.inputs) * stride, frame.deltas + frame.inputs * stride, 0.0)
    for number in range(frame.stage_count - 1, -1, -1):
        stage = frame.stages[number]
        if not (stage.learns or stage.feeds_back or stage.adds):
            continue
        _reverse_transfer(frame, stage, gradient, scale)
        width = stage.width
        padded = (width + lanes - 1) // lanes * lanes
        for index in range(0 if number == 0 and leave_first else stage.patches):
            patch = find_patch(frame, stage, index)
            deltas = frame.deltas + patch.first * stride
            part = 1 / patch.links if stage.aggregate == MEAN else 1.0
            weights, sources = (patch.rows, patch.row_step), (patch.sources, stride)
            start, end = 0, patch.links + stage.biased
            if stage.aggregate >= MAX:
                reverse_extremes(frame, stage, patch, gradient, scale)
                start = patch.links
            elif stage.feeds_back and stride == 1:
                add_dots(frame.deltas, sources, deltas, patch.weights, weights, patch.links, width, part)
            elif stage.feeds_back:
                product(
                    frame.deltas, sources, patch.weights, weights, (counting, 1), deltas, (counting, stride),
                    patch.links, width, stride, part, True,
                )  # fmt: skip
            if not stage.learns:
                continue
            if stride > 1 and width > NARROW:
                transpose(frame.scratch, padded, deltas, (counting, stride), width, frame.rows)
            out = gradient + patch.offset
            while start < end:
                stop = end if stage.aggregate == SUM or start > 0 else patch.links
                factor = scale * part if start == 0 else scale
                weights, sources = (patch.rows + start, patch.row_step), (patch.sources + start, stride)
                if stride == 1:
                    # Backwards: the forward pass left the last weights in the cache.
                    for link in range(stop - 1, start - 1, -1):
                        value = values[patch.sources[link]]
                        if width <= 2 * lanes or value != 0:
                            add_scaled(width, out + patch.rows[link] * patch.row_step, deltas, value * factor)
                elif width <= NARROW:
                    for neuron in range(width):
                        line = deltas + neuron * stride
                        add_dots(out + neuron, weights, line, values, sources, stop - start, stride, factor)
                else:
                    product(
                        out, weights, values, sources, (counting, 1), frame.scratch, (counting, padded),
                        stop - start, frame.rows, width, factor, True,
                    )  # fmt: skip
                start = stop
