"""Matrix products whose rows are picked by link lists, so that any wiring runs as fast as a dense one.

An axis is a pair (indexes, step): its item i lies at `indexes[i] * step`.
"""

from typing import Any

from llvmlite import binding
from numba.core import cgutils, types

from nnrun.engine.codegen.lanewise import cases
from nnrun.engine.codegen.pointers import I64, Emitter, kernel, primitive
from nnrun.engine.codegen.vectors import Lanes
from nnrun.engine.memory import VECTOR_BYTES, Indexes, Reals

Axis = tuple[Indexes, int]

# How many vectors of sums fit in the registers, beside the operands.
ACCUMULATORS = 24 if binding.get_host_cpu_features().get("avx512f") else 6
# The most vectors across a tile of 6 or 4 rows, of 2 rows and of 1.
TALL_VECTORS, PAIR_VECTORS, ROW_VECTORS = ACCUMULATORS // 6, min(ACCUMULATORS // 2, 4), 6
TILES = {6: TALL_VECTORS, 4: TALL_VECTORS, 2: PAIR_VECTORS, 1: ROW_VECTORS}
DEPTH_BLOCK = 128  # keeps the right operand in the first-level cache


def _offset(emitter: Emitter, axis: Any, item: Any) -> Any:
    indexes, step = cgutils.unpack_tuple(emitter.builder, axis, 2)
    return emitter.builder.mul(emitter.index(indexes, item), step)


def _least(builder: Any, first: Any, second: Any) -> Any:
    return builder.select(builder.icmp_signed("<", first, second), first, second)


