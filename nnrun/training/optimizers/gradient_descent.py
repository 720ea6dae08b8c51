"""Runs SGD, Adam and RMSProp, and recovers from too high a rate."""

import math
from dataclasses import replace

import numpy as np

from nnrun.engine.runtime.threads import StoppedError
from nnrun.engine.runtime.workspace import Workspace
from nnrun.errors import counted
from nnrun.events import Recovery
from nnrun.training import costs
from nnrun.training.batches import BatchRunner
from nnrun.training.defaults import learning_rate
from nnrun.training.divergence import DivergenceMonitor, Figures, constant_loss
from nnrun.training.loop import DivergedError, TrainingLoop
from nnrun.training.state import Snapshot

RATE_CUT = 0.3
STRETCH_WORK = 400_000_000  # multiply-adds between looks at the loss
LEAST_STRETCH, MOST_STRETCH = 16, 4096  # steps; the first stretches double from the least
SETTLED_STEPS = 1000  # what goes wrong sooner is done again from the start
GOOD_FALL = 0.8  # the loss falls by this factor from one point worth going back to, to the next
MOST_UNASKED_STEP_LOSSES = 2_000_000
CAREFUL_RATE, CAREFUL_BATCH, CAREFUL_STEPS = 0.003, 32, 1000
CAREFUL_BUDGET = 1.0  # in the seconds of `costs`
CAREFUL_ROWS = 4096
_SUMS = ("epoch_loss", "stretch_loss")


