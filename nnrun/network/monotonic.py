"""Bounds on a network's weights, within which its outputs can only rise, or only fall, with some of its inputs.

Every neuron that such an input reaches has a *trend*: 1 if it moves as the outputs should, and -1 if it moves the
other way. A link between two of them must have the sign of the product of their trends. A sum of such terms, under a
transfer function that never falls, has its neuron's trend again. A hidden neuron takes the trend that its start values
lean to. So both trends occur, as they must: with one alone, a network of `relu` could only curve one way.
"""

from dataclasses import dataclass
from typing import NamedTuple, assert_never

import numpy as np

from nnrun.arrays import Array
from nnrun.formulas.transfers import TRANSFERS
from nnrun.network.blocks import Block
from nnrun.network.topology import Topology
from nnrun.network.wiring import Convolution, LinkList, Lookup, Pooling


class WeightBounds(NamedTuple):
    """By parameter."""

    lowest: Array
    highest: Array

    def mirrored(self, parameters: Array) -> Array:
        """Within the bounds: a value on the wrong side of 0 changes its sign."""
        is_outside = (parameters < self.lowest) | (parameters > self.highest)
        inside: Array = np.where(is_outside, np.clip(-parameters, self.lowest, self.highest), parameters)
        return inside.astype(parameters.dtype)


@dataclass(frozen=True, eq=False)
class Trends:
    """What is promised."""

    inputs: Array  # 1, -1 or 0 for each of the network's inputs
    outputs: Array  # 1 or -1 for each output
    is_tied: bool = False  # whether hidden neurons take the outputs' trend, whatever their start values

    def bounds(self, topology: Topology, start: Array) -> WeightBounds:
        """For a network that starts from these parameters. Mirroring them into the bounds gives the same bounds.

        Raises ValueError, with advice, where the wiring cannot keep the promise.
        """
        walk = _Walk(self, topology, start)
        for layer in topology.layers:
            for block in topology.blocks_of(layer):
                try:
                    walk.visit(block)
                except ValueError as error:
                    raise ValueError(f"{layer.title} {error}") from None
        return walk.bounds


class _Walk:
    """Gives each block's neurons their trends, from the inputs up."""

    def __init__(self, promise: Trends, topology: Topology, start: Array) -> None:
        self.start = start
        self.bounds = WeightBounds(np.full(len(start), -np.inf), np.full(len(start), np.inf))
        self.trends = np.zeros(topology.size, np.int8)
        self.trends[: topology.inputs] = promise.inputs
        self.wanted = np.zeros(topology.size, np.int8)
        self.wanted[topology.outputs] = promise.outputs
        self.matters = topology.reaching()
        is_shared = len(topology.owners) < sum(bool(block.parameter_count) for block in topology.blocks)
        # Shared weights and added layers tie neurons together, so chance must not give those different trends.
        self.is_tied = promise.is_tied or is_shared or any(block.residuals for block in topology.blocks)
        self.signs = np.zeros(len(start), np.int8)

    def visit(self, block: Block) -> None:
        wiring = block.wiring
        reads_a_trend = any(self.trends[sources].any() for sources in (wiring.sources, *block.residuals))
        if not (reads_a_trend and self.matters[block.span].any()):
            return
        match wiring:
            case LinkList():
                self._check_transfer(block)
                self._bound(block, wiring)
            case Convolution() | Pooling() | Lookup():
                raise ValueError("is not made of groups or a graph, and only those can promise a trend.")
            case _:
                assert_never(wiring)

    def _check_transfer(self, block: Block) -> None:
        is_two_classes = block.transfer == "softmax" and self.wanted[block.span].tolist() == [-1, 1]
        if not (is_two_classes or (TRANSFERS[block.transfer].never_falls and block.slope >= 0)):
            choices = ", ".join(name for name, transfer in TRANSFERS.items() if transfer.never_falls)
            name = f"`{block.transfer}`" + (" with a negative slope" if block.slope < 0 else "")
            raise ValueError(f"uses {name}, which can fall where its input rises. Use one of: {choices}.")

    def _bound(self, block: Block, wiring: LinkList) -> None:
        patch_of_link = np.repeat(np.arange(wiring.patches), wiring.fan_ins)
        source_trends = self.trends[wiring.sources, None]
        self.trends[block.span] = self._own_trends(block, patch_of_link, source_trends)

        signs = source_trends * self.trends[block.span].reshape(wiring.patches, -1)[patch_of_link]
        if (block.weights(self.signs) * signs < 0).any():
            raise ValueError("shares weights that would need both signs. Remove `share`.")
        rows = np.flatnonzero(~block.bias_rows)
        block.matrix(self.signs)[rows] |= signs
        # A link from a neuron with a trend to one with none has both bounds at 0.
        for bound, is_zero in zip(self.bounds, (signs >= 0, signs <= 0), strict=True):
            matrix = block.matrix(bound)
            matrix[rows] = np.where(is_zero & (source_trends != 0), 0, matrix[rows])
        if block.slope_at is not None:
            self.bounds.lowest[block.slope_at] = 0

    def _own_trends(self, block: Block, patch_of_link: Array, source_trends: Array) -> Array:
        """0 for a neuron that no trend reaches, or whose links to one have all been trained to 0."""
        weights = block.weights(self.start)
        if (self.is_tied and not block.frozen) or not weights.any():
            leanings = np.broadcast_to(np.abs(source_trends), weights.shape)
        else:
            leanings = weights * source_trends
        sums = np.zeros((block.wiring.patches, block.wiring.width))
        np.add.at(sums, patch_of_link, leanings)

        fixed = self.wanted[block.span]
        for residual in block.residuals:  # it is added with a weight of 1, so it decides the trend
            if (fixed * self.trends[residual] < 0).any():
                raise ValueError("adds neurons that move the other way. In place of `add`, link to them with `from`.")
            fixed = np.where(self.trends[residual], self.trends[residual], fixed)
        return np.where(fixed, fixed, np.sign(sums.ravel()))
