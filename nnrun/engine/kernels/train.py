"""The entry point for training: steps, losses and Jacobians.

A batch is cut into shards, and a step has two phases: the shards' gradients, then the update. Any thread may claim
any shard of the current phase, so the result is the same for any number of threads, and a thread that is kept
waiting holds nobody up. Where the shards are `slices.py` of the first layer, a phase for their sums comes first.
"""

from nnrun.engine.codegen.atomics import atomic_increment, atomic_read, pause, try_claim
from nnrun.engine.codegen.jit import inlined, kernel
from nnrun.engine.kernels.backward import backward
from nnrun.engine.kernels.elementwise import fill, prefetch
from nnrun.engine.kernels.forward import forward
from nnrun.engine.kernels.lookahead import update_and_sum
from nnrun.engine.kernels.loss import compute_loss
from nnrun.engine.kernels.noise import random_bits, shift_images
from nnrun.engine.kernels.products import vectors_for
from nnrun.engine.kernels.slices import add_slice_gradient, first_link, join_slices, sum_slice
from nnrun.engine.kernels.tiles import gather, start_tile
from nnrun.engine.kernels.updates import CHUNK, update
from nnrun.engine.memory import Indexes, Reals
from nnrun.engine.structs import (
    CLAIMS,
    DIRECT,
    FINISHED,
    GIVEN_UP,
    GRADIENT,
    JACOBIAN,
    OUTPUTS,
    PHASES_PER_STEP,
    TileBuffers,
    TrainArguments,
)


@kernel
def _load_tile(call: TrainArguments, tile: TileBuffers, rows: Indexes, batch: int) -> None:
    """Copy the inputs, targets and weights of the given rows into the tile."""
    inputs = tile.input_count
    if call.is_sliced:
        join_slices(call)
    elif tile.noise_key and call.shift:
        shift_images(call, tile, rows)
        gather(tile, tile.values, tile.input_rows, (tile.identity, inputs), inputs)
    else:
        gather(tile, tile.values, call.inputs, (rows, inputs), inputs)
    if call.mode != JACOBIAN:
        gather(tile, tile.targets, call.targets, (rows, tile.output_count), tile.output_count)
        tile_weights = tile.row_weights
        all_weights = call.row_weights
        fraction = 1 / batch
        fill(tile.stride, tile_weights, 0.0)  # the padding counts for nothing
        for row in range(tile.rows):
            tile_weights[row] = all_weights[rows[row]] * fraction


@kernel
def _write_outputs(call: TrainArguments, tile: TileBuffers, first_row: int) -> None:
    outputs = tile.output_count
    for output in range(outputs):
        values = tile.values + tile.outputs[output] * tile.stride
        results = call.results + output
        for row in range(tile.rows):
            results[(first_row + row) * outputs] = values[row]


@kernel
def _write_jacobian(call: TrainArguments, tile: TileBuffers, row: int) -> None:
    """For a tile of one row: a backward pass for each output, with a derivative of 1 there and 0 at the others."""
    for output in range(tile.output_count):
        gradient = call.results + (row * tile.output_count + output) * call.parameter_count
        fill(call.parameter_count, gradient, 0.0)
        fill(tile.output_count, tile.targets, 0.0)
        tile.targets[output] = 1.0
        backward(tile, gradient, scale=1.0, skip_first_weights=False)


@inlined
def _gradient_target(call: TrainArguments, tile: TileBuffers, step: int) -> tuple[Reals, float]:
    """What a gradient is added to, and times what: the tile's gradient; or, in a direct update, the parameters."""
    if call.update == DIRECT:
        return tile.parameters, -call.rates[step]
    return tile.parameter_gradient, 1.0


@inlined
def _backpropagate(call: TrainArguments, tile: TileBuffers, step: int, next_row: Reals) -> None:
    looks_ahead = call.looks_ahead != 0
    out, scale = _gradient_target(call, tile, step)
    backward(tile, out, scale, skip_first_weights=looks_ahead or call.is_sliced != 0)
    if looks_ahead:
        update_and_sum(tile, tile.blocks[0], next_row, scale)


@inlined
def _row_shards(call: TrainArguments) -> int:
    """How many shards have rows of their own."""
    return 1 if call.is_sliced else call.shard_count


