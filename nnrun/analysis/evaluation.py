"""Scores a stored model on labelled rows, and says which of them it has met before."""

from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import numpy as np

from nnrun.arrays import Array
from nnrun.data.cells import locate
from nnrun.data.pairing import PairingOptions
from nnrun.data.rows import Rows, read_rows
from nnrun.data.series.from_config import usable_rows
from nnrun.data.surprises import find_surprises
from nnrun.data.wild_rows import tame_rows
from nnrun.errors import DataError, counted, listing
from nnrun.forecasting import has_lagged_columns, timeline_of
from nnrun.model import Model
from nnrun.runs.directory import SEEN_FILES, seen_hashes
from nnrun.scoring.forecast_scores import ForecastScorer
from nnrun.scoring.metrics import Metrics, measure_with_baseline
from nnrun.scoring.row_hashes import row_hashes

_OVERLAP_WORDS = {
    "train": "repeat rows that trained this model",
    "validation": "are validation rows, which steered this model",
}


def evaluate(
    model: Model, data: Path, targets: Path | None, run: Path, sheet: str | None = None
) -> tuple[Metrics, list[str]]:
    """The metrics, and notes on them. `run` is the directory that may hold the hashes of the model's rows."""
    encoder = model.encoder
    notes: list[str] = []
    rows = _read_labelled(model, data, targets, sheet, notes)
    timeline = None
    if not has_lagged_columns(encoder, rows.features):
        timeline = timeline_of(encoder, rows.features)
        rows = usable_rows(timeline, notes)
    rows = rows.labelled(encoder.target_columns, notes)
    rows = rows.take(np.flatnonzero(tame_rows(rows, encoder, "row", notes)))
    raw = encoder.raw(rows.features)
    truth = encoder.truth(rows.labels)
    metrics = measure_with_baseline(model, lambda piece: model.mean_outputs(raw[piece]), truth)
    if timeline and (forecast := ForecastScorer(model, timeline, rows.numbers - 1).scores(linear=None)):
        metrics["forecast"] = forecast
    notes += find_surprises(encoder.inputs, raw, rows.features).sentences()
    if unseen := int(encoder.of_unseen_class(truth).sum()):
        notes.append(f"Counted as misclassified, with no loss: {counted(unseen, 'row')} of a class unseen in training.")
    return metrics, [*notes, *_overlap_notes(row_hashes(raw, truth), run)]


def _read_labelled(model: Model, data: Path, targets: Path | None, sheet: str | None, notes: list[str]) -> Rows:
    columns = model.encoder.target_columns
    if targets is not None and model.encoder.lags:
        raise DataError(f"{targets}: a model with lags needs the inputs and the targets in one table. Join the two.")
    source = data if targets is None else {"inputs": data, "targets": targets}
    hints = replace(model.hints, sheet=sheet)
    rows = read_rows(source, "DATA", hints, PairingOptions(targets=tuple(columns)), notes, label_names=columns)
    if targets is None:
        has_targets = model.encoder.has_targets(rows.labels)
        remedy = "Add them, or give their file with --targets."
    else:
        has_targets = None not in locate(rows.labels, columns)
        remedy = "Give it these columns."
    if not has_targets:
        raise DataError(
            f"{rows.labels.source}: scoring needs the true values, in {listing(map(repr, columns))}. {remedy}"
        )
    return rows


def _overlap_notes(hashes: Array, run: Path) -> Iterator[str]:
    """How many of the rows with these hashes trained or validated the model in the directory `run`."""
    for split, file in SEEN_FILES.items():
        seen = seen_hashes(run, split)
        if seen is None and split == "train":
            yield f"There is no {file} beside the model, so nnrun cannot tell whether these rows trained it."
        elif seen is not None and (repeats := int(np.isin(hashes, seen).sum())):
            yield f"{repeats:,} of {counted(len(hashes), 'row')} {_OVERLAP_WORDS[split]}, which flatters the score."
