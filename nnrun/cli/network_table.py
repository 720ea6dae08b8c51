"""Prints what `analysis.network_description` gives, as the text of `nnrun inspect`."""

import textwrap
from collections.abc import Iterator
from typing import Any

from nnrun.cli.terminal import LINE_WIDTH, show, show_table
from nnrun.errors import counted, listing
from nnrun.network.builder.graph import describe_graph

Description = dict[str, Any]
# Lists are cut short so that a huge network still prints a few screens. `--json` has everything.
MOST_GROUPS = 24  # of one layer
MOST_LAYERS = 120
MOST_COLUMNS = 60
MOST_IMAGE_COLUMNS = 3  # the names of pixels say little
MOST_TARGETS = 12  # and classes of each
MOST_UNUSED = 20  # inputs or ranges of neurons
MOST_NEURONS = 4  # of one group or node
# What a row of `weights` belongs to, for each form of layer that has them as a matrix
_WEIGHT_ROW_NOUNS = {"groups": "neuron", "conv": "filter"}
_NO_BREAK = "\N{NO-BREAK SPACE}"  # keeps a column's number on the line of its name


def show_description(network: Description) -> None:
    layers = [leaf for layer in network["layers"] for leaf in layer.get("layers", [layer])]
    show(*_wrapped(_headline(network, layers)), "")
    show(*_wrapped(_inputs_line(network)), *_wrapped(_targets_line(network)), "")
    rows = [row for layer in layers[:MOST_LAYERS] for row in _table_rows(layer)]
    show_table(["layer", "neurons", "transfer", "reads", "parameters"], rows)
    if len(layers) > MOST_LAYERS:
        show(f"... and {len(layers) - MOST_LAYERS:,} more layers; --json has all.")
    if remarks := [line for remark in _remarks(network, layers) for line in _wrapped(remark)]:
        show("", *remarks)
    for layer in layers:
        show(*_mask_lines(layer), *_weight_lines(layer), *_link_lines(layer))
        if "slopes" in layer:
            show(f"Learnt slopes: {', '.join(f'{slope:.4g}' for slope in layer['slopes'])}")


def _wrapped(text: str) -> list[str]:
    lines = textwrap.wrap(text, LINE_WIDTH, subsequent_indent="  ", break_long_words=False, break_on_hyphens=False)
    return [line.replace(_NO_BREAK, " ") for line in lines]


def _shape_text(shape: list[int]) -> str:
    return " x ".join(map(str, shape))


def _in_brackets(text: str) -> str:
    return f" ({text})" if text else ""


def _range_text(first: int, last: int) -> str:
    return f"{first}-{last}" if last > first else str(first)


def _headline(network: Description, layers: list[Description]) -> str:
    frozen = f" ({network['frozen_parameters']:,} frozen)" if network["frozen_parameters"] else ""
    return (
        f"{network['name']}: {counted(network['inputs'], 'input')}, {counted(network['neurons'], 'neuron')} in "
        f"{counted(len(layers), 'layer')}, {counted(network['parameters'], 'parameter')}{frozen}"
    )


def _inputs_line(network: Description) -> str:
    columns = map(_column_text, network["columns"])
    if len(network["input_shape"]) > 1:
        return f"Inputs ({_shape_text(network['input_shape'])}): {listing(columns, MOST_IMAGE_COLUMNS)}"
    return f"Inputs: {listing(columns, MOST_COLUMNS)}"


def _column_text(column: Description) -> str:
    traits = [{"category": counted(column["inputs"], "code"), "number": ""}.get(column["kind"], column["kind"])]
    if "bins" in column:
        traits.append(counted(len(column["bins"]) - 1, "bin"))
    if "flags_gaps" in column:
        traits.append("gaps")
    aside = _in_brackets(", ".join(filter(None, traits)))
    return f"{column['number']} {column['name']}{aside}".replace(" ", _NO_BREAK)


def _targets_line(network: Description) -> str:
    targets = [target["name"] + _in_brackets(listing(target["classes"], MOST_TARGETS)) for target in network["targets"]]
    return f"Targets: {listing(targets, MOST_TARGETS)}"


