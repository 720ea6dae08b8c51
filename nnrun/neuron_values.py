"""Reads the values of named neurons inside a model, for `predict --neurons` and `Model.neurons`."""

from collections.abc import Iterator, Sequence

import numpy as np

from nnrun.arrays import Array
from nnrun.engine.runtime.predictor import Predictor
from nnrun.engine.runtime.program import Program
from nnrun.forecasting import PreparedRows
from nnrun.formulas.codings import Coding
from nnrun.network.names import find_neurons
from nnrun.network.topology import Topology


class NeuronReader:
    """Of the first of `members` alone. Each network gives a neuron a meaning of its own, so a mean would have none."""

    def __init__(self, topology: Topology, members: Array, coding: Coding, names: Sequence[str]) -> None:
        by_column = {column: neuron for name in names for column, neuron in find_neurons(topology, name).items()}
        self.columns = list(by_column)
        self._networks = len(members)
        neurons, self._order = np.unique(np.array(list(by_column.values()), np.int32), return_inverse=True)
        program = Program(topology.with_outputs(neurons), members.dtype)
        self._predictor = Predictor(program, members[:1], coding, np.ones(len(neurons)), np.zeros(len(neurons)))

    def values(self, prepared: PreparedRows, piece: slice = slice(None)) -> Array:
        """Rows x `columns`, with NaN for a row whose past is too short."""
        values: Array = self._predictor(prepared.raw[piece])[0][:, 0, self._order]
        if prepared.has_past is not None:
            values[~prepared.has_past[piece]] = np.nan
        return values

    def notes(self) -> Iterator[str]:
        if self._networks > 1:
            yield f"The neurons are those of the best of {self._networks} networks. `restarts: 1` trains only one."
