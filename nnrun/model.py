"""A trained model: an encoder, a topology, and the parameters of one network or several."""

import os
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from nnrun.data.cells import Array
from nnrun.data.encoder import Encoder
from nnrun.data.readers import as_table, read_table
from nnrun.data.table import Hints, Table
from nnrun.engine.losses import LOSSES
from nnrun.errors import DataError
from nnrun.network.network import Network
from nnrun.network.predictor import Predictor, member_matrix
from nnrun.network.stages import Program
from nnrun.network.topology import Topology


class Model:
    """It averages the outputs of its `members`. Its methods are safe to call from many threads."""

    def __init__(
        self,
        name: str,
        encoder: Encoder,
        topology: Topology,
        members: Array,
        losses: list[str],
        tolerance: float | None,
    ) -> None:
        self.name, self.encoder, self.topology = name, encoder, topology
        self.members = member_matrix(members)  # networks x parameters
        self.losses = losses  # the engine's name of each output's loss
        self.tolerance = tolerance
        self._plain_width = None if encoder.inputs.text_columns else (len(encoder.inputs.names),)
        self._all_numbers = not any(encoder.output_is_class)

    def __reduce__(self) -> tuple[Any, ...]:
        return Model, (self.name, self.encoder, self.topology, self.members, self.losses, self.tolerance)

    @property
    def inputs(self) -> list[str]:
        return self.encoder.inputs.names

    @property
    def targets(self) -> list[str]:
        return [target.name for target in self.encoder.targets]

    @property
    def networks(self) -> list[Network]:
        """A copy of each network, best first. They read encoded inputs."""
        return [Network(self.topology, parameters) for parameters in self.members]

    def predict(self, rows: Any) -> Array:
        """Numbers in the file's units, and class names: a value per row or, with several targets, a row of them.

        `rows` is an array, a list of rows, a data frame, a dict of columns, or a file's path.
        """
        outputs = self.outputs(rows)
        if self._all_numbers:
            return outputs if outputs.shape[1] > 1 else outputs[:, 0]
        columns = [
            target.labels()[target.decide(outputs)] if target.classes else target.decide(outputs)
            for target in self.encoder.targets
        ]
        return columns[0] if len(columns) == 1 else np.column_stack(columns)

    def outputs(self, rows: Any) -> Array:
        """Rows x output neurons: numbers in the file's units, and scores from 0 to 1 for classes."""
        plain = type(rows) is np.ndarray and rows.shape[1:] == self._plain_width and rows.dtype.kind in "fiu"
        each = self.member_outputs(rows if plain else self.encoder.raw(self.table(rows)))
        return each[:, 0] if each.shape[1] == 1 else each.mean(axis=1)

    def member_outputs(self, raw: Array) -> Array:
        """Rows x networks x output neurons, from the encoder's raw rows."""
        outputs, infinite = self._predictor(raw)
        if infinite:
            row, column = np.argwhere(np.isinf(raw))[0]
            raise DataError(f"Row {row + 1}, column '{self.inputs[column]}': the value is infinite. Use NaN for none.")
        return outputs

    def table(self, rows: Any) -> Table:
        if isinstance(rows, str | os.PathLike):
            return read_table(Path(rows), self.hints)
        flat = isinstance(rows, list | tuple | np.ndarray) and len(rows) and np.isscalar(rows[0])
        if flat and len(self.inputs) > 1:
            rows = rows[None] if isinstance(rows, np.ndarray) else [rows]
        elif isinstance(rows, dict) and all(value is None or np.isscalar(value) for value in rows.values()):
            rows = [rows]
        return as_table(rows, "rows", self.hints)

    def row_losses(self, outputs: Array, truth: Array) -> Array:
        values, goals = self.encoder.as_neurons(outputs), self.encoder.goals(truth)
        limits, names, losses = np.finfo(self.members.dtype), np.array(self.losses), np.zeros(len(outputs))
        for name in dict.fromkeys(self.losses):
            own = sums = values[:, names == name]
            if LOSSES[name].on_sum:  # the sums that would give these probabilities
                chance = np.clip(own, float(limits.tiny), 1 - float(limits.epsneg))
                sums = np.log(chance) - (np.log1p(-chance) if name == "sigmoid_entropy" else 0)
            losses += LOSSES[name].function(np, sums, own, goals[:, names == name]).sum(axis=1)  # type: ignore[arg-type]
        return losses

    @cached_property
    def hints(self) -> Hints:
        return self.encoder.hints()

    @cached_property
    def _predictor(self) -> Predictor:
        encoder, program = self.encoder, Program(self.topology, self.members.dtype)
        return Predictor(program, self.members, encoder.inputs.coding, encoder.output_scale, encoder.output_offset)
