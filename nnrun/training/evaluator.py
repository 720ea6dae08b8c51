"""Measures the parameters of a workspace on whole splits, while training goes on."""

from typing import NamedTuple

import numpy as np

from nnrun.arrays import row_pieces
from nnrun.engine.runtime.workspace import Workspace
from nnrun.scoring.metrics import OutputsOf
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

    def loss_and_outputs(self, split: str) -> tuple[float, OutputsOf]:
        """The outputs are numbers in the file's units, and scores for classes. They hold until the next call."""
        loss, values = self._workspace.measure(self._setup.encoded[split])
        # NumPy is slow along short rows.
        return loss, lambda rows: self._encoder.from_neurons(values[rows].astype(np.float64, order="F"))

    def measure(self, split: str) -> Measurement:
        if not self.has_correct_rate:
            return Measurement(self.loss(split))
        loss, outputs_of = self.loss_and_outputs(split)
        truth = self._setup.splits[split].truth
        correct_rows = 0
        for piece in row_pieces(len(truth), len(self._encoder.output_is_class)):
            correct = self._encoder.correct(outputs_of(piece), truth[piece], self._setup.settings.tolerance)
            assert correct is not None
            correct_rows += int(np.count_nonzero(correct))
        return Measurement(loss, correct_rows / len(truth))
