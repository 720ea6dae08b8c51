"""Sorts a graph of named edges into levels of nodes. Time and memory follow the number of edges."""

import re
import string
from dataclasses import dataclass
from typing import Any

import numpy as np

from nnrun.data.edges import Edges
from nnrun.errors import listing
from nnrun.network.blocks import Array
from nnrun.network.sources import Source, spread

MOST_NAMED = 50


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


def sort_graph(edges: Edges, source: Source) -> SortedGraph:
    """Raises ValueError, with advice, for a cycle or a graph that matches nothing."""
    count = len(edges.names)
    pairs = np.unique(edges.feeders.astype(np.int64) * count + edges.fed)
    feeders, fed = np.divmod(pairs, count)
    is_node = np.bincount(fed, minlength=count) > 0
    spans = [source.choices.named(name) for name in edges.names]
    first_link = np.array([span.start if span else 0 for span in spans], np.int64)
    link_counts = np.array([len(span) if span else 0 for span in spans], np.int64)
    kept_before = np.concatenate([[0], np.cumsum(source.counts)])
    matched = kept_before[first_link + link_counts] > kept_before[first_link]
    # A source's name is depth 0. A node that also has a column's name reads that column too.
    depths = _depths(feeders, fed, np.where(matched, is_node, -1), edges.names)
    live = depths[feeders] >= 0
    nodes = np.flatnonzero(depths > 0)
    facts = _matching(edges, source, spans, is_node)
    if not live.any():
        raise ValueError(_no_match(edges, source, facts))
    feeders, fed = feeders[live], fed[live]
    is_output = np.bincount(feeders, minlength=count)[nodes] == 0
    order = np.lexsort((is_output, depths[nodes]))
    nodes, place = nodes[order], np.zeros(count, np.int64)
    place[nodes] = np.arange(len(nodes))
    inner, own = is_node[feeders], nodes[matched[nodes]]
    columns, readers = np.concatenate([feeders[~inner], own]), np.concatenate([fed[~inner], own])
    all_fed = place[np.concatenate([np.repeat(readers, link_counts[columns]), fed[inner]])]
    all_feeders = np.concatenate([~spread(first_link[columns], link_counts[columns]), place[feeders[inner]]])
    by_node = np.argsort(all_fed, kind="stable")
    facts |= {
        "nodes": len(nodes), "depth": int(depths.max()), "outputs": int(is_output.sum()), "links": len(all_fed),
        "duplicate_edges": len(edges.fed) - len(pairs), "dropped_nodes": int(is_node.sum()) - len(nodes),
    }  # fmt: skip
    names = [edges.names[node] for node in nodes]
    return SortedGraph(names, depths[nodes], is_output[order], all_fed[by_node], all_feeders[by_node], facts)


def _depths(feeders: Array, fed: Array, depths: Array, names: list[str]) -> Array:
    """The longest path from the source to each name, or -1. `feeders` is sorted."""
    waiting = np.bincount(fed, minlength=len(names))
    degrees = np.bincount(feeders, minlength=len(names))
    starts = np.cumsum(degrees) - degrees
    ready = np.flatnonzero(waiting == 0)
    while len(ready):
        leaving = spread(starts[ready], degrees[ready])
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


def _matching(edges: Edges, source: Source, spans: list[range | None], is_node: Array) -> dict[str, Any]:
    used = set(spans)
    unlinked = [name for name, span in source.names.items() if span not in used]
    unknown = [name for name, span, node in zip(edges.names, spans, is_node, strict=True) if not (span or node)]
    return {
        "matched": len(source.names) - len(unlinked),
        "inputs_without_edges": len(unlinked),
        "names_without_inputs": len(unknown),
        "some_inputs_without_edges": unlinked[:MOST_NAMED],
        "some_names_without_inputs": unknown[:MOST_NAMED],
        "near_misses": _near_misses(unlinked, unknown),
    }


def _bare(name: str) -> str:
    return re.sub(r"[\W_]", "", name.casefold())


def _near_misses(unlinked: list[str], unknown: list[str]) -> list[list[str]]:
    """Pairs that differ by punctuation or a version suffix; then pairs that are one slip of the hand apart."""
    if not unlinked:
        return []
    by_key = {_bare(re.sub(r"[.-]\d+$", "", name)): name for name in unknown} | {_bare(n): n for n in unknown}
    close, slips = [], []
    for index, name in enumerate(unlinked):
        key = _bare(name)
        if match := by_key.get(key) or by_key.get(_bare(re.sub(r"[.-]\d+$", "", name))):
            close.append([name, match])
        elif index < 4 * MOST_NAMED and 2 < len(key) < 60:
            cuts = [(key[:at], key[at:]) for at in range(len(key) + 1)]
            letters = ["", *string.ascii_lowercase, *string.digits]
            variants = [a + c + b[skip:] for a, b in cuts for skip in (0, 1) for c in letters]
            variants += [a + b[1] + b[0] + b[2:] for a, b in cuts[:-2]]
            slips += [[name, by_key[variant]] for variant in variants if variant in by_key][:1]
    return (close + slips)[:MOST_NAMED]


def _no_match(edges: Edges, source: Source, facts: dict[str, Any]) -> str:
    near = listing(f"'{name}' and '{other}'" for name, other in facts["near_misses"])
    return (
        f"no edge starts at a name of {source.title}. The edges start at: "
        f"{listing(facts['some_names_without_inputs'], 4) or 'nothing'}; {source.title} has: "
        f"{listing(source.names, 4) or 'no names'}. {f'Near misses: {near}. ' if near else ''}"
        "Check the spelling, and that `from` and `to` are the right way round."
    )


def describe_graph(facts: dict[str, Any]) -> list[str]:
    """What `train` and `inspect` say of a graph."""
    lines = [
        "{nodes:,} nodes in {depth:,} levels, {links:,} links, {outputs:,} outputs; {matched:,} input names matched. "
        "Merged {duplicate_edges:,} duplicate edges; dropped {dropped_nodes:,} nodes that no input reaches."
    ]
    lines[0] = lines[0].format(**facts)
    for key, words in (
        ("inputs_without_edges", "inputs have no edge"),
        ("names_without_inputs", "names in the edge files match no input"),
    ):
        if facts[key]:
            lines.append(f"{facts[key]:,} {words}: {', '.join(facts[f'some_{key}'][:8])}{', ...' * (facts[key] > 8)}")
    if facts["near_misses"]:
        lines.append("Near misses: " + listing((f"{name} ~ {other}" for name, other in facts["near_misses"]), 6))
    return lines
