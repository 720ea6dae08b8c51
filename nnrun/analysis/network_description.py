"""What `nnrun inspect` shows, as plain values. Every number in it counts from 1."""

from collections.abc import Iterator, Sequence
from itertools import groupby
from typing import Any, assert_never

import numpy as np

from nnrun.arrays import Array
from nnrun.config.references import as_ranges
from nnrun.data.encoder import Encoder
from nnrun.formulas.transfers import TRANSFERS
from nnrun.network.blocks import Block, Layer
from nnrun.network.topology import Topology
from nnrun.network.wiring import Convolution, LinkList, Lookup, Pooling

Description = dict[str, Any]  # of the network or a part of it, as `inspect --json` prints it
MOST_MATRIX_CELLS = 250_000  # a larger layer is given as link lists


def describe(encoder: Encoder, topology: Topology, parameters: Array | None, masks: bool) -> Description:
    """With `parameters`, each layer has its weights; with `masks`, its mask or its link lists."""
    owners = set(topology.owners)
    is_read = topology.read()
    layers = []
    for layer in topology.layers:
        description = _describe_layer(layer, topology.blocks_of(layer), owners, is_read)
        if masks or parameters is not None:
            description |= _links_and_weights(encoder, topology, layer, parameters, masks)
        layers.append(description)
    by_outer_number = groupby(layers, lambda layer: layer["number"].split(".")[0])
    return {
        "inputs": topology.inputs,
        "outputs": len(topology.outputs),
        "neurons": topology.size - topology.inputs,
        "parameters": topology.parameter_count,
        "frozen_parameters": int((~topology.free).sum()),
        "input_shape": list(topology.input_shape),
        "columns": list(_describe_columns(encoder)),
        "unreached_inputs": [encoder.inputs.names[column] for column in topology.unreached(encoder.inputs.widths)],
        "targets": [
            {"name": target.name, "neurons": target.width, "classes": target.class_names} for target in encoder.targets
        ],
        "layers": [_nest_layers(number, list(inner)) for number, inner in by_outer_number],
    }


def _describe_layer(layer: Layer, blocks: Sequence[Block], owners: set[Block], is_read: Array) -> Description:
    """`owners` are the blocks that count shared parameters as theirs. `is_read` marks the neurons that are read."""
    span = slice(blocks[0].first, blocks[-1].span.stop)
    groups = [_describe_group(block, block in owners) for block in blocks]
    description = {
        "number": layer.number,
        "name": layer.name,
        "form": layer.form,
        "shape": list(layer.shape),
        "neurons": span.stop - span.start,
        "parameters": sum(group["parameters"] for group in groups),
        "groups": groups,
        "unread_neurons": as_ranges(np.flatnonzero(~is_read[span])),
    }
    return description | {"graph": layer.graph} if layer.graph else description


def _nest_layers(number: str, layers: list[Description]) -> Description:
    """The config's layer `number`: itself, or one that holds `2.1`, `2.2` and so on."""
    if layers[0]["number"] == number:
        return layers[0]
    totals = {key: sum(layer[key] for layer in layers) for key in ("neurons", "parameters")}
    return {"number": number, "form": "layers", "shape": layers[-1]["shape"], **totals, "layers": layers}


def _describe_columns(encoder: Encoder) -> Iterator[Description]:
    inputs = encoder.inputs
    kinds = dict.fromkeys(inputs.dates, "date") | dict.fromkeys(inputs.categories, "category")
    kinds |= dict.fromkeys(inputs.lookups, "looked up") | dict.fromkeys(inputs.logs, "logarithm")
    used = {name: (kinds.get(column, "number"), int(inputs.widths[column])) for column, name in enumerate(inputs.names)}
    extras: dict[str, Description] = {name: {} for name in inputs.names}
    for column, bins in inputs.bins.items():
        extras[inputs.names[column]]["bins"] = bins.edges
    for column in inputs.flagged:
        extras[inputs.names[column]]["flags_gaps"] = True
    for number, name in enumerate(encoder.link_columns, 1):
        kind, width = used.get(name, ("left out", 0))
        yield {"number": number, "name": name, "kind": kind, "inputs": width} | extras.get(name, {})


