"""Trains a student. This is the only place that does."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from nnrun.arrays import Array
from nnrun.engine.runtime.program import Program
from nnrun.engine.runtime.stepper import Stepper, StepPlan, StepSettings
from nnrun.engine.runtime.threads import StopFlag, StoppedError
from nnrun.engine.runtime.workspace import EncodedRows, Workspace
from nnrun.errors import TrainingError
from nnrun.pruning.lessons import DTYPE
from nnrun.pruning.student import Student

OPTIMIZER = "adam_l1"
BATCH = 64  # a full tile
WARM_UP_STEPS = 50  # Adam's first steps have full size whatever the gradient, and would undo what has been learnt
LEAST_STEPS = 200

EpochListener = Callable[[Workspace, int, float], None]  # (the workspace, the steps so far, the latest rate)


class Schedule(NamedTuple):
    steps: int
    most_work: float  # multiply-adds of all forward passes; a large student takes fewer steps
    rate: float  # at the start; it falls to 0
    l1: float  # the penalty on the weights' absolute values
    epochs: int = 1  # how often the listener is called, besides at the start


class Classroom:
    """The lessons of one student, for all its sizes."""

    def __init__(
        self, lessons: EncodedRows, losses: list[str], random: np.random.Generator, stop_flag: StopFlag
    ) -> None:
        self.lessons = lessons
        self.losses = losses
        self.random = random
        self._stop_flag = stop_flag

    def workspace(self, student: Student) -> Workspace:
        workspace = Workspace(Program(student.network.topology, DTYPE), self.losses, stop_flag=self._stop_flag)
        workspace.parameters[:] = student.parameters()
        return workspace

    def teach(self, student: Student, schedule: Schedule, listener: EpochListener | None = None) -> Student:
        workspace = self.workspace(student)
        topology = workspace.topology
        if bounds := student.bounds():
            workspace.parameters[:] = bounds.mirrored(workspace.parameters)  # only start values lie outside
        rows = rows_for(student, self.lessons)
        steps = max(min(schedule.steps, int(schedule.most_work / (BATCH * topology.work))), LEAST_STEPS)
        settings = StepSettings(
            optimizer=OPTIMIZER,
            batch=BATCH,
            momentum=0.0,
            l2=schedule.l1,
            decays=topology.penalised.astype(np.float64),
            shift=0,
            noise_key=0,
            bounds=bounds,
        )
        stepper = Stepper(workspace, rows, settings)
        step_numbers = np.arange(steps)
        rates = schedule.rate * np.minimum((step_numbers + 1) / WARM_UP_STEPS, 1) * (1 - step_numbers / steps)
        order = self.random.integers(len(rows), size=steps * BATCH, dtype=np.int32)
        stepper.follow(StepPlan(0, order, BATCH * np.arange(steps + 1, dtype=np.int32), rates))

        done = 0
        for end in np.linspace(0, steps, schedule.epochs + 1).astype(int).tolist():
            if end > done and len(stepper.run(done, end)) < end - done:
                raise StoppedError
            done = end
            if listener:
                listener(workspace, done, float(rates[max(done - 1, 0)]))
        if not np.isfinite(workspace.parameters).all():
            raise TrainingError("The small network diverged. See that the data is scaled and holds no huge values.")
        return student.with_parameters(workspace.parameters)

    def measure(self, student: Student, rows: EncodedRows) -> tuple[float, Array]:
        """The mean loss, and rows x output neurons as numbers in the file's units and scores."""
        loss, values = self.workspace(student).measure(rows_for(student, rows))
        return loss, student.encoder.from_neurons(values.astype(np.float64))


def rows_for(student: Student, rows: EncodedRows) -> EncodedRows:
    """Rows in the coding that the student began with, cut down to the inputs that it still has."""
    if student.input_count == rows.inputs.shape[1]:
        return rows
    return EncodedRows(rows.inputs.take(student.first_inputs, axis=1), rows.targets, rows.weights)
