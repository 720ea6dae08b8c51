"""The one form of every network: blocks of neurons over a flat parameter vector.

Neurons are numbered from 0: the inputs, then each block's in turn. A block combines its sources by its
aggregate, adds its bias and its residuals, applies its transfer function and, in training, drops out.
"""

from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np

from nnrun.arrays import Array
from nnrun.network.wiring import Neurons, Wiring


@dataclass(frozen=True, eq=False)
class Block:
    """Its parameters, from `offset`, are a matrix `width` wide: each patch's links, then its biases.

    A learnt slope follows them. Blocks that share their parameters have one offset.
    """

    first: int
    wiring: Wiring
    offset: int
    biased: bool
    aggregate: str
    transfer: str
    slope: float = 0.0
    residuals: tuple[Neurons, ...] = ()  # each has a neuron to add to each of the block's
    dropout: float = 0.0
    frozen: bool = False
    # For people:
    name: str = ""
    share: str = ""
    reads: str = ""  # its source and links, as a config would say them
    level: int = 0  # in a graph, from 1
    nodes: tuple[str, ...] = ()  # in a graph, a name per patch
    labels: tuple[str, ...] = ()  # and, if there are any, a readable name per patch

    @cached_property
    def neurons(self) -> int:
        return self.wiring.patches * self.wiring.width

    @property
    def span(self) -> slice:
        return slice(self.first, self.first + self.neurons)

    @cached_property
    def bias_rows(self) -> Array:
        """True for each row of the parameter matrix that holds biases."""
        sizes = self.wiring.fan_ins + self.biased
        marks = np.zeros(int(sizes.sum()), bool)
        marks[np.cumsum(sizes) - 1] = self.biased
        return marks

    @cached_property
    def parameter_count(self) -> int:
        rows = int((self.wiring.fan_ins + self.biased).sum())
        return rows * self.wiring.width + (self.transfer == "prelu")

    @property
    def slope_at(self) -> int | None:
        return self.offset + self.parameter_count - 1 if self.transfer == "prelu" else None

    def matrix(self, parameters: Array) -> Array:
        """A view of its weights and biases."""
        rows, width = len(self.bias_rows), self.wiring.width
        return parameters[self.offset : self.offset + rows * width].reshape(rows, width)

    def weights(self, parameters: Array) -> Array:
        """Links x width: a row per entry of `Listed.sources`, or per tap of a convolution."""
        return self.matrix(parameters)[~self.bias_rows]

    def biases(self, parameters: Array) -> Array:
        """Patches x width (a convolution: 1 x filters); zeros if it has none."""
        if not self.biased:
            return np.zeros((len(self.wiring.fan_ins), self.wiring.width), parameters.dtype)
        return self.matrix(parameters)[self.bias_rows]

    def slope_in(self, parameters: Array) -> float:
        return self.slope if self.slope_at is None else float(parameters[self.slope_at])


@dataclass(frozen=True, eq=False)
class Layer:
    number: str  # `2`; or `2.1` inside a nested layer, counted on through its repeats
    name: str
    form: str  # groups, conv, pool or graph; or lookup, for layer 0, which a config does not write
    blocks: range
    neurons: Neurons  # what the next layer reads
    shape: tuple[int, ...]  # (neurons,), (length, channels) or (height, width, channels)
    sources: Neurons  # all that its groups could link to, end to end
    graph: dict[str, Any] = field(default_factory=dict)  # how a graph's names matched

    @property
    def title(self) -> str:
        return f"layer {self.number}" + (f" ({self.name})" if self.name else "")
