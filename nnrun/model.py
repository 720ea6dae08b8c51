"""A trained model: an encoder, a topology, and the parameters of one network or several."""

import os
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from nnrun.arrays import Array
from nnrun.data.encoder import Encoder
from nnrun.data.reading import as_table, read_table
from nnrun.data.table import ReadHints, Table
from nnrun.engine.runtime.network import Network
from nnrun.engine.runtime.predictor import Predictor, member_matrix
from nnrun.engine.runtime.program import Program
from nnrun.errors import DataError
from nnrun.formulas.losses import LOSSES
from nnrun.network.topology import Topology


def _is_cell(value: object) -> bool:
    return isinstance(value, str | bytes) or not hasattr(value, "__len__")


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
        # An array with this shape of row needs no reading, and goes straight to the engine.
        is_plain = not encoder.inputs.text_columns and list(encoder.layouts[len(self.inputs)]) == self.inputs
        self._plain_width = (len(self.inputs),) if is_plain else None
        self._all_numbers = not any(target.classes or target.date_format is not None for target in encoder.targets)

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
        """Numbers in the file's units, dates and class names: a value per row or, with several targets, a row of them.

        `rows` is an array, a list of rows, a data frame, a dict of columns, a file's path, or one row.
        """
        outputs = self.outputs(rows)
        if self._all_numbers:
            return outputs if outputs.shape[1] > 1 else outputs[:, 0]
        columns = [target.answers(outputs) for target in self.encoder.targets]
        if len(columns) == 1:
            return columns[0]
        if len({column.dtype.kind == "M" for column in columns}) > 1:  # dates share no type with the others
            columns = [column.astype(object) for column in columns]
        return np.column_stack(columns)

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
        return as_table(self._as_rows(rows), "rows", self.hints)

    def _as_rows(self, given: Any) -> Any:
        """A lone row, as a list, a dict, a pandas row or an image, becomes a table of one."""
        if isinstance(given, np.ndarray):
            is_row = given.ndim == 1 and len(self.inputs) > 1 and len(given) > 0 and not given.dtype.names
            is_image = given.ndim > 1 and given.size == len(self.inputs) > 1
            return given.reshape(1, -1) if is_row or is_image else given
        if hasattr(given, "iloc") and given.ndim == 1 and len(self.inputs) > 1:
            given = given.tolist() if given.index.dtype.kind == "i" else given.to_dict()
        if isinstance(given, dict):
            return [given] if all(map(_is_cell, given.values())) else given
        is_row = isinstance(given, list | tuple) and len(self.inputs) > 1 and len(given) > 0 and _is_cell(given[0])
        return [given] if is_row else given

    def row_losses(self, outputs: Array, truth: Array) -> Array:
        """The training loss of each row. A row of a class that the model does not know has none: NaN."""
        values, goals = self.encoder.as_neurons(outputs), self.encoder.neuron_targets(truth)
        names, losses = np.array(self.losses), np.zeros(len(outputs))
        ops: Any = np  # it has all the operations that a loss uses
        for name in dict.fromkeys(self.losses):
            own = values[:, names == name]
            sum_of = LOSSES[name].sum_of
            sums = sum_of(own, np.finfo(self.members.dtype)) if sum_of else own
            losses += LOSSES[name].function(ops, sums, own, goals[:, names == name]).sum(axis=1)
        return np.where(self.encoder.of_unseen_class(truth), np.nan, losses)

    @cached_property
    def hints(self) -> ReadHints:
        return self.encoder.hints()

    @cached_property
    def _predictor(self) -> Predictor:
        encoder, program = self.encoder, Program(self.topology, self.members.dtype)
        return Predictor(program, self.members, encoder.inputs.coding, encoder.output_scale, encoder.output_offset)
