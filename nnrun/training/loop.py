"""What all optimizers share: the history, the stopping rules and the best parameters of one restart."""

import math
import time
from collections.abc import Callable
from dataclasses import replace

import numpy as np

from nnrun.arrays import Array
from nnrun.engine.runtime.workspace import Workspace
from nnrun.events import Epoch, Progress
from nnrun.training.event_bus import EventBus
from nnrun.training.setup import TrainingSetup
from nnrun.training.state import HISTORY_COLUMNS, RestartState, Snapshot, log_epoch

PLOTTED_POINTS = 100
CHEAP_WORK = 30_000_000  # multiply-adds


class DivergedError(Exception):
    """One restart has failed. The message is the diagnosis."""


class TrainingLoop:
    def __init__(self, setup: TrainingSetup, state: RestartState, bus: EventBus, threads: int) -> None:
        self.setup, self.settings, self.state, self.bus = setup, setup.settings, state, bus
        self.workspace = Workspace(setup.program, setup.spec.losses, threads, bus.stop_flag)
        self.workspace.parameters[:] = state.point.parameters
        self.train = setup.encoded["train"]
        self._held_out = [name for name in ("validation", "test") if name in setup.splits]
        stop = self.settings.stop
        has_rule = stop.correct_rate or stop.loss is not None or stop.patience
        self.judges_training_rows = bool(has_rule) and "validation" not in setup.splits
        self._counts_correct = self.settings.tolerance is not None or any(setup.spec.encoder.output_is_class)
        self._began = time.monotonic() - state.seconds

    def outputs(self, split: str) -> tuple[float, Array]:
        """The loss, and the outputs as numbers and scores."""
        loss, values = self.workspace.measure(self.setup.encoded[split])
        encoder = self.setup.spec.encoder
        outputs = values.astype(np.float64, order="F")  # by column, since NumPy is slow along short rows
        outputs *= encoder.output_scale
        outputs += encoder.output_offset
        return loss, outputs

    def measure(self, split: str) -> tuple[float, float | None]:
        """The loss and the correct rate."""
        if not self._counts_correct:
            return self.workspace.measure(self.setup.encoded[split])[0], None
        loss, outputs = self.outputs(split)
        correct = self.setup.spec.encoder.correct(outputs, self.setup.splits[split].truth, self.settings.tolerance)
        return loss, None if correct is None else int(correct.sum()) / len(correct)

    def correct_rate_if_due(self, epoch: int) -> float | None:
        """The training rows' correct rate, for the plot: now and then, and only where it is cheap."""
        due = epoch % math.ceil(max(self.settings.epochs, 1) / PLOTTED_POINTS) == 0
        cheap = len(self.train) * self.setup.topology.work <= CHEAP_WORK
        return self.measure("train")[1] if due and cheap and self._counts_correct else None

    def end_epoch(self, epoch: int, rate: float | None, loss: float, correct: float | None = None) -> str:
        """Record an epoch, and return why training stops there, if it does."""
        held_out = {name: self.measure(name) for name in self._held_out}  # first: a halt here must change nothing
        validation, test = held_out.get("validation"), held_out.get("test", (None, None))
        state, point = self.state, self.state.point
        point.epoch, point.history_rows = epoch, point.history_rows + 1
        seconds = time.monotonic() - self._began
        event = Epoch(
            state.restart,
            epoch,
            point.step,
            seconds,
            rate,
            loss,
            correct,
            *(validation or (None, None)),
            *test,
        )
        log_epoch(state.history, event)
        if validation and validation[0] < point.best_loss:
            point.best, point.best_loss, point.best_epoch = (
                self.workspace.parameters.copy(),
                validation[0],
                epoch,
            )
        stopped = self._rule_met(point, *(validation or (loss, correct)))
        if stopped in ("correct_rate", "loss"):
            point.best = None
        self.bus.emit(event)
        return stopped

    def _rule_met(self, point: Snapshot, loss: float, correct: float | None) -> str:
        stop = self.settings.stop
        if stop.correct_rate and correct is not None and correct >= stop.correct_rate:
            return "correct_rate"
        if stop.loss is not None and loss <= stop.loss:
            return "loss"
        if loss < point.mark_loss * (1 - stop.improvement):
            point.mark_loss, point.mark_epoch = loss, point.epoch
        if stop.patience and point.epoch - point.mark_epoch >= stop.patience:
            return "patience"
        return "epochs" if point.epoch >= self.settings.epochs else ""

    def end_iteration(self, loss: float) -> str:
        """For an optimizer whose epoch is one step, and which knows the training loss."""
        point = self.state.point
        epoch, step = point.epoch + bool(point.history_rows), point.step
        judged = self.judges_training_rows and self.settings.stop.correct_rate
        correct = self.measure("train")[1] if judged else self.correct_rate_if_due(epoch)
        point.step = epoch
        try:
            stopped = self.end_epoch(epoch, None, loss, correct)
        except BaseException:
            point.step = step
            raise
        if epoch:
            if self.settings.record == "step":
                self.state.step_losses.append(
                    self.state.history[-2 * len(HISTORY_COLUMNS) + HISTORY_COLUMNS.index("loss")]
                )
            self.report_progress(loss, None)
        return stopped or self.told_to_stop()

    def report_progress(self, loss: float, rate: float | None) -> None:
        point = self.state.point

        def event() -> Progress:
            done = point.step / max(self.settings.epochs * self.settings.steps_per_epoch, 1)
            parameters = self.workspace.parameters.copy()
            return Progress(
                self.state.restart,
                point.epoch,
                point.step,
                loss,
                rate,
                done,
                parameters,
                self.setup.topology,
            )

        self.bus.progress(point.step, event)

    def told_to_stop(self) -> str:
        return "interrupted" if self.bus.stop_flag else "seconds" if time.monotonic() > self.bus.deadline else ""

    def require_finite_start(self, loss: float) -> None:
        if not math.isfinite(loss):
            raise DivergedError(
                "the loss is not finite before the first step, so no learning rate can help. See that the "
                "data is scaled (no `scale: none`), and that the start `weights` are not too large."
            )

    def point(self, moments: dict[str, Array], figures: dict[str, float]) -> Snapshot:
        """The present moment, with the optimizer's own arrays and numbers."""
        self.state.seconds = time.monotonic() - self._began
        moments = {name: values.copy() for name, values in moments.items()}
        return replace(self.state.point, parameters=self.workspace.parameters.copy(), moments=moments, figures=figures)

    def offer_state(self, point_now: Callable[[], Snapshot]) -> None:
        """Let the checkpoint take this restart's state, if it is time."""

        def state_now() -> RestartState:
            point = point_now()  # first, since it brings the state's seconds up to date
            return replace(self.state.copy(), point=point)

        self.bus.offer_state(self.state.restart, state_now)

    def go_back(self, point: Snapshot) -> None:
        self.state.point = replace(point)
        self.workspace.parameters[:] = point.parameters
        del self.state.history[point.history_rows * len(HISTORY_COLUMNS) :]
        del self.state.step_losses[point.step :]
