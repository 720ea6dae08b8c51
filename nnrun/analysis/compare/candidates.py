"""Reads what is compared: configs and run directories, and the points of their `--vary` grids."""

import contextlib
import itertools
import json
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from nnrun.analysis.compare.comparison import Candidate
from nnrun.analysis.compare.controls import CONTROLS, make_controls
from nnrun.config.loading import Config, ConfigSource, read_config
from nnrun.config.mistakes import Mistakes, dotted
from nnrun.config.overrides import alternatives
from nnrun.config.unused_keys import unused_keys
from nnrun.config.yaml_parser import Unquoted, parse_document
from nnrun.errors import ConfigError
from nnrun.runs.directory import CONFIG_FILE
from nnrun.training.loaded_inputs import LoadedInputs, load_inputs
from nnrun.training.model_spec import make_model_spec

GridPoint = tuple[str, ...]  # `KEY=VALUE` for each varied key


def read_candidates(
    configs: Sequence[ConfigSource], vary: Sequence[str], overrides: Sequence[str], controls: bool, notes: list[str]
) -> list[Candidate]:
    """Each config at each point of the `vary` grid, in the order given; then any controls of the first.

    Adds to `notes`. Raises a config's mistakes before anything is trained.
    """
    if not configs:
        raise ConfigError("There is nothing to compare. Give one config or more.")
    candidates: list[Candidate] = []
    control_candidates: list[Candidate] = []
    taken = set(CONTROLS if controls else ())
    for source in configs:
        for index, (point, config, loaded) in enumerate(_variants(_config_of(source), vary, overrides, notes)):
            try:
                spec = make_model_spec(loaded, loaded.dataset.splits()["train"])  # every mistake, before any training
            except ConfigError as error:
                if point:
                    error.add_note(f"That is with --vary at {', '.join(point)}.")
                raise
            notes += [*config.notes, *loaded.dataset.notes, *spec.notes]
            name = _unique_name(config, source, point, taken)
            varied = {_key(override): _value(override) for override in point}
            candidate = Candidate(name, loaded, spec, varied, withholds_test=index == 0)
            if controls and not candidates:
                control_candidates = make_controls(candidate, notes)
            candidates.append(candidate)
            taken.add(candidate.name)
    return candidates + control_candidates


def _config_of(source: ConfigSource) -> ConfigSource:
    """A run directory stands for its config.yaml, which is trained anew on each fold."""
    if isinstance(source, Mapping) or not Path(source).is_dir():
        return source
    config = Path(source) / CONFIG_FILE
    if not config.exists():
        raise ConfigError(
            f"{source}: it holds no {CONFIG_FILE}. Give a config, or a run directory such as runs/NAME-1."
        )
    return config


def _variants(
    source: ConfigSource, vary: Sequence[str], overrides: Sequence[str], notes: list[str]
) -> Iterator[tuple[GridPoint, Config, LoadedInputs]]:
    only_training = all(_key(text).startswith("training.") for text in vary)
    loaded = None
    for point in _grid(source, vary, overrides, notes):
        config = read_config(source, [*overrides, *point])
        if config.settings.training.start_from:
            message = "that model may have trained on the folds' rows. Remove it."
            config.mistakes.add(("training", "start_from"), message)
        if loaded and only_training:  # the files need not be read again
            loaded = replace(loaded, settings=config.settings, mistakes=config.mistakes)
        else:
            loaded = load_inputs(config)
        yield point, config, loaded


def _key(override: str) -> str:
    return override.partition("=")[0].strip()


def _value(override: str) -> Any:
    return _typed(parse_document(override.partition("=")[2], Mistakes(override)))


def _typed(value: Any) -> Any:
    """A parsed value, with its unquoted numbers, truth values and nulls as such."""
    if isinstance(value, dict):
        return {str(key): _typed(item) for key, item in value.items()}
    if isinstance(value, list):
        return [_typed(item) for item in value]
    if not isinstance(value, Unquoted):
        return value
    for read in (json.loads, float):  # JSON has no `.5`
        with contextlib.suppress(ValueError):
            return read(value)
    return str(value)


def _grid(source: ConfigSource, vary: Sequence[str], overrides: Sequence[str], notes: list[str]) -> list[GridPoint]:
    """Every combination of the varied values. Points that differ only in a key with no effect there become one."""
    keys = [_key(text) for text in vary]
    if repeated := next((key for key in keys if keys.count(key) > 1), None):
        raise ConfigError(f"--vary {repeated}: this key is given twice. List all its values once, as in KEY=A,B,C.")
    points = list(itertools.product(*map(alternatives, vary)))
    if len(vary) > 1:
        unused_by_point = [_unused_reasons(source, [*overrides, *point]) for point in points]
        # A key that is unused everywhere stays, and is reported as the mistake that it is.
        droppable = [key for key in keys if not all(key in reasons for reasons in unused_by_point)]
        for index, reasons in enumerate(unused_by_point):
            dropped = [key for key in droppable if key in reasons]
            notes += [f"Dropped {key}: it has no effect {reasons[key]}." for key in dropped]
            points[index] = tuple(override for override in points[index] if _key(override) not in dropped)
    return list(dict.fromkeys(points))


def _unused_reasons(source: ConfigSource, overrides: Sequence[str]) -> dict[str, str]:
    """For each dotted key that has no effect under these overrides, why."""
    return {dotted(key): reason for key, reason in unused_keys(read_config(source, overrides).settings)}


def _unique_name(config: Config, source: ConfigSource, point: GridPoint, taken: Collection[str]) -> str:
    """The config's or run directory's name, else its path, else its path with a number; then the point's values."""
    name = place = config.name
    if not isinstance(source, Mapping):
        path = Path(source)
        place = str(path)
        if path.is_dir():
            name = path.resolve().name
    stems = itertools.chain([name, place], (f"{place} ({number})" for number in itertools.count(2)))
    return next(unique for stem in stems if (unique := " ".join([stem, *point])) not in taken)
