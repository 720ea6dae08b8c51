"""Trains the best wiring of the chosen size on all training rows, with the whole model as its teacher."""

import time

import numpy as np

from nnrun.engine.runtime.threads import StopFlag
from nnrun.engine.runtime.workspace import Workspace
from nnrun.events import Epoch
from nnrun.pruning.lessons import make_lessons, student_rows
from nnrun.pruning.search import Search
from nnrun.pruning.size_path import RETRAINING
from nnrun.pruning.student import Student
from nnrun.pruning.teacher import Teacher
from nnrun.pruning.teaching import Classroom, Schedule, rows_for
from nnrun.training.history import log_epoch
from nnrun.training.state import RestartState, Snapshot

FINAL_TRAINING = Schedule(steps=30_000, most_work=5e9, rate=0.004, l1=0.0, epochs=40)
FINAL_STREAM = 12  # joins the seed


def train_best(teacher: Teacher, found: Search) -> tuple[Student, RestartState]:
    """The student, and the record of its last training, whose losses are those of the true targets."""
    model = teacher.model
    splits = teacher.setup.splits
    random = np.random.default_rng([teacher.setup.settings.seed, FINAL_STREAM])
    lessons = make_lessons(model, found.dense.encoder, splits["train"], random)
    classroom = Classroom(lessons, model.losses, random, StopFlag())
    candidates = [classroom.teach(candidate, RETRAINING) for candidate in found.candidates]
    best = min(candidates, key=lambda candidate: classroom.measure(candidate, lessons)[0])

    columns = {"loss" if name == "train" else f"{name}_loss": split for name, split in splits.items()}
    rows = {name: rows_for(best, student_rows(model, found.dense.encoder, split)) for name, split in columns.items()}
    state = RestartState(1, Snapshot(np.zeros(0), epoch=-1), stopped="epochs")
    began = time.monotonic()

    def record(workspace: Workspace, step: int, rate: float) -> None:
        losses = {name: workspace.measure(encoded)[0] for name, encoded in rows.items()}
        epoch = state.latest.epoch + 1
        log_epoch(state.history, Epoch(1, epoch, step, time.monotonic() - began, rate, **losses))
        state.latest = Snapshot(workspace.parameters.copy(), epoch, step)
        state.loss = losses["loss"]

    return classroom.teach(best, FINAL_TRAINING, record), state
