"""Matches named edges to a source and sorts their nodes into levels. Time and memory follow the number of edges."""

import re
import string
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from nnrun.arrays import Array, concatenated_ranges
from nnrun.data.edges import Edges
from nnrun.errors import counted, listing
from nnrun.network.builder.sources import Source

MOST_NAMED = 50  # in a list that a message shows or a model stores
MOST_SPELT_OUT = 200  # names whose every misspelling is looked up
MOST_SPELT_AGAINST = 2000  # among more names than this, some are a slip apart by chance
SPELLABLE_LENGTHS = range(3, 60)


@dataclass(frozen=True)
class SortedGraph:
    """The nodes that the source reaches, by level, each level's outputs last. A node follows all that feed it."""

    names: list[str]
    levels: Array
    is_output: Array
    # Links, sorted by the node that they feed. A feeder is a node or, if negative, ~(a link number of the source).
    fed: Array
    feeders: Array
    facts: dict[str, Any]


@dataclass(frozen=True)
class _Matches:
    """For each name in the edges, the link numbers of the source that it stands for."""

    spans: list[range | None]
    firsts: Array
    counts: Array
    has_neurons: Array  # a column that was left out, as an id, has none

    @classmethod
    def of(cls, names: list[str], source: Source) -> "_Matches":
        spans = [source.choices.named(name) for name in names]
        firsts = np.array([span.start if span else 0 for span in spans], np.int64)
        counts = np.array([len(span) if span else 0 for span in spans], np.int64)
        neurons_before = np.concatenate([[0], np.cumsum(source.counts)])
        return cls(spans, firsts, counts, neurons_before[firsts + counts] > neurons_before[firsts])


def sort_graph(edges: Edges, source: Source) -> SortedGraph:
    """Raises ValueError, with advice, for a cycle or a graph that matches nothing."""
    matches = _Matches.of(edges.names, source)
    is_edge = _without_headers(edges, matches)
    feeders, fed = _distinct(edges.feeders[is_edge], edges.fed[is_edge])
    is_node, feeds = _marked(fed, len(edges.names)), _marked(feeders, len(edges.names))
    # A name of the source is at depth 0. A node that has a column's name reads that column too, and so starts at 1.
    depths = _depths(feeders, fed, np.where(matches.has_neurons, is_node, -1), edges.names)
    facts = _matching_facts(edges, source, matches, is_node, feeds)
    live = depths[feeders] >= 0
    if not live.any():
        raise ValueError(_no_match(source, facts))
    nodes = np.flatnonzero(depths > 0)
    nodes = nodes[np.lexsort((~feeds[nodes], depths[nodes]))]
    link_fed, link_feeders = _links(feeders[live], fed[live], nodes, matches)
    facts |= {
        "nodes": len(nodes),
        "depth": int(depths.max()),
        "outputs": int((~feeds[nodes]).sum()),
        "links": len(link_fed),
        "duplicate_edges": int(is_edge.sum()) - len(fed),
        "dropped_nodes": int(is_node.sum()) - len(nodes),
    }
    names = [edges.names[node] for node in nodes]
    return SortedGraph(names, depths[nodes], ~feeds[nodes], link_fed, link_feeders, facts)


def _marked(indexes: Array, count: int) -> Array:
    return np.bincount(indexes, minlength=count) > 0


def _distinct(left: Array, right: Array) -> tuple[Array, Array]:
    """Each pair once, sorted. No value is negative."""
    base = int(right.max(initial=0)) + 1
    keys = np.sort(left.astype(np.int64) * base + right)
    return np.divmod(keys[np.diff(keys, prepend=-1) > 0], base)


def _without_headers(edges: Edges, matches: _Matches) -> Array:
    """True for each real edge. A first row is one if it starts at a name of the source, or at a node."""
    is_edge = np.ones(len(edges.fed), bool)
    is_edge[edges.doubtful] = False
    for _ in edges.doubtful:  # one file's first row may feed that of another
        is_known = matches.has_neurons | _marked(edges.fed[is_edge], len(edges.names))
        is_edge[edges.doubtful] = is_known[edges.feeders[edges.doubtful]]
    return is_edge


def _links(feeders: Array, fed: Array, nodes: Array, matches: _Matches) -> tuple[Array, Array]:
    """`SortedGraph.fed` and `feeders`, from the edges that the source reaches."""
    place = np.full(len(matches.spans), -1)
    place[nodes] = np.arange(len(nodes))
    inner = place[feeders] >= 0
    namesakes = nodes[matches.has_neurons[nodes]]
    names, readers = np.concatenate([feeders[~inner], namesakes]), np.concatenate([fed[~inner], namesakes])
    counts = matches.counts[names]
    # Two names may stand for one link: `tp53` and `TP53`, or a layer and one of its groups.
    readers, links = _distinct(np.repeat(place[readers], counts), concatenated_ranges(matches.firsts[names], counts))
    all_fed = np.concatenate([readers, place[fed[inner]]])
    order = np.argsort(all_fed, kind="stable")
    return all_fed[order], np.concatenate([~links, place[feeders[inner]]])[order]


