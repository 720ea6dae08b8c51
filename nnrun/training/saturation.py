"""How much of each layer lies where its transfer function is flat, and so gets no gradient."""

import math
from typing import NamedTuple

import numpy as np

from nnrun.arrays import Array
from nnrun.engine.runtime.workspace import EncodedRows, Workspace
from nnrun.formulas.losses import LOSSES
from nnrun.formulas.transfers import TRANSFERS
from nnrun.training.setup import TrainingSetup

FLAT_MARGIN = 1e-3  # a value this near the end of its function's range is flat
FLAT_SLOPE = 0.02  # so is one below 0 that follows its sum this little, as under `leaky_relu` by default


class LayerSaturation(NamedTuple):
    flat_fraction: float  # of its values; in the output layer, of its squared error
    sum_size: float  # the median magnitude of its sums


def measure_saturation(setup: TrainingSetup, workspace: Workspace, tile: EncodedRows) -> list[LayerSaturation]:
    """By layer, on rows that fit one tile."""
    topology = setup.topology
    workspace.measure(tile)
    sums = workspace.last_tile("sums")
    values = workspace.last_tile("values")
    saturations = []
    for layer in topology.layers:
        blocks = topology.blocks_of(layer)
        first, stop = blocks[0].first, blocks[-1].span.stop
        is_flat = np.vstack([_is_flat(block.transfer, sums[block.span], values[block.span]) for block in blocks])
        if layer is not topology.layers[-1]:
            fraction = is_flat.mean()
        elif any(LOSSES[name].on_sum for name in setup.spec.losses):
            fraction = 0.0  # such a loss pulls even a saturated output back
        else:
            # An output that is flat at its target is as it should be.
            errors = (values[layer.neurons] - tile.targets[: values.shape[1]].T) ** 2
            fraction = errors[is_flat[layer.neurons - first]].sum() / (errors.sum() or 1)
        saturations.append(LayerSaturation(float(fraction), float(np.median(np.abs(sums[first:stop])))))
    return saturations


def _is_flat(transfer_name: str, sums: Array, values: Array) -> Array:
    transfer = TRANSFERS[transfer_name]
    is_flat: Array = (values <= transfer.low + FLAT_MARGIN) | (values >= transfer.high - FLAT_MARGIN)
    if math.isinf(transfer.high):
        is_flat |= (sums < 0) & (np.abs(values) < FLAT_SLOPE * np.abs(sums))
    return is_flat
