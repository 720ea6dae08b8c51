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
from nnrun.config.schema import LAYER_FORMS, DataConfig, LayerConfig, LayersOnly, Section, Settings
from nnrun.config.unused_keys import unused_keys, unused_layer_keys, walk_layers
from nnrun.config.validation import validate
from nnrun.config.yaml_parser import parse_document
from nnrun.errors import ConfigError
from nnrun.text import decode

ConfigSource = str | os.PathLike[str] | Mapping[str, Any]
DEFAULT_NAME = "network"
YAML_WIDTH = 110  # of a written config: most layers then fit on one line
# The keys that decide whether the keys beside them have an effect
_DECIDING_KEYS = ("transfer", "patience", *LAYER_FORMS)


@dataclass
class Config:
    """A config that has been read, with the mistakes found so far and the notes for the user."""

    settings: Settings  # with absolute paths
    # Not raised yet: the data and the wiring may add more.
    mistakes: Mistakes
    notes: list[str] = field(default_factory=list)

    @property
    def name(self) -> str:
        return self.settings.name or DEFAULT_NAME


def read_config(source: ConfigSource, overrides: Sequence[str] = ()) -> Config:
    """Read a YAML file or a dict, with `overrides` (`KEY=VALUE`) applied.

    Mistakes are collected in the result. ConfigError is raised only if too little is left to go on with.
    """
    if isinstance(source, Mapping):
        mistakes = Mistakes("config")
        folder = Path()
        default_name = DEFAULT_NAME
        document = _copy_mappings(source)
    else:
        path = Path(source)
        mistakes = Mistakes(str(path))
        folder = path.parent
        default_name = path.stem
        document = parse_document(_read_text(path), mistakes)
    notes = _apply_overrides(document, overrides, mistakes) if overrides and isinstance(document, dict) else []
    settings = validate(document, Settings, mistakes)
    for key, reason in unused_keys(settings):
        _report_unused(key, reason, mistakes)
    settings.name = settings.name or default_name
    _clear_empty_splits(settings.data)
    _choose_transfers(settings.layers, is_monotonic=bool(settings.data.monotonic))
    map_paths(settings, lambda file: _absolute(folder, file))
    return Config(settings, mistakes, notes)


def _clear_empty_splits(data: DataConfig) -> None:
    """`test: none` and `test: 0` become None, as if the key were left out. So does `validation`."""
    for split in ("validation", "test"):
        value = getattr(data, split)
        if isinstance(value, str | float) and value in ("none", 0):
            setattr(data, split, None)


def _choose_transfers(layers: Sequence[LayerConfig], is_monotonic: bool) -> None:
    """Replace `transfer: auto`. silu follows a smooth curve best, but it dips, and so cannot keep a trend."""
    for _, layer in walk_layers(layers):
        hidden_transfer = "relu" if is_monotonic else "silu"
        for group in (layer, *(layer.groups or ())):
            if group.transfer == "auto":
                group.transfer = None if layer is layers[-1] else hidden_transfer


def read_layers(layers: Any) -> tuple[list[LayerConfig], Mistakes]:
    """Check layers that were given from Python, as a config writes them. Their mistakes are returned, not raised."""
    mistakes = Mistakes("nnrun.build")
    checked = validate({"layers": layers}, LayersOnly, mistakes).layers
    for key, reason in unused_layer_keys(checked):
        _report_unused(key, reason, mistakes)
    _choose_transfers(checked, is_monotonic=False)
    return checked, mistakes


def _report_unused(key: KeyPath, reason: str, mistakes: Mistakes) -> None:
    # A refused neighbour may be what makes it look unused.
    if not any((*key[:-1], neighbour) in mistakes.removed for neighbour in _DECIDING_KEYS):
        mistakes.add(key, f"this has no effect {reason}. Remove it.")


def _absolute(folder: Path, file: str) -> str:
    return os.path.realpath(folder / os.path.expanduser(file))  # noqa: PTH111 (pathlib raises for an unknown user)


def _copy_mappings(value: Any, depth: int = 0) -> Any:
    """A copy of the mappings, which overrides change. Arrays and rows are shared."""
    if isinstance(value, Mapping) and depth < limits.CONFIG_DEPTH:
        return {key: _copy_mappings(item, depth + 1) for key, item in value.items()}
    if isinstance(value, list) and value and isinstance(value[0], Mapping):
        return [_copy_mappings(item, depth + 1) for item in value]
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


def _unused_in(document: dict[str, Any]) -> dict[KeyPath, str]:
    """The keys that have no effect, each with its reason. Other mistakes are ignored here."""
    try:
        return dict(unused_keys(validate(document, Settings, Mistakes(""))))
    except ConfigError:
        return {}


def _apply_overrides(document: dict[str, Any], overrides: Sequence[str], mistakes: Mistakes) -> list[str]:
    """Change `document` in place, and drop its keys that the overrides leave with no effect. Returns a note on each."""
    unused_before = _unused_in(document)
    changed = [apply_override(document, text, mistakes) for text in overrides]
    notes = []
    for key, reason in _unused_in(document).items():
        is_overridden = any(key[: len(path)] == path for path in changed)
        if key not in unused_before and not is_overridden:
            apply_override(document, f"{dotted(key)}=null", mistakes)
            notes.append(f"Dropped {dotted(key)}: it has no effect {reason}.")
    return notes


def is_inputs_and_targets(source: Any) -> bool:
    """Whether it is `{inputs: ..., targets: ...}`."""
    return isinstance(source, dict) and source.keys() == {"inputs", "targets"}


def named_files(settings: Settings) -> list[str]:
    """Every file that `settings` names: data, edge and label files, and the model of `start_from`."""
    files: list[str] = []

    def note(file: str) -> str:
        files.append(file)
        return file

    map_paths(settings, note)
    return files


def map_paths(settings: Settings, change: Callable[[str], str]) -> None:
    """Replace every file name in `settings`, in place, by `change(name)`."""

    def changed(value: Any) -> Any:
        if is_inputs_and_targets(value):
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


def _as_plain_values(value: Any) -> Any:
    """Sections as dicts of the keys that were given, in the schema's order and the config's spelling."""
    if isinstance(value, Section):
        fields = type(value).model_fields
        given = [name for name in fields if name in value.model_fields_set and getattr(value, name) is not None]
        return {fields[name].alias or name: _as_plain_values(getattr(value, name)) for name in given}
    if isinstance(value, dict):
        return {key: _as_plain_values(item) for key, item in value.items()}
    return [_as_plain_values(item) for item in value] if isinstance(value, list) else value


def config_text(settings: Settings) -> str:
    """YAML that reads back as the same settings."""
    dumper = getattr(yaml, "CSafeDumper", yaml.SafeDumper)
    text: str = yaml.dump(
        _as_plain_values(settings),
        Dumper=dumper,
        sort_keys=False,
        allow_unicode=True,
        default_flow_style=None,
        width=YAML_WIDTH,
    )
    return text
