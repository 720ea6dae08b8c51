"""Start values for a network's parameters."""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from nnrun.arrays import Array
from nnrun.errors import counted
from nnrun.formulas.transfers import TRANSFERS
from nnrun.network.blocks import Block
from nnrun.network.topology import Topology


class Initializers(NamedTuple):
    """As a config gives them: a word, a number, a distribution or a list of values."""

    weights: Any
    bias: Any


@dataclass(frozen=True)
class NetworkSpec:
    """A topology, and how its parameters start."""

    topology: Topology
    initializers: dict[int, Initializers]  # by parameter offset

    def draw(self, seed: int, restart: int = 0) -> Array:
        """The flat vector of parameters, in double precision."""
        topology = self.topology
        random = np.random.default_rng([seed, restart])
        parameters = np.zeros(topology.parameter_count)
        first_output = topology.blocks_of(topology.layers[-1])[0].first
        residual_layers = sum(any(block.residuals for block in topology.blocks_of(layer)) for layer in topology.layers)
        for block in topology.owners:
            weights, bias = self.initializers[block.offset]
            matrix, fan_ins = block.matrix(parameters), block.wiring.fan_ins
            # Residual branches start smaller the more there are, so that a deep stack keeps its scale.
            damping = residual_layers if block.residuals else 1
            matrix[~block.bias_rows] = _draw(weights, block, np.repeat(fan_ins, fan_ins), random, damping)
            if block.biased and isinstance(bias, str) and bias == "auto":
                # Spread out, hidden neurons bend in different places from the first step. Outputs start at 0.
                reach = (block.first < first_output) / np.sqrt(fan_ins * damping)[:, None]
                matrix[block.bias_rows] = reach * random.uniform(-1, 1, (len(fan_ins), block.wiring.width))
            elif block.biased:
                matrix[block.bias_rows] = _draw(bias, block, fan_ins, random, damping=1)
            if block.slope_at is not None:
                parameters[block.slope_at] = block.slope
        return parameters


def _draw(initializer: Any, block: Block, fan_ins: Array, random: np.random.Generator, damping: int) -> Any:
    """Values for some rows of the block's matrix, given the fan-in of each row's neurons."""
    shape = (len(fan_ins), block.wiring.width)
    match initializer:
        case float():
            return initializer
        case list():
            return np.array(initializer).reshape(shape[::-1]).T
        case {"normal": deviation}:
            return random.normal(0, deviation, shape)
        case {"uniform": [low, high]}:
            return low + (high - low) * random.random(shape)
        case "xavier":
            return random.uniform(-1, 1, shape) * np.sqrt(6 / (fan_ins + block.wiring.width))[:, None]
        case "he":
            variance = 2 / fan_ins
        case "auto":
            gain = TRANSFERS[block.transfer].gain / (1 + block.slope**2) / damping
            variance = gain * _unit_variance(block.aggregate, fan_ins)
        case _:
            raise ValueError(f"unknown initializer {initializer!r}")
    return random.standard_normal(shape) * np.sqrt(variance)[:, None]


def _unit_variance(aggregate: str, fan_ins: Array) -> Array:
    """The variance of the weights at which a neuron's sum varies about as much as each of its inputs."""
    one = np.ones(len(fan_ins))
    variances: dict[str, Array] = {"sum": 1 / fan_ins, "mean": fan_ins, "max": one, "min": one}
    return variances[aggregate]


def explicit_mistake(initializer: Any, neurons: int, columns: int) -> str | None:
    """What is wrong with a range or with explicit values, which need a row of `columns` for each neuron."""
    match initializer:
        case {"uniform": [low, high]} if low > high:
            return "LOW is above HIGH. Swap them."
        case list():
            lengths = [len(row) if isinstance(row, list) else None for row in initializer]
            is_vector = 1 in (neurons, columns) and lengths == [None] * (neurons * columns)
            if is_vector or lengths == [columns] * neurons:
                return None
            given = "/".join(sorted({str(1 if length is None else length) for length in lengths}))
            has, needs = counted(len(initializer), "row"), counted(neurons, "row")
            return f"this is {has} of {given or 0} values. Write {needs} (one per neuron) of {columns}."
    return None
