"""A network on its own, for hand-written training loops."""

import threading
from collections.abc import Sequence
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from nnrun.arrays import Array
from nnrun.concurrency.cores import usable_cores
from nnrun.engine.runtime.predictor import Predictor, member_matrix
from nnrun.engine.runtime.program import Program
from nnrun.engine.runtime.workspace import EncodedRows, Workspace
from nnrun.errors import DataError, counted
from nnrun.formulas.codings import Coding
from nnrun.formulas.losses import output_losses
from nnrun.network.topology import Topology

PRECISIONS: dict[str, np.dtype[Any]] = {"single": np.dtype(np.float32), "double": np.dtype(np.float64)}


def _read_only(array: Array) -> Array:
    array.flags.writeable = False
    return array


class Network:
    """Reads inputs and gives outputs as they are, with no scaling. Dropout is off."""

    def __init__(self, topology: Topology, parameters: Array) -> None:
        self.topology = topology
        self._members = member_matrix(parameters[None])
        self._parameters: Array = self._members[0]
        self._workspaces: dict[str, Workspace] = {}
        self._lock = threading.Lock()

    def __reduce__(self) -> tuple[Any, ...]:
        return Network, (self.topology, self._parameters)

    def __repr__(self) -> str:
        topology = self.topology
        ends = f"{counted(topology.inputs, 'input')}, {counted(len(topology.outputs), 'output')}"
        return f"<Network: {ends}, {counted(topology.parameter_count, 'parameter')}>"

    @property
    def parameters(self) -> Array:
        """One flat, writable vector."""
        return self._parameters

    @parameters.setter
    def parameters(self, values: ArrayLike) -> None:
        given = np.asarray(values)
        if given.dtype.kind not in "fiu" or given.shape not in ((), self._parameters.shape):
            raise DataError(f"`parameters` takes a flat vector of {len(self._parameters):,} numbers.")
        self._parameters[:] = given

    def weights(self, layer: int | str) -> Array:
        """Neurons x sources, with 0 where there is no link. Layers count from 1."""
        return _read_only(self.topology.matrix(self.topology.layer(layer), self._parameters))

    def mask(self, layer: int | str) -> Array:
        """Neurons x sources: True where there is a link."""
        return _read_only(self.topology.mask(self.topology.layer(layer)))

    def biases(self, layer: int | str) -> Array:
        blocks = self.topology.blocks_of(self.topology.layer(layer))
        return _read_only(np.concatenate([block.biases(self._parameters).ravel() for block in blocks]))

    def forward(self, x: ArrayLike) -> Array:
        """Rows x outputs."""
        outputs, _ = self._predictor(self._rows(x, self.topology.inputs, "x"))
        return outputs[:, 0].astype(self._parameters.dtype, copy=False)

    def loss_and_gradient(self, x: ArrayLike, y: ArrayLike, loss: str = "squared") -> tuple[float, Array]:
        """The mean loss over the rows, and its gradient by `parameters`: 0 for frozen ones."""
        inputs = self._rows(x, self.topology.inputs, "x")
        targets = self._rows(y, len(self.topology.outputs), "y")
        if len(inputs) != len(targets) or not len(inputs):
            raise DataError(f"x has {len(inputs):,} rows and y has {len(targets):,}. Give both the same, 1 or more.")
        with self._lock:
            workspace = self._workspace(loss, None)
            return workspace.loss_and_gradient(EncodedRows(inputs, targets, np.ones(len(inputs), inputs.dtype)))

    def jacobian(self, x: ArrayLike) -> Array:
        """Rows x outputs x parameters."""
        with self._lock:
            workspace = self._workspace("", ["probe"] * len(self.topology.outputs))
            return workspace.jacobian(self._rows(x, self.topology.inputs, "x"))

    @cached_property
    def _program(self) -> Program:
        return Program(self.topology, self._parameters.dtype)

    @cached_property
    def _predictor(self) -> Predictor:
        outputs = len(self.topology.outputs)
        coding = Coding.identity(self.topology.inputs)
        return Predictor(self._program, self._members, coding, np.ones(outputs), np.zeros(outputs))

    def _workspace(self, loss: str, losses: Sequence[str] | None) -> Workspace:
        """The one kept under the name `loss`. Unless `losses` are given, that option picks each output's loss."""
        if loss not in self._workspaces:
            losses = losses or output_losses(loss, self.topology.output_transfers)
            self._workspaces[loss] = Workspace(self._program, losses, usable_cores(), parameters=self._parameters)
        return self._workspaces[loss]

    def _rows(self, values: ArrayLike, width: int, name: str) -> Array:
        try:
            array = np.ascontiguousarray(values, self._parameters.dtype)
        except (TypeError, ValueError) as error:
            raise DataError(f"{name} must be an array of numbers: {error}") from error
        if array.ndim == 1 and width in (1, len(array)):
            return array.reshape(-1, width)
        if array.ndim == 1 or int(np.prod(array.shape[1:])) != width:
            raise DataError(f"{name} has the shape {array.shape}. Give rows of {width:,} values.")
        return array.reshape(len(array), width)
