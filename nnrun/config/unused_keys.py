"""Finds keys that would have no effect. nnrun refuses them, so that a config never misleads its reader."""

from collections.abc import Iterator, Sequence

from nnrun.config.mistakes import KeyPath
from nnrun.config.schema import GroupConfig, LayerConfig, Settings
from nnrun.formulas.optimizers import FULL_BATCH_OPTIMIZERS, STEP_OPTIMIZERS
from nnrun.formulas.transfers import TRANSFERS

UnusedKeys = Iterator[tuple[KeyPath, str]]  # each key, with the words that complete "it has no effect ..."

# The keys of `training` that only an optimizer which steps through batches reads
STEP_KEYS = ("learning_rate", "momentum", "schedule", "batch", "sampling", "batches_per_epoch", "recoveries")
_KEYS_OF_ANY_LAYER = {"name", "from", "dropout", "add"}
_WEIGHT_KEYS = {"transfer", "slope", "aggregate", "weights", "bias", "frozen"}
# What may stand beside each of `LAYER_FORMS`, or on a single group
_FORM_KEYS = {
    "group": _WEIGHT_KEYS | {"neurons", "links", "share"},
    "groups": set(),
    "conv": _WEIGHT_KEYS | {"share"},
    "pool": {"transfer", "slope"},
    "layers": {"repeat"},
    "graph": _WEIGHT_KEYS,
}


def walk_layers(layers: Sequence[LayerConfig], path: KeyPath = ("layers",)) -> Iterator[tuple[KeyPath, LayerConfig]]:
    """Every layer with its key path. A nested layer comes before those inside it."""
    for index, layer in enumerate(layers):
        yield (*path, index), layer
        yield from walk_layers(layer.layers or (), (*path, index, "layers"))


def unused_layer_keys(layers: Sequence[LayerConfig]) -> UnusedKeys:
    for path, layer in walk_layers(layers):
        place = "on a single group" if layer.form == "group" else f"beside `{layer.form}`"
        allowed = _KEYS_OF_ANY_LAYER | _FORM_KEYS[layer.form] | {layer.form}
        for name in sorted(layer.given() - allowed):
            yield (*path, name), place
        yield from _unused_slope(layer, path)
        for index, group in enumerate(layer.groups or ()):
            yield from _unused_slope(group, (*path, "groups", index))


def _unused_slope(group: GroupConfig, path: KeyPath) -> UnusedKeys:
    transfer = TRANSFERS.get(group.transfer or "auto")
    if group.slope is not None and (transfer is None or transfer.slope is None):
        yield (*path, "slope"), "without `leaky_relu` or `prelu`"


def _takes_momentum(optimizer: str) -> bool:
    if optimizer == "auto":
        return True
    has_fixed_momentum = STEP_OPTIMIZERS[optimizer].momentum is not None
    return not has_fixed_momentum


def unused_keys(settings: Settings) -> UnusedKeys:
    """The keys of a whole config that would have no effect, each with its reason."""
    yield from unused_layer_keys(settings.layers)
    training = settings.training
    reason = f"with `optimizer: {training.optimizer}`"
    if training.optimizer in FULL_BATCH_OPTIMIZERS:
        for name in STEP_KEYS:
            if name in training.given():
                yield ("training", name), reason
        for path, layer in walk_layers(settings.layers):
            if layer.dropout:
                yield (*path, "dropout"), reason
        if settings.data.shift:
            yield ("data", "shift"), reason
    elif "momentum" in training.given() and not _takes_momentum(training.optimizer):
        yield ("training", "momentum"), reason
    for name in sorted(training.given() & {"restarts", "keep"}) if training.folds else ():
        yield ("training", name), "beside `folds`"
    if "improvement" in training.stop.given() and training.stop.patience is None:
        yield ("training", "stop", "improvement"), "without `patience`"
