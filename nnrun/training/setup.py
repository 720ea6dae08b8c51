"""All that training needs, in a form that can go to another process: the model's spec, the settings and the rows."""

from dataclasses import dataclass, fields, replace
from functools import cached_property
from typing import Any

import numpy as np

from nnrun import limits
from nnrun.arrays import Array, row_pieces
from nnrun.data.dataset import Rows
from nnrun.data.row_weights import balancing_weights, given_weights
from nnrun.data.splits import Splitter
from nnrun.data.surprises import find_surprises
from nnrun.data.wild_rows import tame_rows
from nnrun.engine.runtime.entries import load_entries
from nnrun.engine.runtime.network import PRECISIONS
from nnrun.engine.runtime.predictor import encode
from nnrun.engine.runtime.program import Program
from nnrun.engine.runtime.workspace import EncodedRows
from nnrun.errors import DataError
from nnrun.model import Model
from nnrun.network.monotonic import WeightBounds
from nnrun.network.topology import Topology
from nnrun.training.loaded_inputs import LoadedInputs
from nnrun.training.model_spec import ModelSpec
from nnrun.training.settings import ResolvedSettings, resolve_settings


@dataclass(frozen=True, eq=False)
class Split:
    """Labelled rows as numbers, before the encoder's scaling."""

    numbers: Array  # each row's 1-based number in its file
    raw: Array  # rows x input columns
    truth: Array  # rows x targets: numbers in the file's units, and class indexes
    weights: Array  # by row

    def __len__(self) -> int:
        return len(self.numbers)

    def take(self, rows: Array) -> "Split":
        return Split(self.numbers[rows], self.raw[rows], self.truth[rows], self.weights[rows])


@dataclass(frozen=True, eq=False)
class TrainingSetup:
    name: str
    spec: ModelSpec
    settings: ResolvedSettings
    splits: dict[str, Split]
    splitter: Splitter  # cuts the training rows into folds
    notes: list[str]  # on rows that were left out, and on held-out rows that are unlike the others

    def __reduce__(self) -> tuple[Any, ...]:
        """Without what is cached, which holds addresses in this process."""
        return TrainingSetup, tuple(getattr(self, field.name) for field in fields(self))

    @property
    def topology(self) -> Topology:
        return self.spec.network.topology

    @cached_property
    def program(self) -> Program:
        return Program(self.topology, PRECISIONS[self.settings.precision])

    @cached_property
    def encoded(self) -> dict[str, EncodedRows]:
        """By split, the rows as the kernels read them."""
        encoder, dtype = self.spec.encoder, self.program.dtype
        rows = sum(map(len, self.splits.values()))
        if rows * (self.topology.inputs + len(self.topology.outputs)) * dtype.itemsize > limits.WORKING_BYTES:
            raise DataError(
                f"With {self.topology.inputs:,} inputs, the encoded rows are past the limit of "
                f"{limits.WORKING_BYTES >> 30} GiB. Use fewer rows, or leave out columns with many categories."
            )
        return {
            name: EncodedRows(
                inputs=encode(encoder.inputs.coding, split.raw, dtype),
                targets=self._encode_targets(split.truth),
                weights=(split.weights / (split.weights.mean() or 1)).astype(dtype),
            )
            for name, split in self.splits.items()
        }

    def _encode_targets(self, truth: Array) -> Array:
        targets = np.empty((len(truth), len(self.topology.outputs)), self.program.dtype)
        for piece in row_pieces(*targets.shape):
            targets[piece] = self.spec.encoder.neuron_targets(truth[piece])
        return targets

    def warm_up(self) -> None:
        """Compile and encode now, so that neither is timed as training, nor done by several threads."""
        solver = self.settings.full_batch
        own_entries = [(name, PRECISIONS["double"]) for name in solver.entries] if solver else []
        load_entries([("train", self.program.dtype), ("predict", self.program.dtype), *own_entries])
        _ = self.encoded

    def with_l2(self, l2: float) -> "TrainingSetup":
        changed = replace(self, settings=replace(self.settings, l2=l2))
        vars(changed).update(program=self.program, encoded=self.encoded)  # what is cached still holds
        return changed

    def on_rows(self, rows: Array, spec: ModelSpec, settings: ResolvedSettings, program: Program) -> "TrainingSetup":
        """For training another network, which `program` runs, on some of the training rows. Nothing is encoded anew."""
        splits = self.splits | {"train": self.splits["train"].take(rows)}
        part = replace(self, spec=spec, settings=settings, splits=splits, splitter=self.splitter.take(rows))
        vars(part).update(program=program, encoded=self.encoded | {"train": self.encoded["train"].take(rows)})
        return part

    def decays(self) -> Array:
        """By parameter, the factor of its square in the L2 penalty."""
        is_tuned = self.settings.training.l2 == "auto"
        return self.topology.node_scaled() if is_tuned else self.topology.penalised.astype(np.float64)

    def start_values(self, restart: int) -> Array:
        """`restart` counts from 0."""
        return self.spec.start_values(self.settings.seed, restart)

    def bounds(self, restart: int) -> WeightBounds | None:
        """`restart` counts from 0."""
        return self.spec.bounds(self.settings.seed, restart)

    @cached_property
    def untrained_model(self) -> Model:
        """One with no parameters, which can only score outputs."""
        return self.model(np.zeros((1, 0), self.program.dtype))

    def constant_loss(self, split: str, rows: Array | slice = slice(None)) -> float:
        """The loss on these rows of always answering their targets' mean."""
        encoded = self.encoded[split]
        weights = encoded.weights[rows] + 1e-12  # a sample of rows may have no weight at all
        mean = np.average(encoded.targets[rows], axis=0, weights=weights)
        outputs = np.broadcast_to(self.spec.encoder.from_neurons(mean), (len(weights), len(mean)))
        losses = self.untrained_model.row_losses(outputs, self.splits[split].truth[rows])
        return float(np.average(losses, weights=weights))

    @cached_property
    def constant_training_loss(self) -> float:
        return self.constant_loss("train")

    def model(self, members: Array) -> Model:
        """`members` is networks x parameters."""
        return Model(self.name, self.spec.encoder, self.topology, members, self.spec.losses, self.settings.tolerance)