def _depths(feeders: Array, fed: Array, depths: Array, names: list[str]) -> Array:
    """The longest path from the source to each name, or -1. `feeders` is sorted."""
    waiting = np.bincount(fed, minlength=len(names))
    degrees = np.bincount(feeders, minlength=len(names))
    starts = np.cumsum(degrees) - degrees
    ready = np.flatnonzero(waiting == 0)
    while len(ready):
        leaving = concatenated_ranges(starts[ready], degrees[ready])
        before, targets = depths[feeders[leaving]], fed[leaving]
        np.maximum.at(depths, targets, np.where(before >= 0, before + 1, -1))
        np.subtract.at(waiting, targets, 1)
        ready = np.unique(targets[waiting[targets] == 0])
    if waiting.any():
        cycle = [names[node] for node in _a_cycle(feeders, fed, waiting > 0)]
        shown = cycle if len(cycle) <= MOST_NAMED else [*cycle[: MOST_NAMED - 2], "...", cycle[-1]]
        raise ValueError(f"the edges form a cycle: {' -> '.join(shown)}. Remove one of these edges.")
    return depths


def _a_cycle(feeders: Array, fed: Array, stuck: Array) -> list[int]:
    """Every stuck node has a stuck feeder, so a walk back from any of them must come round."""
    inside = stuck[feeders] & stuck[fed]
    feeder_of = dict(zip(fed[inside].tolist(), feeders[inside].tolist(), strict=True))
    node = int(stuck.argmax())
    seen: dict[int, int] = {}
    while node not in seen:
        seen[node] = len(seen)
        node = feeder_of[node]
    return [node, *reversed(list(seen)[seen[node] :])]


def _matching_facts(edges: Edges, source: Source, matches: _Matches, is_node: Array, feeds: Array) -> dict[str, Any]:
    used = {matches.spans[at] for at in np.flatnonzero((is_node | feeds) & matches.has_neurons).tolist()}
    unlinked = [name for name, span in _readable_names(source) if span not in used]
    unknown = [edges.names[at] for at in np.flatnonzero(feeds & ~is_node & ~matches.has_neurons).tolist()]
    return {
        "matched": len(used),
        "inputs_without_edges": len(unlinked),
        "names_without_inputs": len(unknown),
        "some_inputs_without_edges": unlinked[:MOST_NAMED],
        "some_names_without_inputs": unknown[:MOST_NAMED],
        "near_misses": _near_misses(unlinked, unknown),
    }


def _readable_names(source: Source) -> Iterator[tuple[str, range]]:
    counts = source.counts.tolist()
    return ((name, span) for name, span in source.names.items() if any(counts[span.start : span.stop]))


def _bare(name: str) -> str:
    return re.sub(r"[\W_]", "", name.casefold())


def _unversioned(name: str) -> str:
    """`ENSG0141510.17` and the isoform `P55058-2` without their ends."""
    return _bare(re.sub(r"[.-]\d+$", "", name))


def _slips(word: str) -> Iterator[str]:
    """The words that are one slip of the hand away. One digit for another is no slip: that is how ids differ."""
    for at in range(len(word) + 1):
        before, here, after = word[:at], word[at : at + 1], word[at + 1 :]
        yield before + after
        yield before + after[:1] + here + after[1:]
        for letter in string.ascii_lowercase + string.digits:
            yield before + letter + here + after
            if not (here + letter).isdigit():
                yield before + letter + after


def _near_misses(unlinked: list[str], unknown: list[str]) -> list[list[str]]:
    """Pairs that differ by punctuation or a version; then pairs that are one slip apart."""
    if not (unlinked and unknown):
        return []
    by_key = {_unversioned(name): name for name in unknown} | {_bare(name): name for name in unknown}
    close = {name: match for name in unlinked if (match := by_key.get(_bare(name)) or by_key.get(_unversioned(name)))}
    for name in unlinked[:MOST_SPELT_OUT] if len(unknown) <= MOST_SPELT_AGAINST else ():
        if name not in close and len(name) in SPELLABLE_LENGTHS:
            found = {by_key[slip] for slip in _slips(_bare(name)) if slip in by_key}
            if len(found) == 1:  # of several, none is more likely than another
                close[name] = found.pop()
    return [list(pair) for pair in close.items()][:MOST_NAMED]


def _near_miss_lines(facts: dict[str, Any]) -> list[str]:
    pairs = [f"{name} ~ {other}" for name, other in facts["near_misses"]]
    return [f"Near misses (input ~ edge file): {listing(pairs, 6)}."] if pairs else []


def _no_match(source: Source, facts: dict[str, Any]) -> str:
    starts = _some_of(facts, "names_without_inputs", 4) or "nothing"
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


def _some_of(facts: dict[str, Any], key: str, most: int) -> str:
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
            lines.append(f"{counted(facts[key], noun)} {lack}: {_some_of(facts, key, 8)}")
    return lines + _near_miss_lines(facts)
