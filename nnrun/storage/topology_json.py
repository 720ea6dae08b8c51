"""A topology as JSON, in which neurons count from 1. Reading checks every index, since the kernels do not."""

import math
from typing import Any

import numpy as np

from nnrun import limits
from nnrun.arrays import concatenated_ranges
from nnrun.formulas.aggregates import AGGREGATES
from nnrun.formulas.transfers import TRANSFERS
from nnrun.network.blocks import Block, Layer
from nnrun.network.topology import Topology
from nnrun.network.wiring import Convolution, LinkList, Neurons, Pooling, Wiring
from nnrun.storage.fields import Fields, check, packed, unpacked

_SCALARS = (
    "offset",
    "biased",
    "aggregate",
    "transfer",
    "slope",
    "dropout",
    "frozen",
    "name",
    "share",
    "reads",
    "level",
)
_GRAPH_COUNTS = (
    "nodes", "depth", "outputs", "links", "duplicate_edges", "dropped_nodes", "matched", "inputs_without_edges",
    "names_without_inputs",
)  # fmt: skip


def _runs(neurons: Neurons) -> Any:
    """First neuron, count, first neuron, count, ..."""
    starts = np.flatnonzero(np.diff(neurons, prepend=-2) != 1)
    pairs = np.column_stack([neurons[starts] + 1, np.diff(starts, append=len(neurons))])
    return packed(pairs.ravel().astype(np.int32))


def topology_to_json(topology: Topology) -> dict[str, Any]:
    return {
        "input_shape": list(topology.input_shape),
        "parameter_count": topology.parameter_count,
        "layers": [
            {
                "number": layer.number, "name": layer.name, "form": layer.form, "shape": list(layer.shape),
                "neurons": _runs(layer.neurons), "sources": _runs(layer.sources), "graph": layer.graph,
                "blocks": [_block_to_json(block) for block in topology.blocks_of(layer)],
            }
            for layer in topology.layers
        ],
    }  # fmt: skip


def _block_to_json(block: Block) -> dict[str, Any]:
    wiring = block.wiring
    stored = {key: getattr(block, key) for key in _SCALARS} | {"sources": _runs(wiring.sources)}
    if isinstance(wiring, LinkList):
        stored |= {"width": wiring.width, "fan_ins": packed(wiring.fan_ins.astype(np.int32))}
    else:
        stored |= {"shape": list(wiring.shape), "size": list(wiring.size), "stride": wiring.stride}
        stored |= {"padded": wiring.padded, "filters": wiring.filters if isinstance(wiring, Convolution) else 0}
    return stored | {
        "residuals": list(map(_runs, block.residuals)),
        "nodes": block.nodes,
        "labels": block.labels,
    }


class _Reader:
    def __init__(self, inputs: int, parameter_count: int) -> None:
        self.size, self.parameter_count = inputs, parameter_count
        self.blocks: list[Block] = []
        self._entries = 0
        self._next_offset = 0
        self._owners: dict[int, Block] = {}

    def neurons(self, stored: Any, key: str, below: int) -> Neurons:
        pairs = unpacked(stored, np.int32, key).astype(np.int64)
        check(len(pairs) and len(pairs) % 2 == 0, f"'{key}' is not a list of runs")
        firsts, counts = pairs[::2] - 1, pairs[1::2]
        check(
            (firsts >= 0).all() and (counts > 0).all() and (firsts + counts <= below).all(),
            f"'{key}' names a neuron out of reach",
        )
        self._entries += int(counts.sum())
        check(self._entries <= 3 * limits.LINKS, f"its links are past the limit of {limits.LINKS:,}")
        return concatenated_ranges(firsts, counts).astype(np.int32)

    def wiring(self, fields: Fields, form: str, reach: int) -> Wiring:
        sources = self.neurons(fields.stored.get("sources"), "sources", reach)
        return _listed(fields, form, sources) if form in ("groups", "graph") else _window(fields, form, sources)

    def block(self, fields: Fields, form: str, layer_start: int) -> None:
        block = Block(
            first=self.size,
            wiring=self.wiring(fields, form, self.size if form == "graph" else layer_start),
            offset=fields.whole("offset", 0, self.parameter_count),
            biased=fields.get("biased", bool),
            aggregate=fields.word("aggregate", AGGREGATES),
            transfer=fields.word("transfer", TRANSFERS),
            slope=fields.get("slope", float),
            residuals=tuple(self.neurons(runs, "residuals", layer_start) for runs in fields.get("residuals", list)),
            dropout=fields.get("dropout", float),
            frozen=fields.get("frozen", bool),
            name=fields.get("name", str),
            share=fields.get("share", str),
            reads=fields.get("reads", str),
            level=fields.whole("level", 0, limits.GROUPS),
            nodes=tuple(fields.texts("nodes")),
            labels=tuple(fields.texts("labels")),
        )
        self.size += block.neurons
        check(self.size <= limits.NEURONS, f"its neurons are past the limit of {limits.NEURONS:,}")
        _check_block(block, form)
        if block.parameter_count:
            self._claim_parameters(block)
        self.blocks.append(block)

    def _claim_parameters(self, block: Block) -> None:
        owner = self._owners.setdefault(block.offset, block)
        if owner is block:
            check(block.offset == self._next_offset, "a block's 'offset' is wrong")
            self._next_offset += block.parameter_count
        check(owner.parameter_count == block.parameter_count, "blocks that share parameters differ in size")
        check(self._next_offset <= self.parameter_count, "the blocks need more parameters than there are")

    def layer(self, fields: Fields) -> Layer:
        form = fields.word("form", ("groups", "conv", "pool", "graph"))
        start, first_block = self.size, len(self.blocks)
        for block in fields.children("blocks"):
            self.block(block, form, start)
        neurons = self.neurons(fields.stored.get("neurons"), "neurons", self.size)
        whole = form == "graph" or len(neurons) == self.size - start
        check(
            neurons[0] >= start and (np.diff(neurons) > 0).all() and whole,
            "a layer's 'neurons' are not its own",
        )
        sources = self.neurons(fields.stored.get("sources"), "sources", start)
        if form == "groups":
            linked = np.concatenate([block.wiring.sources for block in self.blocks[first_block:]])
            check(np.isin(linked, sources).all(), "a group links outside its layer's 'sources'")
        graph = _graph_facts(fields.child("graph")) if form == "graph" else {}
        blocks, shape = range(first_block, len(self.blocks)), _shape(fields, "shape", len(neurons))
        return Layer(fields.get("number", str), fields.get("name", str), form, blocks, neurons, shape, sources, graph)

    def finish(self) -> None:
        check(self._next_offset == self.parameter_count, "'parameter_count' does not fit the blocks")


