"""`nnrun.build`."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from nnrun import limits
from nnrun.config.loading import read_layers
from nnrun.data.edges import read_graphs
from nnrun.errors import ConfigError
from nnrun.network.builder import build_blueprint
from nnrun.network.network import PRECISIONS, Network
from nnrun.network.sources import Source


def build(
    layers: Sequence[Mapping[str, Any]],
    inputs: int | Sequence[int] | Sequence[str],
    seed: int = 0,
    precision: str = "double",
) -> Network:
    """A network with start values, from layers as a config writes them.

    `inputs` is their number, a shape (height, width and maybe channels), or their names.
    """
    if precision not in PRECISIONS:
        raise ConfigError(f"There is no precision '{precision}'. Choose from: single, double.")
    if not isinstance(seed, int | np.integer) or seed < 0:
        raise ConfigError(f"seed={seed!r}: give a whole number of 0 or more.")
    checked, mistakes = read_layers(layers)
    blueprint = build_blueprint(checked, _input_source(inputs), read_graphs(checked, mistakes), mistakes)
    return Network(blueprint.topology, blueprint.draw(seed).astype(PRECISIONS[precision]))


def _input_source(inputs: Any) -> Source:
    given = np.atleast_1d(inputs)
    if given.dtype.kind == "U":
        return Source.of_input([len(given)], given.tolist())
    is_shape = given.dtype.kind in "iu" and 1 <= given.size <= 3 and given.min() >= 1
    if not is_shape or given.prod(dtype=float) > limits.NEURONS:
        raise ConfigError(f"inputs={inputs!r}: give a number up to {limits.NEURONS:,}, a shape or a list of names.")
    return Source.of_input(given.tolist())
