"""Finds the small network: prunes a student for each fold, picks a size, and takes the best wiring of that size."""

import itertools
import math
import threading
from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from nnrun.arrays import Array
from nnrun.engine.runtime.threads import StoppedError
from nnrun.errors import ConfigError, ModelError, counted
from nnrun.pruning.folds import Judging, plan_judging
from nnrun.pruning.size_choice import Choice, ErrorMeasure, within_tolerance
from nnrun.pruning.size_path import Stage, follow_path, plan_sizes
from nnrun.pruning.student import Student, dense_student
from nnrun.pruning.student_encoder import first_encoder
from nnrun.pruning.teacher import Teacher
from nnrun.training.event_bus import EventBus
from nnrun.training.parallel.workers import Workers, spread_tasks
from nnrun.training.setup import Split

DEFAULT_TOLERANCE = 0.05
LEAST_PRUNING = 2  # under `--links`, the student starts with at least so many times as many
MOST_WIDENING = 4
PATH_STREAM = 11  # joins the seed, apart from the streams of training

ProgressListener = Callable[[float], None]  # gets the fraction of the work that is done


class SizeRow(NamedTuple):
    """A row of pruning.csv. The counts are the most of any fold's student."""

    links: int
    neurons: int  # the hidden ones
    inputs: int  # columns
    error: float


@dataclass(frozen=True, eq=False)
class Search:
    judging: Judging
    dense: Student  # as every student began
    path: list[SizeRow]  # from the largest size down
    choice: Choice
    candidates: list[Student]  # of the chosen size, one for each fold
    held_out: Split  # the rows of all folds
    held_out_outputs: Array  # what the candidates make of them
    error_name: str
    teacher_error: float  # on those rows


def check_goal(links: int | None, tolerance: float | None) -> None:
    if links is not None and tolerance is not None:
        raise ConfigError("--links and --tolerance each decide the size. Give only one.")
    if links is not None and (isinstance(links, bool) or not isinstance(links, int | np.integer) or links < 1):
        raise ConfigError(f"--links counts weights, so it cannot be {links!r}. Give a whole number such as 500.")
    if tolerance is not None and not (isinstance(tolerance, int | float) and 0 <= tolerance < math.inf):
        raise ConfigError(f"--tolerance cannot be {tolerance!r}. Give a fraction such as 0.05, for 5% more error.")


def search(
    teacher: Teacher, links: int | None, tolerance: float | None, workers: Workers, on_progress: ProgressListener
) -> Search:
    """One of `links` and `tolerance` is None."""
    judging = plan_judging(teacher)
    dense = _dense_student(teacher, links)
    most_links = link_count(teacher) if links is None else links
    paths = _follow_paths(teacher, dense, judging, plan_sizes(dense.size, most_links), workers, on_progress)
    stages = _distinct_stages(paths)

    # With validation rows, each student is judged on the same ones.
    held_out = _joined([fold.held_out for fold in judging.folds])
    measure = ErrorMeasure(dense.encoder, held_out)
    taught = [fold.teacher.mean_outputs(fold.held_out.raw) for fold in judging.folds]
    teacher_error = measure(np.vstack(taught))
    outputs = [np.vstack([stage.outputs for stage in by_fold]) for by_fold in stages]
    path = [_size_row(by_fold, measure(joined)) for by_fold, joined in zip(stages, outputs, strict=True)]

    if tolerance is None:
        choice = _within_links(path, most_links)
    else:
        errors = np.array([row.error for row in path])
        choice = within_tolerance(errors, teacher_error, tolerance, measure.least, judging.is_honest)
        if (needed := path[choice.index].links) > most_links:
            raise ModelError(
                f"This model has {counted(most_links, 'link')}, and a pruned one within the tolerance would need "
                f"{needed:,}. Use it as it is or, to give up more accuracy, give --links or a larger --tolerance."
            )
    return Search(
        judging=judging,
        dense=dense,
        path=path,
        choice=choice,
        candidates=[stage.student for stage in stages[choice.index]],
        held_out=held_out,
        held_out_outputs=outputs[choice.index],
        error_name=measure.name,
        teacher_error=teacher_error,
    )


def _within_links(path: list[SizeRow], links: int) -> Choice:
    if path[-1].links > links:
        raise ConfigError(f"--links {links:,} is too few: this model's outputs need {path[-1].links:,}. Raise it.")
    return Choice(next(index for index, row in enumerate(path) if row.links <= links))


def link_count(teacher: Teacher) -> int:
    """The weights of all the model's networks."""
    model = teacher.model
    return len(model.members) * sum(
        int((~block.bias_rows).sum()) * block.wiring.width for block in model.topology.owners
    )


def _dense_student(teacher: Teacher, links: int | None) -> Student:
    encoder = first_encoder(teacher.model, teacher.setup.splits["train"])
    for widening in range(1, MOST_WIDENING + 1):
        dense = dense_student(teacher.model, encoder, widening)
        if dense.size >= LEAST_PRUNING * (links or 0):
            break
    outputs = len(teacher.model.losses)
    if links is not None and links < outputs:
        raise ConfigError(f"--links {links:,} is too few for {counted(outputs, 'output neuron')}. Raise it.")
    return dense


def _follow_paths(
    teacher: Teacher,
    dense: Student,
    judging: Judging,
    sizes: list[int],
    workers: Workers,
    on_progress: ProgressListener,
) -> list[list[Stage]]:
    """Folds x sizes."""
    stage_numbers = itertools.count(1)
    lock = threading.Lock()
    paths: dict[int, list[Stage]] = {}

    def on_stage() -> None:
        with lock:
            on_progress(next(stage_numbers) / (len(sizes) * len(judging.folds)))

    def work(shared: None, index: int, bus: EventBus, threads: int) -> list[Stage]:
        random = np.random.default_rng([teacher.setup.settings.seed, PATH_STREAM, index])
        try:
            with np.errstate(all="ignore"):
                return follow_path(dense, judging.folds[index], sizes, random, bus.stop_flag, on_stage)
        except StoppedError:  # by Ctrl-C or by another fold's error, which is the one to raise
            return []

    threads = Workers(workers.jobs, processes=False)
    spread_tasks(work, None, range(len(judging.folds)), threads, EventBus(), paths.__setitem__, uses_blas=True)
    return [paths[index] for index in range(len(judging.folds))]


def _distinct_stages(paths: list[list[Stage]]) -> list[tuple[Stage, ...]]:
    """Sizes x folds. Of the stages at which the largest student is of one size, only the first is kept."""
    by_size: dict[int, tuple[Stage, ...]] = {}
    for by_fold in zip(*paths, strict=True):
        by_size.setdefault(max(stage.student.size for stage in by_fold), by_fold)
    return list(by_size.values())


def _size_row(by_fold: tuple[Stage, ...], error: float) -> SizeRow:
    students = [stage.student for stage in by_fold]
    return SizeRow(
        links=max(student.size for student in students),
        neurons=max(student.hidden_count for student in students),
        inputs=max(len(student.encoder.inputs.names) for student in students),
        error=error,
    )


def _joined(splits: list[Split]) -> Split:
    return Split(
        numbers=np.concatenate([split.numbers for split in splits]),
        raw=np.concatenate([split.raw for split in splits]),
        truth=np.concatenate([split.truth for split in splits]),
        weights=np.concatenate([split.weights for split in splits]),
    )
