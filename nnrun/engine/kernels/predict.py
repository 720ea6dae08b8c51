"""The entry point for prediction: raw columns in, the file's units out."""

import math

from nnrun.engine.codegen.pointers import kernel
from nnrun.engine.kernels.forward import forward, gather, start_tile
from nnrun.engine.memory import Doubles, Reals
from nnrun.engine.structs import Prediction


@kernel
def _encode(job: Prediction, raw: Doubles, out: Reals, rows: int) -> None:
    # In double precision, so that a large offset costs the inputs nothing.
    inputs, columns = job.frame[0].inputs, job.columns
    column, category, fill, offset, scale = job.column, job.category, job.fill, job.offset, job.scale
    infinite = 0
    for row in range(rows):
        for index in range(inputs):
            value = raw[row * columns + column[index]]
            number = value if value == value else fill[index]
            code = 1.0 if value == category[index] else 0.0
            chosen = code if category[index] == category[index] else number
            out[row * inputs + index] = (chosen - offset[index]) * scale[index]
            infinite += abs(value) == math.inf
    job.infinite += infinite


@kernel
def entry(job: Prediction, worker: int) -> None:
    frame = job.frame[0]
    job.infinite = 0
    if job.members == 0:
        _encode(job, job.raw, job.encoded, job.rows)
        return
    outputs = frame.output_count
    for first in range(0, job.rows, frame.tile_rows):
        rows = min(frame.tile_rows, job.rows - first)
        start_tile(frame, rows)
        _encode(job, job.raw + first * job.columns, frame.staged, rows)
        gather(frame, frame.values, frame.staged, frame.counting, frame.inputs)
        for member in range(job.members):
            frame.parameters = job.member_parameters + member * job.member_step
            forward(frame)
            for output in range(outputs):
                values = frame.values + frame.outputs[output] * frame.stride
                results = job.results + ((first * job.members + member) * outputs + output)
                scale, offset, step = (
                    job.output_scale[output],
                    job.output_offset[output],
                    job.members * outputs,
                )
                for row in range(rows):
                    results[row * step] = values[row] * scale + offset
