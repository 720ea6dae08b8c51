"""A random rewiring that keeps every neuron's number of links in and out."""

from dataclasses import replace

import numpy as np

from nnrun.arrays import Array, concatenated_ranges
from nnrun.network.topology import Topology
from nnrun.network.wiring import LinkList

ROUNDS = 30
SWAP_CHANCE = 0.8  # if every pair swapped, a lone pair would be back where it began after an even number of rounds


def rewire(topology: Topology, random: np.random.Generator, column_widths: Array | None = None) -> Topology:
    """Links swap only with others into the same layer and from the same layer or level, so no cycle can form.

    The neurons of a node move together, as do the codes of a column. `column_widths` counts the latter.
    """
    tiers, units = _tiers(topology), _unit_widths(topology, column_widths)
    blocks = list(topology.blocks)
    for layer in topology.layers:
        wirings = {at: wiring for at in layer.blocks if isinstance(wiring := blocks[at].wiring, LinkList)}
        if not wirings:
            continue
        fan_ins = np.concatenate([wiring.fan_ins for wiring in wirings.values()])
        sources = np.concatenate([wiring.sources for wiring in wirings.values()])
        readers, firsts, widths = _edges(np.repeat(np.arange(len(fan_ins)), fan_ins), sources, units)
        kinds = np.unique(tiers[firsts] * topology.size + widths, return_inverse=True)[1]
        sources = concatenated_ranges(_swapped(readers * topology.size, firsts, kinds, random), widths).astype(np.int32)
        for at, wiring in wirings.items():
            own, sources = np.split(sources, [len(wiring.sources)])
            blocks[at] = replace(blocks[at], wiring=replace(wiring, sources=own))
    return replace(topology, blocks=tuple(blocks))


def _tiers(topology: Topology) -> Array:
    """A number for each input and neuron, the same within a layer or, in a graph, within a level."""
    tiers = np.zeros(topology.size, np.int64)
    numbers: dict[tuple[str, int], int] = {}
    for layer in topology.layers:
        for block in topology.blocks_of(layer):
            tiers[block.span] = numbers.setdefault((layer.number, block.level), len(numbers) + 1)
    return tiers


def _unit_widths(topology: Topology, column_widths: Array | None) -> Array:
    """For the first neuron of each node or column, how many it has; 0 for its others; 1 for any other neuron."""
    units = np.ones(topology.size, np.int64)
    if column_widths is not None:
        units[: topology.inputs] = 0
        units[np.cumsum(column_widths) - column_widths] = column_widths
    for block in topology.blocks:
        if block.nodes:
            units[block.span] = 0
            units[block.span][:: block.wiring.width] = block.wiring.width
    return units


def _edges(readers: Array, sources: Array, units: Array) -> tuple[Array, Array, Array]:
    """The links in bundles: each one's reader, first source and width. If `links` splits a unit, they stay single."""
    leads = units[sources] > 0
    widths = units[sources[leads]]
    whole = np.array_equal(concatenated_ranges(sources[leads], widths), sources)
    if whole and np.array_equal(np.repeat(readers[leads], widths), readers):
        return readers[leads], sources[leads], widths
    return readers, sources, np.ones(len(sources), np.int64)


def _swapped(reader_keys: Array, sources: Array, kinds: Array, random: np.random.Generator) -> Array:
    """Pairs of edges of one kind swap their sources, wherever that repeats no edge. Key plus source is an edge's id."""
    sources = sources.copy()
    for _ in range(ROUNDS):
        order = np.argsort(kinds + random.random(len(kinds)))
        pairs = order[: len(order) // 2 * 2].reshape(-1, 2)
        pairs = pairs[(kinds[pairs[:, 0]] == kinds[pairs[:, 1]]) & (random.random(len(pairs)) < SWAP_CHANCE)]
        wanted = reader_keys[pairs] + sources[pairs[:, ::-1]]
        claimed = np.sort(np.append(wanted, reader_keys + sources))
        contested = claimed[1:][claimed[1:] == claimed[:-1]]
        pairs = pairs[~np.isin(wanted, contested).any(axis=1)]
        sources[pairs] = sources[pairs[:, ::-1]]
    return sources
