"""Scores a trained model, and sums the run up."""

import hashlib
import platform
from collections.abc import Iterator
from importlib import metadata
from pathlib import Path
from typing import Any

import numpy as np

from nnrun.arrays import Array
from nnrun.data.inputs import describe_surprises
from nnrun.errors import counted
from nnrun.model import Model
from nnrun.results import Curves, Run
from nnrun.scoring.metrics import ScoredRows, measure_with_baseline
from nnrun.scoring.row_hashes import row_hashes
from nnrun.training.fitting import RunState
from nnrun.training.model_spec import LoadedInputs
from nnrun.training.restart import split_columns
from nnrun.training.setup import TrainingSetup
from nnrun.training.state import RestartState
from nnrun.version import __version__

QUICK_WORK = 5e9  # multiply-adds that an interrupted run may still spend on its metrics


def hash_rows(setup: TrainingSetup) -> dict[str, Array]:
    return {name: row_hashes(split.raw, split.truth) for name, split in setup.splits.items()}


def data_hashes(loaded: LoadedInputs, setup: TrainingSetup, rows: dict[str, Array]) -> dict[str, str]:
    """SHA-256 of each split's rows, as the model reads them, and of any edges and start values."""
    parts: dict[str, list[Array]] = {name: [rows[name], split.weights] for name, split in setup.splits.items()}
    if loaded.graphs:
        parts["edges"] = [block.wiring.sources for block in setup.topology.blocks]
    if setup.spec.start is not None:
        parts["start_from"] = [setup.spec.start]
    return {
        name: hashlib.sha256(b"".join(array.tobytes() for array in arrays)).hexdigest()
        for name, arrays in parts.items()
    }


def without_folders(notes: list[str], files: list[str]) -> list[str]:
    """Notes are stored with the run, which may be shared, so they give only the names of files."""
    for file in files:
        notes = [note.replace(file, Path(file).name) for note in notes]
    return notes


def training_settings(setup: TrainingSetup) -> dict[str, Any]:
    return setup.settings.training.model_dump(exclude_unset=True, exclude_none=True)


def summarise(
    setup: TrainingSetup, run_state: RunState, state: RestartState, hashes: dict[str, str], notes: list[str]
) -> dict[str, Any]:
    """summary.json, but for the metrics. `state` is the best restart's."""
    tuned = state.point.figures.get("l2", run_state.l2)
    if failed := sum(each.stopped == "diverged" for each in run_state.states.values()):
        notes = [*notes, f"{failed:,} of {len(run_state.states):,} restarts diverged."]
    return {
        "name": setup.name,
        "stopped": state.stopped,
        "epochs": state.point.epoch,
        "steps": state.point.step,
        "kept_epoch": state.kept_epoch,
        "train_seconds": run_state.seconds,
        "recoveries": len(state.recoveries),
        "parameters": setup.topology.parameter_count,
        "l2": setup.settings.l2 if tuned is None else tuned,
        "training": training_settings(setup),
        "notes": list(notes),
        "versions": {"nnrun": __version__, "python": platform.python_version()}
        | {package: metadata.version(package) for package in ("numpy", "numba", "scipy")},
        "data": hashes,
        "metrics": {},
    }


def make_run(
    setup: TrainingSetup,
    run_state: RunState,
    model: Model,
    summary: dict[str, Any],
    rows: dict[str, Array],
    config: str,
    hurry: bool,
) -> Run:
    """Completes `summary` with the metrics. In a `hurry`, they are left out if they would take long."""
    work = sum(len(split.raw) for split in setup.splits.values()) * setup.topology.work * len(model.members)
    splits = {} if hurry and work > QUICK_WORK else setup.splits
    scored = {}
    for name, split in splits.items():
        scored[name] = ScoredRows(split.numbers, split.raw, split.truth, model.member_outputs(split.raw))
        metrics = summary["metrics"][name] = measure_with_baseline(model, scored[name].outputs, split.truth)
        if name != "train":
            metrics["repeats_training_rows"] = repeats = int(np.isin(rows[name], rows["train"]).sum())
            summary["notes"] += _held_out_notes(model, name, split.raw, repeats)
    weighted = any(np.ptp(split.weights) for split in setup.splits.values())
    summary["notes"] += _loss_notes(setup, summary, weighted)
    restarts = _restart_rows(run_state, setup.settings.keep, weighted)
    if setup.settings.restarts == 1:  # a lone restart is not measured by itself: its metrics are the model's
        own: dict[str, Any] = {"restart": 1}
        for name, metrics in summary["metrics"].items():
            own |= split_columns(name, metrics)
        restarts = [own | restarts[0]]
    curves = Curves([], []) if hurry else run_state.kept(1)[0].curves()  # only the pictures would read them
    return Run(model, summary, curves, restarts, scored, config)


def _held_out_notes(model: Model, split: str, raw: Array, repeats: int) -> Iterator[str]:
    if repeats:
        verb = "repeats" if repeats == 1 else "repeat"
        yield f"{repeats:,} of {counted(len(raw), f'{split} row')} {verb} a training row, which flatters their score."
    for sentence in describe_surprises(model.encoder.inputs.surprises(raw)):
        yield f"In the {split} rows, {sentence}"


def _loss_notes(setup: TrainingSetup, summary: dict[str, Any], weighted: bool) -> Iterator[str]:
    """Where the metrics seem to disagree with what training went by."""
    if weighted:
        yield "Stopping, ranking and history.csv go by the weighted loss; in the metrics every row counts the same."
    judged, stop = summary["metrics"].get("validation") or summary["metrics"].get("train"), setup.settings.stop
    if judged and setup.settings.keep > 1:
        short_of_loss = summary["stopped"] == "loss" and not weighted and judged["loss"] > (stop.loss or 0)
        rate = judged.get("correct_rate", judged.get("accuracy", 1))
        if short_of_loss or (summary["stopped"] == "correct_rate" and rate < (stop.correct_rate or 0)):
            yield f"The best restart met `stop.{summary['stopped']}`, but the average does not. Lower `keep`."


def _restart_rows(run_state: RunState, keep: int, weighted: bool) -> list[dict[str, Any]]:
    kept = {state.restart for state in run_state.kept(keep)}
    return [
        {
            "restart": state.restart,
            **state.metrics,
            **({"weighted_loss": state.loss} if weighted and state.stopped != "diverged" else {}),
            "rank": rank,
            "kept": int(state.restart in kept),
            "stopped": state.stopped,
            "epochs": state.point.epoch,
        }
        for rank, state in enumerate(run_state.ranked(), 1)
    ]
