"""Tells a run that too high a rate has ruined from one that is noisy, or has little to learn."""

import math
from collections.abc import Callable, Iterator
from functools import cache, cached_property
from typing import NamedTuple

import numpy as np

from nnrun.arrays import Array
from nnrun.engine.runtime.workspace import Workspace
from nnrun.formulas.transfers import TRANSFERS
from nnrun.training.setup import TrainingSetup

PROBE_ROWS = 1024
# As multiples of the worse of two losses, that of the start values and that of a constant answer:
BLOWN_UP = 50
FAR_WORSE = 4  # if it lasts
# As multiples of the loss of a constant answer:
NOT_LEARNING = 0.5
HARMFUL = 1.3
STUCK_SHARE = 0.85
THROWN = 30  # a layer whose sums grow so many times in LASTING_STEPS steps did not drift there
LASTING_STEPS = 100
FLAT = 1e-3


class Figures(NamedTuple):
    """What the watch remembers from one look to the next."""

    inspected_at: float = 0
    worse_streak: float = 0
    stuck_streak: float = 0


class _LayerState(NamedTuple):
    stuck: float  # the share of its values that lie where the transfer function is flat
    size: float  # of its typical sum


class DivergenceMonitor:
    """Judges on a fixed sample of the training rows, since one batch's loss can be anything.

    `learnable` says what share of a constant answer's loss a more careful run can remove, on rows new to it.
    """

    def __init__(
        self,
        setup: TrainingSetup,
        workspace: Workspace,
        restart: int,
        learnable: Callable[[], float],
        rate_is_high: Callable[[], bool],
    ) -> None:
        self._problem, self._workspace, self._restart = setup, workspace, restart
        self._learnable, self._rate_is_high = cache(learnable), rate_is_high
        train = setup.encoded["train"]
        self._rows = np.random.default_rng(0).choice(len(train), min(len(train), PROBE_ROWS), replace=False)
        self._probe = train.take(self._rows)
        self._tile = self._probe.take(slice(min(32, setup.program.tile_rows)))
        self.constant_loss = constant_loss(setup, "train", self._rows)

    def examine(self, step: int, recent: float, start_loss: float, last: bool, before: Figures) -> tuple[str, Figures]:
        """What has gone wrong, if anything. `recent` is the mean loss of the steps since the last look."""
        if not math.isfinite(recent):
            return "the loss is no longer finite", before
        normal = max(self.constant_loss, start_loss)
        # A run with little to learn stays above this loss for good, so it is inspected ever more rarely.
        due = recent > NOT_LEARNING * self.constant_loss and step >= 1.5 * before.inspected_at + 8
        if not (due or last or recent > BLOWN_UP * normal):
            return "", before
        loss, normal_here = self._workspace.measure(self._probe)[0], max(self.constant_loss, self._start[0], 1e-30)
        worse_streak = before.worse_streak + 1 if loss > FAR_WORSE * normal_here and recent > FAR_WORSE * normal else 0
        if not loss < BLOWN_UP * normal_here or worse_streak > 2:
            return "the loss blew up", before
        stuck = list(self._stuck_layers(step)) if loss > NOT_LEARNING * self.constant_loss else []
        lasting = before.stuck_streak and (step >= LASTING_STEPS or last)
        harmful = min(loss, recent) > HARMFUL * self.constant_loss
        for title, thrown in stuck:
            # With nothing to learn, a network falls silent at any rate. So a milder case needs a second opinion.
            if thrown or (lasting and self._is_avoidable(loss, harmful)):
                return f"{title} died or saturated", before
        return "", Figures(step, worse_streak, before.stuck_streak + 1 if stuck else 0)

    def _is_avoidable(self, loss: float, harmful: bool) -> bool:
        if not self._rate_is_high():
            return False
        return harmful or self._learnable() > max(0.1, 2 * (1 - loss / (self.constant_loss or 1)))

    @cached_property
    def _start(self) -> tuple[float, list[_LayerState]]:
        parameters = self._workspace.parameters
        now = parameters.copy()
        parameters[:] = self._problem.start_values(self._restart - 1)
        try:
            return self._workspace.measure(self._probe)[0], list(self._layers())
        finally:
            parameters[:] = now

    def _stuck_layers(self, step: int) -> Iterator[tuple[str, bool]]:
        """Each layer that training has silenced, and whether it was thrown far."""
        for layer, start, now in zip(self._problem.topology.layers, self._start[1], self._layers(), strict=True):
            thrown = now.size > THROWN * max(start.size, 0.5) * max(step / LASTING_STEPS, 1)
            if now.stuck >= STUCK_SHARE and (thrown or now.stuck > start.stuck + 0.2):
                yield layer.title, thrown

    def _layers(self) -> Iterator[_LayerState]:
        topology, workspace = self._problem.topology, self._workspace
        workspace.measure(self._tile)
        sums, values = workspace.last_tile("sums"), workspace.last_tile("values")
        for layer in topology.layers:
            blocks = topology.blocks_of(layer)
            flat = np.vstack([_is_flat(block.transfer, sums[block.span], values[block.span]) for block in blocks])
            stuck = flat.mean()
            if layer is topology.layers[-1]:
                stuck = self._stuck_error(flat[layer.neurons - blocks[0].first], values[layer.neurons])
            yield _LayerState(float(stuck), float(np.median(np.abs(sums[blocks[0].first : blocks[-1].span.stop]))))

    def _stuck_error(self, flat: Array, outputs: Array) -> float:
        """The share of the error that lies in flat outputs. One that is flat at its target is as it should be."""
        if any("entropy" in loss for loss in self._problem.spec.losses):  # which pulls any output back
            return 0.0
        errors = (outputs - self._tile.targets[: outputs.shape[1]].T) ** 2
        return float(errors[flat].sum() / (errors.sum() or 1))


def constant_loss(setup: TrainingSetup, split: str, rows: Array | slice) -> float:
    """The loss on these rows of always answering their targets' mean."""
    encoded, encoder = setup.encoded[split], setup.spec.encoder
    weights = encoded.weights[rows] + 1e-12
    mean = np.average(encoded.targets[rows], axis=0, weights=weights)
    outputs = np.tile(mean * encoder.output_scale + encoder.output_offset, (len(weights), 1))
    return float(np.average(setup.blank_model.row_losses(outputs, setup.splits[split].truth[rows]), weights=weights))


def _is_flat(name: str, sums: Array, values: Array) -> Array:
    transfer = TRANSFERS[name]
    flat: Array = (values <= transfer.low + FLAT) | (values >= transfer.high - FLAT)
    if math.isinf(transfer.high):  # the rectifiers' kin are nearly flat far below 0
        flat |= (sums < 0) & (np.abs(values) < 0.02 * np.abs(sums))
    return flat
