"""Recognises rows that a model has met before, by a 64-bit hash of their inputs and targets."""

import numpy as np

from nnrun.arrays import Array

BLOCK_CELLS = 2**16


def row_hashes(raw: Array, truth: Array) -> Array:
    counters = np.arange(1, raw.shape[1] + truth.shape[1] + 1, dtype=np.uint64)
    keys = _stirred(counters * np.uint64(0x9E3779B97F4A7C15)) | np.uint64(1)
    return _stirred(_weighed(raw, keys[: raw.shape[1]]) + _weighed(truth, keys[raw.shape[1] :]))


def _stirred(bits: Array) -> Array:
    for _ in range(2):
        bits = (bits ^ (bits >> np.uint64(32))) * np.uint64(0xD6E8FEB86659FD93)
    return bits


def _weighed(values: Array, keys: Array) -> Array:
    sums, step = np.zeros(len(values), np.uint64), max(BLOCK_CELLS // values.shape[1], 1)
    for start in range(0, len(values), step):
        block = np.add(values[start : start + step], 0.0, dtype=np.float64)  # -0 becomes 0
        if values.dtype.kind == "f":
            block[np.isnan(block)] = np.nan  # one pattern of bits
        bits = block.view(np.uint64)
        bits ^= bits >> np.uint64(43)  # a round number's low bits are all 0
        sums[start : start + step] = np.einsum("rc,c->r", bits, keys)
    return sums
