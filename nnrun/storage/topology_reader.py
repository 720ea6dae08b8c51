"""Makes a `Topology` from a stored one. It checks every index and size, since the kernels check nothing."""

import math
from typing import assert_never

import numpy as np

from nnrun import limits
from nnrun.arrays import concatenated_ranges
from nnrun.network.blocks import Block, Layer
from nnrun.network.topology import Topology
from nnrun.network.wiring import Convolution, LinkList, Lookup, Neurons, Pooling, Wiring
from nnrun.storage.schema import check
from nnrun.storage.topology_json import (
    AnyBlock,
    LinkListBlock,
    LookupBlock,
    Runs,
    StoredLayer,
    StoredTopology,
    WindowBlock,
)

MOST_LISTED_NEURONS = 3 * limits.LINKS  # leaves room for the lists of layers and residuals beside the links


def restore_topology(stored: StoredTopology, inputs: int) -> Topology:
    check(math.prod(stored.input_shape) == inputs, "'input_shape' has the wrong size")
    reader = _LayerReader(inputs)
    layers = tuple(map(reader.read_layer, stored.layers))
    check(all(layer.form != "lookup" for layer in (*layers[1:], layers[-1])), "look-ups must come first")
    _check_offsets(reader.blocks, stored.parameter_count)
    return stored.to(Topology, inputs=inputs, blocks=tuple(reader.blocks), layers=layers)


class _LayerReader:
    """Reads the layers in order, and numbers their neurons as it goes."""

    def __init__(self, inputs: int) -> None:
        self.blocks: list[Block] = []
        self._next_neuron = inputs
        self._listed_neurons = 0

    def read_layer(self, stored: StoredLayer) -> Layer:
        start = self._next_neuron
        blocks = [self._read_block(block, stored.form, start) for block in stored.blocks]
        neurons = self._expand(stored.neurons, "neurons", below=self._next_neuron)
        sources = self._expand(stored.sources, "sources", below=start)
        check(neurons[0] >= start and (np.diff(neurons) > 0).all(), "a layer's 'neurons' are not its own")
        check(stored.form == "graph" or len(neurons) == self._next_neuron - start, "a layer's 'neurons' are too few")
        check(math.prod(stored.shape) == len(neurons), "a layer's 'shape' has the wrong size")
        if stored.form == "groups":
            linked = np.concatenate([block.wiring.sources for block in blocks])
            check(np.isin(linked, sources).all(), "a group links outside its layer's 'sources'")
        indices = range(len(self.blocks), len(self.blocks) + len(blocks))
        self.blocks += blocks
        return stored.to(Layer, blocks=indices, neurons=neurons, sources=sources, graph=stored.graph.model_dump())

    def _read_block(self, stored: AnyBlock, form: str, layer_start: int) -> Block:
        is_graph = form == "graph"  # whose blocks may read the earlier ones of their own layer
        sources = self._expand(stored.sources, "sources", below=self._next_neuron if is_graph else layer_start)
        residuals = tuple(self._expand(runs, "residuals", below=layer_start) for runs in stored.residuals)
        block = stored.to(Block, first=self._next_neuron, wiring=_wiring(stored, form, sources), residuals=residuals)
        self._next_neuron += block.neurons
        check(self._next_neuron <= limits.NEURONS, f"its neurons are past the limit of {limits.NEURONS:,}")
        check(all(len(residual) == block.neurons for residual in residuals), "a residual has the wrong size")
        check(not is_graph or block.transfer != "softmax", "a graph cannot be a softmax")
        nodes = block.wiring.patches if is_graph else 0
        check(len(block.nodes) == nodes and len(block.labels) in (0, nodes), "'nodes' has the wrong size")
        return block

    def _expand(self, runs: Runs, key: str, below: int) -> Neurons:
        """The neurons in `runs`, counted from 0. All must be less than `below`."""
        check(len(runs) and len(runs) % 2 == 0, f"'{key}' is not a list of runs")
        firsts = runs[::2].astype(np.int64) - 1
        counts = runs[1::2].astype(np.int64)
        in_reach = (firsts >= 0) & (counts > 0) & (firsts + counts <= below)
        check(in_reach.all(), f"'{key}' names a neuron out of reach")
        self._listed_neurons += int(counts.sum())
        check(self._listed_neurons <= MOST_LISTED_NEURONS, f"its links are past the limit of {limits.LINKS:,}")
        return concatenated_ranges(firsts, counts).astype(np.int32)


def _wiring(stored: AnyBlock, form: str, sources: Neurons) -> Wiring:
    match stored:
        case LinkListBlock(fan_ins=fan_ins):
            check(form == "graph" or len(fan_ins) == 1, "a group's 'fan_ins' must have one entry")
            check((fan_ins > 0).all() and fan_ins.sum(dtype=np.int64) == len(sources), "'fan_ins' does not fit")
            return LinkList(sources, np.cumsum([0, *fan_ins], dtype=np.int32), stored.width)
        case WindowBlock(shape=(height, width, channels), size=(down, across)):
            check(height * width * channels == len(sources), "a window's 'shape' has the wrong size")
            check(stored.padded or (down <= height and across <= width), "a window is larger than its image")
            check(down * across * channels <= limits.LINKS, "a window's 'size' is too large")
            if form == "conv":
                check(stored.filters, "a convolution has no 'filters'")
                return stored.to(Convolution, sources=sources)
            check(not (stored.filters or stored.padded or stored.biased), "pooling has filters, padding or biases")
            return stored.to(Pooling, sources=sources)
        case LookupBlock():
            check(len(sources) == 1 and not stored.biased, "a look-up has one source and no bias")
            return stored.to(Lookup, sources=sources)
        case _:
            assert_never(stored)


def _check_offsets(blocks: list[Block], parameter_count: int) -> None:
    """The blocks' parameters must fill the vector in order. Blocks that share theirs have one offset."""
    sizes: dict[int, int] = {}  # by offset
    filled = 0
    for block in blocks:
        check(block.offset <= parameter_count, "a block's 'offset' is wrong")
        if block.offset in sizes:
            check(block.parameter_count in (0, sizes[block.offset]), "blocks that share parameters differ in size")
        elif block.parameter_count:
            check(block.offset == filled, "a block's 'offset' is wrong")
            sizes[block.offset] = block.parameter_count
            filled += block.parameter_count
    check(filled == parameter_count, "'parameter_count' does not fit the blocks")
