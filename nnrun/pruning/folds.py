"""The rows on which pruned networks are judged, each set with a teacher that has not seen it, if there is one.

A model is flattered by its training rows, and so is a network that copies it. But each network of a run on folds held
one fold out. A student of just those networks, on the other rows, meets that fold as it would meet new rows.
Where the rows run in time, a run keeps only networks that were trained on them all, so it has no such folds.
"""

import csv
import math
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from nnrun.arrays import Array
from nnrun.errors import DataError, counted
from nnrun.model import Model
from nnrun.pruning.teacher import Teacher
from nnrun.training.setup import Split

FOLDS = 5  # where the run had none
LEAST_FOLDS = 2  # each gives a wiring to choose from
ENOUGH_HELD_OUT_ROWS = 3000  # to tell errors apart to about 1%; further folds are not used
LEAST_ROWS = 10
LOSS_AGREEMENT = 1e-3  # between a recorded loss and the same in the prediction kernel, in single precision


@dataclass(frozen=True, eq=False)
class JudgedFold:
    teacher: Model
    fitted: Split
    held_out: Split


@dataclass(frozen=True, eq=False)
class Judging:
    folds: list[JudgedFold]
    rows: str  # what the held-out rows are: `folds`, `validation`, or `seen` where the teacher was trained on them

    @property
    def is_honest(self) -> bool:
        return self.rows != "seen"


def plan_judging(teacher: Teacher) -> Judging:
    splits = teacher.setup.splits
    train = splits["train"]
    if len(train) < LEAST_ROWS:
        rows = counted(len(train), "training row")
        raise DataError(f"{rows} cannot tell which links matter. Pruning needs {LEAST_ROWS} or more.")
    cuts = _cuts(teacher, teacher.loaded.settings.training.folds or FOLDS)
    if teacher.has_same_rows and (folds := _folds_of_members(teacher, cuts)):
        return Judging(_enough(folds), "folds")
    if teacher.has_same_rows and "validation" in splits:
        return Judging([JudgedFold(teacher.model, train, splits["validation"])] * LEAST_FOLDS, "validation")
    folds = [JudgedFold(teacher.model, train.take(fitted), train.take(held_out)) for fitted, held_out in cuts]
    return Judging(_enough(folds), "seen")


def _cuts(teacher: Teacher, count: int) -> list[tuple[Array, Array]]:
    """The fitted and the held-out rows of each fold, as training cuts them."""
    splitter = teacher.setup.splitter
    if splitter.groups is not None and not np.ptp(splitter.groups):  # a lone group can only be cut by rows
        splitter = replace(splitter, groups=None)
    return splitter.tuning_folds(np.arange(len(teacher.setup.splits["train"])), count)


def _enough(folds: list[JudgedFold]) -> list[JudgedFold]:
    needed = math.ceil(ENOUGH_HELD_OUT_ROWS / len(folds[0].held_out))
    return folds[: max(needed, LEAST_FOLDS)]


def _folds_of_members(teacher: Teacher, cuts: list[tuple[Array, Array]]) -> list[JudgedFold]:
    """The folds that some of the model's networks held out, each with the average of those networks.

    A network is known to have held a fold out if its loss there is the one that the run recorded for it.
    """
    model = teacher.model
    train = teacher.setup.splits["train"]
    recorded = _recorded_losses(teacher.directory) if teacher.directory else []
    if len(recorded) != len(model.members) or teacher.was_fine_tuned:
        return []
    weights = train.weights / train.weights.mean()
    folds = []
    for fitted, held_out in cuts:
        rows = train.take(held_out)
        outputs = model.member_outputs(rows.raw)
        with np.errstate(all="ignore"):
            by_member = [model.row_losses(member, rows.truth) for member in outputs.swapaxes(0, 1)]
        losses = (np.array(by_member) * weights[held_out]).mean(axis=1)
        is_new_to = np.isclose(losses, recorded, rtol=LOSS_AGREEMENT, atol=0)
        if is_new_to.any():
            folds.append(JudgedFold(teacher.setup.model(model.members[is_new_to]), train.take(fitted), rows))
    return folds


def _recorded_losses(directory: Path) -> list[float]:
    """The `held_out_loss` of each network in the model, in the model's order. Empty unless every one has it."""
    try:
        with (directory / "restarts.csv").open(encoding="utf-8", newline="") as stream:
            return [float(row["held_out_loss"]) for row in csv.DictReader(stream) if row["kept"] == "1"]
    except (OSError, KeyError, TypeError, ValueError, csv.Error):
        return []
