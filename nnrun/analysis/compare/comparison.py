"""What a comparison consists of: its candidates, and the folds that they all share."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from nnrun.arrays import Array, positions_of
from nnrun.data.dataset import Dataset
from nnrun.data.splits import Salt, Splitter
from nnrun.errors import ConfigError, counted
from nnrun.training.loaded_inputs import LoadedInputs
from nnrun.training.model_spec import ModelSpec


@dataclass(frozen=True, eq=False)
class Candidate:
    """A config, or a control, with its data loaded."""

    name: str
    loaded: LoadedInputs
    spec: ModelSpec  # as `train` would build it; each fold builds its own
    varied: Mapping[str, Any] = field(default_factory=dict)  # its value of each key of `--vary`
    control: str = ""  # which one it is, if any
    # Each file's test rows are left out once. Those of every seed in a grid would leave few rows.
    withholds_test: bool = False

    @property
    def is_tuned(self) -> bool:
        """Whether each fold chooses its training settings by trials."""
        return self.control in ("dense", "linear")


@dataclass(frozen=True, eq=False)
class Comparison:
    candidates: Sequence[Candidate]
    folds: list[tuple[Array, Array]]  # the rows that train, and the rows that are scored
    ordered: bool  # whether the rows run in time
    keeps_curves: bool = False  # whether the scored rows' loss is measured at every epoch


def make_comparison(candidates: Sequence[Candidate], count: int, notes: list[str]) -> Comparison:
    """Cut the rows that no candidate holds out for testing into `count` folds. Adds to `notes`."""
    if not isinstance(count, int | np.integer) or count < 2:
        raise ConfigError(f"folds={count!r}: give a whole number of 2 or more.")
    candidates = _on_rows_with_every_past(candidates, notes)
    for other in candidates[1:]:
        _require_same_rows(candidates[0], other)
    rows = _rows_outside_tests(candidates, notes)
    # Where configs split in different ways, the way that leaks least holds for all.
    splitters = (candidate.loaded.dataset.splitter for candidate in candidates)
    splitter = max(splitters, key=_strictness)
    noun = "row" if splitter.groups is None else "group"
    units = len(rows) if splitter.groups is None else len(np.unique(splitter.groups[rows]))
    folds = splitter.folds(rows, count, Salt.COMPARISON_FOLDS) if units >= count else []
    if not folds or not all(len(trained) and len(scored) for trained, scored in folds):
        source = candidates[0].loaded.dataset.rows.features.source
        raise ConfigError(f"{source}: {counted(units, noun)} cannot fill {count:,} folds. Lower --folds.")
    return Comparison(candidates, folds, splitter.ordered)


def _on_rows_with_every_past(candidates: Sequence[Candidate], notes: list[str]) -> Sequence[Candidate]:
    """Longer lags leave fewer rows with a past. Keeps those that every candidate has, oldest first."""
    datasets = [candidate.loaded.dataset for candidate in candidates]
    lagged = next((dataset for dataset in datasets if dataset.lags), None)
    if lagged is None or len({dataset.rows.features.source for dataset in datasets}) > 1:
        return candidates
    shared = lagged.rows.numbers
    for dataset in datasets:
        shared = shared[np.isin(shared, dataset.rows.numbers)]
    if any(len(dataset.rows) > len(shared) for dataset in datasets):
        notes.append(f"Kept the {counted(len(shared), 'row')} that have the past for every config's lags.")
    narrowed = []
    for candidate, dataset in zip(candidates, datasets, strict=True):
        positions = positions_of(shared, dataset.rows.numbers)
        narrowed.append(replace(candidate, loaded=replace(candidate.loaded, dataset=dataset.take(positions))))
    return narrowed


def _strictness(splitter: Splitter) -> tuple[bool, bool, int]:
    """Groups count most, then order, then how many rows are kept with a copy: that depends on the input columns."""
    copied_rows = 0 if splitter.copies is None else len(splitter.copies) - len(np.unique(splitter.copies))
    return splitter.groups is not None, splitter.ordered, copied_rows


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
        notes.append(f"Left out {counted(int(is_test.sum()), 'test row')}. They can then score the winner.")
    return np.flatnonzero(~is_test)
