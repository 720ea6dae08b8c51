"""Turns one network's blocks into ONNX nodes, in single precision: runtimes lack many operators in double."""

from typing import TYPE_CHECKING, NamedTuple, assert_never

import numpy as np

from nnrun.arrays import Array
from nnrun.export.conventions import is_consecutive
from nnrun.export.onnx.window_nodes import convolve, pool
from nnrun.export.tracing import Symbol
from nnrun.formulas.transfers import TRANSFERS
from nnrun.network.blocks import Block
from nnrun.network.topology import Topology
from nnrun.network.wiring import Convolution, LinkList, Lookup, Neurons, Pooling

if TYPE_CHECKING:
    from nnrun.export.onnx.graph_builder import OnnxBuilder


class _LocatedNeurons(NamedTuple):
    tensor: Symbol  # rows x width; it may hold other neurons too
    width: int
    columns: Array  # the column of each neuron that was asked for


class _Activations:
    """The values computed so far: a tensor of rows x neurons for the inputs, and then one for each block."""

    def __init__(self, builder: "OnnxBuilder", topology: Topology, inputs: Symbol) -> None:
        self.builder = builder
        self.tensors = [inputs]
        # Tensor t holds the neurons from bounds[t] up to bounds[t + 1].
        self._bounds = np.array([0, *(block.first for block in topology.blocks), topology.size])
        self._concatenated: dict[bytes, Symbol] = {}  # by the numbers of the tensors in it

    def locate(self, neurons: Neurons) -> _LocatedNeurons:
        """Concatenates the tensors that hold any of these neurons, and finds each neuron in the result."""
        tensor_of_neuron = np.searchsorted(self._bounds, neurons, "right") - 1
        needed, position_in_needed = np.unique(tensor_of_neuron, return_inverse=True)
        key = needed.tobytes()
        if key not in self._concatenated:
            self._concatenated[key] = self.builder.concat([self.tensors[number] for number in needed])
        end_neurons = self._bounds[needed + 1]
        end_columns = np.cumsum(end_neurons - self._bounds[needed])
        shifts = end_columns - end_neurons
        columns = neurons + shifts[position_in_needed]
        return _LocatedNeurons(self._concatenated[key], int(end_columns[-1]), columns)

    def read(self, neurons: Neurons) -> Symbol:
        """Rows x these neurons."""
        tensor, width, columns = self.locate(neurons)
        if len(columns) == width and is_consecutive(columns):
            return tensor
        return self.builder.gather(tensor, columns)


def add_network(builder: "OnnxBuilder", topology: Topology, parameters: Array, inputs: Symbol) -> Symbol:
    """Adds the forward pass. Returns rows x output neurons, from rows x coded inputs."""
    activations = _Activations(builder, topology, inputs)
    for block in topology.blocks:
        sums = _aggregate_block(activations, block, parameters)
        for residual in block.residuals:
            sums += activations.read(residual)
        activations.tensors.append(_apply_transfer(builder, block, parameters, sums))
    return activations.read(topology.outputs)


def _aggregate_block(activations: _Activations, block: Block, parameters: Array) -> Symbol:
    """Rows x neurons: the aggregate of the weighted sources, plus the bias."""
    builder = activations.builder
    wiring = block.wiring
    weights = block.weights(parameters)

    def add_biases(sums: Symbol) -> Symbol:
        return sums + builder.constant(block.biases(parameters)) if block.biased else sums

    match wiring:
        case LinkList(patches=1):
            return add_biases(_aggregate_group(activations, wiring, block.aggregate, weights))
        case LinkList():
            by_patch = _aggregate_graph_level(activations, wiring, block.aggregate, weights)
        case Convolution():
            by_patch = convolve(builder, wiring, block.aggregate, activations.read(wiring.sources), weights)
        case Pooling():
            by_patch = pool(builder, wiring, block.aggregate, activations.read(wiring.sources))
        case Lookup():
            by_patch = _look_up(builder, wiring, activations.read(wiring.sources), weights)
        case _:
            assert_never(wiring)
    return builder.reshape(add_biases(by_patch), block.neurons)


def _aggregate_group(activations: _Activations, wiring: LinkList, aggregate: str, weights: Array) -> Symbol:
    """Rows x neurons, for neurons that all read the same sources. `weights` is sources x neurons."""
    builder = activations.builder
    sources = activations.read(wiring.sources)
    fan_in = len(wiring.sources)
    if aggregate in ("max", "min"):
        terms = builder.reshape(sources, fan_in, 1) * builder.constant(weights)
        return builder.reduce(aggregate, terms, axis=1)
    sums = builder.node("MatMul", sources, builder.constant(weights))
    return sums / fan_in if aggregate == "mean" else sums


def _aggregate_graph_level(activations: _Activations, wiring: LinkList, aggregate: str, weights: Array) -> Symbol:
    """Rows x patches x width. Patches with the same fan-in are computed together, so nothing is padded."""
    builder = activations.builder
    located = activations.locate(wiring.sources)
    sources = builder.reshape(located.tensor, located.width, 1)
    fan_ins = wiring.fan_ins
    order = np.argsort(fan_ins, kind="stable")
    where_fan_in_changes = np.flatnonzero(np.diff(fan_ins[order])) + 1

    results = []
    for patches in np.split(order, where_fan_in_changes):
        fan_in = fan_ins[patches[0]]
        links = wiring.starts[patches, None] + np.arange(fan_in)  # patches x fan-in
        terms = builder.gather(sources, located.columns[links]) * builder.constant(weights[links])
        results.append(builder.reduce(aggregate, terms, axis=2))
    sorted_by_fan_in = builder.concat(results)
    if is_consecutive(order):
        return sorted_by_fan_in
    return builder.gather(sorted_by_fan_in, np.argsort(order))


def _look_up(builder: "OnnxBuilder", wiring: Lookup, numbers: Symbol, weights: Array) -> Symbol:
    """Rows x 1 x width, from rows x 1 row numbers. The encoder keeps those within 0 to `wiring.rows`."""
    vectors = np.vstack([np.zeros(wiring.width), weights])
    return builder.node("Gather", builder.constant(vectors), builder.cast(numbers, np.int64))


def _apply_transfer(builder: "OnnxBuilder", block: Block, parameters: Array, sums: Symbol) -> Symbol:
    if block.transfer == "softmax":
        return builder.node("Softmax", sums, axis=1)
    if block.transfer == "relu":  # runtimes fuse this operator with the product before it
        return builder.node("Relu", sums)
    result: Symbol = TRANSFERS[block.transfer].function(builder, sums, block.slope_in(parameters))
    return result