def _table_rows(layer: Description) -> Iterator[list[Any]]:
    """A row per group. Only the first bears the layer's title."""
    title = f"{layer['number']} {layer['name']}".strip()
    first = 1
    for group in layer["groups"][:MOST_GROUPS]:
        neurons = _shape_text(layer["shape"]) if "window" in group else _range_text(first, first + group["neurons"] - 1)
        if group["name"] not in ("", layer["name"]):
            neurons += f" {group['name']}"
        transfer = f"{group['transfer']} {group['slope']:g}" if "slope" in group else group["transfer"]
        reads = _reads_text(layer, group) + _in_brackets(", ".join(_traits(layer, group)))
        yield [title, neurons, transfer, reads, group["parameters"]]
        title = ""
        first += group["neurons"]
    if rest := layer["groups"][MOST_GROUPS:]:
        parameters = sum(group["parameters"] for group in rest)
        yield ["", _range_text(first, layer["neurons"]), "", counted(len(rest), "more group"), parameters]


def _reads_text(layer: Description, group: Description) -> str:
    """The group's source, which every kind of wiring has; with its window or its level in a graph, if it has one."""
    if window := group.get("window"):
        is_image = len(layer["shape"]) == 3  # a sequence's window has height 1, which is not shown
        size = _shape_text(window["size"] if is_image else window["size"][1:])
        padding = f", {window['padding']}" if layer["form"] == "conv" else ""
        return f"{group['reads']}: {layer['form']} {size}, stride {window['stride']}{padding}"
    if lookup := group.get("lookup"):
        return f"{group['reads']}, looked up among {lookup['rows']:,}"
    if "level" in group:
        return f"graph level {group['level']}: {counted(group['nodes'], 'node')}, {counted(group['links'], 'weight')}"
    return str(group["reads"])


def _traits(layer: Description, group: Description) -> Iterator[str]:
    """The ways in which a group differs from the default."""
    if group["aggregate"] != "sum":
        yield group["aggregate"]
    if not group["bias"] and layer["form"] not in ("pool", "lookup"):
        yield "no bias"
    if group["share"]:
        yield f"shares {group['share']}"
    yield from (trait for trait in ("frozen", "residual") if group[trait])
    if group["dropout"]:
        yield f"dropout {group['dropout']:g}"


def _remarks(network: Description, layers: list[Description]) -> Iterator[str]:
    for layer in layers:
        if "graph" in layer:
            yield from describe_graph(layer["graph"])
        if unread := layer["unread_neurons"]:
            yield f"Nothing reads these neurons of layer {layer['number']}: {listing(map(str, unread), MOST_UNUSED)}"
    if network["unreached_inputs"]:
        yield f"These inputs reach no output: {listing(network['unreached_inputs'], MOST_UNUSED)}"


def _mask_lines(layer: Description) -> Iterator[str]:
    if "mask" in layer:
        yield ""
        yield f"Mask of layer {layer['number']}: a row per neuron, a column per source; 1 is a link"
        for number, row in enumerate(layer["mask"], 1):
            yield f"{number:4}  {' '.join('1' if cell else '.' for cell in row)}"


def _weight_lines(layer: Description) -> Iterator[str]:
    if "weights" in layer:
        unit = _WEIGHT_ROW_NOUNS[layer["form"]]
        yield ""
        yield f"Weights of layer {layer['number']}: a row per {unit}, then its bias"
        for number, (row, bias) in enumerate(zip(layer["weights"], layer["biases"], strict=True), 1):
            yield f"{number:4} {_weight_row(row, bias)}"


def _link_lines(layer: Description) -> Iterator[str]:
    if "links" in layer:
        yield ""
        yield f"Links of layer {layer['number']}"
        for patch in layer["links"]:
            yield from _wrapped(f"{listing(patch['neurons'], MOST_NEURONS)} <- {', '.join(patch['reads'])}")
            for row, bias in zip(patch.get("weights", ()), patch.get("biases", ()), strict=True):
                yield f"     {_weight_row(row, bias)}"


def _weight_row(weights: list[float], bias: float) -> str:
    return f"{' '.join(f'{weight:10.4g}' for weight in weights)}  | {bias + 0.0:.4g}"  # adding 0 turns -0 into 0
