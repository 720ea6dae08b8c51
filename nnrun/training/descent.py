"""SGD, Adam and RMSProp, with recovery from too high a rate."""

import math
from dataclasses import replace

import numpy as np

from nnrun.engine import layouts
from nnrun.engine.structs import allocate
from nnrun.errors import counted
from nnrun.events import Recovery
from nnrun.network.blocks import Window as Sliding
from nnrun.network.topology import Topology
from nnrun.network.workspace import Task
from nnrun.training import health
from nnrun.training.batches import Window, schedule, window_at
from nnrun.training.course import Course, DivergedError
from nnrun.training.state import Point, State

ADAM_MOMENTUM = 0.9
RATE_CUT = 0.3
STRETCH_WORK = 400_000_000  # multiply-adds between looks at the loss
SETTLED_STEPS = 1000  # what goes wrong sooner is done again from the start
GOOD_FALL = 0.8  # the loss falls by this factor from one point worth going back to, to the next
MOST_UNASKED_STEP_LOSSES = 2_000_000
_SUMS = ("epoch_loss", "stretch_loss")


def _uses_each_weight_once(topology: Topology) -> bool:
    weighted = [block for block in topology.blocks if block.parameter_count]
    return len(weighted) == len(topology.owners) and not any(
        isinstance(block.wiring, Sliding) or block.aggregate in ("max", "min") for block in weighted
    )


