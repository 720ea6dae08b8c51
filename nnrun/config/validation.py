"""Checks plain values against the schema. What is refused is removed, so that later checks still run."""

import typing
from collections.abc import Mapping
from typing import Any, TypeVar

from pydantic import ValidationError

from nnrun import limits
from nnrun.config.mistakes import LONGEST_QUOTE, KeyPath, Mistakes
from nnrun.config.schema import DataConfig, GroupConfig, LayerConfig, Section, Settings, StopConfig, TrainingConfig
from nnrun.config.yaml_parser import Unquoted
from nnrun.errors import nearest, suggest

SectionType = TypeVar("SectionType", bound=Section)

# Where a misplaced key may belong, by the words that a message uses
_SECTIONS: dict[str, type[Section]] = {
    "data": DataConfig,
    "training": TrainingConfig,
    "training.stop": StopConfig,
    "a layer": LayerConfig,
    "the top level": Settings,
}
# What other libraries call our keys
_SYNONYMS = {
    "activation": "transfer",
    "units": "neurons",
    "lr": "learning_rate",
    "batch_size": "batch",
    "weight_decay": "l2",
    "kernel_size": "size",
    "max_iter": "epochs",
}
# By pydantic's type of error
_SHAPE_MESSAGES = {
    "list_type": "this must be a list, with `- ` before each item.",
    "too_short": "this list is empty. Add at least one item.",
    "missing": "this key is required. Add it.",
}


def _keys(section: type[Section]) -> dict[str, Any]:
    """The section's keys as a config spells them, each with its type."""
    return {field.alias or name: field.annotation for name, field in section.model_fields.items()}


def _section_in(annotation: Any) -> type[Section] | None:
    """The section that a type such as `list[GroupConfig] | None` holds, if any."""
    if annotation == "LayerConfig" or isinstance(annotation, typing.ForwardRef):
        return LayerConfig
    if isinstance(annotation, type) and issubclass(annotation, Section):
        return annotation
    return next(filter(None, map(_section_in, typing.get_args(annotation))), None)


def _clean_keys(value: Any, section: type[Section], path: KeyPath, mistakes: Mistakes) -> Any:
    """A copy with no unknown or blank keys. A misspelt key goes on under the name that was meant."""
    if len(path) > limits.CONFIG_DEPTH:
        mistakes.add(path[:2], f"this nests past the limit of {limits.CONFIG_DEPTH} levels. Flatten it.")
        mistakes.raise_any()
    if isinstance(value, list | tuple):
        return [_clean_keys(item, section, (*path, index), mistakes) for index, item in enumerate(value)]
    if not isinstance(value, Mapping):
        return value
    known = _keys(section)
    cleaned = {}
    for given, item in value.items():
        name: str | None = str(given)
        if given not in known:
            name = _report_unknown(str(given), section, (*path, str(given)), mistakes)
            if name is None or name in value:
                continue
            mistakes.removed.add((*path, name))
        assert name is not None
        if item is None or (isinstance(item, Unquoted) and item in ("", "~", "null")):
            mistakes.add((*path, name), "this key is blank. Give it a value or remove it.")
            mistakes.removed.add((*path, name))
        elif inner := _section_in(known[name]):
            cleaned[name] = _clean_keys(item, inner, (*path, name), mistakes)
        else:
            cleaned[name] = item
    return cleaned


def _report_unknown(name: str, section: type[Section], path: KeyPath, mistakes: Mistakes) -> str | None:
    """Record a key that `section` lacks. Returns the key of this section that was likely meant, if there is one."""
    if section is GroupConfig and name in _keys(LayerConfig):
        mistakes.add(path, "unknown key here. It belongs to the layer, not to one of its groups.")
        return None
    for title, other_section in _SECTIONS.items():
        if name in _keys(other_section):
            mistakes.add(path, f"unknown key here. It belongs to {title}.")
            return None
    known = _keys(section)
    synonym = _SYNONYMS.get(name)
    meant = synonym if synonym in known else nearest(name[:LONGEST_QUOTE], known)
    mistakes.add(path, f"unknown key. {suggest(meant or name[:LONGEST_QUOTE], known)}")
    return meant


def _remove(document: Any, path: KeyPath) -> None:
    """Take a value out. An item of a list is emptied instead, so that its neighbours keep their numbers."""
    for step in path[:-1]:
        document = document[step]
    if isinstance(document, list):
        document[typing.cast(int, path[-1])] = {}
    else:
        document.pop(path[-1], None)


def validate(document: Any, section: type[SectionType], mistakes: Mistakes) -> SectionType:
    """`document` as a `section`. Each bad value is added to `mistakes` and removed, and the rest is tried again.

    Raises the mistakes if a required key of the top level is lost.
    """
    if not isinstance(document, Mapping):
        mistakes.add((), "a config is a mapping with the keys `data` and `layers`. `nnrun init DATA` writes one.")
        mistakes.raise_any()
    document = _clean_keys(document, section, (), mistakes)
    refused_before: set[KeyPath] = set()
    while True:
        try:
            return section.model_validate(document)
        except ValidationError as failure:
            errors = failure.errors(include_url=False, include_input=False)
        refused = set()
        for error in errors:
            path = error["loc"]
            if error["type"] == "value_error":  # from one of our parsers, with its advice
                message = str(error["ctx"]["error"])
            else:
                message = _SHAPE_MESSAGES.get(error["type"], "this must be a mapping, written as `key: value`.")
            mistakes.add(path, message)
            refused.add(path[:-1] if error["type"] == "missing" else path)
        if () in refused:
            mistakes.raise_any()
        # An emptied item that fails again takes its list with it.
        refused = {path[:-1] if path in refused_before and isinstance(path[-1], int) else path for path in refused}
        for path in sorted(refused, key=len, reverse=True):
            _remove(document, path)
        refused_before |= refused
        mistakes.removed |= refused
