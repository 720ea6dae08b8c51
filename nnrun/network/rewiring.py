"""A random rewiring that keeps every neuron's number of links in and out."""

from dataclasses import replace

import numpy as np

from nnrun.network.blocks import Array, Listed
from nnrun.network.topology import Topology

ROUNDS = 30


def _swapped(readers: Array, sources: Array, kinds: Array, size: int, random: np.random.Generator) -> Array:
    """Pairs of links of one kind swap their sources, wherever that repeats no link."""
    sources = sources.copy()
    for _ in range(ROUNDS):
        order = np.argsort(kinds + random.random(len(kinds)))
        pairs = order[: len(order) // 2 * 2].reshape(-1, 2)
        pairs = pairs[(kinds[pairs[:, 0]] == kinds[pairs[:, 1]]) & (random.random(len(pairs)) < 0.8)]
        wanted = readers[pairs] * size + sources[pairs[:, ::-1]]
        _, place, counts = np.unique(
            np.append(wanted, readers * size + sources), return_inverse=True, return_counts=True
        )
        pairs = pairs[(counts[place[: wanted.size]] == 1).reshape(-1, 2).all(axis=1)]
        sources[pairs] = sources[pairs[:, ::-1]]
    return sources


def rewire(topology: Topology, random: np.random.Generator) -> Topology:
    """Links swap only with others into the same layer and from the same layer or level, so no cycle can form."""
    tiers = np.zeros(topology.size, np.int64)
    for number, layer in enumerate(topology.layers, 1):
        for block in topology.blocks_of(layer):
            tiers[block.span] = number * (len(topology.blocks) + 1) + block.level
    blocks = list(topology.blocks)
    for layer in topology.layers:
        wirings = [block.wiring for block in topology.blocks_of(layer) if isinstance(block.wiring, Listed)]
        if wirings:
            fan_ins, sources = (
                np.concatenate([getattr(own, key) for own in wirings]) for key in ("fan_ins", "sources")
            )
            readers = np.repeat(np.arange(len(fan_ins)), fan_ins)
            sources = _swapped(readers, sources, tiers[sources], topology.size, random)
            pieces = np.split(sources, np.cumsum([len(own.sources) for own in wirings])[:-1])
            for index, own, piece in zip(layer.blocks, wirings, pieces, strict=True):
                blocks[index] = replace(blocks[index], wiring=replace(own, sources=piece))
    return replace(topology, blocks=tuple(blocks))
