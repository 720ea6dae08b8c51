"""Reads the rows that `explain` is given, and finds out from them or from the run whether the model has any skill."""

from pathlib import Path
from typing import Any

import numpy as np

from nnrun.arrays import Array
from nnrun.data.table import Table
from nnrun.explaining.explanation import Explanation
from nnrun.model import Model
from nnrun.runs.directory import SEEN_FILES, seen_hashes
from nnrun.scoring.row_hashes import row_hashes
from nnrun.scoring.skill import measure_skill


def explain_rows(model: Model, rows: Any, run: Path | None) -> Explanation:
    """`rows` are as for `Model.predict`. `run` is the directory that may tell which rows the model has met."""
    prepared = model.read(rows)
    usable = np.arange(len(prepared.raw)) if prepared.has_past is None else np.flatnonzero(prepared.has_past)
    raw = prepared.raw if prepared.has_past is None else prepared.raw[usable]
    has_skill = model.has_skill
    if has_skill is None and run is not None:
        has_skill = _has_skill_on_new_rows(model, prepared.table.take(usable), raw, run)
    return Explanation(model, raw, has_skill, usable + 1)


def _has_skill_on_new_rows(model: Model, table: Table, raw: Array, run: Path) -> bool | None:
    """None unless the table has labelled rows that the run is known not to have met."""
    encoder = model.encoder
    if not encoder.has_targets(table) or seen_hashes(run, "train") is None:
        return None
    truth = encoder.truth(table)
    seen = np.concatenate([hashes for split in SEEN_FILES if (hashes := seen_hashes(run, split)) is not None])
    is_new = ~np.isin(row_hashes(raw, truth), seen) & ~np.isnan(truth).any(axis=1) & ~encoder.of_unseen_class(truth)
    if not is_new.any():
        return None
    return measure_skill(encoder, model.mean_outputs(raw[is_new]), truth[is_new]).is_significant
