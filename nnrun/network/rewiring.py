"""A random rewiring that keeps every neuron's number of links in and out.

An *edge* here is the links from all neurons of one node, or all codes of one column, to one patch. Edges move whole.
"""

from dataclasses import replace
from typing import assert_never

import numpy as np

from nnrun.arrays import Array, concatenated_ranges
from nnrun.network.blocks import Layer
from nnrun.network.topology import Topology
from nnrun.network.wiring import Convolution, LinkList, Lookup, Pooling

ROUNDS = 30  # each tries about one swap per edge, which is ample to forget the first wiring
SWAP_CHANCE = 0.8  # if every pair swapped, a lone pair would be back where it began after an even number of rounds


def swappable_wirings(topology: Topology, layer: Layer) -> dict[int, LinkList]:
    """The layer's wirings whose links may be shuffled, by the index of their block."""
    wirings = {}
    for index in layer.blocks:
        match wiring := topology.blocks[index].wiring:
            case LinkList():
                wirings[index] = wiring
            case Convolution() | Pooling() | Lookup():
                pass  # their links follow from their shape
            case _:
                assert_never(wiring)
    return wirings


def rewire(topology: Topology, random: np.random.Generator, column_widths: Array | None = None) -> Topology:
    """A copy with its links shuffled. `column_widths` has the number of inputs that each column is encoded as.

    An edge swaps only with one as wide, into the same layer and from the same layer or level, so no cycle can form.
    """
    level_ids = _level_ids(topology)
    unit_widths = _unit_widths(topology, column_widths)
    blocks = list(topology.blocks)
    for layer in topology.layers:
        wirings = swappable_wirings(topology, layer)
        if not wirings:
            continue
        fan_ins = np.concatenate([wiring.fan_ins for wiring in wirings.values()])
        link_patches = np.repeat(np.arange(len(fan_ins)), fan_ins)
        link_sources = np.concatenate([wiring.sources for wiring in wirings.values()])
        patches, firsts, widths = _edges(link_patches, link_sources, unit_widths)
        _, swap_groups = np.unique(level_ids[firsts] * topology.size + widths, return_inverse=True)
        new_firsts = _swap_sources(patches * topology.size, firsts, swap_groups, random)
        remaining = concatenated_ranges(new_firsts, widths).astype(np.int32)
        for index, wiring in wirings.items():
            sources, remaining = np.split(remaining, [len(wiring.sources)])
            blocks[index] = replace(blocks[index], wiring=replace(wiring, sources=sources))
    return replace(topology, blocks=tuple(blocks))


def _level_ids(topology: Topology) -> Array:
    """A number for each input and neuron, the same within a layer or, in a graph, within a level."""
    level_ids = np.zeros(topology.size, np.int64)
    numbers: dict[tuple[str, int], int] = {}
    for layer in topology.layers:
        for block in topology.blocks_of(layer):
            level_ids[block.span] = numbers.setdefault((layer.number, block.level), len(numbers) + 1)
    return level_ids


def _unit_widths(topology: Topology, column_widths: Array | None) -> Array:
    """For the first neuron of each unit (a node or a column), how many it has; 0 for its others; 1 for the rest."""
    widths = np.ones(topology.size, np.int64)
    if column_widths is not None:
        widths[: topology.inputs] = 0
        widths[np.cumsum(column_widths) - column_widths] = column_widths
    for block in topology.blocks:
        if block.nodes or block in topology.lookups:
            widths[block.span] = 0
            widths[block.span][:: block.wiring.width] = block.wiring.width
    return widths


def _edges(patches: Array, sources: Array, unit_widths: Array) -> tuple[Array, Array, Array]:
    """From each link's patch and source, each edge's patch, first source and width.

    If some patch reads only part of a unit, every link is an edge by itself.
    """
    starts_unit = unit_widths[sources] > 0
    firsts = sources[starts_unit]
    widths = unit_widths[firsts]
    units_are_whole = np.array_equal(concatenated_ranges(firsts, widths), sources)
    if units_are_whole and np.array_equal(np.repeat(patches[starts_unit], widths), patches):
        return patches[starts_unit], firsts, widths
    return patches, sources, np.ones(len(sources), np.int64)


def _swap_sources(patch_keys: Array, sources: Array, swap_groups: Array, random: np.random.Generator) -> Array:
    """Each edge's new source. Random pairs within a swap group trade sources, unless that would repeat an edge.

    All three arrays have a value per edge. `patch_keys + sources` is an id for each edge.
    """
    sources = sources.copy()
    for _ in range(ROUNDS):
        order = np.argsort(swap_groups + random.random(len(swap_groups)))  # by group, and shuffled within each
        pairs = order[: len(order) // 2 * 2].reshape(-1, 2)
        in_one_group = swap_groups[pairs[:, 0]] == swap_groups[pairs[:, 1]]
        pairs = pairs[in_one_group & (random.random(len(pairs)) < SWAP_CHANCE)]
        new_ids = patch_keys[pairs] + sources[pairs[:, ::-1]]
        all_ids = np.sort(np.append(new_ids, patch_keys + sources))
        repeated_ids = all_ids[1:][all_ids[1:] == all_ids[:-1]]
        pairs = pairs[~np.isin(new_ids, repeated_ids).any(axis=1)]
        sources[pairs] = sources[pairs[:, ::-1]]
    return sources
