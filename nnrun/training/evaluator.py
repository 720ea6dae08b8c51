"""Measures the parameters of a workspace on whole splits, while training goes on."""

from typing import NamedTuple

import numpy as np

from nnrun.arrays import Array
from nnrun.engine.runtime.workspace import Workspace
from nnrun.training.setup import TrainingSetup


class Measurement(NamedTuple):
    loss: float  # the weighted mean over the rows, without the L2 penalty
    correct_rate: float | None = None  # None where it is not defined, or was not measured


class Evaluator:
    def __init__(self, setup: TrainingSetup, workspace: Workspace) -> None:
        self._setup = setup
        self._workspace = workspace
        self._encoder = setup.spec.encoder
        self.has_correct_rate = setup.settings.tolerance is not None or any(self._encoder.output_is_class)

    def loss(self, split: str) -> float:
        return self._workspace.measure(self._setup.encoded[split])[0]

    def loss_and_outputs(self, split: str) -> tuple[float, Array]:
        """The outputs are rows x output neurons: numbers in the file's units, and scores for classes."""
        loss, values = self._workspace.measure(self._setup.encoded[split])
        by_column = values.astype(np.float64, order="F")  # NumPy is slow along short rows
        return loss, self._encoder.from_neurons(by_column)

    def measure(self, split: str) -> Measurement:
        if not self.has_correct_rate:
            return Measurement(self.loss(split))
        loss, outputs = self.loss_and_outputs(split)
        correct = self._encoder.correct(outputs, self._setup.splits[split].truth, self._setup.settings.tolerance)
        assert correct is not None
        return Measurement(loss, int(correct.sum()) / len(correct))


def constant_loss(setup: TrainingSetup, split: str, rows: Array | slice = slice(None)) -> float:
    """The loss on these rows of always answering their targets' mean."""
    encoded = setup.encoded[split]
    weights = encoded.weights[rows] + 1e-12  # a sample of rows may have no weight at all
    mean = np.average(encoded.targets[rows], axis=0, weights=weights)
    outputs = np.tile(setup.spec.encoder.from_neurons(mean), (len(weights), 1))
    losses = setup.untrained_model.row_losses(outputs, setup.splits[split].truth[rows])
    return float(np.average(losses, weights=weights))