@kernel
def _run_shard(call: TrainArguments, step: int, shard: int) -> None:
    """Take one shard of the step's batch through the network, a tile at a time."""
    tile = call.tiles[shard]
    rows = call.order + call.bounds[step]
    batch = call.bounds[step + 1] - call.bounds[step]
    parts = _row_shards(call)
    first = batch * shard // parts
    end = batch * (shard + 1) // parts
    most_rows = 1 if call.mode == JACOBIAN else tile.most_rows
    next_batch = batch if step + 1 < call.end_step else 0  # after the last step, any row will do
    tile.loss = 0.0
    tile.summed_ahead = call.is_sliced or (call.looks_ahead and step > call.first_step)
    while first < end:
        if atomic_read(call.stop_flag):
            call.work_queue[GIVEN_UP] = 1
            return
        start_tile(tile, min(most_rows, end - first))
        tile.noise_key = random_bits(call.noise_key + step, first) | 1 if call.noise_key else 0  # 0 would mean none
        _load_tile(call, tile, rows + first, batch)
        next_row = call.inputs + rows[next_batch] * tile.input_count
        if batch == 1:  # or the next step would begin by waiting for its row
            prefetch(tile.input_count, next_row)
        forward(tile)
        if call.mode == JACOBIAN:
            _write_jacobian(call, tile, first)
        else:
            tile.loss += compute_loss(tile)
        if call.mode == OUTPUTS:
            _write_outputs(call, tile, first)
        elif call.mode == GRADIENT:
            _backpropagate(call, tile, step, next_row)
        first += tile.rows


@kernel
def _first_parameter(call: TrainArguments, shard: int) -> int:
    """Of those that the shard updates."""
    if shard == call.shard_count:
        return call.parameter_count
    if call.is_sliced:
        return first_link(call, shard) * call.tiles[0].blocks[0].width
    return vectors_for(call.parameter_count, CHUNK) * shard // call.shard_count * CHUNK


@kernel
def _finish_step(call: TrainArguments, step: int, shard: int) -> None:
    """Add up the shards' losses, and update this shard's part of the parameters."""
    if shard == 0:
        loss = 0.0
        for other in range(_row_shards(call)):
            loss += call.tiles[other].loss
        call.step_losses[step] = loss
        call.epoch_loss += loss
        call.stretch_loss += loss
    if call.is_sliced:
        out, scale = _gradient_target(call, call.tiles[0], step)
        add_slice_gradient(call, shard, out, scale)
    if call.mode == GRADIENT and call.update != DIRECT:
        update(call, step, _first_parameter(call, shard), _first_parameter(call, shard + 1), _row_shards(call))


@inlined
def _claim(work_queue: Indexes, shard: int, phase: int) -> bool:
    """Whether this thread gets the shard's phase. Reading first spares the other cores' caches a write."""
    counter = work_queue + (CLAIMS + shard)
    return atomic_read(counter) == phase and try_claim(counter, phase)  # type: ignore[no-any-return]


@kernel
def entry(call: TrainArguments, thread: int) -> None:
    """Claim and run shards until all steps are done or given up. Every thread of the call runs this."""
    work_queue = call.work_queue
    shards = call.shard_count
    phases_per_step = PHASES_PER_STEP + call.is_sliced
    phases = phases_per_step * (call.end_step - call.first_step)
    alone = shards == 1  # then divisions and atomic writes are skipped, since a tiny step would feel them
    while True:
        finished = atomic_read(work_queue + FINISHED)
        phase = finished if alone else finished // shards
        if phase >= phases or atomic_read(work_queue + GIVEN_UP):
            return
        step = call.first_step + phase // phases_per_step
        phases_left = phases_per_step - phase % phases_per_step  # of this step, with this one
        found_work = False
        for turn in range(shards):
            shard = 0 if alone else (thread + turn) % shards  # always the same first, whose buffers its cache holds
            if not (alone or _claim(work_queue, shard, phase)):
                continue
            found_work = True
            if phases_left == 1:
                _finish_step(call, step, shard)
            elif phases_left > PHASES_PER_STEP:
                sum_slice(call, shard, call.order + call.bounds[step], call.bounds[step + 1] - call.bounds[step])
            elif shard < _row_shards(call):
                _run_shard(call, step, shard)
            if atomic_read(work_queue + GIVEN_UP):
                return
            if alone:
                work_queue[FINISHED] = phase + 1
            else:
                atomic_increment(work_queue + FINISHED)
        if not found_work:
            pause()
