"""Writes a trained run's history, summary and tables to its directory."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np

from nnrun.arrays import Array
from nnrun.data.writer import csv_bytes
from nnrun.files import json_text, replacing, write_file
from nnrun.results import Run
from nnrun.runs.directory import HISTORY_FILE, SEEN_FILES, SUMMARY_FILE
from nnrun.scoring.predictions import join_columns, prediction_columns
from nnrun.training.history import history_columns
from nnrun.training.state import RestartState


def write_history(directory: Path, state: RestartState, with_steps: bool) -> None:
    write_file(directory / HISTORY_FILE, csv_bytes(history_columns(state.history)))
    if with_steps:
        losses = np.array(state.step_losses)
        write_file(directory / "steps.csv", csv_bytes({"step": np.arange(1, len(losses) + 1), "loss": losses}))


def write_summary(directory: Path, summary: dict[str, Any]) -> None:
    write_file(directory / SUMMARY_FILE, json_text(summary))


def write_tables(directory: Path, run: Run, hashed_rows: dict[str, Array]) -> None:
    """restarts.csv, the hashes of the rows that the model has seen, and predictions.csv for any held-out rows."""
    names = dict.fromkeys(name for row in run.restarts for name in row)
    restarts = {name: [row.get(name) for row in run.restarts] for name in names}
    write_file(directory / "restarts.csv", csv_bytes(restarts))
    for split, file in SEEN_FILES.items():
        if split in hashed_rows:
            write_file(directory / file, np.sort(hashed_rows[split]).astype("<u8").tobytes())
    if run.scored.keys() - {"train"}:
        with replacing(directory / "predictions.csv") as stream:
            for index, columns in enumerate(_held_out_predictions(run)):
                stream.write(csv_bytes(columns, header=index == 0))


def _held_out_predictions(run: Run) -> Iterator[dict[str, Any]]:
    """In pieces of bounded size."""
    model = run.model
    for split, scored in run.scored.items():
        for piece in model.pieces(len(scored.numbers)) if split != "train" else ():
            numbers = scored.numbers[piece]
            columns = prediction_columns(model, model.member_outputs(scored.raw[piece]), scored.truth[piece])
            yield join_columns({"row": numbers, "split": np.full(len(numbers), split, object)}, columns)
