"""Prints a network's description as tables."""

import textwrap
from collections.abc import Iterator
from typing import Any

from nnrun.cli.terminal import show, show_table
from nnrun.errors import counted, listing
from nnrun.network.builder.graph import describe_graph

Described = dict[str, Any]
MOST_GROUPS = 24  # shown of one layer
MOST_LAYERS = 120
MOST_COLUMNS = 60
LINE_WIDTH = 80
_GLUE = "\N{NO-BREAK SPACE}"  # keeps a column's number on the line of its name


def show_description(network: Described) -> None:
    layers = [leaf for layer in network["layers"] for leaf in layer.get("layers", [layer])]
    show(*_wrapped(_headline(network, layers)), "", *_wrapped(_inputs(network)), *_wrapped(_targets(network)), "")
    rows = [row for layer in layers[:MOST_LAYERS] for row in _rows(layer)]
    show_table(["layer", "neurons", "transfer", "reads", "parameters"], rows)
    if len(layers) > MOST_LAYERS:
        show(f"... and {len(layers) - MOST_LAYERS:,} more layers; --json has all.")
    if remarks := [line for remark in _remarks(network, layers) for line in _wrapped(remark)]:
        show("", *remarks)
    for layer in layers:
        show(*_mask(layer), *_weights(layer), *_links(layer))
        if "slopes" in layer:
            show(f"Learnt slopes: {', '.join(f'{slope:.4g}' for slope in layer['slopes'])}")


def _wrapped(text: str) -> list[str]:
    lines = textwrap.wrap(text, LINE_WIDTH, subsequent_indent="  ", break_long_words=False, break_on_hyphens=False)
    return [line.replace(_GLUE, " ") for line in lines]


def _shape(shape: list[int]) -> str:
    return " x ".join(map(str, shape))


def _aside(text: str) -> str:
    return f" ({text})" if text else ""


def _span(first: int, last: int) -> str:
    return f"{first}-{last}" if last > first else str(first)


def _headline(network: Described, layers: list[Described]) -> str:
    frozen = f" ({network['frozen_parameters']:,} frozen)" if network["frozen_parameters"] else ""
    return (
        f"{network['name']}: {counted(network['inputs'], 'input')}, {counted(network['neurons'], 'neuron')} in "
        f"{counted(len(layers), 'layer')}, {counted(network['parameters'], 'parameter')}{frozen}"
    )


def _inputs(network: Described) -> str:
    columns = map(_column, network["columns"])
    if len(network["input_shape"]) > 1:
        return f"Inputs ({_shape(network['input_shape'])}): {listing(columns, 3)}"
    return f"Inputs: {listing(columns, MOST_COLUMNS)}"


def _column(column: Described) -> str:
    kinds = {"category": counted(column["inputs"], "code"), "number": ""}
    kind = kinds.get(column["kind"], str(column["kind"]))
    return f"{column['number']} {column['name']}{_aside(kind)}".replace(" ", _GLUE)


def _targets(network: Described) -> str:
    return f"Targets: {listing((own['name'] + _aside(listing(own['classes'], 12)) for own in network['targets']), 12)}"


def _rows(layer: Described) -> Iterator[list[Any]]:
    title, first = f"{layer['number']} {layer['name']}".strip(), 1
    for group in layer["groups"][:MOST_GROUPS]:
        neurons = _shape(layer["shape"]) if "window" in group else _span(first, first + group["neurons"] - 1)
        if group["name"] not in ("", layer["name"]):
            neurons += f" {group['name']}"
        transfer = f"{group['transfer']} {group['slope']:g}" if "slope" in group else group["transfer"]
        reads = _reads(layer, group) + _aside(", ".join(_traits(layer, group)))
        yield [title, neurons, transfer, reads, group["parameters"]]
        title, first = "", first + group["neurons"]
    if rest := layer["groups"][MOST_GROUPS:]:
        parameters = sum(group["parameters"] for group in rest)
        yield ["", _span(first, layer["neurons"]), "", counted(len(rest), "more group"), parameters]


def _reads(layer: Described, group: Described) -> str:
    if window := group.get("window"):
        size = _shape(window["size"] if len(layer["shape"]) == 3 else window["size"][1:])
        padding = f", {window['padding']}" if layer["form"] == "conv" else ""
        return f"{group['reads']}: {layer['form']} {size}, stride {window['stride']}{padding}"
    if "level" in group:
        return f"graph level {group['level']}: {counted(group['nodes'], 'node')}, {counted(group['links'], 'weight')}"
    return str(group["reads"])


def _traits(layer: Described, group: Described) -> Iterator[str]:
    if group["aggregate"] != "sum":
        yield group["aggregate"]
    if not group["bias"] and layer["form"] != "pool":
        yield "no bias"
    if group["share"]:
        yield f"shares {group['share']}"
    yield from (trait for trait in ("frozen", "residual") if group[trait])
    if group["dropout"]:
        yield f"dropout {group['dropout']:g}"


def _remarks(network: Described, layers: list[Described]) -> Iterator[str]:
    for layer in layers:
        if "graph" in layer:
            yield from describe_graph(layer["graph"])
        if unread := layer["unread_neurons"]:
            yield f"Nothing reads these neurons of layer {layer['number']}: {listing(map(str, unread), 20)}"
    if network["unreached_inputs"]:
        yield f"These inputs reach no output: {listing(network['unreached_inputs'], 20)}"


def _mask(layer: Described) -> Iterator[str]:
    if "mask" in layer:
        yield ""
        yield f"Mask of layer {layer['number']}: a row per neuron, a column per source; 1 is a link"
        for number, row in enumerate(layer["mask"], 1):
            yield f"{number:4}  {' '.join('1' if cell else '.' for cell in row)}"


def _weights(layer: Described) -> Iterator[str]:
    if "weights" in layer:
        unit = "filter" if layer["form"] == "conv" else "neuron"
        yield ""
        yield f"Weights of layer {layer['number']}: a row per {unit}, then its bias"
        for number, (row, bias) in enumerate(zip(layer["weights"], layer["biases"], strict=True), 1):
            yield f"{number:4} {_weight_row(row, bias)}"


def _links(layer: Described) -> Iterator[str]:
    if "links" in layer:
        yield ""
        yield f"Links of layer {layer['number']}"
        for patch in layer["links"]:
            yield from _wrapped(f"{listing(patch['neurons'], 4)} <- {', '.join(patch['reads'])}")
            for row, bias in zip(patch.get("weights", ()), patch.get("biases", ()), strict=True):
                yield f"     {_weight_row(row, bias)}"


def _weight_row(weights: list[float], bias: float) -> str:
    return f"{' '.join(f'{weight:10.4g}' for weight in weights)}  | {bias + 0.0:.4g}"  # adding 0 turns -0 into 0