@primitive(types.int64)
def lane_count(emitter: Emitter, kinds: tuple[Any, ...], values: list[Any]) -> Any:
    return I64(VECTOR_BYTES * 8 // kinds[0].item.bitwidth)


def _emit_tile(lanes: Lanes, height: int, vectors: int, scale: Any, values: list[Any]) -> None:
    emitter, builder = lanes.emitter, lanes.builder
    out, out_rows, left, left_rows, left_depth, right, right_depth, row, start, stop, width, keep = values
    rows = [builder.add(row, I64(index)) for index in range(height)]
    lefts = [emitter.moved(left, _offset(emitter, left_rows, index)) for index in rows]
    sums = [[lanes.variable() for _ in range(vectors)] for _ in rows]
    columns = [I64(index * lanes.count) for index in range(vectors)]
    with cgutils.for_range(builder, stop, start) as loop:
        line = emitter.moved(right, _offset(emitter, right_depth, loop.index))
        operands = [lanes.load(line, column) for column in columns]
        along = _offset(emitter, left_depth, loop.index)
        if height == 6:  # a wide layer's weights lie too far apart for the processor to foresee
            lanes.prefetch(lefts[0], builder.add(along, I64(2 * lanes.count)))
        for cursor, row_sums in zip(lefts, sums, strict=True):
            factor = lanes.splat(builder.load(emitter.address(cursor, along)))
            for total, operand in zip(row_sums, operands, strict=True):
                total.set(lanes.call("fmuladd", factor, operand, total.get()))
    for index, row_sums in zip(rows, sums, strict=True):
        line = emitter.moved(out, _offset(emitter, out_rows, index))
        for column, total in zip(columns, row_sums, strict=True):
            before = lanes.where(keep, lanes.load(line, column), 0.0)
            left_over = builder.sub(width, column) if column is columns[-1] else None
            lanes.store(lanes.call("fmuladd", total.get(), scale, before), line, column, left_over)


@primitive()
def _tile(emitter: Emitter, kinds: tuple[Any, ...], values: list[Any]) -> None:
    lanes = Lanes(emitter, kinds[2].item)
    scale = lanes.splat(values[1], kinds[1])
    shapes = [height * 8 + vectors + 1 for height, most in TILES.items() for vectors in range(most)]
    for shape in cases(emitter.builder, values[0], shapes):
        _emit_tile(lanes, shape // 8, shape % 8, scale, values[2:])


@kernel
def product(
    out: Reals, out_rows: Axis,
    left: Reals, left_rows: Axis, left_depth: Axis,
    right: Reals, right_depth: Axis,
    rows: int, depth: int, width: int, scale: float, accumulate: bool,
) -> None:  # fmt: skip
    """out[i, :width] = (out[i] if accumulate) + scale * sum over k of left[i, k] * right[k, :width].

    Each sum runs in the order of k whatever the tile's shape, so a row's bits do not depend on its batch.
    """
    lanes = lane_count(out)
    start = 0
    while start < depth:
        stop = min(start + DEPTH_BLOCK, depth)
        keep = accumulate | (start > 0)
        row = 0
        while row < rows:
            left_over = rows - row
            height = 6 if left_over >= 6 and left_over != 8 else 4 if left_over >= 4 else min(left_over, 2)
            most = TALL_VECTORS if height > 2 else PAIR_VECTORS if height == 2 else ROW_VECTORS
            column = 0
            while column < width:
                vectors = (width - column + lanes - 1) // lanes
                vectors = (vectors + 1) >> 1 if most < vectors < 2 * most else min(vectors, most)
                _tile(
                    height * 8 + vectors, scale, out + column, out_rows, left, left_rows, left_depth,
                    right + column, right_depth, row, start, stop, width - column, keep,
                )  # fmt: skip
                column += vectors * lanes
            row += height
        start = stop


@primitive()
def _dot_group(emitter: Emitter, kinds: tuple[Any, ...], values: list[Any]) -> None:
    size, out, out_items, line, matrix, matrix_rows, first, count, width, scale = values
    lanes, builder = Lanes(emitter, kinds[1].item), emitter.builder
    scale = emitter.context.cast(builder, scale, kinds[-1], lanes.real)
    last = builder.sub(count, I64(1))
    for group in cases(builder, size, (4, 8)):
        items = [builder.add(first, I64(index)) for index in range(group)]
        rows = [emitter.moved(matrix, _offset(emitter, matrix_rows, _least(builder, i, last))) for i in items]
        sums = [lanes.variable() for _ in items]
        with lanes.steps(width) as (column, _):
            factor, inside = lanes.load(line, column), lanes.mask(builder.sub(width, column))
            for total, row in zip(sums, rows, strict=True):
                total.set(lanes.where(inside, total.get() + factor * lanes.load(row, column), total.get()))
        for item, scalar in zip(items, lanes.totals([total.get() for total in sums]), strict=True):
            with builder.if_then(builder.icmp_signed("<", item, count)):
                place = emitter.address(out, _offset(emitter, out_items, item))
                builder.store(builder.fadd(builder.load(place), builder.fmul(scalar, scale)), place)


@kernel
def add_dots(
    out: Reals, out_items: Axis, line: Reals, matrix: Reals, matrix_rows: Axis,
    count: int, width: int, scale: float,
) -> None:  # fmt: skip
    """out[i] += scale * dot(line[:width], matrix[i, :width])."""
    first = 0
    while first < count:
        size = 8 if count - first > 4 else 4
        _dot_group(size, out, out_items, line, matrix, matrix_rows, first, count, width, scale)
        first += size


@primitive()
def _transpose_square(emitter: Emitter, kinds: tuple[Any, ...], values: list[Any]) -> None:
    out, out_step, source, source_rows, first, rows, columns = values
    lanes, builder = Lanes(emitter, kinds[0].item), emitter.builder
    last, half = builder.sub(rows, I64(1)), lanes.count // 2
    picked = [_least(builder, builder.add(first, I64(index)), last) for index in range(lanes.count)]
    starts = [_offset(emitter, source_rows, row) for row in picked]
    zipped = [lane // 2 + lane % 2 * lanes.count for lane in range(lanes.count)]
    with lanes.steps(columns) as (column, _):
        left = builder.sub(columns, column)
        vectors = [lanes.load(source, builder.add(start, column), left) for start in starts]
        for _ in range(half.bit_length()):
            vectors = [
                lanes.shuffle(vectors[index], vectors[index + half], [lane + shift for lane in zipped])
                for index in range(half)
                for shift in (0, half)
            ]
        for index, vector in enumerate(vectors):
            with builder.if_then(builder.icmp_signed("<", I64(index), left)):
                lanes.store(vector, out, builder.mul(builder.add(column, I64(index)), out_step))


@kernel
def transpose(out: Reals, out_step: int, source: Reals, source_rows: Axis, rows: int, columns: int) -> None:
    """out[c * out_step + r] = source[r, c]. The last row is repeated to fill the last vector."""
    for first in range(0, rows, lane_count(out)):
        _transpose_square(out + first, out_step, source, source_rows, first, rows, columns)
