"""Scores a trained model on each split, and makes the content of summary.json and restarts.csv."""

import platform
from collections.abc import Iterator
from importlib import metadata
from pathlib import Path
from typing import Any

import numpy as np

from nnrun.arrays import Array
from nnrun.data.series.timeline import Timeline
from nnrun.errors import counted
from nnrun.model import Model
from nnrun.results import Curves, Run
from nnrun.runs.verdict import make_verdict
from nnrun.scoring.forecast_scores import ForecastScorer
from nnrun.scoring.linear_model import LinearModel, fit_linear_model
from nnrun.scoring.metrics import ScoredRows, measure_alternative, measure_with_baseline
from nnrun.training.restart import split_columns
from nnrun.training.setup import TrainingSetup
from nnrun.training.state import RestartState, RunState
from nnrun.version import __version__

MOST_HURRIED_WORK = 5e9  # multiply-adds that an interrupted run may still spend on its metrics


def without_folders(notes: list[str], files: list[str]) -> list[str]:
    """Notes are stored with the run, which may be shared, so they give only the names of files."""
    for file in files:
        notes = [note.replace(file, Path(file).name) for note in notes]
    return notes


def training_settings(setup: TrainingSetup) -> dict[str, Any]:
    """The keys of `training` that the config gave or nnrun chose."""
    return setup.settings.training.model_dump(exclude_unset=True, exclude_none=True)


def summarise(
    setup: TrainingSetup, run_state: RunState, best: RestartState, data_hashes: dict[str, str], notes: list[str]
) -> dict[str, Any]:
    """summary.json, but for the metrics and the verdict."""
    tuned_l2 = best.latest.scalars.get("l2", run_state.l2)
    if failed := sum(state.stopped == "diverged" for state in run_state.states.values()):
        notes = [*notes, f"{failed:,} of {len(run_state.states):,} restarts diverged."]
    return {
        "name": setup.name,
        "stopped": best.stopped,
        "epochs": best.latest.epoch,
        "steps": best.latest.step,
        "kept_epoch": best.kept_epoch,
        "train_seconds": run_state.seconds,
        "recoveries": len(best.recoveries),
        "parameters": setup.topology.parameter_count,
        "l2": setup.settings.l2 if tuned_l2 is None else tuned_l2,
        "training": training_settings(setup),
        "notes": list(notes),
        "versions": _versions(),
        "data": data_hashes,
        "metrics": {},
    }


def _versions() -> dict[str, str]:
    libraries = {package: metadata.version(package) for package in ("numpy", "numba", "scipy")}
    return {"nnrun": __version__, "python": platform.python_version(), **libraries}


def make_run(
    setup: TrainingSetup,
    run_state: RunState,
    model: Model,
    summary: dict[str, Any],
    hashed_rows: dict[str, Array],
    config_text: str,
    hurry: bool,
    timelines: dict[str, Timeline] | None = None,
) -> Run:
    """Completes `summary` with the metrics and the verdict. In a `hurry`, slow metrics are left out."""
    row_count = sum(len(split.raw) for split in setup.splits.values())
    work = row_count * setup.topology.work * len(model.members)
    splits = {} if hurry and work > MOST_HURRIED_WORK else setup.splits
    scored = {}
    for name, split in splits.items():
        scored[name] = ScoredRows(split.numbers, split.raw, split.truth, model.mean_outputs(split.raw))
        metrics = measure_with_baseline(model, scored[name].outputs, split.truth)
        summary["metrics"][name] = metrics
        if name != "train":
            repeats = int(np.isin(hashed_rows[name], hashed_rows["train"]).sum())
            metrics["repeats_training_rows"] = repeats
            summary["notes"] += _repeat_notes(name, len(split), repeats)
    scorers = {}
    if not hurry:
        with np.errstate(all="ignore"):  # unscaled columns may overflow
            linear = _add_linear_model(setup, model, summary)
            scorers = _add_forecasts(model, scored, timelines or {}, linear, summary)
    summary["verdict"] = make_verdict(setup, model, summary, scored, hashed_rows, scorers)
    weighted = any(np.ptp(split.weights) for split in setup.splits.values())
    summary["notes"] += _loss_notes(setup, summary, weighted)
    restarts = _restart_rows(run_state, setup.settings.keep, weighted and not setup.settings.folds)
    if setup.settings.restarts == 1:  # a lone restart is not measured by itself: its metrics are the model's
        model_row: dict[str, Any] = {"restart": 1}
        for name, metrics in summary["metrics"].items():
            model_row |= split_columns(name, metrics)
        restarts = [model_row | restarts[0]]
    curves = Curves([], []) if hurry else run_state.kept(1)[0].curves()  # only the pictures would read them
    return Run(model, summary, curves, restarts, scored, config_text, timelines=timelines or {})


def _add_linear_model(setup: TrainingSetup, model: Model, summary: dict[str, Any]) -> LinearModel | None:
    train = setup.splits["train"]
    linear = fit_linear_model(model, train.raw, train.truth, train.weights)
    if linear is None:
        return None
    for name, split in setup.splits.items():
        summary["metrics"][name]["linear"] = measure_alternative(model, linear.outputs(split.raw), split.truth)
    summary["linear_rows"] = linear.rows
    return linear


def _add_forecasts(
    model: Model,
    scored: dict[str, ScoredRows],
    timelines: dict[str, Timeline],
    linear: LinearModel | None,
    summary: dict[str, Any],
) -> dict[str, ForecastScorer]:
    """For the held-out splits, or else the training rows. Returns the scorers of those that got a score."""
    held_out = [name for name in scored if name != "train"]
    scorers = {}
    for name in (held_out or list(scored)) if timelines else ():
        scorer = ForecastScorer(model, timelines[name], scored[name].numbers - 1)
        if forecast := scorer.scores(linear.outputs if linear else None):
            summary["metrics"][name]["forecast"] = forecast
            scorers[name] = scorer
    return scorers


def _repeat_notes(split: str, rows: int, repeats: int) -> Iterator[str]:
    if repeats:
        verb = "repeats" if repeats == 1 else "repeat"
        yield f"{repeats:,} of {counted(rows, f'{split} row')} {verb} a training row, which flatters their score."


def _loss_notes(setup: TrainingSetup, summary: dict[str, Any], weighted: bool) -> Iterator[str]:
    """Where the metrics seem to disagree with what training went by."""
    if weighted:
        yield "Stopping, ranking and history.csv go by the weighted loss; in the metrics every row counts the same."
    metrics = summary["metrics"].get("validation") or summary["metrics"].get("train")
    if not metrics or setup.settings.keep <= 1:
        return
    stop = setup.settings.stop
    reason = summary["stopped"]
    correct_rate = metrics.get("correct_rate", metrics.get("accuracy", 1))
    misses_loss = reason == "loss" and not weighted and metrics["loss"] > (stop.loss or 0)
    misses_rate = reason == "correct_rate" and correct_rate < (stop.correct_rate or 0)
    if misses_loss or misses_rate:
        yield f"The best restart met `stop.{reason}`, but the average does not. Lower `keep`."


def _restart_rows(run_state: RunState, keep: int, weighted: bool) -> list[dict[str, Any]]:
    """The rows of restarts.csv, best first."""
    kept = {state.restart for state in run_state.kept(keep)}
    return [
        {
            "restart": state.restart,
            **state.metrics,
            **({"weighted_loss": state.loss} if weighted and state.stopped != "diverged" else {}),
            "rank": rank,
            "kept": int(state.restart in kept),
            "stopped": state.stopped,
            "epochs": state.latest.epoch,
        }
        for rank, state in enumerate(run_state.ranked(), 1)
    ]
