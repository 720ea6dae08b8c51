"""Reads what is compared: configs, and the points of their `--vary` grids."""

import itertools
from collections.abc import Collection, Iterator, Sequence
from dataclasses import replace
from pathlib import Path

from nnrun.analysis.compare.controls import CONTROLS, make_controls
from nnrun.analysis.compare.cross_validation import Candidate
from nnrun.config.loading import Config, read_config
from nnrun.config.mistakes import dotted
from nnrun.config.overrides import alternatives
from nnrun.config.unused_keys import unused_keys
from nnrun.errors import ConfigError
from nnrun.training.model_spec import LoadedInputs, load_inputs, make_model_spec

Point = tuple[str, ...]  # of a grid: `KEY=VALUE` for each varied key


def read_candidates(
    configs: Sequence[Path], vary: Sequence[str], overrides: Sequence[str], controls: bool, notes: list[str]
) -> list[Candidate]:
    """In the order given. The controls, which are those of the first candidate, come last."""
    candidates: list[Candidate] = []
    extras: list[Candidate] = []
    taken = set(CONTROLS if controls else ())
    for path in configs:
        for index, (point, config, loaded) in enumerate(_variants(path, vary, overrides, notes)):
            spec = make_model_spec(loaded, loaded.dataset.splits()["train"])  # every mistake, before any training
            notes += [*config.notes, *loaded.dataset.notes, *spec.notes]
            candidate = Candidate(_free_name(config, path, point, taken), loaded, withholds_test=index == 0)
            if controls and not candidates:
                extras = make_controls(candidate, spec, notes)
            candidates.append(candidate)
            taken.add(candidate.name)
    return candidates + extras


def _variants(
    path: Path, vary: Sequence[str], overrides: Sequence[str], notes: list[str]
) -> Iterator[tuple[Point, Config, LoadedInputs]]:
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


def _key(choice: str) -> str:
    return choice.partition("=")[0].strip()


def _grid(path: Path, vary: Sequence[str], overrides: Sequence[str], notes: list[str]) -> list[Point]:
    """Where one varied key makes another idle, the points that differ only in the idle one become one."""
    keys = [_key(text) for text in vary]
    if repeated := next((key for key in keys if keys.count(key) > 1), None):
        raise ConfigError(f"--vary {repeated}: this key is given twice. List all its values once, as in KEY=A,B,C.")
    points = list(itertools.product(*map(alternatives, vary)))
    if len(vary) > 1:
        idle = [_idle(path, [*overrides, *point]) for point in points]
        # A key that is idle everywhere stays, and is reported as the mistake that it is.
        droppable = [key for key in keys if not all(key in reasons for reasons in idle)]
        for at, reasons in enumerate(idle):
            dropped = [key for key in droppable if key in reasons]
            notes += [f"Dropped {key}: it has no effect {reasons[key]}." for key in dropped]
            points[at] = tuple(choice for choice in points[at] if _key(choice) not in dropped)
    return list(dict.fromkeys(points))


def _idle(path: Path, overrides: Sequence[str]) -> dict[str, str]:
    return {dotted(key): reason for key, reason in unused_keys(read_config(path, overrides).settings)}


def _free_name(config: Config, path: Path, point: Point, taken: Collection[str]) -> str:
    stems = itertools.chain([config.name, str(path)], (f"{path} ({number})" for number in itertools.count(2)))
    return next(name for stem in stems if (name := " ".join([stem, *point])) not in taken)
