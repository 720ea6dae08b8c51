"""The hidden layers that `nnrun init` and the estimators use by default."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from nnrun.arrays import Array

DENSE_LAYER = {"neurons": 64, "transfer": "relu"}
LEAST_ROWS_FOR_WAVES = 500  # a smaller table would be overfitted
MOST_WAVE_COLUMNS = 20  # more would make the network slow
MOST_COLUMNS_TO_EXAMINE = 10 * MOST_WAVE_COLUMNS  # counting a column's values sorts it, which a wide table is spared
LEAST_VALUES_FOR_WAVES = 4  # a column with fewer distinct values has no curve to follow
# "Waves" are a learnt periodic embedding of one column: sin(weight * x + bias).
WAVE_GROUP = {"neurons": 8, "transfer": "sin", "weights": {"normal": 2}, "bias": {"normal": 2}}


def wave_columns(cells: Array, number_columns: Sequence[int]) -> list[int]:
    """Which of `number_columns` get a group of sine neurons, with which a network can follow sharp turns.

    `cells` is rows x columns. A small or a wide table gets none.
    """
    if len(cells) < LEAST_ROWS_FOR_WAVES or len(number_columns) > MOST_COLUMNS_TO_EXAMINE:
        return []
    varied = [column for column in number_columns if len(np.unique(cells[:, column])) >= LEAST_VALUES_FOR_WAVES]
    return varied if len(varied) <= MOST_WAVE_COLUMNS else []


def hidden_layers(wave_links: Sequence[int | str]) -> list[dict[str, Any]]:
    """Two dense layers, as a config writes them; before them, a group of sines for each column in `wave_links`."""
    dense = dict(DENSE_LAYER)
    if not wave_links:
        return [dense, dense]
    waves = {"name": "waves", "groups": [WAVE_GROUP | {"links": [link]} for link in wave_links]}
    return [waves, dense | {"from": ["input", "waves"]}, dense]
