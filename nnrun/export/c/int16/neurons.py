"""Lowers one network to a plain list of neurons, each with its own links, so that one loop in C can run any wiring."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import assert_never

import numpy as np

from nnrun.arrays import Array
from nnrun.export.numpy_formulas import transfer_values
from nnrun.formulas.transfers import TRANSFERS
from nnrun.network.blocks import Block
from nnrun.network.topology import Topology
from nnrun.network.wiring import Convolution, LinkList, Lookup, Pooling, Window

LOOK_UP = "look_up"  # beside the aggregates: the one source is a number, from 1, and picks a weight
LOG_MASS = "log_mass"  # beside the transfer functions: the logarithm of a softmax's sum, which is at least 1
PERIODS = {"sin": 2 * math.pi}  # of the transfer functions that repeat, whose curves then need one turn only


@dataclass(frozen=True)
class Activation:
    """A transfer function. One that repeats takes its argument in turns."""

    transfer: str = "linear"
    slope: float = 0.0

    @property
    def repeats(self) -> bool:
        return self.transfer in PERIODS

    def __call__(self, x: Array) -> Array:
        x = x * PERIODS.get(self.transfer, 1)
        if self.transfer == LOG_MASS:
            return np.asarray(np.log(np.maximum(x, 1)))
        return np.asarray(np.minimum(transfer_values(self.transfer, x, self.slope), TRANSFERS[self.transfer].high))


@dataclass(frozen=True, eq=False)
class Neuron:
    """`activation(aggregate(weights * values[sources]) + bias)`. The values are the coded inputs, then the neurons."""

    aggregate: str  # sum, max, min or LOOK_UP
    sources: Array
    weights: Array
    bias: float = 0.0
    activation: Activation = Activation()
    output: int | None = None  # the score that it gives; no other neuron then reads it

    def total(self, values: Array) -> Array:
        """By row, what its activation gets, from values x rows."""
        if self.aggregate == LOOK_UP:
            return picked(self.weights, values[self.sources[0]])
        return combined(self.aggregate, self.weights[:, None] * values[self.sources]) + self.bias


def picked(weights: Array, numbers: Array) -> Array:
    """By row, the weight that has its number, from 1; or 0."""
    return np.asarray(np.pad(weights, 1)[numbers.clip(0, len(weights) + 1).astype(np.int64)])


def combined(aggregate: str, terms: Array) -> Array:
    """By row, the aggregate of links x rows."""
    return np.asarray(getattr(terms, aggregate)(axis=0))


def lower(topology: Topology, parameters: Array) -> list[Neuron]:
    """The neurons that an output depends on, in the order in which they run. The outputs come last."""
    lowering = _Lowering(topology)
    for block in topology.blocks:
        lowering.add_block(block, parameters.astype(np.float64))
    hidden = lowering.neurons
    outputs = [
        replace(hidden[place - topology.inputs], output=output)
        for output, place in enumerate(lowering.places[topology.outputs])
    ]
    return _without_unread(hidden + outputs, topology.inputs)


class _Lowering:
    def __init__(self, topology: Topology) -> None:
        self._inputs = topology.inputs
        self.neurons: list[Neuron] = []
        self.places = np.arange(topology.size)  # of the topology's inputs and neurons, among the values

    def _add(self, neuron: Neuron) -> int:
        self.neurons.append(neuron)
        return self._inputs + len(self.neurons) - 1

    def add_block(self, block: Block, parameters: Array) -> None:
        neurons = []
        for index, neuron in enumerate(_wired_neurons(block, parameters)):
            residuals = self.places[[residual[index] for residual in block.residuals]]
            neuron = replace(neuron, sources=self.places[neuron.sources])
            neurons.append(self._with_residuals(neuron, residuals) if len(residuals) else neuron)
        if block.transfer == "softmax":
            neurons = self._softmax([self._add(neuron) for neuron in neurons])
        else:
            activation = Activation(block.transfer, block.slope_in(parameters))
            period = PERIODS.get(block.transfer, 1)
            neurons = [
                replace(neuron, weights=neuron.weights / period, bias=neuron.bias / period, activation=activation)
                for neuron in neurons
            ]
        self.places[block.span] = [self._add(neuron) for neuron in neurons]

    def _with_residuals(self, neuron: Neuron, residuals: Array) -> Neuron:
        """A residual is a link of weight 1, which only a sum can take."""
        if neuron.aggregate != "sum":
            neuron = _plain("sum", {self._add(neuron): 1})
        sources = np.concatenate([neuron.sources, residuals])
        return replace(neuron, sources=sources, weights=np.concatenate([neuron.weights, np.ones(len(residuals))]))

    def _softmax(self, logits: list[int]) -> list[Neuron]:
        """Each is exp(logit - peak - log(sum(exp(logits - peak))))."""
        if len(logits) == 1:
            return [_plain("sum", {}, "softmax")]
        if len(logits) == 2:  # as a sigmoid of their difference, it stays monotonic after rounding
            return [_plain("sum", {logit: 1, other: -1}, "sigmoid") for logit, other in (logits, logits[::-1])]
        peak = self._add(_plain("max", dict.fromkeys(logits, 1)))
        terms = [self._add(_plain("sum", {logit: 1, peak: -1}, "softmax")) for logit in logits]
        log_mass = self._add(_plain("sum", dict.fromkeys(terms, 1), LOG_MASS))
        return [_plain("sum", {logit: 1, peak: -1, log_mass: -1}, "softmax") for logit in logits]


def _plain(aggregate: str, weights: dict[int, int], transfer: str = "linear") -> Neuron:
    """A neuron with no bias, from its weights by source."""
    sources = np.array(list(weights), np.int64)
    return Neuron(aggregate, sources, np.array(list(weights.values()), np.float64), activation=Activation(transfer))


def _wired_neurons(block: Block, parameters: Array) -> Iterator[Neuron]:
    """The block's neurons, before residuals and the transfer function. Sources are numbered as in the topology."""
    wiring = block.wiring
    match wiring:
        case LinkList():
            weights = block.weights(parameters)
            for patch, biases in enumerate(block.biases(parameters)):
                links = slice(wiring.starts[patch], wiring.starts[patch + 1])
                for index, bias in enumerate(biases):
                    yield _weighted(block.aggregate, wiring.sources[links], weights[links, index], bias)
        case Convolution():
            weights = block.weights(parameters).reshape(-1, wiring.shape[2], wiring.filters)
            biases = block.biases(parameters)[0]
            for cells, pixels in _windows(wiring):
                for index, bias in enumerate(biases):
                    yield _weighted(block.aggregate, pixels.ravel(), weights[cells, :, index].ravel(), bias)
        case Pooling():
            for _, pixels in _windows(wiring):
                for sources in pixels.T:
                    yield _weighted(block.aggregate, sources, np.ones(len(sources)), 0.0)
        case Lookup():
            for column in block.weights(parameters).T:
                yield Neuron(LOOK_UP, wiring.sources, column)
        case _:
            assert_never(wiring)


