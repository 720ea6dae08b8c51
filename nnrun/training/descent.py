"""Runs SGD, Adam and RMSProp, and recovers from too high a rate."""

import math
from dataclasses import replace

import numpy as np

from nnrun.errors import counted
from nnrun.events import Recovery
from nnrun.network.threads import HaltedError
from nnrun.network.workspace import Workspace
from nnrun.training import costs
from nnrun.training.course import Course, DivergedError
from nnrun.training.defaults import learning_rate
from nnrun.training.health import Figures, Health, constant_loss
from nnrun.training.state import Point
from nnrun.training.steps import Stepper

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


def _learnable_share(course: Course) -> float:
    """How much of a constant answer's loss a short, careful run removes, on rows that it does not train on."""
    problem, train = course.problem, course.problem.splits["train"]
    rows = np.random.default_rng(0).permutation(len(train.raw))[:CAREFUL_ROWS]
    held, own = np.split(rows, [len(rows) // 3]) if len(rows) >= 30 else (rows, rows)
    steps = min(math.ceil(CAREFUL_BUDGET / costs.step_cost(problem.topology, CAREFUL_BATCH)), CAREFUL_STEPS)
    recipe = replace(
        problem.recipe, optimizer="adam", learning_rate=CAREFUL_RATE, schedule="linear", epochs=1,
        steps_per_epoch=steps, batch=min(CAREFUL_BATCH, len(own)), sampling="shuffle",
    )  # fmt: skip
    trial = replace(problem, recipe=recipe, splits={"train": train.take(own), "judge": train.take(held)})
    workspace = Workspace(problem.program, problem.design.losses, 1, course.watcher.halt)
    workspace.parameters[:] = problem.start_values(course.state.restart - 1)
    stepper, step = Stepper(trial, workspace, course.state.restart), 0
    stepper.seek(0, recipe.learning_rate)
    while step < recipe.steps_per_epoch:
        step += len(stepper.take(step, recipe.steps_per_epoch))
        if workspace.halt:
            raise HaltedError
    return 1 - workspace.measure(trial.examples["judge"])[0] / (constant_loss(trial, "judge", slice(None)) or 1)


class Descent:
    def __init__(self, course: Course) -> None:
        self.course, self.recipe, self.state = course, course.recipe, course.state
        problem, recipe, restart = course.problem, course.recipe, course.state.restart
        self.stepper = Stepper(problem, course.workspace, restart)
        self.job = self.stepper.task.job
        self.health = Health(problem, course.workspace, restart, lambda: _learnable_share(course), self._rate_is_high)
        self.stretch = min(max(STRETCH_WORK // self.stepper.task.step_work, LEAST_STRETCH), MOST_STRETCH)
        one_pass = recipe.epochs == 1 and recipe.steps_per_epoch <= MOST_UNASKED_STEP_LOSSES
        self.keeps_steps = recipe.record == "step" or one_pass
        self._restore(self.state.point)

    def _rate_is_high(self) -> bool:
        """A rate as low as nnrun would choose is not to blame, and more cuts would only harm."""
        return self.stepper.rate > learning_rate(
            self.course.problem.topology, self.recipe.optimizer, self.recipe.momentum
        )

    def _restore(self, point: Point) -> None:
        figures, recoveries = point.figures, self.state.recoveries
        for name, values in self.stepper.moments.items():
            values[:] = point.moments.get(name, 0)
        self.job.set(**{name: figures.get(name, 0.0) for name in _SUMS})
        self.looked_at = int(figures.get("looked_at", point.step))
        self.good_loss = figures.get("good_loss", self.health.constant_loss)
        self.start_loss = figures.get("start_loss", 0.0)
        self.watch = Figures(*(figures.get(name, 0) for name in Figures._fields))
        self.stepper.seek(point.step, recoveries[-1].new_rate if recoveries else self.recipe.learning_rate)

    def point(self) -> Point:
        figures = {"looked_at": self.looked_at, "good_loss": self.good_loss, "start_loss": self.start_loss}
        figures |= self.watch._asdict() | {name: self.job.get(name) for name in _SUMS}
        return self.course.point(self.stepper.moments, figures)

    def run(self) -> str:
        course, stopped = self.course, ""
        while not stopped:
            point = self.state.point
            if not point.history_rows:
                self.start_loss, correct = course.measure("train")
                course.require_finite_start(self.start_loss)
                stopped = course.end_epoch(0, self.stepper.rate, self.start_loss, correct)
                continue
            epoch_end = (point.epoch + 1) * self.recipe.steps_per_epoch
            look_at = min(epoch_end, self.looked_at + min(self.stretch, max(self.looked_at, LEAST_STRETCH)))
            if point.step < look_at:
                self._take_steps(point, look_at)
            stopped = course.told_to_stop()
            if stopped == "seconds" or (point.step == look_at and not stopped):
                stopped = self._look(point, point.step == epoch_end, out_of_time=bool(stopped))
            course.offer_state(self.point)
        return stopped

    def _take_steps(self, point: Point, until: int) -> None:
        losses = self.stepper.take(point.step, int(min(until, self.course.watcher.next_pause(point.step))))
        point.step += len(losses)
        if self.keeps_steps:
            self.state.step_losses.frombytes(losses.tobytes())
        if len(losses):
            self.course.report_progress(losses.item(-1), self.stepper.rate_at(point.step - 1))

    def _look(self, point: Point, ends_epoch: bool, out_of_time: bool) -> str:
        """Recover if need be; else close the stretch, and the epoch if it ends here.

        Whatever can be halted comes before anything is changed, so that a resumed run looks again.
        """
        course, recipe = self.course, self.recipe
        recent = self.job.get("stretch_loss") / max(point.step - self.looked_at, 1)
        last = out_of_time or (ends_epoch and point.epoch + 1 >= recipe.epochs)
        if last or (ends_epoch and course.judges_training_rows):
            loss, correct = course.measure("train")
        else:
            loss = self.job.get("epoch_loss") / recipe.steps_per_epoch
            correct = course.correct_rate_if_due(point.epoch + 1) if ends_epoch else None
        recent = recent if math.isfinite(loss) else math.nan
        trouble, watch = self.health.examine(point.step, recent, self.start_loss, last, self.watch)
        if trouble:
            self._recover(trouble)
            return ""
        stopped = ""
        if ends_epoch or out_of_time:
            stopped = course.end_epoch(point.epoch + 1, self.stepper.rate_at(point.step - 1), loss, correct)
            self.job.set(epoch_loss=0.0)
        self.job.set(stretch_loss=0.0)
        self.watch, self.looked_at = watch, point.step
        if point.step >= SETTLED_STEPS and recent < GOOD_FALL * self.good_loss and not last:
            self.good_loss = recent
            self.state.good = self.point()
        return "seconds" if out_of_time and not (ends_epoch and stopped) else stopped

    def _recover(self, reason: str) -> None:
        state, point, rate = self.state, self.state.point, self.stepper.rate
        tries = len(state.recoveries)
        if tries >= self.recipe.recoveries:
            cuts = f", after {counted(tries, 'cut')} from {self.recipe.learning_rate:.3g}" if tries else ""
            raise DivergedError(
                f"{reason} by step {point.step:,}, at a learning rate of {rate:.3g}{cuts}. Use a far lower "
                "`learning_rate`, or leave it out; and see that the data is scaled and holds no huge values."
            )
        event = Recovery(state.restart, point.epoch, point.step, tries + 1, reason, rate, rate * RATE_CUT)
        state.recoveries.append(event)
        if state.good:
            back = replace(state.good, moments={"square": state.good.moments["square"]})  # with no momentum
        else:
            back = Point(self.course.problem.start_values(state.restart - 1))
        state.good = None  # if trouble comes back before a better point does, this one was not so good
        self.course.go_back(back)
        self._restore(back)
        self.course.watcher.emit(event)
