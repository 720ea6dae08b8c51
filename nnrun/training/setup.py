"""A network with its rows, ready to train here or in another process."""

from dataclasses import dataclass, fields, replace
from functools import cached_property
from typing import Any

import numpy as np

from nnrun import limits
from nnrun.arrays import Array
from nnrun.data import cells
from nnrun.data.dataset import Rows
from nnrun.data.encoder import Encoder
from nnrun.data.roles import Roles
from nnrun.data.splits import Splitter
from nnrun.engine.codegen.cache import load_entry
from nnrun.engine.runtime.network import PRECISIONS
from nnrun.engine.runtime.predictor import encode
from nnrun.engine.runtime.program import Program
from nnrun.engine.runtime.workspace import EncodedRows
from nnrun.errors import DataError
from nnrun.model import Model
from nnrun.network.topology import Topology
from nnrun.training.model_spec import LoadedInputs, ModelSpec
from nnrun.training.settings import ResolvedSettings, resolve_settings


@dataclass(frozen=True, eq=False)
class Split:
    numbers: Array
    raw: Array
    truth: Array
    weights: Array

    def take(self, rows: Array) -> "Split":
        return Split(self.numbers[rows], self.raw[rows], self.truth[rows], self.weights[rows])


@dataclass(frozen=True, eq=False)
class TrainingSetup:
    name: str
    spec: ModelSpec
    settings: ResolvedSettings
    splits: dict[str, Split]
    splitter: Splitter  # of the training rows

    def __reduce__(self) -> tuple[Any, ...]:
        return TrainingSetup, tuple(getattr(self, field.name) for field in fields(self))

    @property
    def topology(self) -> Topology:
        return self.spec.network.topology

    @cached_property
    def program(self) -> Program:
        return Program(self.topology, PRECISIONS[self.settings.precision])

    @cached_property
    def encoded(self) -> dict[str, EncodedRows]:
        encoder, dtype = self.spec.encoder, self.program.dtype
        rows = sum(len(split.raw) for split in self.splits.values())
        if rows * (self.topology.inputs + len(self.topology.outputs)) * dtype.itemsize > limits.WORKING_BYTES:
            raise DataError(
                f"With {self.topology.inputs:,} inputs, the encoded rows are past the limit of "
                f"{limits.WORKING_BYTES >> 30} GiB. Use fewer rows, or leave out columns with many categories."
            )
        return {
            name: EncodedRows(
                encode(encoder.inputs.coding, split.raw, dtype),
                np.ascontiguousarray(encoder.goals(split.truth), dtype),
                (split.weights / (split.weights.mean() or 1)).astype(dtype),
            )
            for name, split in self.splits.items()
        }

    def warm_up(self) -> None:
        """Compile and encode now, so that neither is timed as training, nor done by several threads."""
        load_entry("train", self.program.dtype)
        _ = self.encoded

    def with_l2(self, l2: float) -> "TrainingSetup":
        changed = replace(self, settings=replace(self.settings, l2=l2))
        vars(changed).update(program=self.program, encoded=self.encoded)  # what is cached still holds
        return changed

    def decays(self) -> Array:
        """What each parameter's square counts for in the penalty."""
        tuned = self.settings.training.l2 == "auto"
        return self.topology.hub_weighted() if tuned else self.topology.penalised.astype(np.float64)

    def start_values(self, restart: int) -> Array:
        return self.spec.start_values(self.settings.seed, restart)

    @cached_property
    def blank_model(self) -> Model:
        """With no parameters: it only scores outputs."""
        return self.model(np.zeros((1, 0), self.program.dtype))

    def model(self, members: Array) -> Model:
        spec = self.spec
        return Model(self.name, spec.encoder, self.topology, members, spec.losses, self.settings.tolerance)


def make_setup(loaded: LoadedInputs, spec: ModelSpec, rows: dict[str, Rows], train_positions: Array) -> TrainingSetup:
    """`train_positions` say where the training rows are in the dataset."""
    splits: dict[str, Split] = {}
    for name, own in rows.items():
        truth = spec.encoder.truth(own.labels)
        if name == "train" and spec.encoder.of_unseen_class(truth).any():
            raise DataError(f"{own.labels.source}: it has a class that the `start_from` model lacks. Train afresh.")
        weights = _weights(loaded, own, required=name == "train")
        if loaded.dataset.roles.balanced:
            weights = weights * _balancing(spec.encoder, truth, splits["train"].truth if splits else truth)
        splits[name] = Split(own.numbers, spec.encoder.raw(own.features), truth, weights)
    settings = resolve_settings(loaded.settings, spec, {name: len(own) for name, own in rows.items()})
    splitter = loaded.dataset.splitter.take(train_positions)
    return TrainingSetup(loaded.settings.name or "network", spec, settings, splits, splitter)


def _weights(loaded: LoadedInputs, rows: Rows, required: bool) -> Array:
    table, roles = rows.features, loaded.dataset.roles
    column = _weight_column(roles, loaded.dataset.rows, rows)
    if column is None:
        return np.ones(len(rows)) if table.row_weights is None else table.row_weights
    weights = cells.numbers(table, column)
    if not (usable := weights >= 0).all():
        raise DataError(
            f"{table.place(int(usable.argmin()), column)}: a weight must be a number of 0 or more. Correct it."
        )
    if required and not weights.any():
        raise DataError(f"{table.source}, column '{table.names[column]}': every weight is 0. Give some rows a weight.")
    return weights


def _weight_column(roles: Roles, training_file: Rows, rows: Rows) -> int | None:
    """A file of held-out rows need not have one."""
    if roles.weight is None:
        return None
    return cells.locate(rows.features, [training_file.features.names[roles.weight]])[0]


def _balancing(encoder: Encoder, truth: Array, training_truth: Array) -> Array:
    """Row weights that give each class the same total in the training rows: the mean of these over the targets."""
    each = []
    for target, own, trained in zip(encoder.targets, truth.T, training_truth.T, strict=True):
        if target.classes:
            counts = np.bincount(trained.astype(np.int64), minlength=len(target.classes))
            weights = len(trained) / np.count_nonzero(counts) / np.maximum(counts, 1)
            each.append(np.append(weights, 1)[own.astype(np.int64)])  # an unseen class, -1, weighs 1
    return np.asarray(np.mean(each, axis=0))
