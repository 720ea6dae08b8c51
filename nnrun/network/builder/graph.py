"""Matches a `graph` layer's named edges to its source, and sorts their nodes into levels.

An edge runs from its *feeder* to the node that is *fed*. Names are handled as indexes into `Edges.names`.
Time and memory follow the number of edges.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from nnrun.arrays import Array, concatenated_ranges
from nnrun.data.edges import Edges
from nnrun.errors import counted, listing
from nnrun.network.builder.edge_directions import right_way_up
from nnrun.network.builder.gene_sets import check_descriptions, set_flags, with_genes_apart
from nnrun.network.builder.near_misses import find_near_misses
from nnrun.network.builder.sources import Source

MOST_NAMED = 50  # in a list that a message shows or a model stores
UNREACHED = -1  # the depth of a name that no path from the source leads to


@dataclass(frozen=True)
class SortedGraph:
    """The nodes that the source reaches, by level, each level's outputs last. A node follows all that feed it."""

    names: list[str]
    levels: Array
    is_output: Array
    # Links, sorted by the node that they feed. A feeder is a node or, if negative, ~(a link number of the source).
    fed: Array
    feeders: Array
    facts: dict[str, Any]  # counts and examples of how the names matched; model.json stores all but `notes`


@dataclass(frozen=True)
class _SourceMatches:
    """For each name in the edges, the link numbers of the source that it stands for."""

    spans: list[range | None]
    firsts: Array
    counts: Array
    has_neurons: Array  # a column that was left out, as an id, has none

    @classmethod
    def of(cls, spans: list[range | None], source: Source) -> "_SourceMatches":
        firsts = np.array([span.start if span else 0 for span in spans], np.int64)
        counts = np.array([len(span) if span else 0 for span in spans], np.int64)
        neurons_before = np.concatenate([[0], np.cumsum(source.counts)])
        return cls(spans, firsts, counts, neurons_before[firsts + counts] > neurons_before[firsts])


def sort_graph(edges: Edges, source: Source) -> SortedGraph:
    """The nodes that `source` reaches, in an order in which they can be computed, and their links.

    Raises ValueError, with advice, for a cycle, a file of unclear direction, or a graph that matches nothing.
    """
    edges, matches, notes = _match_names(edges, source)
    is_edge = _real_edges(edges, matches)
    feeders, fed = _distinct_pairs(edges.feeders[is_edge], edges.fed[is_edge])
    is_node = _mask_of(fed, len(edges.names))
    feeds = _mask_of(feeders, len(edges.names))
    # A name of the source is at depth 0. A node that has a column's name reads that column too, and so starts at 1.
    start_depths = np.where(matches.has_neurons, is_node, UNREACHED)
    depths = _depths(feeders, fed, start_depths, edges.names)
    facts = _matching_facts(edges, source, matches, is_node, feeds)
    is_reached = depths[feeders] != UNREACHED
    if not is_reached.any():
        raise ValueError(_no_match_message(source, facts))
    nodes = np.flatnonzero(depths > 0)
    nodes = nodes[np.lexsort((~feeds[nodes], depths[nodes]))]  # by depth, and outputs last
    link_fed, link_feeders = _links(feeders[is_reached], fed[is_reached], nodes, matches)
    facts |= {
        "nodes": len(nodes),
        "depth": int(depths.max()),
        "outputs": int((~feeds[nodes]).sum()),
        "links": len(link_fed),
        "duplicate_edges": int(is_edge.sum()) - len(fed),
        "dropped_nodes": int(is_node.sum()) - len(nodes),
    }
    if notes:
        facts["notes"] = notes
    names = [edges.names[node] for node in nodes]
    return SortedGraph(
        names=names, levels=depths[nodes], is_output=~feeds[nodes], fed=link_fed, feeders=link_feeders, facts=facts
    )


