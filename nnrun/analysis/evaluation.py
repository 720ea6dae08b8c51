"""Scores a stored model on labelled rows, and says which of them it has met before."""

from pathlib import Path

import numpy as np

from nnrun.analysis.metrics import Metrics, measure_with_baseline
from nnrun.analysis.overlap import row_hashes
from nnrun.data.cells import UNSEEN, Array
from nnrun.data.dataset import read_rows
from nnrun.data.inputs import describe_surprises
from nnrun.errors import DataError, counted, listing
from nnrun.model import Model
from nnrun.storage.directory import SEEN_FILES

_MET = {
    "train": "repeat rows that trained this model",
    "validation": "are validation rows, which steered this model",
}


def evaluate(model: Model, data: Path, targets: Path | None, run: Path) -> tuple[Metrics, list[str]]:
    """The metrics, and notes on them. `run` is the directory that may hold the hashes of the model's rows."""
    encoder, notes = model.encoder, list[str]()
    source = data if targets is None else {"inputs": data, "targets": targets}
    rows = read_rows(source, "DATA", model.hints, encoder.target_columns)
    if not encoder.has_targets(rows.labels):
        raise DataError(
            f"{rows.labels.source}: scoring needs the true values, in {listing(map(repr, encoder.target_columns))}. "
            "Add them, or give their file with --targets."
        )
    rows = rows.labelled(encoder.target_columns, notes)
    raw, truth = encoder.raw(rows.features), encoder.truth(rows.labels)
    metrics = measure_with_baseline(model, model.member_outputs(raw).mean(axis=1), truth)
    notes += describe_surprises(encoder.inputs.surprises(raw))
    if unseen := int((truth[:, [bool(target.classes) for target in encoder.targets]] == UNSEEN).any(axis=1).sum()):
        notes.append(f"{counted(unseen, 'row')} of a class unseen in training count as misclassified.")
    hashes = row_hashes(raw, truth)
    for split, file in SEEN_FILES.items():
        seen = _stored_hashes(run / file)
        if seen is None and split == "train":
            notes.append(f"There is no {file} beside the model, so nnrun cannot tell whether these rows trained it.")
        elif seen is not None and (met := int(np.isin(hashes, seen).sum())):
            notes.append(f"{met:,} of {counted(len(hashes), 'row')} {_MET[split]}, which flatters the score.")
    return metrics, notes


def _stored_hashes(path: Path) -> Array | None:
    try:
        return np.frombuffer(path.read_bytes(), "<u8")
    except (OSError, ValueError):
        return None
