"""What the report's page says of a unit under the pointer."""

from bisect import bisect_right
from collections import defaultdict
from typing import Any

import numpy as np

from nnrun.errors import counted
from nnrun.network.blocks import Block, Layer
from nnrun.network.topology import Topology
from nnrun.report.drawing.columns import Unit
from nnrun.report.drawing.links import Link, incoming
from nnrun.report.drawing.outline import Outline
from nnrun.report.words import number_text, shown

MOST_LISTED = 12
Row = tuple[str, str]  # the other end, and the weight


def unit_facts(outline: Outline) -> list[dict[str, Any]]:
    """For each unit: `title`, `about`, and `lists` of links, each with a `heading` and `rows`."""
    arriving, leaving = defaultdict[int, list[Link]](list), defaultdict[int, list[Link]](list)
    for link in outline.links:
        arriving[link.target].append(link)
        leaving[link.source].append(link)
    titles = [_title(outline, unit) for unit in outline.units]
    facts = []
    for index, unit in enumerate(outline.units):
        sources = [(titles[link.source], link) for link in arriving[index]]
        if unit.is_single and unit.blocks:
            added = [entry for entry in sources if entry[1].form == "residual"]
            lists = [_weights_in(outline, unit), _listed("Adds", added)]
        else:
            lists = [_listed("Reads", sources)]
        lists.append(_listed("Feeds", [(titles[link.target], link) for link in leaving[index]]))
        about = _about(outline, unit)
        facts.append({"title": titles[index], "about": about, "lists": [own for own in lists if own["rows"]]})
    return facts


def _home_of(topology: Topology, neuron: int) -> tuple[Block, Layer]:
    block = bisect_right(topology.blocks, neuron, key=lambda block: block.first) - 1
    layer = bisect_right(topology.layers, block, key=lambda layer: layer.blocks.start) - 1
    return topology.blocks[block], topology.layers[layer]


def _neuron_title(outline: Outline, neuron: int) -> str:
    name = outline.name_of(neuron)
    if neuron < outline.topology.inputs:
        place = f"input {neuron + 1}"
    else:
        block, layer = _home_of(outline.topology, neuron)
        place = f"layer {layer.number}, neuron {neuron - layer.neurons[0] + 1}"
        if block.level:
            place = f"level {block.level}"
            name = (block.labels or block.nodes)[(neuron - block.first) // block.wiring.width]
    return f"{place}: {shown(name, 80)}" if name else place


def _title(outline: Outline, unit: Unit) -> str:
    if unit.is_single:
        return _neuron_title(outline, unit.first)
    return f"{outline.column_of(unit.first).title}: {unit.lines[0]}"


def _about(outline: Outline, unit: Unit) -> str:
    parts = [unit.kind.replace(" ", ", slope "), unit.caption] if unit.blocks else []
    if unit.blocks and not unit.is_single:
        parts.append(counted(unit.count, "neuron"))
    elif unit.blocks and outline.parameters is not None:
        if unit.kind == "prelu":
            parts.append(f"slope {number_text(unit.blocks[0].slope_in(outline.parameters))}")
        bias = incoming(unit, outline.parameters)[2]
        parts.append("no bias" if bias is None else f"bias {bias:+.4g}")
    return ", ".join(filter(None, parts))


def _list(verb: str, total: int, rows: list[Row]) -> dict[str, Any]:
    return {"heading": verb + f" {total:,}; the strongest {len(rows)}" * (total > len(rows)), "rows": rows}


def _weights_in(outline: Outline, unit: Unit) -> dict[str, Any]:
    """From the network itself, so that it also names neurons inside a box."""
    sources, weights, _ = incoming(unit, outline.parameters)
    order = np.arange(len(sources)) if weights is None else np.argsort(-np.abs(weights), kind="stable")
    rows = [
        (_neuron_title(outline, int(sources[at])), "" if weights is None else f"{weights[at]:+.4g}")
        for at in np.sort(order[:MOST_LISTED])
    ]
    return _list("Reads", len(sources), rows)


def _listed(verb: str, ends: list[tuple[str, Link]]) -> dict[str, Any]:
    strongest = sorted(range(len(ends)), key=lambda at: -abs(ends[at][1].weight or 0))[:MOST_LISTED]
    rows = [
        (title, "residual" * (link.form == "residual") if link.weight is None else f"{link.weight:+.4g}")
        for title, link in (ends[at] for at in sorted(strongest))
    ]
    return _list(verb, len(ends), rows)
