"""The entry point for prediction: raw columns in, the file's units out."""

from nnrun.engine.codegen.jit import inlined, kernel
from nnrun.engine.codegen.lanewise import scalar_choice
from nnrun.engine.kernels.forward import forward
from nnrun.engine.kernels.tiles import gather, start_tile
from nnrun.engine.memory import Doubles, Reals
from nnrun.engine.structs import PredictArguments, TileBuffers
from nnrun.formulas.codings import CODINGS

_apply_coding = scalar_choice(list(CODINGS.values()))
_undo_logarithm = scalar_choice([lambda ops, value: value, lambda ops, value: ops.exp(value)])


@kernel
def _encode(call: PredictArguments, raw: Doubles, out: Reals, rows: int) -> None:
    """Rows x columns to rows x inputs, as `Coding` says. In double precision, so that a large offset costs nothing."""
    inputs = call.tile[0].input_count
    columns = call.columns
    column = call.column
    low = call.low
    high = call.high
    fill_value = call.fill
    offset = call.offset
    scale = call.scale
    for row in range(rows):
        cells = raw + row * columns
        coded = out + row * inputs
        # Most inputs are their cell's own value. This loop takes all for such, and so has no branch.
        for index in range(inputs):
            cell = cells[column[index]]
            value = cell if (cell >= low[index]) & (cell <= high[index]) else fill_value[index]
            coded[index] = (value - offset[index]) * scale[index]
        for place in range(call.computed_count):
            index = call.computed_inputs[place]
            cell = cells[column[index]]
            if (cell >= low[index]) & (cell <= high[index]):
                value = _apply_coding(call.kind[index], cell, call.a[index], call.b[index])
                coded[index] = (value - offset[index]) * scale[index]


@kernel
def _count_unusual(call: PredictArguments, raw: Doubles, rows: int) -> int:
    columns = call.columns
    count = 0
    for column in range(columns):
        low = call.usual_low[column]
        high = call.usual_high[column]
        if call.gap_is_unusual[column]:  # NaN fails both tests
            for row in range(rows):
                cell = raw[row * columns + column]
                count += not ((cell >= low) & (cell <= high))
        else:
            for row in range(rows):
                cell = raw[row * columns + column]
                count += (cell < low) | (cell > high)
    return count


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
def _run_tile(call: PredictArguments, raw: Doubles, rows: int, first_result: int) -> None:
    tile = call.tile[0]
    start_tile(tile, rows)
    _encode(call, raw, tile.input_rows, rows)
    gather(tile, tile.values, tile.input_rows, (tile.identity, tile.input_count), tile.input_count)
    for member in range(call.member_count):
        tile.parameters = call.member_parameters + member * call.member_stride
        forward(tile)
        _write_results(call, tile, first_result, member)


@kernel
def _forecast_row(call: PredictArguments, row: int) -> None:
    """Fill the row's lags from the answers so far, and add its own. With a lag still unknown, it has none."""
    feedback = call.feedback[0]
    raw = call.raw + row * call.columns
    for fed in range(feedback.fed_count):
        earlier = feedback.answers[feedback.fed_from[row * feedback.fed_count + fed]]
        if earlier != earlier:
            return
        raw[feedback.fed_columns[fed]] = earlier
    _run_tile(call, raw, 1, 0)
    outputs = call.tile[0].output_count
    answers = feedback.answers + feedback.answer_starts[row]
    for output in range(outputs):
        total = 0.0
        for member in range(call.member_count):
            result = _undo_logarithm(feedback.is_log[output], call.results[member * outputs + output])
            total += max(result, feedback.floor[output])
        if answers[output] != answers[output]:
            answers[output] = min(max(total / call.member_count, feedback.least[output]), feedback.most[output])


@kernel
def entry(call: PredictArguments, thread: int) -> None:
    """Encode the rows, a tile at a time, and run each member of the ensemble on them."""
    tile = call.tile[0]
    if call.member_count == 0:
        _encode(call, call.raw, call.encoded, call.rows)
        return
    if call.feeds_back:
        for row in range(call.rows):
            _forecast_row(call, row)
        return
    call.unusual_count = 0
    for first_row in range(0, call.rows, tile.most_rows):
        rows = min(tile.most_rows, call.rows - first_row)
        raw = call.raw + first_row * call.columns
        _run_tile(call, raw, rows, first_row)
        call.unusual_count += _count_unusual(call, raw, rows)
