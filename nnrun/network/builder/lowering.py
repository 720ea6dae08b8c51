"""Lowers each form of layer (groups, conv, pool, graph) to blocks."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from itertools import pairwise
from typing import Any

import numpy as np

from nnrun.arrays import concatenated_ranges
from nnrun.config import schema
from nnrun.config.mistakes import KeyPath
from nnrun.config.references import ranges_text
from nnrun.data.edges import Edges
from nnrun.data.placement import Part
from nnrun.network.builder.assembly import Assembly
from nnrun.network.builder.graph import sort_graph
from nnrun.network.builder.sources import Source
from nnrun.network.wiring import Convolution, LinkList, Neurons, Pooling, Window


@dataclass(frozen=True)
class Lowered:
    neurons: Neurons
    shape: tuple[int, ...]
    names: dict[str, range] = field(default_factory=dict)
    guessed: bool = False
    graph: dict[str, Any] = field(default_factory=dict)


def _run(start: int, stop: int) -> Neurons:
    return np.arange(start, stop, dtype=np.int32)


def placeholder(assembly: Assembly, path: KeyPath) -> Lowered:
    """Stands in for a layer with a mistake, so that the later ones can be checked."""
    block = assembly.add(schema.GroupConfig(), path, LinkList.of_group(_run(0, 1), 1), True)
    return Lowered(_run(block.first, assembly.size), (1,), guessed=True)


def _links(assembly: Assembly, group: schema.GroupConfig, path: KeyPath, source: Source) -> tuple[Neurons, str, bool]:
    """The neurons that a group reads, those in words, and whether their number is a guess."""
    if not group.links:
        return source.neurons, f"{source.title}: all", source.guessed
    complaints: list[tuple[int, str]] = []
    picks = source.choices.pick(group.links, lambda *complaint: complaints.append(complaint))
    for index, message in complaints:
        reference = group.links[index]
        if not source.guessed or (isinstance(reference, int) and reference < 1):
            assembly.mistakes.add((*path, "links", index), message)
    neurons = source.behind(picks)
    if not (len(neurons) or complaints or source.guessed):
        message = "these columns are left out, as ids or free text. List them in `data.inputs` to keep them."
        assembly.mistakes.add((*path, "links"), message)
    guessed = source.guessed or bool(complaints) or (*path, "links") in assembly.mistakes.removed
    return neurons if len(neurons) else _run(0, 1), f"{source.title}: {ranges_text(picks)}", guessed


def lower_groups(
    assembly: Assembly, groups: Sequence[tuple[schema.GroupConfig, KeyPath, Source]], parts: Sequence[list[Part]]
) -> Lowered:
    """A group has several `parts` where its targets call for different transfer functions."""
    first = assembly.size
    names: dict[str, range] = {}
    for (group, path, source), pieces in zip(groups, parts, strict=True):
        sources, reads, guessed = _links(assembly, group, path, source)
        start = assembly.size - first
        if len(pieces) > 1 and (group.share or isinstance(group.weights, list) or isinstance(group.bias, list)):
            assembly.mistakes.add(path, "its targets need different transfer functions. Write a group for each.")
        for neurons, transfer in pieces or [(1, "linear")]:
            wiring = LinkList.of_group(sources, neurons)
            assembly.add(group, path, wiring, guessed or len(pieces) != 1, transfer=transfer, reads=reads)
        if group.name in names:
            assembly.mistakes.add((*path, "name"), f"this layer already has a group '{group.name}'. Rename one.")
        elif group.name:
            names[group.name] = range(start, assembly.size - first)
    return Lowered(_run(first, assembly.size), (assembly.size - first,), names, guessed=not all(parts))


def _window(layer: schema.LayerConfig, source: Source) -> Convolution | Pooling:
    """What is not an image is a sequence: an image of height 1."""
    conv, form = layer.conv, layer.conv or layer.pool
    assert form
    is_image = len(source.shape) == 3
    height, width, channels = source.shape if is_image else (1, *source.shape, 1)[:3]
    down, across = form.size if isinstance(form.size, list) else (form.size if is_image else 1, form.size)
    geometry = (source.neurons, (height, width, channels), (down, across), form.stride or across)
    return Convolution(*geometry, conv.padding == "same", conv.filters) if conv else Pooling(*geometry, padded=False)


def _window_misfit(wiring: Window, source: Source) -> str | None:
    (height, width, _), (down, across) = wiring.shape, wiring.size
    too_tall = down > height and not (wiring.padded and len(source.shape) == 3)
    if not too_tall and (across <= width or wiring.padded):
        return None
    window, image = (f"{down} x {across}", f"{height} x {width}") if down > 1 else (across, width)
    return f"a window of {window} does not fit {source.title}, which is {image}. Make it smaller."


def lower_window(
    assembly: Assembly, layer: schema.LayerConfig, path: KeyPath, source: Source, transfer_for: Callable[[int], str]
) -> Lowered:
    wiring = _window(layer, source)
    is_image = len(source.shape) == 3
    if misfit := _window_misfit(wiring, source):
        if not source.guessed:
            assembly.mistakes.add((*path, layer.form, "size"), misfit)
        return placeholder(assembly, path)
    assembly.require_room(path, wiring.patches * wiring.width, wiring.taps)
    aggregate = layer.pool.aggregate if layer.pool else layer.aggregate
    transfer = transfer_for(wiring.patches * wiring.width)
    block = assembly.add(
        layer, path, wiring, source.guessed, transfer=transfer, aggregate=aggregate, reads=source.title
    )
    shape = (*wiring.positions, wiring.channels)
    return Lowered(_run(block.first, assembly.size), shape if is_image else shape[1:], guessed=source.guessed)


def lower_graph(
    assembly: Assembly, layer: schema.LayerConfig, path: KeyPath, source: Source, edges: Edges | None
) -> Lowered:
    assert layer.graph
    if edges is None or source.guessed:
        return placeholder(assembly, path)
    try:
        graph = sort_graph(edges, source)
    except ValueError as error:
        assembly.mistakes.add((*path, "graph", "edges"), str(error))
        return placeholder(assembly, path)
    width, first, nodes = layer.graph.neurons, assembly.size, len(graph.names)
    # Each feeder is a run in this list: the source's neurons, then the graph's own.
    from_source = graph.feeders < 0
    link = np.where(from_source, ~graph.feeders, 0)
    counts = np.where(from_source, source.counts[link], width)
    assembly.require_room(path, nodes * width, int(counts.sum()))
    readable = np.concatenate([source.neurons, _run(first, first + nodes * width)])
    runs = np.where(from_source, source.firsts[link], len(source.neurons) + graph.feeders * width)
    sources = readable[concatenated_ranges(runs, counts)]
    starts = np.concatenate([[0], np.cumsum(np.bincount(graph.fed, counts, nodes))]).astype(np.int32)
    cuts = np.flatnonzero(np.diff(2 * graph.levels + graph.is_output)) + 1
    for begin, end in pairwise([0, *cuts.tolist(), nodes]):
        names = tuple(graph.names[begin:end])
        wiring = LinkList(sources[starts[begin] : starts[end]], starts[begin : end + 1] - starts[begin], width)
        labels = tuple(edges.labels.get(name, name) for name in names) if edges.labels else ()
        level = int(graph.levels[begin])
        assembly.add(layer, path, wiring, False, name="", reads=source.title, level=level, nodes=names, labels=labels)
    outputs = np.flatnonzero(graph.is_output)
    neurons = (first + concatenated_ranges(outputs * width, np.full(len(outputs), width))).astype(np.int32)
    named = {graph.names[node]: range(at * width, (at + 1) * width) for at, node in enumerate(outputs)}
    return Lowered(neurons, (len(neurons),), named, graph=graph.facts)
