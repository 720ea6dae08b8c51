"""The parts of a network that have a name: a graph's nodes, and named groups and layers."""

from collections.abc import Iterator
from typing import NamedTuple

from nnrun.network.blocks import Block
from nnrun.network.topology import Topology


class NamedNeurons(NamedTuple):
    name: str
    label: str  # a node's readable name, or else `name`
    level: int  # a node's level in its graph; for a group or a layer, the layer's number
    span: slice
    is_in_graph: bool


def named_neurons(topology: Topology) -> list[NamedNeurons]:
    """Each comes after all that it reads, and a layer after its groups. A graph layer stands for its nodes."""
    found: list[NamedNeurons] = []
    topology = topology.with_lookups_as_inputs()
    for layer in topology.layers:
        blocks = topology.blocks_of(layer)
        level = int(layer.number.split(".")[0])
        spans: dict[str, slice] = {}
        for block in blocks:
            found += _graph_nodes(block)
            # An output group is several blocks where its targets need different transfer functions.
            first = spans.get(block.name, block.span).start
            spans[block.name] = slice(first, block.span.stop)
        if layer.form != "graph":
            spans.setdefault(layer.name, slice(blocks[0].first, blocks[-1].span.stop))
        found += [NamedNeurons(name, name, level, span, False) for name, span in spans.items() if name]
    return found


def _graph_nodes(block: Block) -> Iterator[NamedNeurons]:
    width = block.wiring.width
    for index, (name, label) in enumerate(zip(block.nodes, block.labels or block.nodes, strict=True)):
        first = block.first + index * width
        yield NamedNeurons(name, label, block.level, slice(first, first + width), True)