def _listed(fields: Fields, form: str, sources: Neurons) -> LinkList:
    fan_ins = fields.array("fan_ins", np.int32, 1 if form == "groups" else None)
    check((fan_ins > 0).all() and fan_ins.sum(dtype=np.int64) == len(sources), "'fan_ins' does not fit 'sources'")
    return LinkList(sources, np.cumsum([0, *fan_ins], dtype=np.int32), fields.whole("width", 1, limits.NEURONS))


def _window(fields: Fields, form: str, sources: Neurons) -> Convolution | Pooling:
    height, width, channels = _shape(fields, "shape", len(sources), 3)
    down, across = _shape(fields, "size", None, 2)
    filters = fields.whole("filters", 1, limits.NEURONS) if form == "conv" else fields.whole("filters", 0, 0)
    stride, padded = fields.whole("stride", 1, limits.NEURONS), fields.get("padded", bool)
    check(padded or (down <= height and across <= width), "a window is larger than its image")
    check(down * across * channels <= limits.LINKS and (filters or not padded), "a window is wrong")
    geometry = (sources, (height, width, channels), (down, across), stride, padded)
    return Convolution(*geometry, filters) if filters else Pooling(*geometry)


def _check_block(block: Block, form: str) -> None:
    check(all(len(residual) == block.neurons for residual in block.residuals), "a residual has the wrong size")
    check(0 <= block.dropout < 1 and not (form == "pool" and block.biased), "a block's settings are wrong")
    check(form != "graph" or block.transfer != "softmax", "a graph cannot be a softmax")
    nodes = block.wiring.patches if form == "graph" else 0
    check(len(block.nodes) == nodes and len(block.labels) in (0, nodes), "'nodes' has the wrong size")


def _shape(fields: Fields, key: str, total: int | None, length: int | None = None) -> tuple[int, ...]:
    shape = tuple(fields.array(key, np.int32, length).tolist())
    check(
        1 <= len(shape) <= 3 and min(shape) > 0 and total in (None, math.prod(shape)),
        f"'{key}' has the wrong size",
    )
    return shape


def _graph_facts(fields: Fields) -> dict[str, Any]:
    for key in _GRAPH_COUNTS:
        fields.get(key, int)
    fields.texts("some_inputs_without_edges")
    fields.texts("some_names_without_inputs")
    for pair in fields.get("near_misses", list):
        check(len(Fields({"near_misses": pair}, "graph").texts("near_misses")) == 2, "'near_misses' is wrong")
    return fields.stored


def topology_from_json(fields: Fields, inputs: int) -> Topology:
    shape = _shape(fields, "input_shape", inputs)
    reader = _Reader(inputs, fields.whole("parameter_count", 0, limits.LINKS))
    layers = tuple(reader.layer(layer) for layer in fields.children("layers"))
    reader.finish()
    return Topology(inputs, shape, tuple(reader.blocks), layers, reader.parameter_count)
