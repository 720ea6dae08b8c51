"""Reads a config from a file or a dict, and writes one back."""

import os
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import yaml

from nnrun import limits
from nnrun.config.mistakes import KeyPath, Mistakes, dotted
from nnrun.config.overrides import apply_override
from nnrun.config.schema import LAYER_FORMS, LayerConfig, LayersOnly, Section, Settings
from nnrun.config.unused_keys import idle_in_layers, idle_keys, walk_layers
from nnrun.config.validation import validate
from nnrun.config.yaml_parser import parse_document
from nnrun.errors import ConfigError
from nnrun.text import decode

ConfigSource = str | os.PathLike[str] | Mapping[str, Any]
DEFAULT_NAME = "network"


@dataclass
class Config:
    settings: Settings  # with absolute paths
    # Not raised yet: the data and the wiring may add more.
    mistakes: Mistakes
    notes: list[str] = field(default_factory=list)

    @property
    def name(self) -> str:
        return self.settings.name or DEFAULT_NAME


def read_config(source: ConfigSource, overrides: Sequence[str] = ()) -> Config:
    if isinstance(source, Mapping):
        mistakes, folder, stem = Mistakes("config"), Path(), DEFAULT_NAME
        document = _copied(source)
    else:
        path = Path(source)
        mistakes, folder, stem = Mistakes(str(path)), path.parent, path.stem
        document = parse_document(_read_text(path), mistakes)
    notes = _override(document, overrides, mistakes) if overrides and isinstance(document, dict) else []
    settings = validate(document, Settings, mistakes)
    for key, reason in idle_keys(settings):
        _report_idle(key, reason, mistakes)
    settings.name = settings.name or stem
    for split in ("validation", "test"):
        value = getattr(settings.data, split)
        if isinstance(value, str | float) and value in ("none", 0):
            setattr(settings.data, split, None)
    map_paths(settings, lambda file: _absolute(folder, file))
    return Config(settings, mistakes, notes)


def read_layers(layers: Any) -> tuple[list[LayerConfig], Mistakes]:
    """Layers given from Python, as a config writes them."""
    mistakes = Mistakes("nnrun.build")
    checked = validate({"layers": layers}, LayersOnly, mistakes).layers
    for key, reason in idle_in_layers(checked):
        _report_idle(key, reason, mistakes)
    return checked, mistakes


def _report_idle(key: KeyPath, reason: str, mistakes: Mistakes) -> None:
    # A refused neighbour may be what makes it look idle.
    if not any((*key[:-1], neighbour) in mistakes.removed for neighbour in ("transfer", "patience", *LAYER_FORMS)):
        mistakes.add(key, f"this has no effect {reason}. Remove it.")


def _absolute(folder: Path, file: str) -> str:
    return os.path.realpath(folder / os.path.expanduser(file))  # noqa: PTH111 (pathlib raises for an unknown user)


def _copied(value: Any, depth: int = 0) -> Any:
    """A copy of the mappings, which overrides change. Arrays and rows are shared."""
    if isinstance(value, Mapping) and depth < limits.CONFIG_DEPTH:
        return {key: _copied(item, depth + 1) for key, item in value.items()}
    if isinstance(value, list) and value and isinstance(value[0], Mapping):
        return [_copied(item, depth + 1) for item in value]
    return value


def _read_text(path: Path) -> str:
    try:
        with path.open("rb") as stream:
            raw = stream.read(limits.CONFIG_BYTES + 1)
    except OSError as error:
        raise ConfigError(f"{path}: cannot be read: {error.strerror}. Give a YAML config file.") from error
    if len(raw) > limits.CONFIG_BYTES:
        raise ConfigError(
            f"{path}: this is past the limit of {limits.CONFIG_BYTES // 2**20} MiB for a config. "
            "Put long link lists in the edge file of a `graph` layer."
        )
    return decode(raw)


def _idle_in(document: dict[str, Any]) -> dict[KeyPath, str]:
    try:
        return dict(idle_keys(validate(document, Settings, Mistakes(""))))
    except ConfigError:
        return {}


def _override(document: dict[str, Any], overrides: Sequence[str], mistakes: Mistakes) -> list[str]:
    """Apply the overrides, and drop the keys that they make idle."""
    idle_before = _idle_in(document)
    changed = [apply_override(document, text, mistakes) for text in overrides]
    notes = []
    for key, reason in _idle_in(document).items():
        if key not in idle_before and not any(key[: len(path)] == path for path in changed):
            apply_override(document, f"{dotted(key)}=null", mistakes)
            notes.append(f"Dropped {dotted(key)}: it has no effect {reason}.")
    return notes


def is_pair(source: Any) -> bool:
    """Whether it is `{inputs: ..., targets: ...}`."""
    return isinstance(source, dict) and source.keys() == {"inputs", "targets"}


def named_files(settings: Settings) -> list[str]:
    files: list[str] = []

    def note(file: str) -> str:
        files.append(file)
        return file

    map_paths(settings, note)
    return files


def map_paths(settings: Settings, change: Callable[[str], str]) -> None:
    """Replace every file name in `settings`."""

    def changed(value: Any) -> Any:
        if is_pair(value):
            return {key: changed(item) for key, item in value.items()}
        return change(value) if isinstance(value, str) else value

    places: list[tuple[Section, str]] = [(settings.data, name) for name in ("train", "validation", "test")]
    places.append((settings.training, "start_from"))
    for _, layer in walk_layers(settings.layers):
        if layer.graph:
            places += [(table, "file") for table in (*layer.graph.edges, layer.graph.labels) if table]
    for section, name in places:
        if getattr(section, name) is not None:
            setattr(section, name, changed(getattr(section, name)))


def _plain(value: Any) -> Any:
    if isinstance(value, Section):
        fields = type(value).model_fields
        given = [name for name in fields if name in value.model_fields_set and getattr(value, name) is not None]
        return {fields[name].alias or name: _plain(getattr(value, name)) for name in given}
    if isinstance(value, dict):
        return {key: _plain(item) for key, item in value.items()}
    return [_plain(item) for item in value] if isinstance(value, list) else value


def config_text(settings: Settings) -> str:
    """YAML that reads back as the same settings."""
    dumper = getattr(yaml, "CSafeDumper", yaml.SafeDumper)
    text: str = yaml.dump(
        _plain(settings),
        Dumper=dumper,
        sort_keys=False,
        allow_unicode=True,
        default_flow_style=None,
        width=110,
    )
    return text
