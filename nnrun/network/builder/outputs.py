"""What a config says of its output layer, which the targets are fitted to before the network is built."""

from collections.abc import Mapping, Sequence

from nnrun.config.mistakes import KeyPath, Mistakes
from nnrun.config.schema import LAYER_FORMS, LayerConfig
from nnrun.data.edges import Edges
from nnrun.data.output_layout import OutputSpec
from nnrun.network.builder.sources import Source
from nnrun.network.builder.walker import count_outputs


def output_layer(layers: Sequence[LayerConfig], path: KeyPath = ("layers",)) -> tuple[KeyPath, LayerConfig]:
    """The last layer, inside any nested ones, and its place in the config."""
    last, path = layers[-1], (*path, len(layers) - 1)
    return output_layer(last.layers, (*path, "layers")) if last.layers else (path, last)


def output_specs(
    layers: Sequence[LayerConfig], source: Source, graphs: Mapping[KeyPath, Edges]
) -> list[OutputSpec] | None:
    """One for each group. A window or a graph is one group, of a size that is None if a mistake hides it."""
    _, layer = output_layer(layers)
    if layer.form in ("group", "groups"):
        return [OutputSpec(group.neurons, group.transfer) for group in layer.groups or [layer]]
    neurons = count_outputs(layers, source, graphs)
    return None if neurons is None else [OutputSpec(neurons, layer.transfer)]


def report_output_mistake(layers: Sequence[LayerConfig], message: str, mistakes: Mistakes) -> None:
    """Unless it may only follow from a refused size, transfer function or form of the output layer."""
    path, _ = output_layer(layers)
    refused = [removed[-1] for removed in mistakes.removed if removed[: len(path)] == path]
    if not any(key in ("neurons", "transfer", *LAYER_FORMS) or isinstance(key, int) for key in refused):
        mistakes.add(path, message)
