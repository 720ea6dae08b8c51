"""Dropout and image shifts. Both hash a key, so they need no state and repeat exactly."""

import numpy as np

from nnrun.engine.codegen.dropout import DRAW_BITS, scale_or_zero
from nnrun.engine.codegen.jit import kernel
from nnrun.engine.memory import Indexes, Reals
from nnrun.engine.structs import KernelBlock, TileBuffers, TrainArguments

GOLDEN_RATIO = np.uint64(0x9E3779B97F4A7C15)  # 2 ** 64 / phi: its multiples lie far apart
MIXER = np.uint64(0xD6E8FEB86659FD93)  # odd, so that multiplying by it loses no bits
HALF_WORD = np.uint64(32)
RANDOM_BITS = 62  # so that a draw is positive as a signed integer


@kernel
def random_bits(key: int, draw: int) -> int:
    """Draw number `draw` of the sequence `key`: uniform below 2 ** RANDOM_BITS."""
    bits = np.uint64(key) + np.uint64(draw + 1) * GOLDEN_RATIO
    bits = (bits ^ (bits >> HALF_WORD)) * MIXER
    bits = (bits ^ (bits >> HALF_WORD)) * MIXER
    bits = bits ^ (bits >> HALF_WORD)
    return np.int64(bits >> np.uint64(64 - RANDOM_BITS))  # type: ignore[return-value]


@kernel
def drop_out(tile: TileBuffers, block: KernelBlock, buffer: Reals) -> None:
    """Zero some of a block's values or gradients, the same ones in both, and scale up the rest."""
    cutoff = int(block.dropout * (1 << DRAW_BITS))
    start = block.first_neuron * tile.stride
    count = block.neuron_count * tile.stride
    scale_or_zero(count, buffer + start, start, tile.noise_key, cutoff, 1 / (1 - block.dropout))


@kernel
def shift_images(call: TrainArguments, tile: TileBuffers, rows: Indexes) -> None:
    """Copy the tile's images to `input_rows`, each moved at random. The edge pixels fill the gap."""
    channels = call.channels
    choices = 2 * call.shift + 1
    line_size = call.image_width * channels
    height = tile.input_count // line_size
    widest_shift = call.image_width - 1
    for row in range(tile.rows):
        draw = random_bits(tile.noise_key, row)
        y_shift = draw // choices % choices - call.shift if height > 1 else 0
        x_shift = max(min(draw % choices - call.shift, widest_shift), -widest_shift)
        for y in range(height):
            source_y = min(max(y + y_shift, 0), height - 1)
            source = call.inputs + (rows[row] * tile.input_count + source_y * line_size)
            out = tile.input_rows + (row * tile.input_count + y * line_size)
            for index in range(line_size):
                source_index = index + x_shift * channels
                if source_index < 0:
                    source_index %= channels
                elif source_index >= line_size:
                    source_index = line_size - channels + source_index % channels
                out[index] = source[source_index]
