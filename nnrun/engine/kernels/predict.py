"""The entry point for prediction: raw columns in, the file's units out."""

import math

from nnrun.engine.codegen.jit import inlined, kernel
from nnrun.engine.kernels.forward import forward
from nnrun.engine.kernels.tiles import gather, start_tile
from nnrun.engine.memory import Doubles, Reals
from nnrun.engine.structs import PredictArguments, TileBuffers


@kernel
def _encode(call: PredictArguments, raw: Doubles, out: Reals, rows: int) -> None:
    """Rows x columns to rows x inputs, as `Coding` says. In double precision, so that a large offset costs nothing."""
    inputs = call.tile[0].input_count
    columns = call.columns
    column = call.column
    category = call.category
    fill_value = call.fill
    offset = call.offset
    scale = call.scale
    infinite_count = 0
    for row in range(rows):
        for index in range(inputs):
            value = raw[row * columns + column[index]]
            number = fill_value[index] if math.isnan(value) else value
            indicator = 1.0 if value == category[index] else 0.0
            chosen = number if math.isnan(category[index]) else indicator
            out[row * inputs + index] = (chosen - offset[index]) * scale[index]
            infinite_count += abs(value) == math.inf
    call.infinite_count += infinite_count


@inlined
def _write_results(call: PredictArguments, tile: TileBuffers, first_row: int, member: int) -> None:
    """Scale one member's outputs for the tile's rows into `results`."""
    outputs = tile.output_count
    row_step = call.member_count * outputs
    for output in range(outputs):
        values = tile.values + tile.outputs[output] * tile.stride
        results = call.results + (first_row * row_step + member * outputs + output)
        scale = call.output_scale[output]
        offset = call.output_offset[output]
        for row in range(tile.rows):
            results[row * row_step] = values[row] * scale + offset


@kernel
def entry(call: PredictArguments, thread: int) -> None:
    """Encode the rows, a tile at a time, and run each member of the ensemble on them."""
    tile = call.tile[0]
    call.infinite_count = 0
    if call.member_count == 0:
        _encode(call, call.raw, call.encoded, call.rows)
        return
    for first_row in range(0, call.rows, tile.most_rows):
        start_tile(tile, min(tile.most_rows, call.rows - first_row))
        _encode(call, call.raw + first_row * call.columns, tile.input_rows, tile.rows)
        gather(tile, tile.values, tile.input_rows, tile.identity, tile.input_count)
        for member in range(call.member_count):
            tile.parameters = call.member_parameters + member * call.member_stride
            forward(tile)
            _write_results(call, tile, first_row, member)
