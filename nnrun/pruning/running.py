"""`prune` from start to end, for the command and for `nnrun.prune`."""

import os
import time
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from nnrun.arrays import Array
from nnrun.config.loading import named_files
from nnrun.config.schema import Settings
from nnrun.data.writer import csv_bytes
from nnrun.files import write_file
from nnrun.pruning.final_training import FINAL_TRAINING, train_best
from nnrun.pruning.outcome import describe_outcome, outcome_notes
from nnrun.pruning.search import DEFAULT_TOLERANCE, ProgressListener, check_goal, search
from nnrun.pruning.student import Student
from nnrun.pruning.student_config import student_settings
from nnrun.pruning.student_encoder import convert_raw
from nnrun.pruning.student_model import student_model
from nnrun.pruning.teacher import ModelSource, Teacher, load_teacher
from nnrun.pruning.teaching import BATCH, OPTIMIZER
from nnrun.report.page.repetition import Repetition, base_folder
from nnrun.results import Run
from nnrun.runs import result_files
from nnrun.runs.directory import (
    CONFIG_FILE,
    PRUNING_FILE,
    require_free,
    seen_hashes,
    write_whole_run,
)
from nnrun.runs.fingerprint import hash_data, hash_rows
from nnrun.runs.painter import Painter, write_pictures
from nnrun.runs.resolved_config import resolved_config, with_a_line_per_group, write_python_data
from nnrun.runs.summary import make_run, summarise, without_folders
from nnrun.storage.model_file import MODEL_FILE, save_model
from nnrun.training.model_spec import ModelSpec
from nnrun.training.parallel.workers import Workers
from nnrun.training.settings import resolve_settings
from nnrun.training.setup import TrainingSetup
from nnrun.training.state import RestartState, RunState


def run_pruning(
    source: ModelSource,
    *,
    links: int | None,
    tolerance: float | None,
    data: Any,
    test: Any,
    out: Path | None,
    numbered: bool,
    workers: Workers,
    plots: bool,
    on_progress: ProgressListener = lambda done: None,
) -> Run:
    """With no `out`, nothing is written or, if `numbered`, the next of runs/NAME-N."""
    check_goal(links, tolerance)
    if out is not None:
        require_free(out)
    if links is None and tolerance is None:
        tolerance = DEFAULT_TOLERANCE
    teacher = load_teacher(source, data, test)

    began = time.monotonic()
    found = search(teacher, links, tolerance, workers, on_progress)
    student, state = train_best(teacher, found)
    run_state = RunState({1: state}, seconds=time.monotonic() - began)

    settings = student_settings(teacher, student)
    setup = _student_setup(teacher, student, settings)
    model = student_model(teacher, found, student, setup)
    hashed_rows = hash_rows(setup)
    outcome = describe_outcome(teacher, found, student, links, tolerance)
    notes = without_folders([*teacher.notes, *outcome_notes(outcome, teacher, model)], named_files(settings))
    summary = summarise(setup, run_state, state, hash_data(teacher.loaded, setup, hashed_rows), notes)
    summary["pruning"] = outcome
    config_text, _ = resolved_config(settings, settings.training, None)
    config_text = with_a_line_per_group(config_text)
    timelines = teacher.loaded.dataset.timelines
    run = make_run(setup, run_state, model, summary, _rows_met(teacher), config_text, hurry=False, timelines=timelines)
    if out is None and not numbered:
        return run

    def fill(directory: Path) -> None:
        nonlocal run
        text, python_data = resolved_config(settings, settings.training, directory)
        run = replace(run, config=with_a_line_per_group(text))
        write_python_data(directory, python_data)
        _write_files(directory, run, state, hashed_rows)

    directory = write_whole_run(out, setup.name, fill)
    if plots:
        config, _ = resolved_config(settings, settings.training, directory, base_folder(directory))
        command = _command(source, {"--data": data, "--test": test}, {"--links": links, "--tolerance": tolerance})
        repetition = Repetition(directory, command, with_a_line_per_group(config))
        write_pictures(directory, Painter().draw(run, repetition))
    return replace(run, directory=directory)


def _student_setup(teacher: Teacher, student: Student, settings: Settings) -> TrainingSetup:
    """The teacher's very rows, as the student reads them. Its settings are those of the last training."""
    splits = {
        name: replace(split, raw=convert_raw(split.raw, teacher.model.encoder.inputs, student.encoder.inputs))
        for name, split in teacher.setup.splits.items()
    }
    spec = ModelSpec(student.encoder, student.network, teacher.model.losses, start=None, notes=[])
    done = {
        "optimizer": OPTIMIZER,
        "learning_rate": FINAL_TRAINING.rate,
        "schedule": "linear",
        "batch": BATCH,
        "epochs": FINAL_TRAINING.epochs,
        "l2": FINAL_TRAINING.l1,
    }
    as_trained = settings.model_copy(update={"training": settings.training.model_copy(update=done)})
    resolved = resolve_settings(as_trained, spec, len(splits["train"]))
    return replace(teacher.setup, name=settings.name or "", spec=spec, settings=resolved, splits=splits, notes=[])


def _rows_met(teacher: Teacher) -> dict[str, Array]:
    """By split, hashes of all the teacher's columns, which tell a repeated row from one that agrees in a few columns.

    The rows that trained the teacher count as training rows, so that no score on them passes as honest.
    """
    seen = seen_hashes(teacher.directory, "train") if teacher.directory else None
    if seen is None:
        return teacher.hashed_rows
    return teacher.hashed_rows | {"train": np.concatenate([teacher.hashed_rows["train"], seen])}


def _write_files(directory: Path, run: Run, state: RestartState, hashed_rows: dict[str, Array]) -> None:
    outcome = run.summary["pruning"]
    write_file(directory / CONFIG_FILE, run.config)
    save_model(run.model, directory / MODEL_FILE)
    result_files.write_history(directory, state, with_steps=False)
    result_files.write_tables(directory, run, hashed_rows)
    columns = {name: [row[name] for row in outcome["path"]] for name in outcome["path"][0]}
    write_file(directory / PRUNING_FILE, csv_bytes(columns))
    result_files.write_summary(directory, run.summary)


def _command(source: ModelSource, files: dict[str, Any], numbers: dict[str, float | None]) -> list[str | Path]:
    """The command that prunes so again; none where the model or its rows came from Python. The dicts are by option."""
    given_files = {option: file for option, file in files.items() if file is not None}
    if not isinstance(source, str | os.PathLike):
        return []
    if not all(isinstance(file, str | os.PathLike) for file in given_files.values()):
        return []
    options = {option: Path(file) for option, file in given_files.items()}
    settings = {option: str(number) for option, number in numbers.items() if number is not None}
    return ["nnrun", "prune", Path(source), *(word for pair in (options | settings).items() for word in pair)]
