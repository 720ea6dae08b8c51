"""Runs any optimizer that takes steps on batches, and recovers from too high a learning rate.

The kernel takes a *stretch* of steps at a time. Between stretches, the divergence monitor checks the loss.
"""

import math
from dataclasses import replace

from nnrun.errors import counted
from nnrun.events import Recovery
from nnrun.training.batches import BatchRunner
from nnrun.training.divergence import DivergenceMonitor, DivergenceState
from nnrun.training.evaluator import Measurement
from nnrun.training.loop import DivergedError, TrainingLoop
from nnrun.training.state import Snapshot

RATE_CUT = 0.3
STRETCH_WORK = 400_000_000  # multiply-adds: about 10 ms, beside which a check costs nothing
LEAST_STRETCH, MOST_STRETCH = 16, 4096  # steps; the first stretches double from the least
SETTLED_STEPS = 1000  # what goes wrong sooner is done again from the start
GOOD_FALL = 0.8  # the loss falls by this factor from one snapshot worth going back to, to the next
MOST_UNASKED_STEP_LOSSES = 2_000_000  # a run of one pass has no other curve to draw; this is 16 MB
LOSS_SUMS = ("epoch_loss", "stretch_loss")


class GradientDescent:
    def __init__(self, loop: TrainingLoop) -> None:
        self.loop = loop
        self.settings = loop.settings
        self.state = loop.state
        self.runner = BatchRunner(loop.setup, loop.workspace, loop.state.restart)
        self.stepper = self.runner.stepper
        self.monitor = DivergenceMonitor(loop.setup, loop.workspace, loop.state.restart)
        self.longest_stretch = min(max(STRETCH_WORK // self.stepper.step_work, LEAST_STRETCH), MOST_STRETCH)
        is_one_pass = self.settings.epochs == 1 and self.settings.steps_per_epoch <= MOST_UNASKED_STEP_LOSSES
        self.keeps_step_losses = self.settings.record == "step" or is_one_pass
        self.last_loss_is_apart = False
        self._restore(self.state.latest)

    def snapshot(self) -> Snapshot:
        scalars = {
            "looked_at": self.checked_at,
            "good_loss": self.good_loss,
            "start_loss": self.start_loss,
            "last_loss_is_apart": int(self.last_loss_is_apart),
            **self.divergence._asdict(),
            **{name: self.stepper.loss_sum(name) for name in LOSS_SUMS},
        }
        return self.loop.snapshot(self.stepper.moments, scalars)

    def _restore(self, snapshot: Snapshot) -> None:
        scalars = snapshot.scalars
        for name, values in self.stepper.moments.items():
            values[:] = snapshot.moments.get(name, 0)
        self.stepper.set_loss_sums(**{name: scalars.get(name, 0.0) for name in LOSS_SUMS})
        self.checked_at = int(scalars.get("looked_at", snapshot.step))
        self.good_loss = scalars.get("good_loss", self.monitor.constant_loss)
        self.start_loss = scalars.get("start_loss", 0.0)
        self.divergence = DivergenceState(*(scalars.get(name, 0) for name in DivergenceState._fields))
        recoveries = self.state.recoveries
        self.runner.seek(snapshot.step, recoveries[-1].new_rate if recoveries else self.settings.learning_rate)

    def run(self) -> str:
        stopped = ""
        while not stopped:
            stopped = self._advance() if self.loop.has_begun else self._begin()
        return stopped

    def _begin(self) -> str:
        start = self.loop.evaluator.measure("train")
        self.start_loss = start.loss
        self.loop.require_finite_start(start.loss)
        return self.loop.end_epoch(epoch=0, step=0, rate=self.runner.rate, train=start)

    def _advance(self) -> str:
        """Take steps up to the end of the stretch, or to the next step at which a callback wants an event."""
        now = self.state.latest
        epoch_end = (now.epoch + 1) * self.settings.steps_per_epoch
        stretch = min(max(self.checked_at, LEAST_STRETCH), self.longest_stretch)
        stretch_end = min(self.checked_at + stretch, epoch_end)
        if now.step < stretch_end:
            self._take_steps(until=int(min(stretch_end, self.loop.bus.next_pause(now.step))))
        stopped = self.loop.outside_stop()
        if stopped == "seconds" or (now.step == stretch_end and not stopped):
            stopped = self._end_stretch(ends_epoch=now.step == epoch_end, is_out_of_time=stopped == "seconds")
        self.loop.offer_checkpoint(self.snapshot)
        return stopped

    def _take_steps(self, until: int) -> None:
        now = self.state.latest
        losses = self.runner.run(now.step, until)
        now.step += len(losses)
        if self.keeps_step_losses:
            self.state.step_losses.frombytes(losses.tobytes())
        if len(losses):
            self.loop.report_progress(losses.item(-1), self.runner.rate_at(now.step - 1))

    def _end_stretch(self, ends_epoch: bool, is_out_of_time: bool) -> str:
        """Recover if need be; else close the stretch, and the epoch if it ends here.

        All that can be stopped comes before anything is changed, so that a resumed run checks again.
        """
        now = self.state.latest
        is_last = is_out_of_time or (ends_epoch and now.epoch + 1 >= self.settings.epochs)
        train = self._training_measurement(ends_epoch, is_last)
        recent_loss = self.stepper.loss_sum("stretch_loss") / max(now.step - self.checked_at, 1)
        verdict = self.monitor.check(
            self.divergence,
            step=now.step,
            rate=self.runner.rate,
            recent_loss=recent_loss if math.isfinite(train.loss) else math.nan,
            start_loss=self.start_loss,
            is_last=is_last,
        )
        if verdict.trouble:
            self._recover(verdict.trouble)
            return ""

        stopped = ""
        if ends_epoch or is_out_of_time:
            stopped = self.loop.end_epoch(now.epoch + 1, now.step, self.runner.rate_at(now.step - 1), train)
            self.stepper.set_loss_sums(epoch_loss=0.0)
            self.last_loss_is_apart = is_last and not self.loop.rules_read_training_rows
        self.stepper.set_loss_sums(stretch_loss=0.0)
        self.divergence = verdict.state
        self.checked_at = now.step
        if now.step >= SETTLED_STEPS and recent_loss < GOOD_FALL * self.good_loss and not is_last:
            self.good_loss = recent_loss
            self.state.last_good = self.snapshot()
        met_a_rule = ends_epoch and stopped
        return "seconds" if is_out_of_time and not met_a_rule else stopped

    def _training_measurement(self, ends_epoch: bool, is_last: bool) -> Measurement:
        """Of all training rows where it matters; else the mean of the epoch's batches, which costs nothing."""
        if is_last or (ends_epoch and self.loop.rules_read_training_rows):
            return self.loop.evaluator.measure("train")
        loss = self.stepper.loss_sum("epoch_loss") / self.settings.steps_per_epoch
        return Measurement(loss, self.loop.correct_rate_if_due(self.state.latest.epoch + 1) if ends_epoch else None)

    def _recover(self, reason: str) -> None:
        """Go back to the last good snapshot, or to the start, at a lower rate."""
        state, rate = self.state, self.runner.rate
        cuts = len(state.recoveries)
        if cuts >= self.settings.recoveries:
            tried = f", after {counted(cuts, 'cut')} from {self.settings.learning_rate:.3g}" if cuts else ""
            raise DivergedError(
                f"{reason} by step {state.latest.step:,}, at a learning rate of {rate:.3g}{tried}. Use a far lower "
                "`learning_rate`, or leave it out; and see that the data is scaled and holds no huge values."
            )
        event = Recovery(
            restart=state.restart,
            epoch=state.latest.epoch,
            step=state.latest.step,
            attempt=cuts + 1,
            reason=reason,
            old_rate=rate,
            new_rate=rate * RATE_CUT,
        )
        state.recoveries.append(event)
        if state.last_good:
            earlier = replace(
                state.last_good, moments={"square": state.last_good.moments["square"]}
            )  # with no momentum
        else:
            earlier = Snapshot(self.loop.setup.start_values(state.restart - 1))
        state.last_good = None  # if trouble comes back before a better snapshot does, this one was not so good
        self.loop.roll_back(earlier)
        self._restore(earlier)
        self.loop.bus.emit(event)
