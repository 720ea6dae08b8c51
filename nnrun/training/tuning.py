"""`l2: auto` for the optimizers other than `lm`: trial runs on held-out parts of the training rows."""

import math
from dataclasses import replace

import numpy as np

from nnrun.config.schema import SECOND_ORDER, Stop
from nnrun.events import Progress
from nnrun.training.course import Course
from nnrun.training.problem import Problem
from nnrun.training.restart import train_restart
from nnrun.training.state import Point, State
from nnrun.training.watcher import Watcher
from nnrun.training.workers import Workers, spread_tasks

STRENGTHS = (0.01, 0.1, 0.3, 1.0, 3.0, 10.0)  # l2 times the number of rows
LEAST_ROWS = 20


def _trials(problem: Problem) -> list[Problem]:
    """Problems whose `test` rows judge a penalty. The real test rows are in none of them."""
    train, recipe = problem.splits["train"], problem.recipe
    if "validation" in problem.splits:
        cuts = [(train, problem.splits["validation"])]
    else:
        rows = np.arange(len(train.raw))
        folds = problem.splitter.folds(rows, 5, salt=3)[::-1][: 3 if len(rows) < 4000 else 1]
        cuts = [(train.take(staying), train.take(held)) for staying, held in folds if len(staying) and len(held)]
    trials = []
    for staying, held in cuts:
        share = len(staying.raw) / len(train.raw)
        steps = math.ceil(recipe.steps_per_epoch * share) * recipe.epochs
        short = (
            {"epochs": recipe.epochs}
            if recipe.optimizer in SECOND_ORDER
            else {"epochs": 2, "steps_per_epoch": math.ceil(steps / 4)}
        )
        own = replace(recipe, restarts=1, stop=Stop(), record="epoch", **short)
        trials.append(replace(problem, recipe=own, splits={"train": staying, "judge": held}))
    return trials


def _try(trials: list[Problem], task: tuple[int, float], watcher: Watcher, threads: int) -> float:
    """The held-out loss after a trial run."""
    fold, strength = task
    trial = trials[fold]
    problem = trial.with_l2(strength / len(trial.splits["train"].raw))
    quiet = Watcher(halt=watcher.halt)
    state = train_restart(problem, fold + 1, quiet, threads)
    if state.stopped in ("diverged", "interrupted"):
        return math.inf
    loss = Course(problem, State(0, Point(state.kept)), Watcher(), threads).measure("judge")[0]
    return loss if math.isfinite(loss) else math.inf


def tune_l2(problem: Problem, workers: Workers, watcher: Watcher) -> float:
    rows = len(problem.splits["train"].raw)
    trials = _trials(problem) if rows >= LEAST_ROWS or "validation" in problem.splits else []
    if not trials:
        return STRENGTHS[0] / rows
    tasks = [(fold, strength) for strength in STRENGTHS for fold in range(len(trials))]
    losses = np.full(len(tasks), math.inf)

    def receive(index: int, loss: float, apart: bool) -> None:
        losses[index] = loss
        done = (index + 1) / len(tasks)
        watcher.emit(Progress(0, 0, 0, loss, None, done, problem.start_values(0), problem.topology), watcher.timed)

    spread_tasks(_try, trials, tasks, workers, watcher, receive, problem.recipe.optimizer in SECOND_ORDER)
    return STRENGTHS[int(losses.reshape(len(STRENGTHS), -1).mean(axis=1).argmin())] / rows
