"""Plain SGD on single rows spends its time moving a wide first layer's weights through the cache, twice a step.

So one pass updates them and, with them, sums the next step's row. The bits are those of two passes.
"""

from typing import Any

from numba.core import cgutils

from nnrun.engine.codegen.lanewise import cases
from nnrun.engine.codegen.pointers import I64, Emitter, kernel, primitive
from nnrun.engine.codegen.vectors import Lanes
from nnrun.engine.kernels.products import DEPTH_BLOCK, ROW_VECTORS, lane_count
from nnrun.engine.memory import Reals
from nnrun.engine.structs import Frame, Stage


@primitive()
def _sweep(emitter: Emitter, kinds: tuple[Any, ...], values: list[Any]) -> None:
    count, sums, weights, deltas, pulls, coming, start, stop, width, left = values
    lanes, builder = Lanes(emitter, kinds[1].item), emitter.builder
    for vectors in cases(builder, count, range(1, ROW_VECTORS + 1)):
        columns = [I64(index * lanes.count) for index in range(vectors)]
        counts = [*[None] * (vectors - 1), builder.sub(left, columns[-1])]
        slopes, totals = [lanes.load(deltas, column) for column in columns], [lanes.variable() for _ in columns]
        with cgutils.for_range(builder, stop, start) as loop:
            pull, value = (lanes.splat(builder.load(emitter.address(line, loop.index))) for line in (pulls, coming))
            row = emitter.moved(weights, builder.mul(loop.index, width))
            for column, stored, slope, total in zip(columns, counts, slopes, totals, strict=True):
                weight = lanes.load(row, column) + slope * pull
                lanes.store(weight, row, column, stored)
                total.set(lanes.call("fmuladd", value, weight, total.get()))
        keep = builder.icmp_signed(">", start, I64(0))
        for column, stored, total in zip(columns, counts, totals, strict=True):
            lanes.store(total.get() + lanes.where(keep, lanes.load(sums, column), 0.0), sums, column, stored)


@kernel
def update_and_sum(frame: Frame, stage: Stage, next_row: Reals, scale: float) -> None:
    """For a first block that is one group, sums its links, and reads each input once, in order."""
    inputs, width, lanes = frame.inputs, stage.width, lane_count(next_row)
    values, pulls, coming = frame.values, frame.staged, frame.staged + (inputs + 1)
    for index in range(inputs):
        pulls[index], coming[index] = values[index] * scale, next_row[index]
    pulls[inputs], coming[inputs] = scale, 1.0
    links = inputs + stage.biased
    for start in range(0, links, DEPTH_BLOCK):
        for column in range(0, width, ROW_VECTORS * lanes):
            at, left = stage.first + column, width - column
            _sweep(
                min((left + lanes - 1) // lanes, ROW_VECTORS), frame.sums + at,
                frame.parameters + (stage.offset + column), frame.deltas + at, pulls, coming,
                start, min(start + DEPTH_BLOCK, links), width, left,
            )  # fmt: skip