class Descent:
    def __init__(self, course: Course) -> None:
        self.course, self.recipe, self.state = course, course.recipe, course.state
        recipe, topology, dtype = course.recipe, course.problem.topology, course.workspace.dtype
        self.moments = {name: allocate(topology.parameter_count, dtype) for name in ("velocity", "square")}
        width, channels = (1, *topology.input_shape)[-2:]
        self.task = Task(
            course.workspace, course.train, recipe.batch, **self.moments, task=layouts.STEPS, l2=recipe.l2,
            momentum=ADAM_MOMENTUM if recipe.optimizer == "adam" else recipe.momentum,
            decays=topology.penalised.astype(dtype) if recipe.l2 else np.zeros(0, dtype),
            shift=recipe.shift, image_width=width, channels=channels,
        )  # fmt: skip
        one_tile = self.task.shards == 1 and recipe.batch <= course.problem.program.tile_rows
        plain = recipe.optimizer == "sgd" and not (recipe.momentum or recipe.l2)
        direct = plain and one_tile and _uses_each_weight_once(topology)  # the gradient goes straight to the weights
        self.task.job.set(update=layouts.DIRECT if direct else layouts.UPDATES.index(recipe.optimizer))
        noisy = recipe.shift or any(block.dropout for block in topology.blocks)
        self.key = int(np.random.default_rng([recipe.seed, self.state.restart, 0]).integers(1, 2**62)) if noisy else 0
        self.health = health.Health(course.problem, course.workspace, self.state.restart - 1)
        self.stretch = min(max(STRETCH_WORK // self.task.step_work, 16), 4096)
        one_pass = recipe.epochs == 1 and recipe.steps_per_epoch <= MOST_UNASKED_STEP_LOSSES
        self.keeps_steps = recipe.record == "step" or one_pass
        self.rate = self.state.recoveries[-1].new_rate if self.state.recoveries else recipe.learning_rate
        self._restore(self.state.point)

    def _restore(self, point: Point) -> None:
        for name, values in self.moments.items():
            values[:] = point.moments.get(name, 0)
        self.task.job.set(**{name: point.figures.get(name, 0.0) for name in _SUMS})
        defaults = {
            "looked_at": point.step,
            "inspected_at": 0,
            "strikes": 0,
            "good_loss": math.inf,
            "start_loss": 0,
        }
        self.figures = {name: point.figures.get(name, value) for name, value in defaults.items()}
        self._load_window(point.step)

    def point(self) -> Point:
        return self.course.point(self.moments, self.figures | {name: self.task.job.get(name) for name in _SUMS})

    def _state_now(self) -> State:
        return replace(self.state.copy(), point=self.point())

    def _load_window(self, step: int) -> None:
        window: Window = window_at(step, len(self.course.train), self.recipe, self.state.restart)
        self.window, self.losses = window, np.zeros(window.steps)
        self.rates = self.rate * schedule(self.recipe, window.first_step + np.arange(window.steps))
        self.task.job.set(
            order=window.order, bounds=window.bounds, rates=self.rates, step_losses=self.losses,
            steps_before=window.first_step, key=self.key and self.key + window.first_step,
        )  # fmt: skip

    def run(self) -> str:
        """Train until something stops it, and say what."""
        course, stopped = self.course, ""
        while not stopped:
            point = self.state.point
            if not point.history_rows:
                loss, correct = course.measure("train")
                course.require_finite_start(loss)
                self.figures["start_loss"] = loss
                stopped = course.end_epoch(0, self.rate, loss, correct)
                continue
            epoch_end = (point.epoch + 1) * self.recipe.steps_per_epoch
            look_at = min(epoch_end, int(self.figures["looked_at"]) + self.stretch)
            if point.step < look_at:
                self._take_steps(point, look_at)
            told = course.told_to_stop()
            if told == "seconds" or (point.step == look_at and not told):
                stopped = self._look(point, point.step == epoch_end, told)
            stopped = stopped or (told if told == "interrupted" else "")
            course.watcher.offer_state(self.state.restart, self._state_now)
        return stopped

    def _take_steps(self, point: Point, until: int) -> None:
        if point.step >= self.window.first_step + self.window.steps:
            self._load_window(point.step)
        first = point.step - self.window.first_step
        count = int(min(until, self.course.watcher.next_pause(point.step))) - point.step
        last = min(first + count, self.window.steps)
        self.task.job.set(first_step=first, last_step=last)
        last = first + self.task.run(last - first)
        point.step += last - first
        if last > first:
            if self.keeps_steps:
                self.state.step_losses.frombytes(self.losses[first:last].tobytes())
            self.course.report_progress(self.losses.item(last - 1), self.rates.item(last - 1))

    def _look(self, point: Point, ends_epoch: bool, out_of_time: str) -> str:
        """Recover if need be; else close the stretch, and the epoch if it ends here."""
        course, job, recipe = self.course, self.task.job, self.recipe
        steps = point.step - self.figures["looked_at"]
        recent = job.get("stretch_loss") / steps if steps else 0.0
        last = bool(out_of_time) or (ends_epoch and point.epoch + 1 >= recipe.epochs)
        exact = last or (ends_epoch and course.judges_training_rows)
        loss, correct = course.measure("train") if exact else (job.get("epoch_loss") / recipe.steps_per_epoch, None)
        trouble, noted = self._trouble(point.step, recent + 0 * loss, last)
        if trouble:
            self._recover(trouble)
            return ""
        stopped = ""
        if ends_epoch or out_of_time:
            at = point.step - 1 - self.window.first_step
            rate = self.rates.item(at) if at >= 0 else self.rate * schedule(recipe, np.array([point.step - 1])).item()
            stopped = course.end_epoch(point.epoch + 1, rate, loss, correct)
            job.set(epoch_loss=0.0)
        job.set(stretch_loss=0.0)
        self.figures |= noted
        self.figures["looked_at"] = point.step
        if point.step >= SETTLED_STEPS and recent < GOOD_FALL * min(
            self.figures["good_loss"], self.health.constant_loss
        ):
            self.figures["good_loss"] = recent
            self.state.good = self.point()
        return out_of_time or stopped

    def _trouble(self, step: int, recent: float, last: bool) -> tuple[str, dict[str, float]]:
        """What has gone wrong, if anything; and the figures to note. `recent` is the stretch's mean loss."""
        if not math.isfinite(recent):
            return "the loss is no longer finite", {}
        constant, inspected_at = self.health.constant_loss, self.figures["inspected_at"]
        alarming = recent > health.FAR_WORSE * max(constant, self.figures["start_loss"])
        # A run with little to learn stays above this loss for good, so it is inspected ever more rarely.
        due = recent > health.NOT_LEARNING * constant and step >= 1.5 * inspected_at + 8
        if not (due or last or (alarming and recent > health.BLOWN_UP * max(constant, self.figures["start_loss"]))):
            return "", {}
        excess = self.health.excess()
        strikes = self.figures["strikes"] + 1 if excess > health.FAR_WORSE else 0
        if excess > health.BLOWN_UP or (alarming and strikes > 2):
            return "the loss blew up", {}
        if layer := self.health.stuck_layer():
            return f"{layer.title} died or saturated", {}
        return "", {"inspected_at": step, "strikes": strikes}

    def _recover(self, reason: str) -> None:
        state, recipe, point = self.state, self.recipe, self.state.point
        if len(state.recoveries) >= recipe.recoveries:
            tries = f", after {counted(len(state.recoveries), 'cut')} from {recipe.learning_rate:.3g}" * bool(
                state.recoveries
            )
            raise DivergedError(
                f"{reason} by step {point.step:,}, at a learning rate of {self.rate:.3g}{tries}. Use a far lower "
                "`learning_rate`, or leave it out; scale the data (remove `scale: none`); and look for huge values."
            )
        event = Recovery(
            state.restart,
            point.epoch,
            point.step,
            len(state.recoveries) + 1,
            reason,
            self.rate,
            self.rate * RATE_CUT,
        )
        state.recoveries.append(event)
        self.rate = event.new_rate
        # A good point is used once: if trouble comes back before a better one, it was not so good.
        start = Point(self.course.problem.start_values(state.restart - 1))
        back, state.good = (
            replace(state.good, moments={"square": state.good.moments["square"]}) if state.good else start,
            None,
        )
        self.course.go_back(back)
        self._restore(back)
        self.course.watcher.emit(event)
