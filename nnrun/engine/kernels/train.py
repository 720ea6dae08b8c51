"""The entry point for training: steps, losses and Jacobians."""

from nnrun.engine.codegen.atomics import claim, count_up, pause, read
from nnrun.engine.codegen.lanewise import fill, prefetch
from nnrun.engine.codegen.pointers import kernel
from nnrun.engine.kernels.backward import backward, score
from nnrun.engine.kernels.forward import forward, gather, start_tile
from nnrun.engine.kernels.lookahead import update_and_sum
from nnrun.engine.kernels.noise import mix, stage_shifted
from nnrun.engine.kernels.updates import update
from nnrun.engine.memory import Indexes
from nnrun.engine.structs import CLAIMS, DIRECT, FINISHED, GIVEN_UP, JACOBIAN, MEASURE, STEPS, Frame, Job


@kernel
def _load_tile(job: Job, frame: Frame, rows: Indexes, batch: int) -> None:
    if frame.noise and job.shift:
        stage_shifted(job, frame, rows)
        gather(frame, frame.values, frame.staged, frame.counting, frame.inputs)
    else:
        gather(frame, frame.values, job.inputs, rows, frame.inputs)
    if job.task != JACOBIAN:
        gather(frame, frame.goals, job.targets, rows, frame.output_count)
        shares, row_weights, part = frame.shares, job.row_weights, 1 / batch
        fill(frame.stride, shares, 0.0)  # the padding counts for nothing
        for row in range(frame.rows):
            shares[row] = row_weights[rows[row]] * part


@kernel
def _copy_outputs(job: Job, frame: Frame, first: int) -> None:
    outputs = frame.output_count
    for output in range(outputs):
        values, results = frame.values + frame.outputs[output] * frame.stride, job.results + output
        for row in range(frame.rows):
            results[(first + row) * outputs] = values[row]


@kernel
def _write_jacobian(job: Job, frame: Frame, row: int) -> None:
    for output in range(frame.output_count):
        gradient = job.results + (row * frame.output_count + output) * job.parameter_count
        fill(job.parameter_count, gradient, 0.0)
        fill(frame.output_count, frame.goals, 0.0)
        frame.goals[output] = 1.0
        backward(frame, gradient, 1.0, False)


@kernel
def _work_shard(job: Job, step: int, shard: int) -> None:
    frame, start = job.frames[shard], job.bounds[step]
    batch = job.bounds[step + 1] - start
    first, end = batch * shard // job.shards, batch * (shard + 1) // job.shards
    frame.loss, frame.summed_ahead = 0.0, job.looks_ahead and step > job.first_step
    while first < end:
        if read(job.stop_flag):
            job.board[GIVEN_UP] = 1
            return
        start_tile(frame, 1 if job.task == JACOBIAN else min(frame.tile_rows, end - first))
        frame.noise = mix(job.key + step, first) | 1 if job.key else 0
        _load_tile(job, frame, job.order + (start + first), batch)
        next_row = job.inputs + job.order[start + batch * (step + 1 < job.last_step)] * frame.inputs
        if batch == 1:  # or the next step would begin by waiting for its row
            prefetch(frame.inputs, next_row)
        forward(frame)
        if job.task == JACOBIAN:
            _write_jacobian(job, frame, first)
        else:
            frame.loss += score(frame)
        if job.task == MEASURE:
            _copy_outputs(job, frame, first)
        elif job.task == STEPS:
            direct, ahead = job.update == DIRECT, job.looks_ahead != 0
            scale = -job.rates[step] if direct else 1.0
            backward(frame, frame.parameters if direct else frame.gradient, scale, ahead)
            if ahead:
                update_and_sum(frame, frame.stages[0], next_row, scale)
        first += frame.rows


@kernel
def _finish_step(job: Job, step: int, shard: int) -> None:
    if shard == 0:
        loss = 0.0
        for other in range(job.shards):
            loss += job.frames[other].loss
        job.step_losses[step] = loss
        job.epoch_loss += loss
        job.stretch_loss += loss
    if job.task == STEPS and job.update != DIRECT:
        update(job, step, shard)


@kernel
def entry(job: Job, worker: int) -> None:
    """Work until the job is done. Each step has two phases: the shards' gradients, then the update."""
    board, shards = job.board, job.shards
    phases = 2 * (job.last_step - job.first_step)
    alone = shards == 1
    while True:
        phase = read(board + FINISHED) if alone else read(board + FINISHED) // shards
        if phase >= phases or read(board + GIVEN_UP):
            return
        step = job.first_step + (phase >> 1)
        idle = True
        for turn in range(shards):
            shard = 0 if alone else (worker + turn) % shards  # its own first, whose buffers its cache holds
            if alone or (read(board + (CLAIMS + shard)) == phase and claim(board + (CLAIMS + shard), phase)):
                if phase & 1 == 0:
                    _work_shard(job, step, shard)
                else:
                    _finish_step(job, step, shard)
                if read(board + GIVEN_UP):
                    return
                if alone:
                    board[FINISHED] = phase + 1
                else:
                    count_up(board + FINISHED)
                idle = False
        if idle:
            pause()