def _windows(window: Window) -> Iterator[tuple[Array, Array]]:
    """For each position: the window's cells that lie on the image, and their sources as cells x channels."""
    height, width, _ = window.shape
    image = window.sources.reshape(window.shape)
    cell_rows, cell_columns = np.indices(window.size).reshape(2, -1)
    for down, across in np.ndindex(window.positions):
        y = down * window.stride + cell_rows - window.padding[0]
        x = across * window.stride + cell_columns - window.padding[1]
        cells = np.flatnonzero((y >= 0) & (y < height) & (x >= 0) & (x < width))
        yield cells, image[y[cells], x[cells]]


def _weighted(aggregate: str, sources: Array, weights: Array, bias: float) -> Neuron:
    """A mean becomes a sum, and a sum loses its links of weight 0."""
    if aggregate in ("max", "min"):
        return Neuron(aggregate, sources, weights, float(bias))
    divisor = {"sum": 1, "mean": len(weights)}[aggregate]
    return Neuron("sum", sources[weights != 0], weights[weights != 0] / divisor, float(bias))


def _without_unread(neurons: list[Neuron], inputs: int) -> list[Neuron]:
    is_needed = np.array([True] * inputs + [neuron.output is not None for neuron in neurons])
    for place in reversed(range(inputs, len(is_needed))):
        if is_needed[place]:
            is_needed[neurons[place - inputs].sources] = True
    places = np.cumsum(is_needed) - 1
    kept = (neurons[index] for index in np.flatnonzero(is_needed[inputs:]))
    return [replace(neuron, sources=places[neuron.sources]) for neuron in kept]
