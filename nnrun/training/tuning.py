"""`l2: auto` for the optimizers other than `lm`: trial runs, judged on held-out parts of the training rows."""

import math
from dataclasses import replace

import numpy as np

from nnrun.config.schema import SECOND_ORDER, Stop
from nnrun.events import Progress
from nnrun.training import costs
from nnrun.training.course import Course
from nnrun.training.problem import Problem, Split
from nnrun.training.recipe import Recipe
from nnrun.training.restart import train_restart
from nnrun.training.state import Point, State
from nnrun.training.watcher import Watcher
from nnrun.training.workers import Workers, spread_tasks

STRENGTHS = (0.003, 0.03, 0.1, 0.3, 1.0, 3.0, 10.0, 30.0)  # l2 times the number of rows
FOLDS = 5
LEAST_ROWS = 10
ENOUGH_JUDGES = 3000  # held-out rows
TRIAL_BUDGET = 2.5  # in the seconds of `costs`


def _shortened(recipe: Recipe) -> Recipe:
    """Half the steps, in two epochs, since nobody reads a trial's history."""
    plain = replace(recipe, restarts=1, stop=Stop(), record="epoch")
    if recipe.optimizer in SECOND_ORDER:
        return plain
    return replace(plain, epochs=2, steps_per_epoch=min(math.ceil(recipe.epochs * recipe.steps_per_epoch / 4), 25_000))


def _cuts(problem: Problem, recipe: Recipe) -> list[tuple[Split, Split]]:
    """Rows to train on, and rows to judge by. The test rows are never among them."""
    train, rows = problem.splits["train"], len(problem.splits["train"].raw)
    if "validation" in problem.splits:
        return [(train, problem.splits["validation"])]
    if recipe.optimizer in SECOND_ORDER:
        step = costs.iteration_cost(problem.topology, rows, recipe.optimizer)
    else:
        step = costs.step_cost(problem.topology, recipe.batch)
    affordable = TRIAL_BUDGET / (len(STRENGTHS) * step * max(recipe.epochs * recipe.steps_per_epoch, 1))
    count = max(min(int(affordable), math.ceil(ENOUGH_JUDGES * FOLDS / rows)), 1)
    folds = problem.splitter.folds(np.arange(rows), FOLDS, salt=3) if rows >= LEAST_ROWS else []
    usable = [(staying, held) for staying, held in reversed(folds) if len(staying) and len(held)]
    return [(train.take(staying), train.take(held)) for staying, held in usable[:count]]


def _try(trials: list[Problem], task: tuple[int, float], watcher: Watcher, threads: int) -> float:
    """The held-out loss after a trial run."""
    fold, strength = task
    problem = trials[fold].with_l2(strength / len(trials[fold].splits["train"].raw))
    silent = Watcher(halt=watcher.halt)
    silent.deadline = watcher.deadline
    state = train_restart(problem, fold + 1, silent, threads)
    if state.stopped in ("diverged", "interrupted"):
        return math.inf
    with np.errstate(all="ignore"):
        loss = Course(problem, State(0, Point(state.kept)), Watcher(), threads).measure("judge")[0]
    return loss if math.isfinite(loss) else math.inf


def tune_l2(problem: Problem, workers: Workers, watcher: Watcher) -> float:
    rows, recipe = len(problem.splits["train"].raw), _shortened(problem.recipe)
    trials = [
        replace(problem, recipe=recipe, splits={"train": own, "judge": held}) for own, held in _cuts(problem, recipe)
    ]
    if not (trials and problem.recipe.epochs):
        return STRENGTHS[0] / rows
    tasks = [(fold, strength) for strength in STRENGTHS for fold in range(len(trials))]
    losses, start = np.full(len(tasks), math.inf), problem.start_values(0)

    def receive(index: int, loss: float) -> None:
        losses[index] = loss
        watcher.emit(Progress(0, 0, 0, loss, None, (index + 1) / len(tasks), start, problem.topology), watcher.timed)

    spread_tasks(_try, trials, tasks, workers, watcher, receive, recipe.optimizer in SECOND_ORDER)
    return STRENGTHS[int(losses.reshape(len(STRENGTHS), -1).mean(axis=1).argmin())] / rows
