"""Keeps typos and sentinels out of an explanation's means, where one -999 would outweigh all other rows."""

import numpy as np

from nnrun.arrays import Array
from nnrun.data.inputs import InputEncoder
from nnrun.data.surprises import usual_range
from nnrun.data.wild_values import find_fences


def find_wild_cells(inputs: InputEncoder, raw: Array) -> dict[int, Array]:
    """By column, True for each row with a wild value that the model takes as it is, and not as a gap.

    Such a value lies far from the training range, and from the other rows too: rows that have all moved are not wild.
    """
    low, high = usual_range(inputs)
    found = {}
    for column in np.flatnonzero((np.fmin.reduce(raw) < low) | (np.fmax.reduce(raw) > high)).tolist():
        values = raw[:, column]
        if column in inputs.gap_fences:
            values = np.where(inputs.fences[column].exclude(values), np.nan, values)
        is_far = np.isfinite(values) & ((values < low[column]) | (values > high[column]))
        coded = np.log(values) if column in inputs.logs else values
        fences = find_fences(coded[:, None]).get(0)
        if fences and (is_wild := is_far & fences.exclude(coded)).any():
            found[column] = is_wild
    return found
