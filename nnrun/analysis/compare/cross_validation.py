"""Candidates, and the folds that they all share."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from nnrun.arrays import Array
from nnrun.data.dataset import Dataset
from nnrun.errors import ConfigError, counted
from nnrun.training.model_spec import LoadedInputs

FOLD_SALT = 4  # makes these folds differ from the other cuts of the same seed


@dataclass(frozen=True, eq=False)
class Candidate:
    name: str
    loaded: LoadedInputs
    rewired: bool = False
    # Each file's test rows are left out once. Those of every seed in a grid would leave few rows.
    withholds_test: bool = False


@dataclass(frozen=True, eq=False)
class CrossValidation:
    candidates: Sequence[Candidate]
    folds: list[tuple[Array, Array]]  # the rows that train, and the rows that are scored


def make_cross_validation(candidates: Sequence[Candidate], count: int, notes: list[str]) -> CrossValidation:
    for other in candidates[1:]:
        _require_same_rows(candidates[0], other)
    rows = _rows_outside_tests(candidates, notes)
    # Where configs split in different ways, the way that leaks least holds for all.
    splitters = (candidate.loaded.dataset.splitter for candidate in candidates)
    splitter = max(splitters, key=lambda own: (own.groups is not None, own.ordered))
    units, noun = (len(rows), "row") if splitter.groups is None else (len(np.unique(splitter.groups[rows])), "group")
    if units < count:
        source = candidates[0].loaded.dataset.rows.features.source
        raise ConfigError(f"{source}: {counted(units, noun)} cannot fill {count:,} folds. Lower --folds.")
    return CrossValidation(candidates, splitter.folds(rows, count, FOLD_SALT))


def _targets(dataset: Dataset) -> Array:
    return dataset.rows.labels.cells[:, dataset.roles.targets]


def _require_same_rows(first: Candidate, other: Candidate) -> None:
    if not np.array_equal(_targets(first.loaded.dataset), _targets(other.loaded.dataset)):
        raise ConfigError(
            f"'{first.name}' and '{other.name}' differ in their rows or targets, so their scores "
            "cannot be compared. Give them the same `data.train` and `data.targets`."
        )


def _rows_outside_tests(candidates: Sequence[Candidate], notes: list[str]) -> Array:
    is_test = np.zeros(len(candidates[0].loaded.dataset.rows), bool)
    for candidate in candidates:
        if candidate.withholds_test:
            is_test[candidate.loaded.dataset.parts.get("test", [])] = True
    if is_test.any():
        notes.append(f"Left out {counted(int(is_test.sum()), 'test row')}.")
    return np.flatnonzero(~is_test)
