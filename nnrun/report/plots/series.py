"""Prepares a series of numbers for plotting: marks its gaps, and thins a long one without losing its spikes."""

import math
from collections.abc import Sequence

import numpy as np

from nnrun.arrays import Array

MAX_PLOTTABLE = 1e150  # Matplotlib overflows on ranges near the largest double
THINNING_CHUNKS = 800  # about one to a pixel
SAMPLING_SEED = 0  # fixed, so that the same run gives the same picture
SPLIT_PREFIXES = {"train": "", "validation": "validation_", "test": "test_"}  # of keys in history and restart rows


def plottable(values: Array | Sequence[float | None]) -> Array:
    """The values as doubles, with NaN, which leaves a gap, for each that is missing or too large."""
    numbers = np.asarray(values, np.float64)
    return np.where(np.abs(numbers) < MAX_PLOTTABLE, numbers, np.nan)


def sampled_rows(count: int, max_rows: int) -> Array:
    """The indexes of all the rows or, if they are too many, of `max_rows` picked at random."""
    if count <= max_rows:
        return np.arange(count)
    return np.random.default_rng(SAMPLING_SEED).choice(count, max_rows, replace=False)


def cut_into_chunks(values: Array, max_chunks: int) -> Array:
    """Chunks x length: the values in order, with the last chunk filled up with NaN."""
    length = math.ceil(len(values) / max_chunks)
    padded = np.pad(values, (0, -len(values) % length), constant_values=np.nan)
    return padded.reshape(-1, length)


def thinned_indexes(values: Array) -> Array:
    """The sorted indexes to draw: the two ends, and each chunk's least and greatest value."""
    chunks = cut_into_chunks(values, THINNING_CHUNKS)
    starts = np.arange(len(chunks)) * chunks.shape[1]
    is_gap = np.isnan(chunks)
    least = starts + np.where(is_gap, np.inf, chunks).argmin(axis=1)
    greatest = starts + np.where(is_gap, -np.inf, chunks).argmax(axis=1)
    return np.unique(np.concatenate([[0, len(values) - 1], least, greatest]))
