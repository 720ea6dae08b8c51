"""Prunes one student from its full size down to the least, and notes at each size how it does on held-out rows."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from nnrun.arrays import Array
from nnrun.engine.runtime.threads import StopFlag
from nnrun.pruning.folds import JudgedFold
from nnrun.pruning.lessons import make_lessons, student_rows
from nnrun.pruning.link_removal import MOST_EXACT_LINKS, remove_links
from nnrun.pruning.student import Student
from nnrun.pruning.teaching import Classroom, Schedule

FIRST_TRAINING = Schedule(steps=8000, most_work=4e9, rate=0.01, l1=3e-6)
RETRAINING = Schedule(steps=3000, most_work=5e8, rate=0.006, l1=3e-6)
# From so many weights up, each step keeps this fraction. The first links are missed least, and cost most to retrain.
KEPT_FRACTIONS = {0: 0.82, 1500: 0.7, MOST_EXACT_LINKS: 0.5}


class Stage(NamedTuple):
    student: Student
    outputs: Array  # held-out rows x output neurons


def plan_sizes(full_size: int, links: int) -> list[int]:
    """The most weights at each stage, from `full_size` down to 1. `links` is among them, unless it is larger."""
    sizes = [full_size]
    while sizes[-1] > 1:
        fraction = next(kept for least, kept in reversed(KEPT_FRACTIONS.items()) if sizes[-1] >= least)
        smaller = int(sizes[-1] * fraction)
        # The step that would come near `links`, or pass it, goes right to it.
        is_near = smaller * np.sqrt(fraction) < links < sizes[-1]
        sizes.append(links if is_near else smaller)
    return sizes


def follow_path(
    dense: Student,
    fold: JudgedFold,
    sizes: list[int],
    random: np.random.Generator,
    stop_flag: StopFlag,
    on_stage: Callable[[], None],
) -> list[Stage]:
    """A stage for each size. Where the student can get no smaller, its last stage is repeated."""
    lessons = make_lessons(fold.teacher, dense.encoder, fold.fitted, random)
    classroom = Classroom(lessons, fold.teacher.losses, random, stop_flag)
    held_out = student_rows(fold.teacher, dense.encoder, fold.held_out)
    student = dense.with_parameters(dense.network.draw(int(random.integers(2**32))))
    student = classroom.teach(student, FIRST_TRAINING)
    stages = []
    for size in sizes:
        if student.size > size and (smaller := remove_links(student, size, classroom)).size < student.size:
            student = classroom.teach(smaller, RETRAINING)
        _, outputs = classroom.measure(student, held_out)
        stages.append(Stage(student, outputs))
        on_stage()
    return stages
