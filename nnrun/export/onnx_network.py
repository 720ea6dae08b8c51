"""One network's blocks as ONNX nodes, in single precision: runtimes lack many operators in double."""

from typing import TYPE_CHECKING

import numpy as np

from nnrun.arrays import Array
from nnrun.export.common import is_run
from nnrun.export.onnx_windows import convolve, pool
from nnrun.export.symbols import Symbol
from nnrun.formulas.transfers import TRANSFERS
from nnrun.network.blocks import Block
from nnrun.network.topology import Topology
from nnrun.network.wiring import Convolution, LinkList, Neurons, Window

if TYPE_CHECKING:
    from nnrun.export.onnx_graph import Graph


class Values:
    """The inputs and each block so far, as a tensor of rows x neurons each."""

    def __init__(self, graph: "Graph", topology: Topology, inputs: Symbol) -> None:
        self.graph, self.tensors = graph, [inputs]
        self._bounds = np.array([0, *(block.first for block in topology.blocks), topology.size])
        self._joined: dict[bytes, Symbol] = {}

    def holding(self, neurons: Neurons) -> tuple[Symbol, Array, int]:
        """A tensor that holds these neurons, the column of each, and how many columns it has."""
        owners, which = np.unique(np.searchsorted(self._bounds, neurons, "right") - 1, return_inverse=True)
        if (key := owners.tobytes()) not in self._joined:
            self._joined[key] = self.graph.join([self.tensors[owner] for owner in owners])
        ends = np.cumsum(self._bounds[owners + 1] - self._bounds[owners])
        return self._joined[key], neurons + (ends - self._bounds[owners + 1])[which], int(ends[-1])

    def read(self, neurons: Neurons) -> Symbol:
        tensor, columns, width = self.holding(neurons)
        return tensor if len(columns) == width and is_run(columns) else self.graph.pick(tensor, columns)


def run_network(graph: "Graph", topology: Topology, parameters: Array, inputs: Symbol) -> Symbol:
    """Rows x output neurons, from rows x coded inputs."""
    values = Values(graph, topology, inputs)
    for block in topology.blocks:
        sums = _combine(values, block, parameters)
        for residual in block.residuals:
            sums += values.read(residual)
        values.tensors.append(_transfer(graph, block, parameters, sums))
    return values.read(topology.outputs)


def _combine(values: Values, block: Block, parameters: Array) -> Symbol:
    """Rows x neurons: the aggregate of the weighted sources, plus the bias."""
    graph, wiring, weights = values.graph, block.wiring, block.weights(parameters)
    is_group = isinstance(wiring, LinkList) and wiring.patches == 1
    if isinstance(wiring, Window):
        sources = values.read(wiring.sources)
        if isinstance(wiring, Convolution):
            sums = convolve(graph, wiring, block.aggregate, sources, weights)
        else:
            sums = pool(graph, wiring, block.aggregate, sources)
    else:
        sums = (_group if is_group else _nodes)(values, wiring, block.aggregate, weights)
    if block.biased:
        sums += graph.constant(block.biases(parameters))
    return sums if is_group else graph.reshape(sums, block.neurons)


def _group(values: Values, wiring: LinkList, aggregate: str, weights: Array) -> Symbol:
    """Rows x neurons."""
    graph, sources, links = values.graph, values.read(wiring.sources), len(wiring.sources)
    if aggregate in ("max", "min"):
        return graph.reduce(aggregate, graph.reshape(sources, links, 1) * graph.constant(weights), 1)
    sums = graph.node("MatMul", sources, graph.constant(weights))
    return sums / links if aggregate == "mean" else sums


def _nodes(values: Values, wiring: LinkList, aggregate: str, weights: Array) -> Symbol:
    """Rows x nodes x neurons. Nodes with as many links are worked together, so nothing is padded."""
    graph, fan_ins = values.graph, wiring.fan_ins
    tensor, columns, width = values.holding(wiring.sources)
    tensor, order = graph.reshape(tensor, width, 1), np.argsort(fan_ins, kind="stable")
    parts = []
    for nodes in np.split(order, np.flatnonzero(np.diff(fan_ins[order])) + 1):
        links = wiring.starts[nodes, None] + np.arange(fan_ins[nodes[0]])
        terms = graph.pick(tensor, columns[links]) * graph.constant(weights[links])
        parts.append(graph.reduce(aggregate, terms, 2))
    return graph.join(parts) if is_run(order) else graph.pick(graph.join(parts), np.argsort(order))


def _transfer(graph: "Graph", block: Block, parameters: Array, sums: Symbol) -> Symbol:
    if block.transfer == "softmax":
        return graph.node("Softmax", sums, axis=1)
    if block.transfer == "relu":  # runtimes fuse this operator with the product before it
        return graph.node("Relu", sums)
    result: Symbol = TRANSFERS[block.transfer].function(graph, sums, block.slope_in(parameters))
    return result
