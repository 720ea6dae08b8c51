"""Holds rules such as `age > 60 and dose < 2` in a network's two hidden layers, as ordinary weights.

A neuron of the first layer measures by how much a row breaks one condition. A neuron of the second is `RULE_HEIGHT`
less those of its conditions, so it is `RULE_HEIGHT` where all hold, and its rectifier gives 0 where one does not.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from nnrun.arrays import Array
from nnrun.network.blocks import Block
from nnrun.network.monotonic import WeightBounds
from nnrun.network.topology import Topology
from nnrun.network.wiring import LinkList

RULE_HEIGHT = 8.0  # on this scale, the smooth rectifiers are all but `relu`
RECTIFIERS = ("relu", "silu", "gelu")


class Condition(NamedTuple):
    """It goes from fully met to fully broken within `width` around the threshold."""

    input: int
    threshold: float
    width: float
    is_above: bool  # whether the input must be above the threshold, or else below it


Rule = tuple[Condition, ...]


class RuleLayers(NamedTuple):
    conditions: Block
    rules: Block

    @property
    def most_leaves(self) -> int:
        """Of a tree whose leaves are the rules: each of its splits takes two conditions."""
        return min(self.rules.neurons, self.conditions.neurons // 2 + 1)

    def write(self, rules: Sequence[Rule], parameters: Array) -> None:
        """Replaces both layers' weights and biases."""
        first, second = self.conditions.matrix(parameters), self.rules.matrix(parameters)
        first[:], second[:] = 0, 0
        conditions = list(dict.fromkeys(condition for rule in rules for condition in rule))
        sources = self.conditions.wiring.sources.tolist()
        for neuron, condition in enumerate(conditions):
            slope = RULE_HEIGHT / condition.width * (-1 if condition.is_above else 1)
            first[sources.index(condition.input), neuron] = slope
            first[-1, neuron] = RULE_HEIGHT / 2 - slope * condition.threshold
        for neuron, rule in enumerate(rules):
            second[[conditions.index(condition) for condition in rule], neuron] = -1
            second[-1, neuron] = RULE_HEIGHT

    def are_in(self, parameters: Array) -> bool:
        """Whether `write` made these parameters."""
        second = self.rules.matrix(parameters)
        return bool(second[-1, 0] == RULE_HEIGHT and np.isin(second[:-1], (0, -1)).all())


def rule_layers(topology: Topology) -> RuleLayers | None:
    """None unless there are just two hidden groups of rectifiers, of which the second reads all of the first."""
    hidden = [block for layer in topology.layers[:-1] if layer.form != "lookup" for block in topology.blocks_of(layer)]
    if len(hidden) != 2 or not all(map(_is_plain_rectifier, hidden)):
        return None
    first, second = hidden
    is_chain = second.wiring.sources.tolist() == list(range(first.first, first.span.stop))
    return RuleLayers(first, second) if is_chain else None


def layers_with_rules(topology: Topology, parameters: Array) -> RuleLayers | None:
    """None unless these parameters hold rules."""
    layers = rule_layers(topology)
    return layers if layers and layers.are_in(parameters) else None


def rule_bounds(topology: Topology, start: Array) -> WeightBounds | None:
    """Those that hold any rules among these parameters still: they are so steep that a single step would ruin them."""
    layers = layers_with_rules(topology, start)
    if layers is None:
        return None
    is_held = np.zeros(len(start), bool)
    for block in layers:
        block.matrix(is_held)[:] = True
    return WeightBounds(np.where(is_held, start, -np.inf), np.where(is_held, start, np.inf))


def _is_plain_rectifier(block: Block) -> bool:
    is_group = isinstance(block.wiring, LinkList) and block.wiring.patches == 1 and block.aggregate == "sum"
    is_plain = block.biased and not (block.residuals or block.dropout or block.share)
    return is_group and is_plain and block.transfer in RECTIFIERS