def _match_names(edges: Edges, source: Source) -> tuple[Edges, _SourceMatches, list[str]]:
    """The edges the right way up and with sets apart from genes, their names' matches, and notes on the files."""
    check_descriptions(edges, source)
    spans = [source.choices.named(name) for name in edges.names]
    matches = _SourceMatches.of(spans, source)
    edges, notes = right_way_up(edges, matches.has_neurons)
    is_set = set_flags(edges)
    if is_set.any():
        edges = with_genes_apart(edges, matches.has_neurons)
        gene_spans = [source.choices.named(name) for name in edges.names[len(spans) :]]
        # A set reads its members only, and not the column of its name.
        spans = [None if flag else span for span, flag in zip(spans, is_set.tolist(), strict=True)]
        matches = _SourceMatches.of(spans + gene_spans, source)
    return edges, matches, notes


def _mask_of(indexes: Array, count: int) -> Array:
    """`count` flags, True at `indexes`."""
    return np.bincount(indexes, minlength=count) > 0


def _distinct_pairs(left: Array, right: Array) -> tuple[Array, Array]:
    """Each pair once, sorted. No value is negative."""
    base = int(right.max(initial=0)) + 1
    keys = np.sort(left.astype(np.int64) * base + right)
    return np.divmod(keys[np.diff(keys, prepend=-1) > 0], base)


def _real_edges(edges: Edges, matches: _SourceMatches) -> Array:
    """True for each edge but those that are a file's header.

    A first row that may be a header is an edge if it starts at a name of the source, or at a node.
    """
    is_edge = np.ones(len(edges.fed), bool)
    is_edge[edges.doubtful] = False
    for _ in edges.doubtful:  # one file's first row may feed that of another
        is_known = matches.has_neurons | _mask_of(edges.fed[is_edge], len(edges.names))
        is_edge[edges.doubtful] = is_known[edges.feeders[edges.doubtful]]
    return is_edge


def _links(feeders: Array, fed: Array, nodes: Array, matches: _SourceMatches) -> tuple[Array, Array]:
    """`SortedGraph.fed` and `feeders`, from the edges that the source reaches. `nodes` are their names, in order."""
    node_numbers = np.full(len(matches.spans), -1)
    node_numbers[nodes] = np.arange(len(nodes))
    from_node = node_numbers[feeders] >= 0

    # Edges from the source. A node that has a column's name reads that column too.
    namesakes = nodes[matches.has_neurons[nodes]]
    source_names = np.concatenate([feeders[~from_node], namesakes])
    readers = node_numbers[np.concatenate([fed[~from_node], namesakes])]
    counts = matches.counts[source_names]
    source_links = concatenated_ranges(matches.firsts[source_names], counts)
    # Two names may stand for one link: `tp53` and `TP53`, or a layer and one of its groups.
    readers, source_links = _distinct_pairs(np.repeat(readers, counts), source_links)

    all_fed = np.concatenate([readers, node_numbers[fed[from_node]]])
    all_feeders = np.concatenate([~source_links, node_numbers[feeders[from_node]]])
    order = np.argsort(all_fed, kind="stable")
    return all_fed[order], all_feeders[order]


def _depths(feeders: Array, fed: Array, depths: Array, names: list[str]) -> Array:
    """The longest path from the source to each name, or UNREACHED, by Kahn's topological sort, a level at a time.

    `feeders` is sorted. `depths` holds the start values, and is changed in place.
    """
    waiting = np.bincount(fed, minlength=len(names))  # each name's edges in that have not been followed yet
    degrees = np.bincount(feeders, minlength=len(names))
    starts = np.cumsum(degrees) - degrees
    ready = np.flatnonzero(waiting == 0)
    while len(ready):
        leaving = concatenated_ranges(starts[ready], degrees[ready])
        before = depths[feeders[leaving]]
        targets = fed[leaving]
        np.maximum.at(depths, targets, np.where(before == UNREACHED, UNREACHED, before + 1))
        np.subtract.at(waiting, targets, 1)
        ready = np.unique(targets[waiting[targets] == 0])
    if waiting.any():
        cycle = [names[node] for node in _find_cycle(feeders, fed, waiting > 0)]
        shown = cycle if len(cycle) <= MOST_NAMED else [*cycle[: MOST_NAMED - 2], "...", cycle[-1]]
        raise ValueError(f"the edges form a cycle: {' -> '.join(shown)}. Remove one of these edges.")
    return depths


