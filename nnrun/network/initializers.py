"""Start values for the parameters."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from nnrun.arrays import Array
from nnrun.errors import counted
from nnrun.formulas.transfers import TRANSFERS
from nnrun.network.blocks import Block
from nnrun.network.topology import Topology


@dataclass(frozen=True)
class NetworkSpec:
    topology: Topology
    starts: dict[int, tuple[Any, Any]]  # by parameter offset: `weights` and `bias`, as the config gives them

    def draw(self, seed: int, restart: int = 0) -> Array:
        topology = self.topology
        random = np.random.default_rng([seed, restart])
        parameters = np.zeros(topology.parameter_count)
        last_layer = topology.blocks[topology.layers[-1].blocks.start].first
        # Residual branches start smaller the more there are, so that a deep stack keeps its scale.
        branches = sum(any(block.residuals for block in topology.blocks_of(layer)) for layer in topology.layers)
        for block in topology.owners:
            weights, bias = self.starts[block.offset]
            matrix, fan_ins = block.matrix(parameters), block.wiring.fan_ins
            damping = branches if block.residuals else 1
            matrix[~block.bias_rows] = _draw(weights, block, np.repeat(fan_ins, fan_ins), random, damping)
            if block.biased and not isinstance(bias, list) and bias == "auto":
                # Spread out, hidden neurons bend in different places from the first step.
                reach = (block.first < last_layer) / np.sqrt(fan_ins * damping)[:, None]
                matrix[block.bias_rows] = reach * random.uniform(-1, 1, (len(fan_ins), matrix.shape[1]))
            elif block.biased:
                matrix[block.bias_rows] = _draw(bias, block, fan_ins, random, 1)
            if block.slope_at is not None:
                parameters[block.slope_at] = block.slope
        return parameters


def _draw(start: Any, block: Block, fan_ins: Array, random: np.random.Generator, damping: int) -> Any:
    """Values for rows of the block's matrix, given each row's fan-in."""
    shape = (len(fan_ins), block.wiring.width)
    match start:
        case float():
            return start
        case list():
            return np.array(start).reshape(shape[::-1]).T
        case {"normal": deviation}:
            return random.normal(0, deviation, shape)
        case {"uniform": [low, high]}:
            return low + (high - low) * random.random(shape)
        case "xavier":
            return random.uniform(-1, 1, shape) * np.sqrt(6 / (fan_ins + shape[1]))[:, None]
        case "he":
            variance = 2 / fan_ins
        case _:
            gain = TRANSFERS[block.transfer].gain / (1 + block.slope**2) / damping
            variance = gain * {"sum": 1 / fan_ins, "mean": fan_ins}.get(block.aggregate, np.ones(len(fan_ins)))
    return random.standard_normal(shape) * np.sqrt(variance)[:, None]


def explicit_mistake(start: Any, neurons: int, columns: int) -> str | None:
    """What is wrong with explicit start values, which need a row of `columns` for each neuron."""
    if isinstance(start, dict) and "uniform" in start and start["uniform"][0] > start["uniform"][1]:
        return "LOW is above HIGH. Swap them."
    if not isinstance(start, list):
        return None
    lengths = [len(row) if isinstance(row, list) else None for row in start]
    flat = 1 in (neurons, columns) and lengths == [None] * (neurons * columns)
    if flat or lengths == [columns] * neurons:
        return None
    given = "/".join(sorted({str(1 if length is None else length) for length in lengths}))
    has, needs = counted(len(start), "row"), counted(neurons, "row")
    return f"this is {has} of {given or 0} values. Write {needs} (one per neuron) of {columns}."
