"""Recognises rows that a model has met before, by a 64-bit hash of their inputs and targets."""

import numpy as np

from nnrun.arrays import Array

BLOCK_CELLS = 2**16  # hashed at a time, so that the copy as float64 stays in the cache
# Run directories store the hashes, so these must never change.
GOLDEN_RATIO = np.uint64(0x9E3779B97F4A7C15)  # 2**64 / 1.618...: its multiples are spread evenly
MIX_MULTIPLIER = np.uint64(0xD6E8FEB86659FD93)  # odd, so that multiplying by it loses nothing
MIX_SHIFT = np.uint64(32)
FOLD_SHIFT = np.uint64(43)  # brings a float's sign, exponent and leading digits down to its low bits


def row_hashes(raw: Array, truth: Array) -> Array:
    """A uint64 for each row of `raw` (rows x input columns) and `truth` (rows x targets).

    It is `mix(sum(bits of the cell * key of its column))`, modulo 2**64.
    """
    inputs = raw.shape[1]
    column_numbers = np.arange(1, inputs + truth.shape[1] + 1, dtype=np.uint64)
    keys = _mix(column_numbers * GOLDEN_RATIO) | np.uint64(1)
    return _mix(_keyed_sums(raw, keys[:inputs]) + _keyed_sums(truth, keys[inputs:]))


def _mix(bits: Array) -> Array:
    """Scramble the bits, so that a change in any one changes about half of them."""
    for _ in range(2):
        bits = (bits ^ (bits >> MIX_SHIFT)) * MIX_MULTIPLIER
    return bits


def _keyed_sums(values: Array, keys: Array) -> Array:
    sums = np.zeros(len(values), np.uint64)
    block_rows = max(BLOCK_CELLS // values.shape[1], 1)
    for start in range(0, len(values), block_rows):
        block = np.add(values[start : start + block_rows], 0.0, dtype=np.float64)  # -0 becomes 0
        if values.dtype.kind == "f":
            block[np.isnan(block)] = np.nan  # one pattern of bits
        bits = block.view(np.uint64)
        bits ^= bits >> FOLD_SHIFT  # a round number's low bits are all 0
        sums[start : start + block_rows] = np.einsum("rc,c->r", bits, keys)
    return sums
