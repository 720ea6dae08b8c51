"""Hidden layers that suit most tables."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from nnrun.arrays import Array

LEAST_ROWS_FOR_WAVES = 500
MOST_WAVE_COLUMNS = 20
WAVE_GROUP = {"neurons": 8, "transfer": "sin", "weights": {"normal": 2}, "bias": {"normal": 2}}


def wave_columns(cells: Array, number_columns: Sequence[int]) -> list[int]:
    """The columns that get a group of sines each, with which a network can follow sharp turns in one column.

    A small table cannot pay for them, and a wide one would make the network slow.
    """
    if len(cells) < LEAST_ROWS_FOR_WAVES or len(number_columns) > 10 * MOST_WAVE_COLUMNS:
        return []
    graded = [column for column in number_columns if len(np.unique(cells[:, column])) > 3]
    return graded if len(graded) <= MOST_WAVE_COLUMNS else []


def hidden_layers(wave_links: Sequence[int | str]) -> list[dict[str, Any]]:
    """As a config writes them."""
    dense = {"neurons": 64, "transfer": "relu"}
    if not wave_links:
        return [dense, dense]
    waves = {"name": "waves", "groups": [WAVE_GROUP | {"links": [link]} for link in wave_links]}
    return [waves, dense | {"from": ["input", "waves"]}, dense]
