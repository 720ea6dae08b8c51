"""Whether a config's layers leave the encoder free to give a column more than one input."""

from collections.abc import Sequence

from nnrun.config.schema import GroupConfig, LayerConfig


def counts_its_inputs(layers: Sequence[LayerConfig]) -> bool:
    """True if what reads the input depends on its exact size: a window, a residual, or shared or explicit weights."""
    for index, layer in enumerate(layers):
        if layer.add == "input":
            return True
        for group in layer.groups or [layer]:
            sources = group.source or layer.source
            reads_input = "input" in sources if sources else index == 0
            if reads_input and _has_fixed_size(layer, group):
                return True
    return False


def _has_fixed_size(layer: LayerConfig, group: GroupConfig) -> bool:
    if layer.layers:
        return counts_its_inputs(layer.layers)
    # A flag among the links of a mean, a maximum or a minimum would change what it means.
    return bool(layer.conv or layer.pool or group.share or isinstance(group.weights, list) or group.aggregate != "sum")
