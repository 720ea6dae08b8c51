"""Starts a tile, and moves rows into its neuron-by-row layout."""

from nnrun.engine.codegen.jit import kernel
from nnrun.engine.codegen.microkernels import lane_count
from nnrun.engine.kernels.elementwise import copy, fill
from nnrun.engine.kernels.products import transpose, vectors_for
from nnrun.engine.memory import Indexes, Reals
from nnrun.engine.structs import TileBuffers


@kernel
def start_tile(tile: TileBuffers, rows: int) -> None:
    """Set the tile's number of rows and its stride, and fill the bias neuron."""
    lanes = lane_count(tile.values)
    tile.rows = rows
    tile.stride = 1 if rows == 1 else vectors_for(rows, lanes) * lanes
    fill(tile.stride, tile.values + tile.bias_neuron * tile.stride, 1.0)


@kernel
def gather(tile: TileBuffers, out: Reals, matrix: Reals, rows: Indexes, columns: int) -> None:
    """out[c * stride + r] = matrix[rows[r], c], for each row r of the tile. The matrix is row-major."""
    if tile.stride == 1:
        copy(columns, out, matrix + rows[0] * columns)
    else:
        transpose(out, tile.stride, matrix, (rows, columns), tile.rows, columns)
