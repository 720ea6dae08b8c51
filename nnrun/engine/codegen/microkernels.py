"""The innermost loops of the matrix operations, unrolled so that their sums stay in registers.

kernels/products.py and kernels/lookahead.py cut the work into pieces for them. An *axis* is a pair (indexes, step):
its item i lies at `indexes[i] * step`. A *panel* is the part of a product's result that fits in the registers: a few
rows by a few vectors.
"""

from numba.core import cgutils, types

from nnrun.engine.codegen.machine import REGISTERS
from nnrun.engine.codegen.pointers import I64, Code, Emitter, primitive
from nnrun.engine.codegen.vectors import Lanes

ACCUMULATORS = REGISTERS * 3 // 4  # vectors of sums; the operands need the other registers

# The heights of panels, and the most vectors across each. Lower ones take the rows that are left over.
TALL, MEDIUM, PAIR, SINGLE = 6, 4, 2, 1
TALL_VECTORS = ACCUMULATORS // TALL
MEDIUM_VECTORS = min(ACCUMULATORS // MEDIUM, 4)  # each further shape costs compile time
PAIR_VECTORS = min(ACCUMULATORS // PAIR, 4)
SINGLE_VECTORS = 6  # fits the registers of any processor
MOST_VECTORS = {TALL: TALL_VECTORS, MEDIUM: MEDIUM_VECTORS, PAIR: PAIR_VECTORS, SINGLE: SINGLE_VECTORS}
SHAPE_BASE = 8  # a panel's shape is `height * SHAPE_BASE + vectors`, so this exceeds any number of vectors

PREFETCH_VECTORS = 2  # how far ahead a tall panel asks for its left operand
FEW_DOTS, SOME_DOTS, MANY_DOTS = DOT_GROUPS = 4, 6, 8  # dot products taken together


def _offset(emitter: Emitter, axis: Code, item: Code) -> Code:
    indexes, step = cgutils.unpack_tuple(emitter.builder, axis, 2)
    return emitter.builder.mul(emitter.index(indexes, item), step)


@primitive(types.int64)
def lane_count(emitter: Emitter, buffer: Code) -> Code:
    """How many of the buffer's numbers a vector holds: a constant."""
    return I64(Lanes(emitter).count)


@primitive()
def multiply_panel(
    emitter: Emitter,
    shape: Code,
    scale: Code,
    out: Code,
    out_rows: Code,
    left: Code,
    left_rows: Code,
    left_depth: Code,
    right: Code,
    right_depth: Code,
    first_row: Code,
    start: Code,
    stop: Code,
    width: Code,
    accumulate: Code,
) -> None:
    """One panel of `kernels.products.product`, over the depths from `start` to `stop`. At most `width` columns."""
    lanes = Lanes(emitter)
    builder = emitter.builder
    scale = lanes.splat(scale, emitter.argument_types[1])
    shapes = [height * SHAPE_BASE + vectors for height, most in MOST_VECTORS.items() for vectors in range(1, most + 1)]
    for case in emitter.cases(shape, shapes):
        height, vectors = divmod(case, SHAPE_BASE)
        rows = [builder.add(first_row, I64(index)) for index in range(height)]
        left_lines = [emitter.moved(left, _offset(emitter, left_rows, row)) for row in rows]
        sums = [[lanes.accumulator() for _ in range(vectors)] for _ in rows]
        columns = [I64(index * lanes.count) for index in range(vectors)]

        with emitter.loop(start, stop) as depth:
            right_line = emitter.moved(right, _offset(emitter, right_depth, depth))
            operands = [lanes.load(right_line, column) for column in columns]
            left_offset = _offset(emitter, left_depth, depth)
            if height == TALL:  # a wide layer's weights lie too far apart for the processor to foresee
                lanes.prefetch(left_lines[0], builder.add(left_offset, I64(PREFETCH_VECTORS * lanes.count)))
            for left_line, row_sums in zip(left_lines, sums, strict=True):
                factor = lanes.splat(emitter.item(left_line, left_offset))
                for total, operand in zip(row_sums, operands, strict=True):
                    total.set(lanes.call("fmuladd", factor, operand, total.get()))

        # All loads come first: one that overlaps the end of a short row just stored would have to wait for it.
        results = []
        for row, row_sums in zip(rows, sums, strict=True):
            out_line = emitter.moved(out, _offset(emitter, out_rows, row))
            for column, total in zip(columns, row_sums, strict=True):
                before = lanes.where(accumulate, lanes.load(out_line, column), 0.0)
                results.append((lanes.call("fmuladd", total.get(), scale, before), out_line, column))
        for result, out_line, column in results:
            lanes.store(result, out_line, column, builder.sub(width, column) if column is columns[-1] else None)


@primitive()
def add_dot_group(
    emitter: Emitter,
    size: Code,
    out: Code,
    out_items: Code,
    lines: Code,
    line_count: Code,
    matrix: Code,
    matrix_rows: Code,
    first: Code,
    count: Code,
    width: Code,
    scale: Code,
) -> None:
    """`kernels.products.add_dots` for `size` items from `first`. Those from `count` on are not stored."""
    lanes = Lanes(emitter)
    builder = emitter.builder
    scale = emitter.context.cast(builder, scale, emitter.argument_types[-1], lanes.real)
    last = builder.sub(count, I64(1))
    whole = builder.and_(width, I64(-lanes.count))
    inside = lanes.mask(builder.sub(width, whole))
    for case in emitter.cases(size, DOT_GROUPS):
        items = [builder.add(first, I64(index)) for index in range(case)]
        rows = [emitter.moved(matrix, _offset(emitter, matrix_rows, emitter.minimum(item, last))) for item in items]

        with emitter.loop(I64(0), line_count) as line_number:
            line = emitter.moved(lines, builder.mul(line_number, width))
            sums = [lanes.accumulator() for _ in items]
            with lanes.each_vector(whole) as column:
                factor = lanes.load(line, column)
                for total, row in zip(sums, rows, strict=True):
                    total.set(total.get() + factor * lanes.load(row, column))
            with builder.if_then(builder.icmp_signed("<", whole, width)):
                factor = lanes.load(line, whole)
                for total, row in zip(sums, rows, strict=True):
                    total.set(lanes.where(inside, total.get() + factor * lanes.load(row, whole), total.get()))

            dots = lanes.totals([total.get() for total in sums])
            for item, dot in zip(items, dots, strict=True):
                with builder.if_then(builder.icmp_signed("<", item, count)):
                    place = emitter.address(out, builder.add(_offset(emitter, out_items, item), line_number))
                    builder.store(builder.fadd(builder.load(place), builder.fmul(dot, scale)), place)


@primitive()
def transpose_strip(
    emitter: Emitter, out: Code, out_step: Code, source: Code, source_rows: Code, first: Code, rows: Code, columns: Code
) -> None:
    """`kernels.products.transpose` for as many rows from `first` as a vector has lanes, a square at a time."""
    lanes = Lanes(emitter)
    builder = emitter.builder
    half = lanes.count // 2
    last = builder.sub(rows, I64(1))
    picked = [emitter.minimum(builder.add(first, I64(index)), last) for index in range(lanes.count)]
    starts = [_offset(emitter, source_rows, row) for row in picked]
    interleaved = [lane // 2 + lane % 2 * lanes.count for lane in range(lanes.count)]
    with lanes.each_vector(columns) as column:
        remaining = builder.sub(columns, column)
        vectors = [lanes.load(source, builder.add(start, column), remaining) for start in starts]
        # Interleaving the upper rows with the lower, log2(lanes) times over, transposes the square.
        for _ in range(half.bit_length()):
            vectors = [
                lanes.shuffle(vectors[index], vectors[index + half], [lane + shift for lane in interleaved])
                for index in range(half)
                for shift in (0, half)
            ]
        for index, vector in enumerate(vectors):
            with builder.if_then(builder.icmp_signed("<", I64(index), remaining)):
                lanes.store(vector, out, builder.mul(builder.add(column, I64(index)), out_step))


@primitive()
def update_and_sum_panel(
    emitter: Emitter,
    vectors: Code,
    sums: Code,
    weights: Code,
    gradients: Code,
    scaled_inputs: Code,
    next_inputs: Code,
    start: Code,
    stop: Code,
    row_step: Code,
    width: Code,
) -> None:
    """For each link k from `start` to `stop`, over so many `vectors` but at most `width` columns:

    weights[k] += gradients * scaled_inputs[k]; sums += next_inputs[k] * weights[k]. At link 0, the sums start at 0.
    """
    lanes = Lanes(emitter)
    builder = emitter.builder
    for case in emitter.cases(vectors, range(1, SINGLE_VECTORS + 1)):
        columns = [I64(index * lanes.count) for index in range(case)]
        counts = [builder.sub(width, column) if column is columns[-1] else None for column in columns]
        gradient_vectors = [lanes.load(gradients, column) for column in columns]
        totals = [lanes.accumulator() for _ in columns]

        with emitter.loop(start, stop) as link:
            scaled_input = lanes.splat(emitter.item(scaled_inputs, link))
            next_input = lanes.splat(emitter.item(next_inputs, link))
            row = emitter.moved(weights, builder.mul(link, row_step))
            for column, count, gradient, total in zip(columns, counts, gradient_vectors, totals, strict=True):
                weight = lanes.load(row, column) + gradient * scaled_input
                lanes.store(weight, row, column, count)
                total.set(lanes.call("fmuladd", next_input, weight, total.get()))

        accumulate = builder.icmp_signed(">", start, I64(0))
        for column, count, total in zip(columns, counts, totals, strict=True):
            lanes.store(total.get() + lanes.where(accumulate, lanes.load(sums, column), 0.0), sums, column, count)
