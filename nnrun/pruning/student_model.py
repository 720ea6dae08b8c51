"""Makes a model of the trained student, with what held-out rows tell of it: its intervals, and whether it has skill."""

from dataclasses import replace

from nnrun.arrays import positions_of
from nnrun.intervals import Calibration, noise_scales
from nnrun.model import Model
from nnrun.pruning.lessons import DTYPE
from nnrun.pruning.search import Search
from nnrun.pruning.student import Student
from nnrun.pruning.student_encoder import convert_raw
from nnrun.pruning.teacher import Teacher
from nnrun.scoring.forecast_scores import ForecastScorer
from nnrun.training.calibration import calibrate
from nnrun.training.fold_selection import HeldOut
from nnrun.training.held_out_skill import has_held_out_skill
from nnrun.training.horizon_errors import with_scorers_errors
from nnrun.training.setup import Split, TrainingSetup

MATCHED_COVERAGE = 0.9  # at which two models' intervals are compared


def student_model(teacher: Teacher, found: Search, student: Student, setup: TrainingSetup) -> Model:
    """`setup` is the student's. As in a run on folds, the folds' students of the same size stand in for it."""
    model = _as_model(teacher, student, setup.name)
    is_honest = found.judging.is_honest
    held_out = None if found.judging.rows == "validation" else _held_out(found, setup)

    if is_honest:
        model.has_skill = has_held_out_skill(model, setup, held_out)
    elif "test" in setup.splits:
        model.has_skill = has_held_out_skill(model, setup, None)
    elif teacher.model.has_skill is False:  # what has no skill can teach none
        model.has_skill = False

    if is_honest or teacher.model.intervals:
        model.intervals = calibrate(model, setup, held_out)
    if model.intervals and teacher.loaded.dataset.timelines:
        model.intervals = with_scorers_errors(model, _forecast_scorers(teacher, found, model))
    if not is_honest:
        model.intervals = {name: _no_narrower(name, model, teacher.model, found.held_out) for name in model.intervals}
    return model


def _as_model(teacher: Teacher, student: Student, name: str) -> Model:
    full = teacher.model
    members = student.parameters()[None].astype(DTYPE)
    return Model(name, student.encoder, student.network.topology, members, full.losses, full.tolerance)


def _no_narrower(name: str, student: Model, teacher: Model, rows: Split) -> Calibration:
    """The student's intervals of a target, widened to the teacher's on average.

    Rows that the teacher was trained on may flatter its students, but its own intervals come from rows that it was not.
    """
    calibration = student.intervals[name]
    row_count = min(calibration.ranks[-1], teacher.intervals[name].ranks[-1])
    coverage = min(MATCHED_COVERAGE, row_count / (row_count + 1))

    def mean_margin(model: Model) -> float:
        raw = rows.raw if model is teacher else convert_raw(rows.raw, teacher.encoder.inputs, model.encoder.inputs)
        predictions = model.encoder.targets[model.targets.index(name)].decide(model.mean_outputs(raw))
        intervals = model.intervals[name]
        return intervals.score_for(coverage) * float(noise_scales(intervals.curves, raw, predictions).mean())

    own_margin = mean_margin(student)
    widening = max(mean_margin(teacher) / own_margin, 1) if own_margin else 1
    by_horizon = calibration.by_horizon
    return replace(
        calibration,
        scores=calibration.scores * widening,
        by_horizon=replace(by_horizon, errors=by_horizon.errors * widening) if by_horizon else None,
    )


def _held_out(found: Search, setup: TrainingSetup) -> HeldOut:
    rows = positions_of(found.held_out.numbers, setup.splits["train"].numbers)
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