def make_setup(loaded: LoadedInputs, spec: ModelSpec, rows: dict[str, Rows], train_positions: Array) -> TrainingSetup:
    """`rows` are by split, the training rows first. `train_positions` say where those are in the dataset."""
    dataset, encoder = loaded.dataset, spec.encoder
    splits: dict[str, Split] = {}
    notes: list[str] = []
    for name, given_rows in rows.items():
        is_tame = tame_rows(given_rows, encoder, "training row" if name == "train" else f"{name} row", notes)
        split_rows = given_rows.take(np.flatnonzero(is_tame))
        if name == "train":
            train_positions = train_positions[is_tame]
        truth = encoder.truth(split_rows.labels)
        if name == "train" and encoder.of_unseen_class(truth).any():
            source = split_rows.labels.source
            raise DataError(f"{source}: it has a class that the `start_from` model lacks. Train afresh.")
        weights = given_weights(dataset, split_rows, is_training=name == "train")
        if dataset.roles.balanced and loaded.settings.data.balance == "loss":
            training_truth = truth if name == "train" else splits["train"].truth
            weights = weights * balancing_weights(encoder.targets, truth, training_truth)
        raw = encoder.raw(split_rows.features)
        splits[name] = Split(split_rows.numbers, raw, truth, weights)
        if name != "train":
            surprises = find_surprises(encoder.inputs, raw, split_rows.features)
            notes += [f"In the {name} rows, {sentence}" for sentence in surprises.sentences()]
    return TrainingSetup(
        name=loaded.settings.name or "network",
        spec=spec,
        settings=resolve_settings(loaded.settings, spec, len(splits["train"])),
        splits=splits,
        splitter=dataset.splitter.take(train_positions),
        notes=notes,
    )
