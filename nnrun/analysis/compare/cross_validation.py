"""Trains and scores every candidate on the same folds."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from nnrun.analysis.compare.comparison import Comparison
from nnrun.arrays import Array
from nnrun.data.dataset import cut
from nnrun.data.splits import Salt
from nnrun.data.wild_rows import tame_rows
from nnrun.errors import ConfigError, DataError, TrainingError
from nnrun.formulas.optimizers import FULL_BATCH_OPTIMIZERS
from nnrun.network.rewiring import rewire
from nnrun.scoring.metrics import Metrics, measure_with_baseline
from nnrun.training.event_bus import EventBus
from nnrun.training.fitting import fit, make_model
from nnrun.training.loaded_inputs import LoadedInputs
from nnrun.training.model_spec import ModelSpec, make_model_spec
from nnrun.training.parallel.workers import Workers, spread_tasks
from nnrun.training.setup import TrainingSetup, make_setup
from nnrun.training.state import RunState

INNER_VALIDATION_FRACTION = 0.2  # held out inside a fold, in place of a validation file

FoldResult = Metrics | str  # the held-out rows' metrics, or why training failed
CandidateFold = tuple[int, int]  # the index of a candidate, and that of a fold


def cross_validate(
    comparison: Comparison, workers: Workers, progress: Callable[[float], None]
) -> list[list[FoldResult]]:
    """For each candidate, a result per fold. `progress` is called with the fraction that is done."""
    candidates = range(len(comparison.candidates))
    folds = range(len(comparison.folds))
    tasks = [(candidate, fold) for candidate in candidates for fold in folds]
    optimizers = {_warm_up(comparison, candidate) for candidate in candidates}
    uses_blas = not optimizers.isdisjoint(FULL_BATCH_OPTIMIZERS)
    results: dict[CandidateFold, FoldResult] = {}

    def receive(index: int, result: FoldResult) -> None:
        results[tasks[index]] = result
        progress(len(results) / len(tasks))

    spread_tasks(_score_fold, comparison, tasks, workers, EventBus(), receive, uses_blas)
    return [[results[candidate, fold] for fold in folds] for candidate in candidates]


def _warm_up(comparison: Comparison, candidate: int) -> str:
    """Compile a candidate's kernels before several threads need them. Returns the name of its optimizer."""
    setup = fold_setup(comparison, candidate, 0)
    setup.warm_up()
    return setup.settings.optimizer


def fold_setup(comparison: Comparison, candidate_index: int, fold: int) -> TrainingSetup:
    """The encoder, the network and the defaults all follow from the fold's training rows."""
    candidate = comparison.candidates[candidate_index]
    training_rows, _ = comparison.folds[fold]
    loaded = candidate.loaded
    try:
        parts = _inner_split(loaded, training_rows)
        rows = {name: loaded.dataset.rows.take(positions) for name, positions in parts.items()}
        spec = make_model_spec(loaded, rows["train"])
    except (ConfigError, DataError) as error:  # a rare class, say, that this fold lacks
        raise type(error)(f"{candidate.name} does not suit the training rows of fold {fold + 1}:\n{error}") from error
    if candidate.rewired:
        spec = _rewired(spec, np.random.default_rng([loaded.settings.seed, fold, Salt.REWIRING]))
    return make_setup(loaded, spec, rows, parts["train"])


def _inner_split(loaded: LoadedInputs, rows: Array) -> dict[str, Array]:
    """A fold's training rows as `train` and, if the config has validation rows, `validation`."""
    dataset = loaded.dataset
    validation = loaded.settings.data.validation
    if validation is None:
        return {"train": rows}
    fraction = validation if isinstance(validation, float) else INNER_VALIDATION_FRACTION
    training, held_out = cut(dataset.splitter, rows, fraction, "validation", dataset.rows.features.source)
    return {"train": training, "validation": held_out}


def _rewired(spec: ModelSpec, random: np.random.Generator) -> ModelSpec:
    topology = rewire(spec.network.topology, random, spec.encoder.inputs.widths)
    return replace(spec, network=replace(spec.network, topology=topology))


def _score_fold(comparison: Comparison, task: CandidateFold, bus: EventBus, threads: int) -> FoldResult:
    candidate, fold = task
    setup = fold_setup(comparison, candidate, fold)
    run_state = RunState()
    try:
        fit(setup, Workers(threads, processes=False), EventBus(stop_flag=bus.stop_flag), run_state)
        model = make_model(setup, run_state)
    except TrainingError as error:
        return str(error)
    _, scored_rows = comparison.folds[fold]
    held_out = comparison.candidates[candidate].loaded.dataset.rows.take(scored_rows)
    held_out = held_out.take(np.flatnonzero(tame_rows(held_out, model.encoder, "row", notes=[])))
    outputs = model.member_outputs(model.encoder.raw(held_out.features)).mean(axis=1)
    return measure_with_baseline(model, outputs, model.encoder.truth(held_out.labels))
