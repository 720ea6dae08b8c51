"""Finds keys that would have no effect. nnrun refuses them, so that a config never misleads its reader."""

from collections.abc import Iterator, Sequence

from nnrun.config.mistakes import KeyPath
from nnrun.config.schema import GroupConfig, LayerConfig, Settings
from nnrun.formulas.optimizers import FULL_BATCH_OPTIMIZERS, STEP_OPTIMIZERS
from nnrun.formulas.transfers import TRANSFERS

Idle = Iterator[tuple[KeyPath, str]]

STEP_KEYS = ("learning_rate", "momentum", "schedule", "batch", "sampling", "batches_per_epoch", "recoveries")
_ANY_LAYER = {"name", "from", "dropout", "add"}
_WEIGHTED = {"transfer", "slope", "aggregate", "weights", "bias", "frozen"}
_FORM_KEYS = {
    "group": _WEIGHTED | {"neurons", "links", "share"},
    "groups": set(),
    "conv": _WEIGHTED | {"share"},
    "pool": {"transfer", "slope"},
    "layers": {"repeat"},
    "graph": _WEIGHTED,
}


def walk_layers(layers: Sequence[LayerConfig], path: KeyPath = ("layers",)) -> Iterator[tuple[KeyPath, LayerConfig]]:
    for index, layer in enumerate(layers):
        yield (*path, index), layer
        yield from walk_layers(layer.layers or (), (*path, index, "layers"))


def idle_in_layers(layers: Sequence[LayerConfig]) -> Idle:
    for path, layer in walk_layers(layers):
        place = "on a single group" if layer.form == "group" else f"beside `{layer.form}`"
        for name in sorted(layer.given() - _ANY_LAYER - _FORM_KEYS[layer.form] - {layer.form}):
            yield (*path, name), place
        yield from _idle_slope(layer, path)
        for index, group in enumerate(layer.groups or ()):
            yield from _idle_slope(group, (*path, "groups", index))


def _idle_slope(group: GroupConfig, path: KeyPath) -> Idle:
    if group.slope is not None and TRANSFERS[group.transfer or "linear"].slope is None:
        yield (*path, "slope"), "without `leaky_relu` or `prelu`"


def _takes_momentum(optimizer: str) -> bool:
    return optimizer == "auto" or STEP_OPTIMIZERS[optimizer].momentum is None


def idle_keys(settings: Settings) -> Idle:
    """Each idle key, with the words that complete "it has no effect ..."."""
    yield from idle_in_layers(settings.layers)
    training = settings.training
    reason = f"with `optimizer: {training.optimizer}`"
    if training.optimizer in FULL_BATCH_OPTIMIZERS:
        yield from ((("training", name), reason) for name in STEP_KEYS if name in training.given())
        yield from (((*path, "dropout"), reason) for path, layer in walk_layers(settings.layers) if layer.dropout)
        if settings.data.shift:
            yield ("data", "shift"), reason
    elif "momentum" in training.given() and not _takes_momentum(training.optimizer):
        yield ("training", "momentum"), reason
    if "improvement" in training.stop.given() and training.stop.patience is None:
        yield ("training", "stop", "improvement"), "without `patience`"
