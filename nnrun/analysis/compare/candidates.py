"""Reads what is compared: configs, and the points of their `--vary` grids."""

import itertools
from collections.abc import Collection, Iterator, Sequence
from dataclasses import replace
from pathlib import Path

from nnrun.analysis.compare.comparison import Candidate
from nnrun.analysis.compare.controls import CONTROLS, make_controls
from nnrun.config.loading import Config, read_config
from nnrun.config.mistakes import dotted
from nnrun.config.overrides import alternatives
from nnrun.config.unused_keys import unused_keys
from nnrun.errors import ConfigError
from nnrun.training.loaded_inputs import LoadedInputs, load_inputs
from nnrun.training.model_spec import make_model_spec

GridPoint = tuple[str, ...]  # `KEY=VALUE` for each varied key


def read_candidates(
    configs: Sequence[Path], vary: Sequence[str], overrides: Sequence[str], controls: bool, notes: list[str]
) -> list[Candidate]:
    """Each config at each point of the `vary` grid, in the order given; then any controls of the first.

    Adds to `notes`. Raises a config's mistakes before anything is trained.
    """
    candidates: list[Candidate] = []
    control_candidates: list[Candidate] = []
    taken = set(CONTROLS if controls else ())
    for path in configs:
        for index, (point, config, loaded) in enumerate(_variants(path, vary, overrides, notes)):
            spec = make_model_spec(loaded, loaded.dataset.splits()["train"])  # every mistake, before any training
            notes += [*config.notes, *loaded.dataset.notes, *spec.notes]
            candidate = Candidate(_unique_name(config, path, point, taken), loaded, withholds_test=index == 0)
            if controls and not candidates:
                control_candidates = make_controls(candidate, spec, notes)
            candidates.append(candidate)
            taken.add(candidate.name)
    return candidates + control_candidates


def _variants(
    path: Path, vary: Sequence[str], overrides: Sequence[str], notes: list[str]
) -> Iterator[tuple[GridPoint, Config, LoadedInputs]]:
    only_training = all(_key(text).startswith("training.") for text in vary)
    loaded = None
    for point in _grid(path, vary, overrides, notes):
        config = read_config(path, [*overrides, *point])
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


def _grid(path: Path, vary: Sequence[str], overrides: Sequence[str], notes: list[str]) -> list[GridPoint]:
    """Every combination of the varied values. Points that differ only in a key with no effect there become one."""
    keys = [_key(text) for text in vary]
    if repeated := next((key for key in keys if keys.count(key) > 1), None):
        raise ConfigError(f"--vary {repeated}: this key is given twice. List all its values once, as in KEY=A,B,C.")
    points = list(itertools.product(*map(alternatives, vary)))
    if len(vary) > 1:
        unused_by_point = [_unused_reasons(path, [*overrides, *point]) for point in points]
        # A key that is unused everywhere stays, and is reported as the mistake that it is.
        droppable = [key for key in keys if not all(key in reasons for reasons in unused_by_point)]
        for index, reasons in enumerate(unused_by_point):
            dropped = [key for key in droppable if key in reasons]
            notes += [f"Dropped {key}: it has no effect {reasons[key]}." for key in dropped]
            points[index] = tuple(override for override in points[index] if _key(override) not in dropped)
    return list(dict.fromkeys(points))


def _unused_reasons(path: Path, overrides: Sequence[str]) -> dict[str, str]:
    """For each dotted key that has no effect under these overrides, why."""
    return {dotted(key): reason for key, reason in unused_keys(read_config(path, overrides).settings)}


def _unique_name(config: Config, path: Path, point: GridPoint, taken: Collection[str]) -> str:
    """The config's name, else its path, else its path with a number; then the point's values."""
    stems = itertools.chain([config.name, str(path)], (f"{path} ({number})" for number in itertools.count(2)))
    return next(name for stem in stems if (name := " ".join([stem, *point])) not in taken)
