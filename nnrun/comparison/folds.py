"""Trains and scores every candidate on the same folds."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from nnrun.analysis.metrics import Metrics, measure_with_baseline
from nnrun.comparison.contest import Contest
from nnrun.config.schema import SECOND_ORDER
from nnrun.data.cells import Array
from nnrun.data.dataset import cut
from nnrun.errors import ConfigError, DataError, TrainingError
from nnrun.network.rewiring import rewire
from nnrun.training.design import Design, Materials, make_design
from nnrun.training.fitting import Ledger, fit, make_model
from nnrun.training.problem import Problem, make_problem
from nnrun.training.watcher import Watcher
from nnrun.training.workers import Workers, spread_tasks

INNER_SHARE = 0.2  # held out inside a fold, in place of a validation file
REWIRING_SALT = 5

Outcome = Metrics | str  # of a fold: the held-out rows' metrics, or why training failed
Task = tuple[int, int]  # a candidate and a fold


def cross_validate(contest: Contest, workers: Workers, progress: Callable[[float], None]) -> list[list[Outcome]]:
    """By candidate and fold. `progress` gets the share that is done."""
    candidates, folds = range(len(contest.candidates)), range(len(contest.folds))
    tasks = [(candidate, fold) for candidate in candidates for fold in folds]
    optimizers = {_rehearse(contest, candidate) for candidate in candidates}
    outcomes: dict[Task, Outcome] = {}

    def receive(index: int, outcome: Outcome) -> None:
        outcomes[tasks[index]] = outcome
        progress(len(outcomes) / len(tasks))

    spread_tasks(_score_fold, contest, tasks, workers, Watcher(), receive, not optimizers.isdisjoint(SECOND_ORDER))
    return [[outcomes[candidate, fold] for fold in folds] for candidate in candidates]


def _rehearse(contest: Contest, candidate: int) -> str:
    """Compile its kernels before several threads need them, and name its optimizer."""
    problem = fold_problem(contest, candidate, 0)
    problem.warm_up()
    return problem.recipe.optimizer


def fold_problem(contest: Contest, candidate: int, fold: int) -> Problem:
    """The encoder, the network and the defaults all follow from the fold's own training rows."""
    own = contest.candidates[candidate]
    materials = own.materials
    try:
        parts = _inner_split(materials, contest.folds[fold][0])
        rows = {name: materials.dataset.rows.take(positions) for name, positions in parts.items()}
        design = make_design(materials, rows["train"])
    except (ConfigError, DataError) as error:  # a rare class, say, that this fold lacks
        raise type(error)(f"{own.name} does not suit the training rows of fold {fold + 1}:\n{error}") from error
    if own.rewired:
        design = _rewired(design, np.random.default_rng([materials.settings.seed, fold, REWIRING_SALT]))
    return make_problem(materials, design, rows, parts["train"])


def _inner_split(materials: Materials, rows: Array) -> dict[str, Array]:
    validation, dataset = materials.settings.data.validation, materials.dataset
    if validation is None:
        return {"train": rows}
    share = validation if isinstance(validation, float) else INNER_SHARE
    staying, held = cut(dataset.splitter, rows, share, "validation", dataset.rows.features.source)
    return {"train": staying, "validation": held}


def _rewired(design: Design, random: np.random.Generator) -> Design:
    topology = rewire(design.blueprint.topology, random, design.encoder.inputs.widths)
    return replace(design, blueprint=replace(design.blueprint, topology=topology))


def _score_fold(contest: Contest, task: Task, watcher: Watcher, threads: int) -> Outcome:
    candidate, fold = task
    problem, ledger = fold_problem(contest, candidate, fold), Ledger()
    try:
        fit(problem, Workers(threads, processes=False), Watcher(halt=watcher.halt), ledger)
        model = make_model(problem, ledger)
    except TrainingError as error:
        return str(error)
    held = contest.candidates[candidate].materials.dataset.rows.take(contest.folds[fold][1])
    outputs = model.member_outputs(model.encoder.raw(held.features)).mean(axis=1)
    return measure_with_baseline(model, outputs, model.encoder.truth(held.labels))
