"""Prints a network's description as tables."""

from collections.abc import Iterator
from typing import Any

from nnrun.cli.terminal import show, show_table
from nnrun.errors import counted, listing
from nnrun.network.graph import describe_graph

Described = dict[str, Any]
MOST_GROUPS = 24  # shown of one layer
MOST_LAYERS = 120
MOST_COLUMNS = 60


def _shape(shape: list[int]) -> str:
    return " x ".join(map(str, shape))


def show_description(network: Described) -> None:
    layers = [leaf for layer in network["layers"] for leaf in layer.get("layers", [layer])]
    frozen = f" ({network['frozen_parameters']:,} frozen)" * bool(network["frozen_parameters"])
    show(
        f"{network['name']}: {counted(network['inputs'], 'input')}, {counted(network['neurons'], 'neuron')} in "
        f"{counted(len(layers), 'layer')}, {counted(network['parameters'], 'parameter')}{frozen}",
        "",
    )
    image = f" ({_shape(network['input_shape'])})" * (len(network["input_shape"]) > 1)
    show(f"Inputs{image}: {listing(map(_column, network['columns']), 3 if image else MOST_COLUMNS)}")
    targets = (own["name"] + f" ({listing(own['classes'])})" * bool(own["classes"]) for own in network["targets"])
    show(f"Targets: {listing(targets, 12)}", "")
    rows = [row for layer in layers[:MOST_LAYERS] for row in _rows(layer)]
    show_table(["layer", "neurons", "transfer", "reads", "parameters"], rows)
    show(*[f"... and {len(layers) - MOST_LAYERS:,} more layers; --json has all."] * (len(layers) > MOST_LAYERS))
    remarks = list(_remarks(network, layers))
    show(*[""] * bool(remarks), *remarks)
    for layer in layers:
        show(*_details(layer))


def _column(column: Described) -> str:
    kind = {"category": f" ({column['inputs']} codes)", "date": " (date)", "left out": " (left out)"}
    return f"{column['number']} {column['name']}{kind.get(column['kind'], '')}"


def _rows(layer: Described) -> Iterator[list[Any]]:
    title, first = f"{layer['number']} {layer['name']}".strip(), 1
    for group in layer["groups"][:MOST_GROUPS]:
        last = first + group["neurons"] - 1
        neurons, reads = f"{first}-{last}" if last > first else str(first), group["reads"]
        neurons += f" {group['name']}" * (group["name"] not in ("", layer["name"]))
        if window := group.get("window"):
            size = _shape(window["size"] if len(layer["shape"]) == 3 else window["size"][1:])
            neurons = _shape(layer["shape"])
            reads += f": {layer['form']} {size}, stride {window['stride']}" + f", {window['padding']}" * (
                layer["form"] == "conv"
            )
        elif "level" in group:
            reads = (
                f"graph level {group['level']}: {counted(group['nodes'], 'node')}, {counted(group['links'], 'link')}"
            )
        extras = {
            group["aggregate"]: group["aggregate"] != "sum", "no bias": not group["bias"] and layer["form"] != "pool",
            f"shares {group['share']}": group["share"], "frozen": group["frozen"], "residual": group["residual"],
            f"dropout {group['dropout']:g}": group["dropout"],
        }  # fmt: skip
        notes = ", ".join(words for words, holds in extras.items() if holds)
        transfer = group["transfer"] + (f" {group['slope']:g}" if "slope" in group else "")
        yield [title, neurons, transfer, reads + f" ({notes})" * bool(notes), group["parameters"]]
        title, first = "", last + 1
    if rest := layer["groups"][MOST_GROUPS:]:
        yield [
            "",
            f"{first}-{layer['neurons']}",
            "",
            f"{len(rest):,} more groups",
            sum(own["parameters"] for own in rest),
        ]


def _remarks(network: Described, layers: list[Described]) -> Iterator[str]:
    for layer in layers:
        yield from describe_graph(layer["graph"]) if "graph" in layer else ()
        if layer["unread_neurons"]:
            yield f"Nothing reads these neurons of layer {layer['number']}: {listing(map(str, layer['unread_neurons']), 20)}"
    if network["unreached_inputs"]:
        yield f"These inputs reach no output: {listing(network['unreached_inputs'], 20)}"


def _numbers(values: list[float]) -> str:
    return " ".join(f"{value:10.4g}" for value in values)


def _details(layer: Described) -> Iterator[str]:
    if "mask" in layer:
        yield from (
            "",
            f"Mask of layer {layer['number']}: a row per neuron, a column per source; 1 is a link",
        )
        yield from (
            f"{at:4}  {' '.join('1' if cell else '.' for cell in row)}" for at, row in enumerate(layer["mask"], 1)
        )
    if "weights" in layer:
        unit = "filter" if layer["form"] == "conv" else "neuron"
        yield from ("", f"Weights of layer {layer['number']}: a row per {unit}, then its bias")
        rows = zip(layer["weights"], layer["biases"], strict=True)
        yield from (f"{at:4} {_numbers(row)}  | {bias:.4g}" for at, (row, bias) in enumerate(rows, 1))
    if "links" in layer:
        yield from ("", f"Links of layer {layer['number']}")
    for patch in layer.get("links", ()):
        yield f"{listing(patch['neurons'], 4)} <- {', '.join(patch['reads'])}"
        for row, bias in zip(patch.get("weights", ()), patch.get("biases", ()), strict=True):
            yield f"     {_numbers(row)}  | {bias:.4g}"
    if "slopes" in layer:
        yield f"Learnt slopes: {_numbers(layer['slopes']).strip()}"
