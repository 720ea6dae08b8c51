"""The whole network as JSON for `templates/network.js`, which finds any node and lists its links in the browser."""

from base64 import b64encode
from typing import Any

import numpy as np

from nnrun.arrays import Array
from nnrun.errors import counted
from nnrun.network.blocks import Block, Layer
from nnrun.network.wiring import LinkList
from nnrun.report.drawing.glyphs import Glyph, block_caption, block_colour_key, colour_key_text
from nnrun.report.drawing.schematic import Schematic
from nnrun.report.formatting import display_text, number_text

MAX_NUMBERS = 650_000  # links and weights together: 3.5 MB of the page
MAX_NAMED_INPUTS = 100_000  # about 1 MB; later ones go by their numbers
MAX_NAME_LENGTH = 200


def network_data(schematic: Schematic) -> dict[str, Any]:
    """If the network is too large, `parameters` is None; and if even its links are too many, so is `sources`."""
    topology = schematic.topology
    parameters = schematic.parameters
    blocks = []
    source_lists: list[Array] = []
    source_count = 0
    for layer in topology.layers:
        for block in topology.blocks_of(layer):
            own_lists = [block.wiring.sources, *block.residuals]
            sources_at, *residuals_at, source_count = np.cumsum([source_count, *map(len, own_lists)]).tolist()
            blocks.append(_block_data(layer, block, parameters) | {"sourcesAt": sources_at, "addsAt": residuals_at})
            source_lists += own_lists
    has_links = source_count <= MAX_NUMBERS
    has_weights = source_count + topology.parameter_count <= MAX_NUMBERS
    return {
        "inputs": topology.inputs,
        "inputNames": list(map(_name, schematic.input_names[:MAX_NAMED_INPUTS])),
        "outputs": topology.outputs.tolist(),
        "outputNames": {neuron: _name(name) for neuron, name in schematic.output_names.items()},
        "blocks": blocks,
        "sources": _packed(np.concatenate(source_lists), "<i4") if has_links else None,
        "parameters": _packed(parameters, "<f4") if has_weights and parameters is not None else None,
        "glyphs": [
            _glyph_data(glyph, index, column.title)
            for index, column in enumerate(schematic.columns)
            for glyph in column.glyphs
        ],
    }


def _name(text: str) -> str:
    return display_text(text, MAX_NAME_LENGTH)


def _packed(values: Array, dtype: str) -> str:
    with np.errstate(over="ignore"):
        return b64encode(values.astype(dtype).tobytes()).decode()


def _block_data(layer: Layer, block: Block, parameters: Array | None) -> dict[str, Any]:
    """A block whose neurons have no list of links, such as a convolution, is shown only as a whole: one patch."""
    wiring = block.wiring
    about = [colour_key_text(block_colour_key(block)), block_caption(block)]
    if block.transfer == "prelu" and parameters is not None:
        about.append(f"slope {number_text(block.slope_in(parameters))}")
    return {
        "first": block.first,
        "neurons": block.neurons,
        "isWhole": not isinstance(wiring, LinkList),
        "width": wiring.width if isinstance(wiring, LinkList) else block.neurons,
        "starts": wiring.starts.tolist() if isinstance(wiring, LinkList) else [0, len(wiring.sources)],
        "offset": block.offset,
        "biased": block.biased,
        "place": f"level {block.level}" if block.level else _name(layer.title),
        "origin": int(layer.neurons[0]),
        "name": _name(block.name),
        "about": ", ".join(filter(None, about)),
        "nodes": list(map(_name, block.nodes)),
        "labels": list(map(_name, block.labels)),
    }


def _glyph_data(glyph: Glyph, column: int, column_title: str) -> dict[str, Any]:
    """Its title and description serve where it stands for more than one node."""
    about = [colour_key_text(glyph.colour_key), glyph.caption, counted(glyph.count, "neuron")]
    return {
        "first": glyph.first,
        "count": glyph.count,
        "column": column,
        "title": f"{column_title}: {glyph.lines[0]}",
        "about": "" if glyph.is_input else ", ".join(filter(None, about)),
    }
