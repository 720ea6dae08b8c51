"""Starts a tile, and moves rows into its neuron-by-row layout."""

from nnrun.engine.codegen.jit import kernel
from nnrun.engine.codegen.microkernels import lane_count
from nnrun.engine.kernels.elementwise import copy, fill
from nnrun.engine.kernels.products import Axis, transpose, vectors_for
from nnrun.engine.memory import Reals
from nnrun.engine.structs import TileBuffers


@kernel
def start_tile(tile: TileBuffers, rows: int) -> None:
    """Set the tile's number of rows and its stride, and fill the bias neuron."""
    lanes = lane_count(tile.values)
    tile.rows = rows
    tile.stride = 1 if rows == 1 else vectors_for(rows, lanes) * lanes
    fill(tile.stride, tile.values + tile.bias_neuron * tile.stride, 1.0)


@kernel
def gather(tile: TileBuffers, out: Reals, matrix: Reals, rows: Axis, columns: int) -> None:
    """out[c * stride + r] = matrix[r, c], for each row r of the tile and c below `columns`."""
    if tile.stride == 1:
        numbers, step = rows
        copy(columns, out, matrix + numbers[0] * step)
    else:
        transpose(out, tile.stride, matrix, rows, tile.rows, columns)
