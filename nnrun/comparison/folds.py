"""Trains and scores every candidate on the same folds."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import numpy as np

from nnrun.analysis.metrics import Metrics, measure_with_baseline
from nnrun.comparison.candidates import Candidate
from nnrun.config.schema import SECOND_ORDER
from nnrun.data.cells import Array
from nnrun.data.dataset import cut
from nnrun.errors import ConfigError, TrainingError
from nnrun.network.rewiring import rewire
from nnrun.training.design import make_design
from nnrun.training.fitting import Ledger, fit, make_model
from nnrun.training.problem import Problem, make_problem
from nnrun.training.watcher import Watcher
from nnrun.training.workers import Workers, spread_tasks

INNER_SHARE = 0.2  # held out inside a fold, in place of a validation file


@dataclass(frozen=True, eq=False)
class Contest:
    candidates: Sequence[Candidate]
    folds: list[tuple[Array, Array]]


def make_contest(candidates: Sequence[Candidate], count: int) -> Contest:
    first = candidates[0].materials.dataset
    usable = np.ones(len(first.rows), bool)
    for candidate in candidates:
        dataset = candidate.materials.dataset
        tables = [(own.rows.labels, own.roles.targets) for own in (first, dataset)]
        if not np.array_equal(*(table.cells[:, columns] for table, columns in tables)):
            raise ConfigError(
                f"'{candidates[0].name}' and '{candidate.name}' differ in their rows or targets, so their scores "
                "cannot be compared. Give them the same `data.train` and `data.targets`."
            )
        if candidate.first_of_its_file and "test" in dataset.parts:
            usable[dataset.parts["test"]] = False
    strictest = max(
        (own.materials.dataset.splitter for own in candidates),
        key=lambda own: (own.groups is not None, own.ordered),
    )
    folds = strictest.folds(np.flatnonzero(usable), min(count, len(usable) + 1), salt=4) if usable.any() else []
    if not folds or not all(len(staying) and len(held) for staying, held in folds):
        units = "rows" if strictest.groups is None else "groups"
        raise ConfigError(
            f"{first.rows.features.source}: there are too few {units} for {count:,} folds. Lower --folds."
        )
    return Contest(candidates, folds)


def _fold_problem(contest: Contest, task: tuple[int, int]) -> Problem:
    candidate, staying = contest.candidates[task[0]], contest.folds[task[1]][0]
    materials, dataset = candidate.materials, candidate.materials.dataset
    parts = {"train": staying}
    if (validation := materials.settings.data.validation) is not None:
        share = validation if isinstance(validation, float) else INNER_SHARE
        parts["train"], parts["validation"] = cut(
            dataset.splitter, staying, share, "validation", dataset.rows.features.source
        )
    rows = {name: dataset.rows.take(positions) for name, positions in parts.items()}
    design = make_design(materials, rows["train"])
    if candidate.rewired:
        topology = rewire(design.blueprint.topology, np.random.default_rng([materials.settings.seed, task[1], 5]))
        design = replace(design, blueprint=replace(design.blueprint, topology=topology))
    return make_problem(materials, design, rows, parts["train"])


def _score_fold(contest: Contest, task: tuple[int, int], watcher: Watcher, threads: int) -> Metrics | str:
    """The held-out rows' metrics, or why training failed."""
    problem, ledger = _fold_problem(contest, task), Ledger()
    fit(problem, Workers(threads, processes=False), Watcher(halt=watcher.halt), ledger)
    try:
        model = make_model(problem, ledger)
    except TrainingError as error:
        return str(error)
    held = contest.candidates[task[0]].materials.dataset.rows.take(contest.folds[task[1]][1])
    outputs = model.member_outputs(model.encoder.raw(held.features)).mean(axis=1)
    return measure_with_baseline(model, outputs, model.encoder.truth(held.labels))


def cross_validate(contest: Contest, workers: Workers, progress: Callable[[float], None]) -> list[list[Metrics | str]]:
    """By candidate and fold. `progress` gets the share that is done."""
    tasks = [(candidate, fold) for candidate in range(len(contest.candidates)) for fold in range(len(contest.folds))]
    firsts = [_fold_problem(contest, task) for task in tasks if task[1] == 0]
    for problem in firsts:
        problem.warm_up()
    uses_blas = any(problem.recipe.optimizer in SECOND_ORDER for problem in firsts)
    del firsts
    results: dict[int, Metrics | str] = {}

    def receive(index: int, result: Metrics | str, apart: bool) -> None:
        results[index] = result
        progress(len(results) / len(tasks))

    spread_tasks(_score_fold, contest, tasks, workers, Watcher(), receive, uses_blas)
    count = len(contest.folds)
    return [[results[start + fold] for fold in range(count)] for start in range(0, len(tasks), count)]
