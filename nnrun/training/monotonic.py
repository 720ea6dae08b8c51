"""`data.monotonic`: from the config's columns to the trends that a network must keep."""

from dataclasses import replace

import numpy as np

from nnrun.config.mistakes import Mistakes
from nnrun.data.encoder import Encoder
from nnrun.formulas.codings import CODING_CODES
from nnrun.network.blocks import Block
from nnrun.network.initializers import NetworkSpec
from nnrun.network.monotonic import Trends

KEY = ("data", "monotonic")


def promised_trends(encoder: Encoder) -> Trends | None:
    """None if there is no promise. A column's value and its bins follow its trend, and its flag for gaps is free."""
    inputs = encoder.inputs
    if not inputs.monotonic:
        return None
    by_column = np.zeros(len(inputs.names), np.int8)
    by_column[list(inputs.monotonic)] = list(inputs.monotonic.values())
    moves = (inputs.coding.kind != CODING_CODES["constant"]) & (inputs.coding.scale != 0)
    by_output = [trend for target in encoder.targets for trend in (-1, 1)[-target.width :]]
    return Trends(by_column[inputs.coding.column] * moves, np.array(by_output, np.int8))


def fresh_trends(encoder: Encoder, network: NetworkSpec) -> Trends | None:
    """For a network that starts afresh. Given frozen weights cannot be mirrored, so no trend may be left to chance."""
    trends = promised_trends(encoder)
    is_tied = any(_is_given(network, block) for block in network.topology.blocks)
    return replace(trends, is_tied=is_tied) if trends else None


def _is_given(network: NetworkSpec, block: Block) -> bool:
    is_frozen = block.frozen and block.parameter_count > 0
    return is_frozen and isinstance(network.initializers[block.offset].weights, float | list)


def check_promise(encoder: Encoder, network: NetworkSpec, mistakes: Mistakes) -> None:
    """Reports the targets and the wiring under which the encoder's promise could not be kept."""
    if not encoder.inputs.monotonic:
        return
    for target in encoder.targets:
        if len(target.classes or ()) > 2:
            message = f"'{target.name}' has more than two classes, so it has no one way up. Predict it as a number."
            mistakes.add(KEY, message)
            return
    trends = fresh_trends(encoder, network)
    assert trends
    start = network.draw(seed=0)
    try:
        mirrored = trends.bounds(network.topology, start).mirrored(start)
    except ValueError as error:
        mistakes.add(KEY, str(error))
        return
    for layer in network.topology.layers:
        for block in network.topology.blocks_of(layer):
            if _is_given(network, block) and not np.array_equal(block.weights(start), block.weights(mirrored)):
                mistakes.add(KEY, f"{layer.title} has frozen weights that go against this. Change or unfreeze them.")
                return
