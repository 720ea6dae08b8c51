"""Scores a trained model, and sums the run up."""

import hashlib
import platform
from importlib import metadata
from typing import Any

import numpy as np

from nnrun.analysis.metrics import Scored, measure_with_baseline
from nnrun.analysis.overlap import row_hashes
from nnrun.data.cells import Array
from nnrun.data.inputs import describe_surprises
from nnrun.errors import counted
from nnrun.model import Model
from nnrun.results import Run
from nnrun.training.design import Materials
from nnrun.training.fitting import Ledger
from nnrun.training.problem import Problem
from nnrun.training.restart import split_columns
from nnrun.training.state import State
from nnrun.version import __version__

QUICK_WORK = 5e9  # multiply-adds that an interrupted run may still spend on its metrics


def hash_rows(problem: Problem) -> dict[str, Array]:
    return {name: row_hashes(split.raw, split.truth) for name, split in problem.splits.items()}


def data_hashes(materials: Materials, problem: Problem, rows: dict[str, Array]) -> dict[str, str]:
    """SHA-256 of each split's rows, as the model reads them, and of any edges and start values."""
    parts: dict[str, list[Array]] = {name: [rows[name], split.weights] for name, split in problem.splits.items()}
    if materials.graphs:
        parts["edges"] = [block.wiring.sources for block in problem.topology.blocks]
    if problem.design.start is not None:
        parts["start_from"] = [problem.design.start]
    return {
        name: hashlib.sha256(b"".join(array.tobytes() for array in arrays)).hexdigest()
        for name, arrays in parts.items()
    }


def training_settings(problem: Problem) -> dict[str, Any]:
    return problem.recipe.training.model_dump(exclude_unset=True, exclude_none=True)


def summarise(
    problem: Problem, ledger: Ledger, state: State, hashes: dict[str, str], notes: list[str]
) -> dict[str, Any]:
    """summary.json, but for the metrics. `state` is the best restart's."""
    tuned = state.point.figures.get("l2", ledger.l2)
    return {
        "name": problem.name,
        "stopped": state.stopped,
        "epochs": state.point.epoch,
        "steps": state.point.step,
        "kept_epoch": state.kept_epoch,
        "train_seconds": ledger.seconds,
        "recoveries": len(state.recoveries),
        "parameters": problem.topology.parameter_count,
        "l2": problem.recipe.l2 if tuned is None else tuned,
        "training": training_settings(problem),
        "notes": notes,
        "versions": {"nnrun": __version__, "python": platform.python_version()}
        | {package: metadata.version(package) for package in ("numpy", "numba", "scipy")},
        "data": hashes,
        "metrics": {},
    }


def make_run(
    problem: Problem,
    ledger: Ledger,
    model: Model,
    summary: dict[str, Any],
    rows: dict[str, Array],
    config: str,
    hurry: bool,
) -> Run:
    work = sum(len(split.raw) for split in problem.splits.values()) * problem.topology.work * len(model.members)
    hurried = hurry and work > QUICK_WORK
    scored = {}
    for name, split in () if hurried else problem.splits.items():
        scored[name] = Scored(split.numbers, split.raw, split.truth, model.member_outputs(split.raw))
        metrics = summary["metrics"][name] = measure_with_baseline(model, scored[name].outputs, split.truth)
        if name != "train":
            metrics["repeats_training_rows"] = repeats = int(np.isin(rows[name], rows["train"]).sum())
            if repeats:
                summary["notes"].append(
                    f"{repeats:,} of {counted(len(split.raw), f'{name} row')} repeat a training row, which flatters their score."
                )
            surprises = describe_surprises(model.encoder.inputs.surprises(split.raw))
            summary["notes"] += [f"In the {name} rows, {sentence}" for sentence in surprises]
    kept = ledger.kept(problem.recipe.keep)
    restarts = [
        {"restart": state.restart} | state.metrics
        | {"rank": rank, "kept": int(any(state is each for each in kept)), "stopped": state.stopped, "epochs": state.point.epoch}
        for rank, state in enumerate(ledger.ranked(), 1)
    ]  # fmt: skip
    if problem.recipe.restarts == 1:
        own = {
            key: value
            for name, metrics in summary["metrics"].items()
            for key, value in split_columns(name, metrics).items()
        }
        restarts = [{"restart": 1} | own | restarts[0]]
    return Run(model, summary, kept[0].curves(), restarts, scored, config)