def _describe_group(block: Block, owns_parameters: bool) -> Description:
    wiring = block.wiring
    description: Description = {
        "name": block.name,
        "neurons": block.neurons,
        "transfer": block.transfer,
        "aggregate": block.aggregate,
        "reads": block.reads,
        "links": wiring.links,
        "parameters": block.parameter_count if owns_parameters else 0,
        "bias": block.biased,
        "frozen": block.frozen,
        "share": block.share,
        "dropout": block.dropout,
        "residual": bool(block.residuals),
    }
    if TRANSFERS[block.transfer].slope is not None:
        description["slope"] = block.slope
    description |= wiring.details()
    if block.level:
        description |= {"level": block.level, "nodes": wiring.patches}
    return description


def _links_and_weights(
    encoder: Encoder, topology: Topology, layer: Layer, parameters: Array | None, masks: bool
) -> Description:
    """What `--masks` and `--weights` add to a layer. A layer's blocks all have one kind of wiring."""
    blocks = topology.blocks_of(layer)
    details: Description = {}
    match wiring := blocks[0].wiring:
        case Pooling() | Lookup():
            return {}
        case Convolution():
            if parameters is not None:
                details |= _weights_and_biases(blocks[0].weights(parameters).T, blocks, parameters)
        case LinkList() if layer.form == "groups" and len(layer.neurons) * len(layer.sources) <= MOST_MATRIX_CELLS:
            if masks:
                details["mask"] = topology.mask(layer).astype(int).tolist()
            if parameters is not None:
                details |= _weights_and_biases(topology.matrix(layer, parameters), blocks, parameters)
        case LinkList():
            names = _neuron_names(encoder, topology)
            details["links"] = [patch for block in blocks for patch in _link_lists(block, names, parameters)]
        case _:
            assert_never(wiring)
    if parameters is not None:
        slopes = [block.slope_in(parameters) for block in blocks if block.slope_at is not None]
        if slopes:
            details["slopes"] = slopes
    return details


def _weights_and_biases(weights: Array, blocks: Sequence[Block], parameters: Array) -> Description:
    """`weights` has a row per neuron or filter."""
    biases = np.concatenate([block.biases(parameters).ravel() for block in blocks])
    return {"weights": weights.tolist(), "biases": biases.tolist()}


def _neuron_names(encoder: Encoder, topology: Topology) -> Array:
    """For each input, its name; for each neuron, its node's name or else `layer:number`."""
    names = encoder.inputs.input_names()
    for layer in topology.layers:
        blocks = topology.blocks_of(layer)
        for block in blocks:
            width = block.wiring.width
            if not block.nodes:
                first = block.first - blocks[0].first + 1
                names += [f"{layer.number}:{number}" for number in range(first, first + block.neurons)]
            elif width == 1:
                names += block.nodes
            else:
                names += [f"{node}#{number}" for node in block.nodes for number in range(1, width + 1)]
    return np.array(names, object)


def _link_lists(block: Block, names: Array, parameters: Array | None) -> Iterator[Description]:
    """For each group or node: its neurons and what they read, by name; with `parameters`, their values too."""
    wiring = block.wiring
    assert isinstance(wiring, LinkList)
    values = None if parameters is None else (block.weights(parameters), block.biases(parameters))
    for patch in range(wiring.patches):
        links = slice(wiring.starts[patch], wiring.starts[patch + 1])
        first = block.first + patch * wiring.width
        description = {
            "neurons": names[first : first + wiring.width].tolist(),
            "reads": names[wiring.sources[links]].tolist(),
        }
        if values:
            weights, biases = values
            description |= {"weights": weights[links].T.tolist(), "biases": biases[patch].tolist()}
        yield description
