"""Trains and scores every candidate on the same folds."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from nnrun.analysis.compare.cross_validation import CrossValidation
from nnrun.arrays import Array
from nnrun.data.dataset import cut
from nnrun.errors import ConfigError, DataError, TrainingError
from nnrun.formulas.optimizers import FULL_BATCH_OPTIMIZERS
from nnrun.network.rewiring import rewire
from nnrun.scoring.metrics import Metrics, measure_with_baseline
from nnrun.training.event_bus import EventBus
from nnrun.training.fitting import RunState, fit, make_model
from nnrun.training.model_spec import LoadedInputs, ModelSpec, make_model_spec
from nnrun.training.parallel.workers import Workers, spread_tasks
from nnrun.training.setup import TrainingSetup, make_setup

INNER_SHARE = 0.2  # held out inside a fold, in place of a validation file
REWIRING_SALT = 5

Outcome = Metrics | str  # of a fold: the held-out rows' metrics, or why training failed
Task = tuple[int, int]  # a candidate and a fold


def cross_validate(plan: CrossValidation, workers: Workers, progress: Callable[[float], None]) -> list[list[Outcome]]:
    """By candidate and fold. `progress` gets the share that is done."""
    candidates, folds = range(len(plan.candidates)), range(len(plan.folds))
    tasks = [(candidate, fold) for candidate in candidates for fold in folds]
    optimizers = {_rehearse(plan, candidate) for candidate in candidates}
    outcomes: dict[Task, Outcome] = {}

    def receive(index: int, outcome: Outcome) -> None:
        outcomes[tasks[index]] = outcome
        progress(len(outcomes) / len(tasks))

    spread_tasks(
        _score_fold, plan, tasks, workers, EventBus(), receive, not optimizers.isdisjoint(FULL_BATCH_OPTIMIZERS)
    )
    return [[outcomes[candidate, fold] for fold in folds] for candidate in candidates]


def _rehearse(plan: CrossValidation, candidate: int) -> str:
    """Compile its kernels before several threads need them, and name its optimizer."""
    setup = fold_setup(plan, candidate, 0)
    setup.warm_up()
    return setup.settings.optimizer


def fold_setup(plan: CrossValidation, candidate: int, fold: int) -> TrainingSetup:
    """The encoder, the network and the defaults all follow from the fold's own training rows."""
    own = plan.candidates[candidate]
    loaded = own.loaded
    try:
        parts = _inner_split(loaded, plan.folds[fold][0])
        rows = {name: loaded.dataset.rows.take(positions) for name, positions in parts.items()}
        spec = make_model_spec(loaded, rows["train"])
    except (ConfigError, DataError) as error:  # a rare class, say, that this fold lacks
        raise type(error)(f"{own.name} does not suit the training rows of fold {fold + 1}:\n{error}") from error
    if own.rewired:
        spec = _rewired(spec, np.random.default_rng([loaded.settings.seed, fold, REWIRING_SALT]))
    return make_setup(loaded, spec, rows, parts["train"])


def _inner_split(loaded: LoadedInputs, rows: Array) -> dict[str, Array]:
    validation, dataset = loaded.settings.data.validation, loaded.dataset
    if validation is None:
        return {"train": rows}
    share = validation if isinstance(validation, float) else INNER_SHARE
    staying, held = cut(dataset.splitter, rows, share, "validation", dataset.rows.features.source)
    return {"train": staying, "validation": held}


def _rewired(spec: ModelSpec, random: np.random.Generator) -> ModelSpec:
    topology = rewire(spec.network.topology, random, spec.encoder.inputs.widths)
    return replace(spec, network=replace(spec.network, topology=topology))


def _score_fold(plan: CrossValidation, task: Task, bus: EventBus, threads: int) -> Outcome:
    candidate, fold = task
    setup, run_state = fold_setup(plan, candidate, fold), RunState()
    try:
        fit(setup, Workers(threads, processes=False), EventBus(stop_flag=bus.stop_flag), run_state)
        model = make_model(setup, run_state)
    except TrainingError as error:
        return str(error)
    held = plan.candidates[candidate].loaded.dataset.rows.take(plan.folds[fold][1])
    outputs = model.member_outputs(model.encoder.raw(held.features)).mean(axis=1)
    return measure_with_baseline(model, outputs, model.encoder.truth(held.labels))
