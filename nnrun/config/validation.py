"""Checks plain values against the schema. What is refused is removed, so that later checks still run."""

import typing
from collections.abc import Mapping
from typing import Any, TypeVar

from pydantic import ValidationError

from nnrun import limits
from nnrun.config.mistakes import KeyPath, Mistakes
from nnrun.config.schema import DataConfig, GroupConfig, LayerConfig, Section, Settings, StopConfig, TrainingConfig
from nnrun.config.yaml_parser import Bare
from nnrun.errors import nearest, suggest

Checked = TypeVar("Checked", bound=Section)

_HOMES: dict[str, type[Section]] = {
    "data": DataConfig,
    "training": TrainingConfig,
    "training.stop": StopConfig,
    "a layer": LayerConfig,
    "the top level": Settings,
}
_OTHER_NAMES = {
    "activation": "transfer", "units": "neurons", "lr": "learning_rate", "batch_size": "batch",
    "weight_decay": "l2", "kernel_size": "size", "max_iter": "epochs",
}  # fmt: skip
_SHAPES = {
    "list_type": "this must be a list, with `- ` before each item.",
    "too_short": "this list is empty. Add at least one item.",
    "missing": "this key is required. Add it.",
}


def _keys(section: type[Section]) -> dict[str, Any]:
    return {field.alias or name: field.annotation for name, field in section.model_fields.items()}


def _section_in(annotation: Any) -> type[Section] | None:
    if annotation == "LayerConfig" or isinstance(annotation, typing.ForwardRef):
        return LayerConfig
    if isinstance(annotation, type) and issubclass(annotation, Section):
        return annotation
    return next(filter(None, map(_section_in, typing.get_args(annotation))), None)


def _clean(value: Any, section: type[Section], path: KeyPath, mistakes: Mistakes) -> Any:
    """A copy with no unknown or blank keys. A misspelt key goes on under the name that was meant."""
    if len(path) > limits.CONFIG_DEPTH:
        mistakes.add(path[:2], f"this nests past the limit of {limits.CONFIG_DEPTH} levels. Flatten it.")
        mistakes.raise_any()
    if isinstance(value, list | tuple):
        return [_clean(item, section, (*path, index), mistakes) for index, item in enumerate(value)]
    if not isinstance(value, Mapping):
        return value
    known, cleaned = _keys(section), {}
    for given, item in value.items():
        name: str | None = str(given)
        if given not in known:
            name = _report_unknown(str(given), section, (*path, str(given)), mistakes)
            if name is None or name in value:
                continue
            mistakes.removed.add((*path, name))
        assert name is not None
        if item is None or (isinstance(item, Bare) and item in ("", "~", "null")):
            mistakes.add((*path, name), "this key is blank. Give it a value or remove it.")
            mistakes.removed.add((*path, name))
        elif inner := _section_in(known[name]):
            cleaned[name] = _clean(item, inner, (*path, name), mistakes)
        else:
            cleaned[name] = item
    return cleaned


def _report_unknown(name: str, section: type[Section], path: KeyPath, mistakes: Mistakes) -> str | None:
    known = _keys(section)
    homes = [home for home, other in _HOMES.items() if name in _keys(other)]
    if homes:
        home = (
            "the layer, not to one of its groups" if section is GroupConfig and name in _keys(LayerConfig) else homes[0]
        )
        mistakes.add(path, f"unknown key here. It belongs to {home}.")
        return None
    meant = _OTHER_NAMES[name] if _OTHER_NAMES.get(name) in known else nearest(name[:60], known)
    mistakes.add(path, f"unknown key. {suggest(meant or name[:60], known)}")
    return meant


def _remove(document: Any, path: KeyPath) -> None:
    """Take a value out. An item of a list is emptied instead, so that its neighbours keep their numbers."""
    for step in path[:-1]:
        document = document[step]
    if isinstance(document, list):
        document[typing.cast(int, path[-1])] = {}
    else:
        document.pop(path[-1], None)


def validate(document: Any, section: type[Checked], mistakes: Mistakes) -> Checked:
    """The settings, less whatever is added to `mistakes`. Raises them if too little is left."""
    if not isinstance(document, Mapping):
        mistakes.add((), "a config is a mapping with the keys `data` and `layers`. `nnrun init DATA` writes one.")
        mistakes.raise_any()
    document = _clean(document, section, (), mistakes)
    tried: set[KeyPath] = set()
    while True:
        try:
            return section.model_validate(document)
        except ValidationError as failure:
            errors = failure.errors(include_url=False, include_input=False)
        doomed = set()
        for error in errors:
            path = error["loc"]
            wrong_shape = _SHAPES.get(error["type"], "this must be a mapping, written as `key: value`.")
            mistakes.add(path, str(error["ctx"]["error"]) if error["type"] == "value_error" else wrong_shape)
            doomed.add(path[:-1] if error["type"] == "missing" else path)
        if () in doomed:
            mistakes.raise_any()
        # An emptied item that fails again takes its list with it.
        doomed = {path[:-1] if path in tried and isinstance(path[-1], int) else path for path in doomed}
        for path in sorted(doomed, key=len, reverse=True):
            _remove(document, path)
        tried |= doomed
        mistakes.removed |= doomed
