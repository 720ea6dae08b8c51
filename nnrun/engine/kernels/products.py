"""Matrix products whose rows are picked by link lists, so that any wiring runs as fast as a dense one."""

from nnrun.engine.codegen.jit import inlined, kernel
from nnrun.engine.codegen.microkernels import (
    FEW_DOTS,
    MANY_DOTS,
    MEDIUM,
    MEDIUM_VECTORS,
    PAIR,
    PAIR_VECTORS,
    SHAPE_BASE,
    SINGLE_VECTORS,
    SOME_DOTS,
    TALL,
    TALL_VECTORS,
    add_dot_group,
    lane_count,
    multiply_panel,
    transpose_strip,
)
from nnrun.engine.memory import Indexes, Reals

Axis = tuple[Indexes, int]  # (indexes, step): item i lies at `indexes[i] * step`

DEPTH_CHUNK = 128  # terms of a sum taken at a time: keeps the right operand in the first-level cache


@inlined
def vectors_for(count: int, lanes: int) -> int:
    """How many vectors hold `count` numbers."""
    return (count + lanes - 1) // lanes


@inlined
def _panel_shape(rows: int) -> tuple[int, int]:
    """The height of the next panel when so many rows remain, and the most vectors across it."""
    if rows >= TALL and rows != 2 * MEDIUM:  # two medium panels beat a tall one and a pair
        return TALL, TALL_VECTORS
    if rows >= MEDIUM:
        return MEDIUM, MEDIUM_VECTORS
    if rows >= PAIR:
        return PAIR, PAIR_VECTORS
    return rows, SINGLE_VECTORS


@kernel
def product(
    out: Reals,
    out_rows: Axis,
    left: Reals,
    left_rows: Axis,
    left_depth: Axis,
    right: Reals,
    right_depth: Axis,
    rows: int,
    depth: int,
    width: int,
    scale: float,
    accumulate: bool,
) -> None:
    """out[i, :width] = (out[i] if accumulate) + scale * sum over k of left[i, k] * right[k, :width].

    i runs over `rows` and k over `depth`. Each sum runs in the order of k whatever the panel's shape, so a row's bits
    do not depend on its batch.
    """
    lanes = lane_count(out)
    start = 0
    while start < depth:
        stop = min(start + DEPTH_CHUNK, depth)
        adds_to_out = accumulate | (start > 0)
        row = 0
        while row < rows:
            height, most_vectors = _panel_shape(rows - row)
            column = 0
            while column < width:
                needed = vectors_for(width - column, lanes)
                vectors = min(needed, most_vectors)
                if most_vectors < needed < 2 * most_vectors:  # two even panels beat a wide and a narrow one
                    vectors = (needed + 1) >> 1
                shape = height * SHAPE_BASE + vectors
                multiply_panel(
                    shape,
                    scale,
                    out + column,
                    out_rows,
                    left,
                    left_rows,
                    left_depth,
                    right + column,
                    right_depth,
                    row,
                    start,
                    stop,
                    width - column,
                    adds_to_out,
                )
                column += vectors * lanes
            row += height
        start = stop


@kernel
def add_dots(
    out: Reals,
    out_items: Axis,
    lines: Reals,
    line_count: int,
    matrix: Reals,
    matrix_rows: Axis,
    count: int,
    width: int,
    scale: float,
) -> None:
    """out[i, j] += scale * dot(lines[j, :width], matrix[i, :width]), for i below `count`. The lines lie end to end."""
    first = 0
    while first < count:
        left = count - first
        size = MANY_DOTS if left > SOME_DOTS else SOME_DOTS if left > FEW_DOTS else FEW_DOTS
        add_dot_group(size, out, out_items, lines, line_count, matrix, matrix_rows, first, count, width, scale)
        first += size


@kernel
def transpose(out: Reals, out_step: int, source: Reals, source_rows: Axis, rows: int, columns: int) -> None:
    """out[c * out_step + r] = source[r, c]. The last row is repeated to fill the last vector."""
    for first in range(0, rows, lane_count(out)):
        transpose_strip(out + first, out_step, source, source_rows, first, rows, columns)
