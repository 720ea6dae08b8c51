"""Dropout and image shifts. Both hash a key, so they need no state and repeat exactly."""

import numpy as np

from nnrun.engine.codegen.pointers import kernel
from nnrun.engine.memory import Indexes, Reals
from nnrun.engine.structs import Frame, Job, Stage

GOLDEN = np.uint64(0x9E3779B97F4A7C15)
SPREAD = np.uint64(0xD6E8FEB86659FD93)
HALF = np.uint64(32)


@kernel
def mix(key: int, number: int) -> int:
    """A well-stirred 62-bit number."""
    bits = np.uint64(key) + np.uint64(number + 1) * GOLDEN
    bits = (bits ^ (bits >> HALF)) * SPREAD
    bits = (bits ^ (bits >> HALF)) * SPREAD
    return np.int64((bits ^ (bits >> HALF)) >> np.uint64(2))  # type: ignore[return-value]


@kernel
def drop_out(frame: Frame, stage: Stage, buffer: Reals) -> None:
    """Zero some of a block's values or deltas, the same ones in both, and scale up the rest."""
    cut, boost, key = int(stage.dropout * 2.0**62), 1 / (1 - stage.dropout), frame.noise
    first = stage.first * frame.stride
    for index in range(first, first + stage.neurons * frame.stride):
        buffer[index] *= boost if mix(key, index) >= cut else 0.0


@kernel
def stage_shifted(job: Job, frame: Frame, rows: Indexes) -> None:
    """Copy the tile's images, each moved at random. The edge pixels fill the gap."""
    channels, span = job.channels, 2 * job.shift + 1
    line = job.image_width * channels
    height = frame.inputs // line
    for row in range(frame.rows):
        draw = mix(frame.noise, -2 - row)
        down = draw // span % span - job.shift if height > 1 else 0
        move = max(min(draw % span - job.shift, job.image_width - 1), 1 - job.image_width) * channels
        for y in range(height):
            source = job.inputs + (rows[row] * frame.inputs + min(max(y + down, 0), height - 1) * line)
            target = frame.staged + (row * frame.inputs + y * line)
            for x in range(line):
                at = x + move
                target[x] = source[at if 0 <= at < line else at % channels + (line - channels) * (at > 0)]
