"""The tooltip that report.html shows for each glyph: what it is, what it reads and what it feeds."""

from bisect import bisect_right
from collections import defaultdict
from typing import TypedDict

import numpy as np

from nnrun.errors import counted
from nnrun.network.blocks import Block, Layer
from nnrun.network.topology import Topology
from nnrun.report.drawing.connectors import Connector, neuron_inputs
from nnrun.report.drawing.glyphs import Glyph, colour_key_text, node_name
from nnrun.report.drawing.schematic import Schematic
from nnrun.report.formatting import display_text, number_text

# So that a tooltip fits in the window:
MAX_ROWS_PER_SECTION = 12
MAX_NAME_LENGTH = 80


class TooltipSection(TypedDict):
    heading: str
    rows: list[tuple[str, str]]  # a link's other end, and its weight


class Tooltip(TypedDict):
    """As `templates/diagram.js` reads it."""

    title: str
    about: str
    lists: list[TooltipSection]


def glyph_tooltips(schematic: Schematic) -> list[Tooltip]:
    """One for each of `schematic.glyphs`."""
    titles = [_glyph_title(schematic, glyph) for glyph in schematic.glyphs]
    # By glyph: each connector, with the title of its other end.
    arriving: defaultdict[int, list[tuple[str, Connector]]] = defaultdict(list)
    leaving: defaultdict[int, list[tuple[str, Connector]]] = defaultdict(list)
    for connector in schematic.connectors:
        arriving[connector.target].append((titles[connector.source], connector))
        leaving[connector.source].append((titles[connector.target], connector))

    tooltips = []
    for index, glyph in enumerate(schematic.glyphs):
        if glyph.is_single and not glyph.is_input:
            residuals = [(title, connector) for title, connector in arriving[index] if connector.kind == "residual"]
            sections = [_weights_section(schematic, glyph), _connectors_section("Adds", residuals)]
        else:
            sections = [_connectors_section("Reads", arriving[index])]
        sections.append(_connectors_section("Feeds", leaving[index]))
        filled = [section for section in sections if section["rows"]]
        tooltips.append(Tooltip(title=titles[index], about=_about(schematic, glyph), lists=filled))
    return tooltips


def _glyph_title(schematic: Schematic, glyph: Glyph) -> str:
    if glyph.is_single:
        return _neuron_title(schematic, glyph.first)
    return f"{schematic.column_of(glyph.first).title}: {glyph.lines[0]}"


def _neuron_title(schematic: Schematic, neuron: int) -> str:
    """Such as `input 2: age`, `layer 1, neuron 3` or `level 2: clotting`."""
    name = schematic.name_of(neuron)
    if neuron < schematic.topology.inputs:
        place = f"input {neuron + 1}"
    else:
        block, layer = _block_and_layer_of(schematic.topology, neuron)
        if block.level:
            place = f"level {block.level}"
            name = node_name(block, neuron)
        else:
            place = f"layer {layer.number}, neuron {neuron - layer.neurons[0] + 1}"
    return f"{place}: {display_text(name, MAX_NAME_LENGTH)}" if name else place


def _block_and_layer_of(topology: Topology, neuron: int) -> tuple[Block, Layer]:
    block_index = bisect_right(topology.blocks, neuron, key=lambda block: block.first) - 1
    layer_index = bisect_right(topology.layers, block_index, key=lambda layer: layer.blocks.start) - 1
    return topology.blocks[block_index], topology.layers[layer_index]


def _about(schematic: Schematic, glyph: Glyph) -> str:
    """The line under the title, such as `tanh, bias +0.3`."""
    if glyph.is_input:
        return ""
    parameters = schematic.parameters
    notes = [colour_key_text(glyph.colour_key)]
    if glyph.caption:
        notes.append(glyph.caption)
    if not glyph.is_single:
        notes.append(counted(glyph.count, "neuron"))
    elif parameters is not None:
        if glyph.colour_key == "prelu":
            notes.append(f"slope {number_text(glyph.blocks[0].slope_in(parameters))}")
        bias = neuron_inputs(glyph, parameters).bias
        notes.append("no bias" if bias is None else f"bias {_weight_text(bias)}")
    return ", ".join(notes)


def _weights_section(schematic: Schematic, glyph: Glyph) -> TooltipSection:
    """A neuron's strongest links. They come from the network itself, so they also name neurons inside a box."""
    sources, weights, _ = neuron_inputs(glyph, schematic.parameters)
    strongest_first = np.arange(len(sources)) if weights is None else np.argsort(-np.abs(weights), kind="stable")
    rows = []
    for link in np.sort(strongest_first[:MAX_ROWS_PER_SECTION]):
        weight = "" if weights is None else _weight_text(weights[link])
        rows.append((_neuron_title(schematic, int(sources[link])), weight))
    return _section("Reads", len(sources), rows)


def _connectors_section(verb: str, ends: list[tuple[str, Connector]]) -> TooltipSection:
    """The strongest of these connectors, in their given order. Each comes with the title of its other end."""
    strengths = [abs(connector.weight or 0) for _, connector in ends]
    strongest_first = sorted(range(len(ends)), key=lambda index: -strengths[index])
    rows = []
    for index in sorted(strongest_first[:MAX_ROWS_PER_SECTION]):
        title, connector = ends[index]
        rows.append((title, _connector_text(connector)))
    return _section(verb, len(ends), rows)


def _section(verb: str, total: int, rows: list[tuple[str, str]]) -> TooltipSection:
    heading = f"{verb} {total:,}; the strongest {len(rows)}" if total > len(rows) else verb
    return TooltipSection(heading=heading, rows=rows)


def _connector_text(connector: Connector) -> str:
    if connector.weight is not None:
        return _weight_text(connector.weight)
    return "residual" if connector.kind == "residual" else ""


def _weight_text(weight: float) -> str:
    """Always with a sign, by which the page colours it."""
    return f"{weight:+.4g}"
