"""What every optimizer calls as it trains one restart: the end of an epoch, progress, and the checkpoint."""

import math
import time
from collections.abc import Callable
from dataclasses import replace
from typing import Any

from nnrun.arrays import Array
from nnrun.engine.runtime.workspace import Workspace
from nnrun.events import Epoch, Progress
from nnrun.training.evaluator import Evaluator, Measurement
from nnrun.training.event_bus import EventBus
from nnrun.training.history import log_row, logged_value, truncate_history
from nnrun.training.setup import TrainingSetup
from nnrun.training.state import RestartState, Snapshot
from nnrun.training.stopping import keep_if_best, reason_to_stop

PLOTTED_CORRECT_RATES = 100  # enough for a smooth curve
PLOTTED_ON_FOLDS = 15  # where dozens of restarts pay for the curve of one
CHEAP_WORK = 30_000_000  # multiply-adds: about a millisecond
# The page draws the fit at several epochs, where the inputs are so few and the copies so cheap.
MOST_STAGE_COLUMNS = 2
MOST_STAGE_PARAMETERS = 100_000
UNMEASURED = (None, None)  # in place of a `Measurement`


class DivergedError(Exception):
    """One restart has failed. The message is the diagnosis."""


class TrainingLoop:
    """The optimizer changes `workspace.parameters`, and this keeps `state` in step with them.

    Any call into the workspace may raise `StoppedError`. So each method measures first and changes `state` after,
    which leaves a stopped restart ready to resume.
    """

    def __init__(self, setup: TrainingSetup, state: RestartState, bus: EventBus, threads: int) -> None:
        self.setup = setup
        self.settings = setup.settings
        self.state = state
        self.bus = bus
        self.workspace = Workspace(setup.program, setup.spec.losses, threads, bus.stop_flag)
        self.workspace.parameters[:] = state.latest.parameters
        self.evaluator = Evaluator(setup, self.workspace)
        stop = self.settings.stop
        has_rule = bool(stop.correct_rate or stop.loss is not None or stop.patience)
        self.rules_read_training_rows = has_rule and "validation" not in setup.splits
        self._keeps_stages = (
            len(setup.spec.encoder.inputs.names) <= MOST_STAGE_COLUMNS
            and setup.topology.parameter_count <= MOST_STAGE_PARAMETERS
        )
        points = PLOTTED_ON_FOLDS if self.settings.folds else PLOTTED_CORRECT_RATES
        self._correct_rate_interval = math.ceil(max(self.settings.epochs, 1) / points)
        self._began = time.monotonic() - state.seconds

    @property
    def has_begun(self) -> bool:
        """Whether epoch 0, the state before the first step, is recorded."""
        return self.state.latest.history_rows > 0

    def require_finite_start(self, loss: float) -> None:
        if not math.isfinite(loss):
            raise DivergedError(
                "the loss is not finite before the first step, so no learning rate can help. See that the "
                "data is scaled (no `scale: none`), and that the start `weights` are not too large."
            )

    def correct_rate_if_due(self, epoch: int) -> float | None:
        """That of the training rows, for the plot: now and then, and only where it is cheap."""
        if epoch % self._correct_rate_interval or not self.evaluator.has_correct_rate:
            return None
        is_cheap = len(self.setup.encoded["train"]) * self.setup.topology.work <= CHEAP_WORK
        return self.evaluator.measure("train").correct_rate if is_cheap else None

    def end_epoch(self, epoch: int, step: int, rate: float | None, train: Measurement) -> str:
        """Measure the held-out rows and record the epoch. Returns why training stops here, or ""."""
        splits = self.setup.splits
        validation = self.evaluator.measure("validation") if "validation" in splits else None
        test = self.evaluator.measure("test") if "test" in splits else None

        snapshot = self.state.latest
        snapshot.epoch = epoch
        snapshot.step = step
        snapshot.history_rows += 1
        seconds = time.monotonic() - self._began
        row: tuple[Any, ...] = (epoch, step, seconds, rate, *train, *(validation or UNMEASURED), *(test or UNMEASURED))
        log_row(self.state.history, row)
        if self._keeps_stages and epoch.bit_count() <= 1:  # 0, 1, 2, 4 and so on: a fit changes fastest at first
            self.state.stages[epoch] = self.workspace.parameters.copy()
        if validation:
            keep_if_best(snapshot, validation.loss, self.workspace.parameters)
        stopped = reason_to_stop(self.settings, snapshot, validation or train)
        if self.bus.callbacks:  # a tiny network's epoch is quicker than making an event
            self.bus.emit(Epoch(self.state.restart, *row))
        return stopped

    def end_iteration(self, loss: float) -> str:
        """As `end_epoch`, for a full-batch optimizer: its epoch is one step, and it knows the training loss."""
        epoch = self.state.latest.epoch + 1 if self.has_begun else 0
        if self.rules_read_training_rows and self.settings.stop.correct_rate:
            correct_rate = self.evaluator.measure("train").correct_rate
        else:
            correct_rate = self.correct_rate_if_due(epoch)
        stopped = self.end_epoch(epoch, step=epoch, rate=None, train=Measurement(loss, correct_rate))
        if epoch:
            if self.settings.record == "step":  # a step's loss is the one that it started from
                self.state.step_losses.append(logged_value(self.state.history, "loss", row=-2))
            self.report_progress(loss, rate=None)
        return stopped or self.outside_stop()

    def report_progress(self, loss: float, rate: float | None) -> None:
        if not self.bus.callbacks:
            return
        snapshot = self.state.latest

        def make_event() -> Progress:
            return Progress(
                restart=self.state.restart,
                epoch=snapshot.epoch,
                step=snapshot.step,
                loss=loss,
                learning_rate=rate,
                done=snapshot.step / self.settings.planned_steps,
                parameters=self.workspace.parameters.copy(),
                untrained_model=self.setup.untrained_model,
            )

        self.bus.progress(snapshot.step, make_event)

    def outside_stop(self) -> str:
        """`interrupted` after a signal or a monitor's request, `seconds` past the deadline, and else ""."""
        if self.bus.stop_flag:
            return "interrupted"
        return "seconds" if time.monotonic() > self.bus.deadline else ""

    def snapshot(self, moments: dict[str, Array], scalars: dict[str, float]) -> Snapshot:
        """The present moment, with copies of the optimizer's own arrays and numbers."""
        self.state.seconds = time.monotonic() - self._began
        return replace(
            self.state.latest,
            parameters=self.workspace.parameters.copy(),
            moments={name: values.copy() for name, values in moments.items()},
            scalars=dict(scalars),
        )

    def offer_checkpoint(self, make_snapshot: Callable[[], Snapshot]) -> None:
        """Hand this restart's state to the checkpoint, if it is time."""

        def make_state() -> RestartState:
            snapshot = make_snapshot()  # first, since it brings the state's seconds up to date
            return replace(self.state.copy(), latest=snapshot)

        self.bus.offer_state(self.state.restart, make_state)

    def roll_back(self, snapshot: Snapshot) -> None:
        self.state.latest = replace(snapshot)
        self.workspace.parameters[:] = snapshot.parameters
        truncate_history(self.state.history, snapshot.history_rows)
        del self.state.step_losses[snapshot.step :]