def _find_cycle(feeders: Array, fed: Array, stuck: Array) -> list[int]:
    """Every stuck node has a stuck feeder, so a walk back from any of them must come round."""
    inside = stuck[feeders] & stuck[fed]
    feeder_of = dict(zip(fed[inside].tolist(), feeders[inside].tolist(), strict=True))
    node = int(stuck.argmax())
    seen: dict[int, int] = {}
    while node not in seen:
        seen[node] = len(seen)
        node = feeder_of[node]
    return [node, *reversed(list(seen)[seen[node] :])]


def _matching_facts(
    edges: Edges, source: Source, matches: _SourceMatches, is_node: Array, feeds: Array
) -> dict[str, Any]:
    """Which of the source's names have no edge, and which edges start at a name that is not known."""
    used = {matches.spans[index] for index in np.flatnonzero((is_node | feeds) & matches.has_neurons).tolist()}
    unlinked = [name for name, span in _readable_names(source) if span not in used]
    unknown = [edges.names[index] for index in np.flatnonzero(feeds & ~is_node & ~matches.has_neurons).tolist()]
    near_misses = [list(pair) for pair in find_near_misses(unlinked, unknown).items()]
    return {
        "matched": len(used),
        "inputs_without_edges": len(unlinked),
        "names_without_inputs": len(unknown),
        "some_inputs_without_edges": unlinked[:MOST_NAMED],
        "some_names_without_inputs": unknown[:MOST_NAMED],
        "near_misses": near_misses[:MOST_NAMED],
    }


def _readable_names(source: Source) -> Iterator[tuple[str, range]]:
    counts = source.counts.tolist()
    return ((name, span) for name, span in source.names.items() if any(counts[span.start : span.stop]))


def _near_miss_lines(facts: dict[str, Any]) -> list[str]:
    pairs = [f"{name} ~ {other}" for name, other in facts["near_misses"]]
    return [f"Near misses (input ~ edge file): {listing(pairs, 6)}."] if pairs else []


def _no_match_message(source: Source, facts: dict[str, Any]) -> str:
    starts = _examples(facts, "names_without_inputs", 4) or "nothing"
    if not source.names:
        return (
            f"the edges start at {starts}, but {source.title} has no names. "
            "Give its groups a `name`, or read the columns with `from: input`."
        )
    sentences = [
        f"no edge starts at a name of {source.title}.",
        f"The edges start at: {starts}; {source.title} has: {listing(source.names, 4)}.",
        *_near_miss_lines(facts),
        "Check the spelling, and that `from` and `to` are the right way round.",
    ]
    return " ".join(sentences)


def _examples(facts: dict[str, Any], key: str, most: int) -> str:
    """Up to `most` of the names that `facts[key]` counts."""
    names = facts[f"some_{key}"][:most]
    return ", ".join(names if len(names) == facts[key] else [*names, "..."])


def describe_graph(facts: dict[str, Any]) -> list[str]:
    """What `train` and `inspect` say of a graph."""
    lines = [
        f"{counted(facts['nodes'], 'node')} in {counted(facts['depth'], 'level')}, {counted(facts['links'], 'link')}, "
        f"{counted(facts['outputs'], 'output')}; {counted(facts['matched'], 'input name')} matched."
    ]
    if facts["duplicate_edges"]:
        lines[0] += f" Merged {counted(facts['duplicate_edges'], 'duplicate edge')}."
    if facts["dropped_nodes"]:
        lines[0] += f" Dropped {counted(facts['dropped_nodes'], 'node')} that no input reaches."
    for key, noun, lack in (
        ("inputs_without_edges", "input", "with no edge"),
        ("names_without_inputs", "name", "in the edge files with no input"),
    ):
        if facts[key]:
            lines.append(f"{counted(facts[key], noun)} {lack}: {_examples(facts, key, 8)}")
    return [*facts.get("notes", ()), *lines, *_near_miss_lines(facts)]
