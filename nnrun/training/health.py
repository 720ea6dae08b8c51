"""Tells a run that too high a rate has ruined from one that is noisy, or has little to learn."""

import math
from functools import cached_property

import numpy as np

from nnrun.engine.transfers import TRANSFERS
from nnrun.network.blocks import Array, Layer
from nnrun.network.workspace import Workspace
from nnrun.training.problem import Problem

PROBE_ROWS = 1024
BLOWN_UP = 50  # times the loss of both the start values and a constant answer
FAR_WORSE = 4  # times the same, on two inspections running
NOT_LEARNING = 0.5  # times the loss of a constant answer
STUCK_SHARE = 0.9
GROWTH = 4  # of a layer's sums. A layer that falls silent without it was not thrown there.
FLAT = 1e-3


class Health:
    """Judges on a fixed sample of the training rows, since one batch's loss can be anything."""

    def __init__(self, problem: Problem, workspace: Workspace, restart: int) -> None:
        self._problem, self._workspace, self._restart = problem, workspace, restart
        train = problem.examples["train"]
        spaced = np.linspace(0, len(train) - 1, min(len(train), PROBE_ROWS)).astype(np.int64)
        self._rows = np.random.default_rng(0).permutation(spaced)
        self._probe = train.take(self._rows)
        self._tile = self._probe.take(slice(32))

    @cached_property
    def constant_loss(self) -> float:
        """Of always answering the targets' mean."""
        problem, encoder = self._problem, self._problem.design.encoder
        mean = np.average(self._probe.targets, axis=0, weights=self._probe.weights + 1e-12)
        outputs = np.tile(mean * encoder.output_scale + encoder.output_offset, (len(self._rows), 1))
        model = problem.blank_model
        return float(
            np.mean(model.row_losses(outputs, problem.splits["train"].truth[self._rows]) * self._probe.weights)
        )

    @cached_property
    def _start(self) -> tuple[float, list[tuple[float, float]]]:
        parameters = self._workspace.parameters
        now = parameters.copy()
        parameters[:] = self._problem.start_values(self._restart)
        try:
            return self._workspace.measure(self._probe)[0], self._layers()
        finally:
            parameters[:] = now

    def excess(self) -> float:
        """The loss now, over the worse of the start values' and a constant answer's."""
        loss = self._workspace.measure(self._probe)[0]
        return loss / max(self._start[0], self.constant_loss, 1e-30) if math.isfinite(loss) else math.inf

    def stuck_layer(self) -> Layer | None:
        if self._workspace.measure(self._probe)[0] < NOT_LEARNING * self.constant_loss:
            return None
        layers = zip(self._problem.topology.layers, self._layers(), self._start[1], strict=True)
        for layer, (stuck, size), (_, size_before) in layers:
            if stuck >= STUCK_SHARE and size > GROWTH * max(size_before, 0.5):
                return layer
        return None

    def _layers(self) -> list[tuple[float, float]]:
        """For each layer: the share of its values that lie where its transfer is flat, and its typical sum."""
        topology, workspace = self._problem.topology, self._workspace
        workspace.measure(self._tile)
        sums, values = workspace.last_tile("sums"), workspace.last_tile("values")
        # Cross-entropy pulls a saturated output back.
        exempt = topology.layers[-1] if any("entropy" in loss for loss in self._problem.design.losses) else None
        found = []
        for layer in topology.layers:
            blocks = topology.blocks_of(layer)
            span = slice(blocks[0].first, blocks[-1].span.stop)
            stuck = sum(_flat(block.transfer, sums[block.span], values[block.span]) for block in blocks)
            found.append((0 if layer is exempt else stuck / sums[span].size, float(np.median(np.abs(sums[span])))))
        return found


def _flat(transfer: str, sums: Array, values: Array) -> int:
    low, high = TRANSFERS[transfer].low, TRANSFERS[transfer].high
    if math.isinf(low) and TRANSFERS[transfer].slope is None:
        return 0
    if math.isinf(high):  # the rectifiers and their kin: flat, or nearly, far below 0
        return int(((sums < 0) & (np.abs(values) < 0.02 * np.abs(sums)) | (values <= low + FLAT)).sum())
    return int(((values <= low + FLAT) | (values >= high - FLAT)).sum())
