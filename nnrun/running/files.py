"""Writes the files of a run directory."""

import logging
from pathlib import Path
from typing import Any

import numpy as np

from nnrun.analysis.predictions import prediction_columns, with_more
from nnrun.config.loading import config_text, map_paths
from nnrun.config.schema import Settings, Training
from nnrun.data.cells import Array, as_typed
from nnrun.data.dataset import SPLITS
from nnrun.data.readers import as_table
from nnrun.data.writer import csv_bytes
from nnrun.errors import OutputError
from nnrun.files import json_text, relative_path, replacing, write_file
from nnrun.results import Run
from nnrun.running.recorders import HISTORY_FILE
from nnrun.storage.directory import SEEN_FILES, SUMMARY_FILE
from nnrun.training.state import State, history_columns


def resolved_config(settings: Settings, training: Training, directory: Path | None) -> tuple[str, dict[str, Any]]:
    """The text of config.yaml, with paths from `directory`; and by file name, the data that came from Python."""
    given: dict[str, Any] = {}

    def filed(source: Any, stem: str) -> Any:
        if isinstance(source, dict) and source.keys() == {"inputs", "targets"}:
            return {key: filed(value, f"{stem}-{key}") for key, value in source.items()}
        if isinstance(source, str | float):
            return source
        name = f"{stem}.npy" if isinstance(source, np.ndarray) and source.dtype.kind in "biuf" else f"{stem}.csv"
        given[name] = source
        return name

    sources = {name: getattr(settings.data, name) for name in SPLITS}
    data = settings.data.model_copy(
        update={name: filed(value, name) for name, value in sources.items() if value is not None}
    )
    resolved = settings.model_copy(update={"data": data, "training": training, "seed": settings.seed}).model_copy(
        deep=True
    )
    if directory:
        map_paths(resolved, lambda file: file if file in given else relative_path(file, directory))
    return config_text(resolved), given


def write_given_data(directory: Path, given: dict[str, Any]) -> None:
    for name, values in given.items():
        with replacing(directory / name) as stream:
            if name.endswith(".npy"):
                np.save(stream, values)
            else:
                table = as_table(values, name)
                stream.write(csv_bytes({column: as_typed(table, at) for at, column in enumerate(table.names)}))


def write_course(directory: Path, state: State, with_steps: bool) -> None:
    write_file(directory / HISTORY_FILE, csv_bytes(history_columns(state.history)))
    if with_steps:
        losses = np.array(state.step_losses)
        write_file(directory / "steps.csv", csv_bytes({"step": np.arange(1, len(losses) + 1), "loss": losses}))


def write_summary(directory: Path, summary: dict[str, Any]) -> None:
    write_file(directory / SUMMARY_FILE, json_text(summary))


def write_tables(directory: Path, run: Run, rows: dict[str, Array]) -> None:
    names = dict.fromkeys(name for row in run.restarts for name in row)
    write_file(
        directory / "restarts.csv",
        csv_bytes({name: [row.get(name) for row in run.restarts] for name in names}),
    )
    for split, file in SEEN_FILES.items():
        if split in rows:
            write_file(directory / file, np.sort(rows[split]).astype("<u8").tobytes())
    held = {name: scored for name, scored in run.scored.items() if name != "train"}
    if held:
        numbers, outputs, truth = (
            np.concatenate([getattr(each, key) for each in held.values()])
            for key in ("numbers", "member_outputs", "truth")
        )
        splits = np.repeat(np.array(list(held), object), [len(each.numbers) for each in held.values()])
        columns = with_more({"row": numbers, "split": splits}, prediction_columns(run.model, outputs, truth))
        write_file(directory / "predictions.csv", csv_bytes(columns))


def write_pictures(directory: Path, run: Run) -> None:
    """A picture that fails is reported, and costs nothing else."""

    def failed(name: str, error: Exception) -> None:
        logging.getLogger("nnrun").warning("Could not make %s (%s). The model is saved.", name, error)

    try:
        from nnrun.report.pictures import run_pictures
    except Exception as error:
        return failed("the pictures", error)
    for name, picture in run_pictures(run):
        try:
            if isinstance(picture, Exception):
                failed(name, picture)
            else:
                write_file(directory / name, picture)
        except OutputError as error:
            failed(name, error)
    return None
