"""Lowers each form of layer (groups, conv, pool, graph) to blocks."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np

from nnrun.arrays import Array, concatenated_ranges
from nnrun.config.mistakes import KeyPath
from nnrun.config.references import ranges_text
from nnrun.config.schema import GroupConfig, LayerConfig
from nnrun.data.edges import Edges
from nnrun.data.output_layout import OutputSegment
from nnrun.network.blocks import Layer
from nnrun.network.builder.assembly import Assembly
from nnrun.network.builder.graph import SortedGraph, sort_graph
from nnrun.network.builder.sources import Source
from nnrun.network.wiring import Convolution, LinkList, Lookup, Neurons, Pooling, Window


@dataclass(frozen=True)
class Lowered:
    """What a layer shows to the layers after it."""

    neurons: Neurons
    shape: tuple[int, ...]
    names: dict[str, range] = field(default_factory=dict)  # of its groups or output nodes, as link numbers from 0
    guessed: bool = False  # after a mistake, its size is a guess
    graph: dict[str, Any] = field(default_factory=dict)  # how a graph's names matched


class PlacedGroup(NamedTuple):
    config: GroupConfig
    path: KeyPath
    source: Source
    segments: list[OutputSegment]  # a block each; none after a mistake


class _Links(NamedTuple):
    neurons: Neurons
    description: str
    guessed: bool


def _neuron_range(start: int, stop: int) -> Neurons:
    return np.arange(start, stop, dtype=np.int32)


def placeholder(assembly: Assembly, path: KeyPath) -> Lowered:
    """Stands in for a layer with a mistake, so that the later ones can be checked."""
    block = assembly.add(GroupConfig(), path, LinkList.of_group(_neuron_range(0, 1), 1), guessed=True)
    return Lowered(_neuron_range(block.first, assembly.size), (1,), guessed=True)


def lower_lookups(assembly: Assembly, lookups: dict[str, Lookup]) -> Layer:
    """Layer 0. Its vectors start at 0, so a category that is rare stays near one that is unseen."""
    first = assembly.size
    for name, wiring in lookups.items():
        group = GroupConfig.model_construct(name=name, weights=0.0, bias="none")
        assembly.add(group, ("data", "train"), wiring, guessed=False, reads=f"the input: {name}")
    return Layer(
        number="0",
        name="",
        form="lookup",
        blocks=range(len(lookups)),
        neurons=_neuron_range(first, assembly.size),
        shape=(assembly.size - first,),
        sources=np.concatenate([wiring.sources for wiring in lookups.values()]),
    )


def lower_groups(assembly: Assembly, groups: Sequence[PlacedGroup]) -> Lowered:
    first = assembly.size
    names: dict[str, range] = {}
    for group, path, source, segments in groups:
        links = _resolve_links(assembly, group, path, source)
        start = assembly.size - first
        if len(segments) > 1 and (group.share or isinstance(group.weights, list) or isinstance(group.bias, list)):
            assembly.mistakes.add(path, "its targets need different transfer functions. Write a group for each.")
        guessed = links.guessed or len(segments) != 1
        for neurons, transfer in segments or [OutputSegment(1, "linear")]:
            wiring = LinkList.of_group(links.neurons, neurons)
            assembly.add(group, path, wiring, guessed=guessed, transfer=transfer, reads=links.description)
        if group.name in names:
            assembly.mistakes.add((*path, "name"), f"this layer already has a group '{group.name}'. Rename one.")
        elif group.name:
            names[group.name] = range(start, assembly.size - first)
    is_guessed = not all(group.segments for group in groups)
    return Lowered(_neuron_range(first, assembly.size), (assembly.size - first,), names, is_guessed)


def _resolve_links(assembly: Assembly, group: GroupConfig, path: KeyPath, source: Source) -> _Links:
    if not group.links:
        return _Links(source.neurons, f"{source.title}: all", source.guessed)
    complaints: list[tuple[int, str]] = []
    picks = source.choices.pick(group.links, lambda index, message: complaints.append((index, message)))
    for index, message in complaints:
        reference = group.links[index]
        is_always_wrong = isinstance(reference, int) and reference < 1
        if is_always_wrong or not source.guessed:
            assembly.mistakes.add((*path, "links", index), message)
    neurons = source.neurons_of(picks)
    if not (len(neurons) or complaints or source.guessed):
        message = "these columns are left out, as ids or free text. List them in `data.inputs` to keep them."
        assembly.mistakes.add((*path, "links"), message)
    guessed = source.guessed or bool(complaints) or (*path, "links") in assembly.mistakes.removed
    return _Links(neurons if len(neurons) else _neuron_range(0, 1), f"{source.title}: {ranges_text(picks)}", guessed)


def lower_window(assembly: Assembly, layer: LayerConfig, path: KeyPath, source: Source, transfer: str) -> Lowered:
    wiring = _window_wiring(layer, source)
    if message := _window_mistake(wiring, source):
        if not source.guessed:
            assembly.mistakes.add((*path, layer.form, "size"), message)
        return placeholder(assembly, path)
    assembly.require_room(path, neurons=wiring.patches * wiring.width, links=wiring.taps)
    aggregate = layer.pool.aggregate if layer.pool else layer.aggregate
    block = assembly.add(
        layer, path, wiring, guessed=source.guessed, transfer=transfer, aggregate=aggregate, reads=source.title
    )
    down, across = wiring.positions
    shape = (down, across, wiring.channels) if source.is_image else (across, wiring.channels)
    return Lowered(_neuron_range(block.first, assembly.size), shape, guessed=source.guessed)


def _window_wiring(layer: LayerConfig, source: Source) -> Convolution | Pooling:
    """What is not an image is a sequence: an image of height 1."""
    config = layer.conv or layer.pool
    assert config
    height, width, channels = source.shape if source.is_image else (1, *source.shape, 1)[:3]
    if isinstance(config.size, list):
        down, across = config.size
    else:
        down, across = config.size if source.is_image else 1, config.size
    shape, size, stride = (height, width, channels), (down, across), config.stride or across
    if layer.conv:
        is_padded = layer.conv.padding == "same"
        return Convolution(source.neurons, shape, size, stride, is_padded, layer.conv.filters)
    return Pooling(source.neurons, shape, size, stride, padded=False)


def _window_mistake(wiring: Window, source: Source) -> str | None:
    height, width, _ = wiring.shape
    down, across = wiring.size
    is_too_tall = down > height and not (wiring.padded and source.is_image)
    is_too_wide = across > width and not wiring.padded
    if not (is_too_tall or is_too_wide):
        return None
    window, image = (f"{down} x {across}", f"{height} x {width}") if down > 1 else (across, width)
    return f"a window of {window} does not fit {source.title}, which is {image}. Make it smaller."


def lower_graph(assembly: Assembly, layer: LayerConfig, path: KeyPath, source: Source, edges: Edges | None) -> Lowered:
    """A block for each level's inner nodes, and one for its output nodes."""
    assert layer.graph
    if edges is None or source.guessed:
        return placeholder(assembly, path)
    try:
        graph = sort_graph(edges, source)
    except ValueError as error:
        assembly.mistakes.add((*path, "graph", "edges"), str(error))
        return placeholder(assembly, path)

    width, first = layer.graph.neurons, assembly.size
    sources, starts = _node_links(assembly, path, graph, source, width)
    changes = (np.diff(graph.levels) != 0) | np.diff(graph.is_output)
    for begin, end in pairwise([0, *(np.flatnonzero(changes) + 1).tolist(), len(graph.names)]):
        names = tuple(graph.names[begin:end])
        assembly.add(
            layer,
            path,
            LinkList(sources[starts[begin] : starts[end]], starts[begin : end + 1] - starts[begin], width),
            guessed=False,
            name="",
            reads=source.title,
            level=int(graph.levels[begin]),
            nodes=names,
            labels=tuple(edges.labels.get(name, name) for name in names) if edges.labels else (),
        )

    outputs = np.flatnonzero(graph.is_output)
    neurons = concatenated_ranges(first + outputs * width, np.full(len(outputs), width)).astype(np.int32)
    named = {graph.names[node]: range(place * width, (place + 1) * width) for place, node in enumerate(outputs)}
    return Lowered(neurons, (len(neurons),), named, graph=graph.facts)


def _node_links(
    assembly: Assembly, path: KeyPath, graph: SortedGraph, source: Source, width: int
) -> tuple[Neurons, Array]:
    """The neurons that the nodes read, end to end; and where each node's start, with the total last."""
    nodes = len(graph.names)
    is_from_source = graph.feeders < 0
    link = np.where(is_from_source, ~graph.feeders, 0)
    counts = np.where(is_from_source, source.counts[link], width)
    assembly.require_room(path, neurons=nodes * width, links=int(counts.sum()))
    # Each feeder is a range of this list: the source's neurons, then the graph's own.
    readable = np.concatenate([source.neurons, _neuron_range(assembly.size, assembly.size + nodes * width)])
    firsts = np.where(is_from_source, source.firsts[link], len(source.neurons) + graph.feeders * width)
    fan_ins = np.bincount(graph.fed, counts, nodes)
    return readable[concatenated_ranges(firsts, counts)], np.cumsum([0, *fan_ins]).astype(np.int32)
