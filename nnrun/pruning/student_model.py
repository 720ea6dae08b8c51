"""Makes a model of the trained student, with what held-out rows tell of it: its intervals, and whether it has skill."""

from dataclasses import replace

import numpy as np

from nnrun.model import Model
from nnrun.pruning.lessons import DTYPE
from nnrun.pruning.search import Search
from nnrun.pruning.student import Student
from nnrun.pruning.teacher import Teacher
from nnrun.scoring.forecast_scores import ForecastScorer
from nnrun.training.calibration import calibrate
from nnrun.training.fold_selection import HeldOut
from nnrun.training.held_out_skill import has_held_out_skill
from nnrun.training.horizon_errors import with_scorers_errors
from nnrun.training.setup import TrainingSetup


def student_model(teacher: Teacher, found: Search, student: Student, setup: TrainingSetup) -> Model:
    """`setup` is the student's. As in a run on folds, the folds' students of the same size stand in for it."""
    model = _as_model(teacher, student, setup.name)
    if not found.judging.is_honest:
        # The teacher may have met any row but the test rows, so intervals from those rows could be too narrow.
        splits = {name: split for name, split in setup.splits.items() if name != "validation"}
        model.has_skill = has_held_out_skill(model, replace(setup, splits=splits), None)
        return model
    held_out = _held_out(found, setup) if found.judging.rows == "folds" else None
    model.has_skill = has_held_out_skill(model, setup, held_out)
    model.intervals = calibrate(model, setup, held_out)
    if model.intervals and teacher.loaded.dataset.timelines:
        model.intervals = with_scorers_errors(model, _forecast_scorers(teacher, found, model))
    return model


def _as_model(teacher: Teacher, student: Student, name: str) -> Model:
    members = student.parameters()[None].astype(DTYPE)
    return Model(
        name, student.encoder, student.network.topology, members, teacher.model.losses, teacher.model.tolerance
    )


def _held_out(found: Search, setup: TrainingSetup) -> HeldOut:
    numbers = setup.splits["train"].numbers
    order = np.argsort(numbers)
    rows = order[np.searchsorted(numbers, found.held_out.numbers, sorter=order)]
    return HeldOut(rows, found.held_out_outputs)


def _forecast_scorers(teacher: Teacher, found: Search, model: Model) -> list[ForecastScorer]:
    """On the rows, and with the networks, that gave the intervals."""
    timelines = teacher.loaded.dataset.timelines
    if found.judging.rows == "validation":
        return [ForecastScorer(model, timelines["validation"], teacher.setup.splits["validation"].numbers - 1)]
    return [
        ForecastScorer(_as_model(teacher, candidate, model.name), timelines["train"], fold.held_out.numbers - 1)
        for candidate, fold in zip(found.candidates, found.judging.folds, strict=True)
    ]
