"""What `nnrun inspect` shows, as plain values. Every number in it counts from 1."""

from collections.abc import Iterator, Sequence
from itertools import groupby
from typing import Any

import numpy as np

from nnrun.arrays import Array
from nnrun.config.references import as_ranges
from nnrun.data.encoder import Encoder
from nnrun.data.inputs import InputEncoder
from nnrun.formulas.transfers import TRANSFERS
from nnrun.network.blocks import Block, Layer
from nnrun.network.topology import Topology
from nnrun.network.wiring import LinkList

Described = dict[str, Any]
MOST_MATRIX_CELLS = 250_000  # a larger layer is given as link lists


def describe(encoder: Encoder, topology: Topology, parameters: Array | None, masks: bool) -> Described:
    """With `parameters`, each layer has its weights; with `masks`, its mask or its link lists."""
    owners, read = set(topology.owners), topology.read()
    layers = [
        _layer(layer, topology.blocks_of(layer), owners, read) | _detail(encoder, topology, layer, parameters, masks)
        for layer in topology.layers
    ]
    by_outer_number = groupby(layers, lambda layer: layer["number"].split(".")[0])
    return {
        "inputs": topology.inputs,
        "outputs": len(topology.outputs),
        "neurons": topology.size - topology.inputs,
        "parameters": topology.parameter_count,
        "frozen_parameters": int((~topology.free).sum()),
        "input_shape": list(topology.input_shape),
        "columns": list(_columns(encoder)),
        "unreached_inputs": _unreached_inputs(encoder.inputs, topology),
        "targets": [
            {"name": target.name, "neurons": target.width, "classes": target.class_names} for target in encoder.targets
        ],
        "layers": [_nested(number, list(inner)) for number, inner in by_outer_number],
    }


def _layer(layer: Layer, blocks: Sequence[Block], owners: set[Block], read: Array) -> Described:
    span = slice(blocks[0].first, blocks[-1].span.stop)
    groups = [_group(block, block in owners) for block in blocks]
    described = {
        "number": layer.number,
        "name": layer.name,
        "form": layer.form,
        "shape": list(layer.shape),
        "neurons": span.stop - span.start,
        "parameters": sum(group["parameters"] for group in groups),
        "groups": groups,
        "unread_neurons": as_ranges(np.flatnonzero(~read[span])),
    }
    return described | {"graph": layer.graph} if layer.graph else described


def _nested(number: str, layers: list[Described]) -> Described:
    if layers[0]["number"] == number:
        return layers[0]
    totals = {key: sum(layer[key] for layer in layers) for key in ("neurons", "parameters")}
    return {"number": number, "form": "layers", "shape": layers[-1]["shape"], **totals, "layers": layers}


def _unreached_inputs(inputs: InputEncoder, topology: Topology) -> list[str]:
    reached = np.add.reduceat(topology.reaching()[: topology.inputs], np.cumsum(inputs.widths) - inputs.widths)
    return [name for name, used in zip(inputs.names, reached, strict=True) if not used]


def _columns(encoder: Encoder) -> Iterator[Described]:
    inputs = encoder.inputs
    kinds = dict.fromkeys(inputs.dates, "date") | dict.fromkeys(inputs.categories, "category")
    used = {name: (kinds.get(at, "number"), int(inputs.widths[at])) for at, name in enumerate(inputs.names)}
    for number, name in enumerate(encoder.link_columns, 1):
        kind, width = used.get(name, ("left out", 0))
        yield {"number": number, "name": name, "kind": kind, "inputs": width}


def _group(block: Block, owns_parameters: bool) -> Described:
    wiring = block.wiring
    described: Described = {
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
        described["slope"] = block.slope
    described |= wiring.details()
    if block.level:
        described |= {"level": block.level, "nodes": wiring.patches}
    return described


def _detail(encoder: Encoder, topology: Topology, layer: Layer, parameters: Array | None, masks: bool) -> Described:
    if layer.form == "pool" or (parameters is None and not masks):
        return {}
    blocks = topology.blocks_of(layer)
    has_matrix = layer.form == "groups" and len(layer.neurons) * len(layer.sources) <= MOST_MATRIX_CELLS
    detail: Described = {}
    if has_matrix and masks:
        detail["mask"] = topology.mask(layer).astype(int).tolist()
    if not has_matrix and layer.form != "conv":
        detail["links"] = list(_link_lists(encoder, topology, layer, parameters))
    if parameters is None:
        return detail
    if "links" not in detail:
        weights = topology.matrix(layer, parameters) if has_matrix else blocks[0].weights(parameters).T
        detail["weights"] = weights.tolist()
        detail["biases"] = np.concatenate([block.biases(parameters).ravel() for block in blocks]).tolist()
    if slopes := [block.slope_in(parameters) for block in blocks if block.slope_at is not None]:
        detail["slopes"] = slopes
    return detail


def _neuron_names(encoder: Encoder, topology: Topology) -> Array:
    """For each input, its name; for each neuron, its node's name or else `layer:number`."""
    names = encoder.inputs.input_names()
    for layer in topology.layers:
        blocks = topology.blocks_of(layer)
        for block in blocks:
            width, before = block.wiring.width, block.first - blocks[0].first
            nodes = [f"{node}#{at + 1}" if width > 1 else node for node in block.nodes for at in range(width)]
            names += nodes or [f"{layer.number}:{before + at + 1}" for at in range(block.neurons)]
    return np.array(names, object)


def _link_lists(encoder: Encoder, topology: Topology, layer: Layer, parameters: Array | None) -> Iterator[Described]:
    names = _neuron_names(encoder, topology)
    for block in topology.blocks_of(layer):
        wiring = block.wiring
        assert isinstance(wiring, LinkList)
        values = None if parameters is None else (block.weights(parameters), block.biases(parameters))
        for patch in range(wiring.patches):
            links, first = slice(*wiring.starts[patch : patch + 2]), block.first + patch * wiring.width
            entry = {
                "neurons": names[first : first + wiring.width].tolist(),
                "reads": names[wiring.sources[links]].tolist(),
            }
            if values:
                weights, biases = values
                entry |= {"weights": weights[links].T.tolist(), "biases": biases[patch].tolist()}
            yield entry
