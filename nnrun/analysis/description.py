"""What `nnrun inspect` shows, as plain values. Every number in it counts from 1."""

from collections.abc import Iterator
from itertools import groupby
from typing import Any

import numpy as np

from nnrun.config.references import as_ranges
from nnrun.data.cells import category_text
from nnrun.data.encoder import Encoder
from nnrun.engine.transfers import TRANSFERS
from nnrun.network.blocks import Array, Block, Layer, Listed
from nnrun.network.topology import Topology

MOST_MATRIX_CELLS = 250_000  # a larger layer is given as link lists


def describe(encoder: Encoder, topology: Topology, parameters: Array | None, masks: bool) -> dict[str, Any]:
    """With `parameters`, each layer has its weights; with `masks`, its mask or its link lists."""
    owners, read, reaching = set(topology.owners), topology.read(), topology.reaching()
    flat = []
    for layer in topology.layers:
        blocks = topology.blocks_of(layer)
        span = slice(blocks[0].first, blocks[-1].span.stop)
        groups = [_group(block, block in owners) for block in blocks]
        described = {
            "number": layer.number, "name": layer.name, "form": layer.form, "shape": list(layer.shape),
            "neurons": span.stop - span.start, "parameters": sum(group["parameters"] for group in groups),
            "groups": groups, "unread_neurons": as_ranges(np.flatnonzero(~read[span])),
        }  # fmt: skip
        flat.append(
            described
            | ({"graph": layer.graph} if layer.graph else {})
            | _detail(encoder, topology, layer, parameters, masks)
        )
    reached = np.add.reduceat(reaching[: topology.inputs], np.cumsum(encoder.inputs.widths) - encoder.inputs.widths)
    return {
        "inputs": topology.inputs,
        "outputs": len(topology.outputs),
        "neurons": topology.size - topology.inputs,
        "parameters": topology.parameter_count,
        "frozen_parameters": int((~topology.free).sum()),
        "input_shape": list(topology.input_shape),
        "columns": list(_columns(encoder)),
        "unreached_inputs": [name for name, used in zip(encoder.inputs.names, reached, strict=True) if not used],
        "targets": [
            {
                "name": target.name,
                "neurons": target.width,
                "classes": list(map(category_text, target.classes)),
            }
            for target in encoder.targets
        ],
        "layers": [
            _nested(number, list(own)) for number, own in groupby(flat, lambda own: own["number"].split(".")[0])
        ],
    }


def _nested(number: str, layers: list[dict[str, Any]]) -> dict[str, Any]:
    if layers[0]["number"] == number:
        return layers[0]
    totals = {key: sum(layer[key] for layer in layers) for key in ("neurons", "parameters")}
    return {"number": number, "form": "layers", "shape": layers[-1]["shape"], **totals, "layers": layers}


def _columns(encoder: Encoder) -> Iterator[dict[str, Any]]:
    inputs = encoder.inputs
    index = {name: at for at, name in enumerate(inputs.names)}
    for number, name in enumerate(encoder.link_columns, 1):
        at = index.get(name)
        kind = (
            "left out"
            if at is None
            else "category"
            if at in inputs.categories
            else "date"
            if at in inputs.dates
            else "number"
        )
        yield {
            "number": number,
            "name": name,
            "kind": kind,
            "inputs": 0 if at is None else int(inputs.widths[at]),
        }


def _group(block: Block, owns_parameters: bool) -> dict[str, Any]:
    wiring = block.wiring
    described: dict[str, Any] = {
        "name": block.name, "neurons": block.neurons, "transfer": block.transfer, "aggregate": block.aggregate,
        "reads": block.reads, "links": wiring.links, "parameters": block.parameter_count * owns_parameters,
        "bias": block.biased, "frozen": block.frozen, "share": block.share, "dropout": block.dropout,
        "residual": bool(block.residuals),
    }  # fmt: skip
    if TRANSFERS[block.transfer].slope is not None:
        described["slope"] = block.slope
    if not isinstance(wiring, Listed):
        described["window"] = {
            "size": list(wiring.size),
            "stride": wiring.stride,
            "padding": "same" if wiring.padded else "valid",
        }
    return described | ({"level": block.level, "nodes": wiring.patches} if block.level else {})


def _detail(
    encoder: Encoder, topology: Topology, layer: Layer, parameters: Array | None, masks: bool
) -> dict[str, Any]:
    blocks = topology.blocks_of(layer)
    detail: dict[str, Any] = {}
    if parameters is not None and (
        slopes := [block.slope_in(parameters) for block in blocks if block.slope_at is not None]
    ):
        detail["slopes"] = slopes
    if layer.form == "groups" and len(layer.neurons) * len(layer.sources) <= MOST_MATRIX_CELLS:
        detail |= {"mask": topology.mask(layer).astype(int).tolist()} if masks else {}
        weights = None if parameters is None else topology.matrix(layer, parameters).tolist()
    elif layer.form in ("groups", "graph"):
        return detail | (
            {"links": list(_link_lists(encoder, topology, layer, parameters))}
            if masks or parameters is not None
            else {}
        )
    else:
        weights = None if parameters is None else blocks[0].weights(parameters).T.tolist()
    if parameters is not None and layer.form != "pool":
        detail |= {
            "weights": weights,
            "biases": np.concatenate([b.biases(parameters).ravel() for b in blocks]).tolist(),
        }
    return detail


def neuron_names(encoder: Encoder, topology: Topology) -> Array:
    """For each input, its name; for each neuron, its node's name or else `layer:number`."""
    names = encoder.inputs.input_names()
    for layer in topology.layers:
        blocks = topology.blocks_of(layer)
        for block in blocks:
            width, before = block.wiring.width, block.first - blocks[0].first
            nodes = [f"{node}#{at + 1}" if width > 1 else node for node in block.nodes for at in range(width)]
            names += nodes or [f"{layer.number}:{before + at + 1}" for at in range(block.neurons)]
    return np.array(names, object)


def _link_lists(
    encoder: Encoder, topology: Topology, layer: Layer, parameters: Array | None
) -> Iterator[dict[str, Any]]:
    names = neuron_names(encoder, topology)
    for block in topology.blocks_of(layer):
        wiring = block.wiring
        assert isinstance(wiring, Listed)
        values = None if parameters is None else (block.weights(parameters), block.biases(parameters))
        for patch in range(wiring.patches):
            links, first = slice(*wiring.starts[patch : patch + 2]), block.first + patch * wiring.width
            entry = {
                "neurons": names[first : first + wiring.width].tolist(),
                "reads": names[wiring.sources[links]].tolist(),
            }
            yield entry | (
                {"weights": values[0][links].T.tolist(), "biases": values[1][patch].tolist()} if values else {}
            )