def _learnable_share(loop: TrainingLoop) -> float:
    """How much of a constant answer's loss a short, careful run removes, on rows that it does not train on."""
    setup, train = loop.setup, loop.setup.splits["train"]
    rows = np.random.default_rng(0).permutation(len(train.raw))[:CAREFUL_ROWS]
    held, own = np.split(rows, [len(rows) // 3]) if len(rows) >= 30 else (rows, rows)
    steps = min(math.ceil(CAREFUL_BUDGET / costs.step_cost(setup.topology, CAREFUL_BATCH)), CAREFUL_STEPS)
    settings = replace(
        setup.settings, optimizer="adam", learning_rate=CAREFUL_RATE, schedule="linear", epochs=1,
        steps_per_epoch=steps, batch=min(CAREFUL_BATCH, len(own)), sampling="shuffle",
    )  # fmt: skip
    trial = replace(setup, settings=settings, splits={"train": train.take(own), "judge": train.take(held)})
    workspace = Workspace(setup.program, setup.spec.losses, 1, loop.bus.stop_flag)
    workspace.parameters[:] = setup.start_values(loop.state.restart - 1)
    stepper, step = BatchRunner(trial, workspace, loop.state.restart), 0
    stepper.seek(0, settings.learning_rate)
    while step < settings.steps_per_epoch:
        step += len(stepper.run(step, settings.steps_per_epoch))
        if workspace.stop_flag:
            raise StoppedError
    return 1 - workspace.measure(trial.encoded["judge"])[0] / (constant_loss(trial, "judge", slice(None)) or 1)


class GradientDescent:
    def __init__(self, loop: TrainingLoop) -> None:
        self.loop, self.settings, self.state = loop, loop.settings, loop.state
        setup, settings, restart = loop.setup, loop.settings, loop.state.restart
        self.stepper = BatchRunner(setup, loop.workspace, restart)
        self.job = self.stepper.stepper
        self.health = DivergenceMonitor(
            setup, loop.workspace, restart, lambda: _learnable_share(loop), self._rate_is_high
        )
        self.stretch = min(max(STRETCH_WORK // self.job.step_work, LEAST_STRETCH), MOST_STRETCH)
        one_pass = settings.epochs == 1 and settings.steps_per_epoch <= MOST_UNASKED_STEP_LOSSES
        self.keeps_steps = settings.record == "step" or one_pass
        self._restore(self.state.point)

    def _rate_is_high(self) -> bool:
        """A rate as low as nnrun would choose is not to blame, and more cuts would only harm."""
        return self.stepper.rate > learning_rate(
            self.loop.setup.topology, self.settings.optimizer, self.settings.momentum
        )

    def _restore(self, point: Snapshot) -> None:
        figures, recoveries = point.figures, self.state.recoveries
        for name, values in self.job.moments.items():
            values[:] = point.moments.get(name, 0)
        self.job.set_loss_sums(**{name: figures.get(name, 0.0) for name in _SUMS})
        self.looked_at = int(figures.get("looked_at", point.step))
        self.good_loss = figures.get("good_loss", self.health.constant_loss)
        self.start_loss = figures.get("start_loss", 0.0)
        self.watch = Figures(*(figures.get(name, 0) for name in Figures._fields))
        self.stepper.seek(point.step, recoveries[-1].new_rate if recoveries else self.settings.learning_rate)

    def point(self) -> Snapshot:
        figures = {"looked_at": self.looked_at, "good_loss": self.good_loss, "start_loss": self.start_loss}
        figures |= self.watch._asdict() | {name: self.job.loss_sum(name) for name in _SUMS}
        return self.loop.point(self.job.moments, figures)

    def run(self) -> str:
        loop, stopped = self.loop, ""
        while not stopped:
            point = self.state.point
            if not point.history_rows:
                self.start_loss, correct = loop.measure("train")
                loop.require_finite_start(self.start_loss)
                stopped = loop.end_epoch(0, self.stepper.rate, self.start_loss, correct)
                continue
            epoch_end = (point.epoch + 1) * self.settings.steps_per_epoch
            look_at = min(epoch_end, self.looked_at + min(self.stretch, max(self.looked_at, LEAST_STRETCH)))
            if point.step < look_at:
                self._take_steps(point, look_at)
            stopped = loop.told_to_stop()
            if stopped == "seconds" or (point.step == look_at and not stopped):
                stopped = self._look(point, point.step == epoch_end, out_of_time=bool(stopped))
            loop.offer_state(self.point)
        return stopped

    def _take_steps(self, point: Snapshot, until: int) -> None:
        losses = self.stepper.run(point.step, int(min(until, self.loop.bus.next_pause(point.step))))
        point.step += len(losses)
        if self.keeps_steps:
            self.state.step_losses.frombytes(losses.tobytes())
        if len(losses):
            self.loop.report_progress(losses.item(-1), self.stepper.rate_at(point.step - 1))

    def _look(self, point: Snapshot, ends_epoch: bool, out_of_time: bool) -> str:
        """Recover if need be; else close the stretch, and the epoch if it ends here.

        Whatever can be halted comes before anything is changed, so that a resumed run looks again.
        """
        loop, settings = self.loop, self.settings
        recent = self.job.loss_sum("stretch_loss") / max(point.step - self.looked_at, 1)
        last = out_of_time or (ends_epoch and point.epoch + 1 >= settings.epochs)
        if last or (ends_epoch and loop.judges_training_rows):
            loss, correct = loop.measure("train")
        else:
            loss = self.job.loss_sum("epoch_loss") / settings.steps_per_epoch
            correct = loop.correct_rate_if_due(point.epoch + 1) if ends_epoch else None
        recent = recent if math.isfinite(loss) else math.nan
        trouble, watch = self.health.examine(point.step, recent, self.start_loss, last, self.watch)
        if trouble:
            self._recover(trouble)
            return ""
        stopped = ""
        if ends_epoch or out_of_time:
            stopped = loop.end_epoch(point.epoch + 1, self.stepper.rate_at(point.step - 1), loss, correct)
            self.job.set_loss_sums(epoch_loss=0.0)
        self.job.set_loss_sums(stretch_loss=0.0)
        self.watch, self.looked_at = watch, point.step
        if point.step >= SETTLED_STEPS and recent < GOOD_FALL * self.good_loss and not last:
            self.good_loss = recent
            self.state.good = self.point()
        return "seconds" if out_of_time and not (ends_epoch and stopped) else stopped

    def _recover(self, reason: str) -> None:
        state, point, rate = self.state, self.state.point, self.stepper.rate
        tries = len(state.recoveries)
        if tries >= self.settings.recoveries:
            cuts = f", after {counted(tries, 'cut')} from {self.settings.learning_rate:.3g}" if tries else ""
            raise DivergedError(
                f"{reason} by step {point.step:,}, at a learning rate of {rate:.3g}{cuts}. Use a far lower "
                "`learning_rate`, or leave it out; and see that the data is scaled and holds no huge values."
            )
        event = Recovery(state.restart, point.epoch, point.step, tries + 1, reason, rate, rate * RATE_CUT)
        state.recoveries.append(event)
        if state.good:
            back = replace(state.good, moments={"square": state.good.moments["square"]})  # with no momentum
        else:
            back = Snapshot(self.loop.setup.start_values(state.restart - 1))
        state.good = None  # if trouble comes back before a better point does, this one was not so good
        self.loop.go_back(back)
        self._restore(back)
        self.loop.bus.emit(event)
