"""The parts of a network that have a name: a graph's nodes, and named groups and layers."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from nnrun.errors import ConfigError, listing, suggest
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


def find_neurons(topology: Topology, name: str) -> dict[str, int]:
    """The neurons of a layer, group or node, as `NAME_1`, `NAME_2` and so on. A lone neuron is just `NAME`.

    A node answers to its label too, and a layer to its number. A layer of a graph gives all its nodes.
    """
    parts = named_neurons(topology)
    found = [part for part in parts if part.name == name] or [part for part in parts if part.label == name]
    if len(found) > 1:
        names = listing(part.name for part in found)
        raise ConfigError(f"'{name}' stands for several parts: {names}. Give the name of one, or its layer's number.")
    if found:
        return _numbered(name, range(found[0].span.start, found[0].span.stop))
    for layer in topology.layers:
        if name and name in (layer.number, layer.name):
            nodes = [node for block in topology.blocks_of(layer) for node in _graph_nodes(block)]
            by_node = [_numbered(node.name, range(node.span.start, node.span.stop)) for node in nodes]
            whole = by_node or [_numbered(f"layer{name}" if name == layer.number else name, layer.neurons.tolist())]
            return {column: neuron for columns in whole for column, neuron in columns.items()}
    known = [*dict.fromkeys(text for part in parts for text in (part.name, part.label))]
    known += [layer.name or layer.number for layer in topology.layers if layer.name not in known]
    raise ConfigError(f"The model has no layer, group or node '{name}'. {suggest(name, known)}")


def _numbered(name: str, neurons: Sequence[int]) -> dict[str, int]:
    if len(neurons) == 1:
        return {name: neurons[0]}
    return {f"{name}_{number}": neuron for number, neuron in enumerate(neurons, 1)}
