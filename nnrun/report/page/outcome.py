"""The page's first screen: whether training succeeded, how the model compares with simpler ones, and what to doubt."""

import math
from collections.abc import Iterator
from typing import Literal, NamedTuple

import numpy as np

from nnrun.errors import counted, listing
from nnrun.report.formatting import number_text
from nnrun.report.metric_lookup import reported_split, target_metrics
from nnrun.results import LINEAR_CHOICE, Run
from nnrun.scoring.metrics import Metrics

FEW_ROWS = 50  # on fewer, an RMSE is unsure by over a tenth, and one row is two points of accuracy
SAME_ERROR = 0.03  # errors that differ by a smaller fraction count as alike
PRUNING_COST = 0.25  # a pruned model with so much more error than the full one may be too small
# Held-out rows always do somewhat worse. It is a doubt once the gap is large in both of these ways:
OVERFIT_RATIO = 1.5  # of the held-out error to the training error
OVERFIT_GAP = 0.15  # as a fraction of the baseline's error

STOP_REASONS = {
    "epochs": "ran all its epochs",
    "converged": "could gain no more",
    "correct_rate": "reached its correct rate",
    "loss": "reached its loss",
    "patience": "stopped improving",
    "seconds": "ran out of time",
    "interrupted": "was interrupted",
    "diverged": "diverged",
}
ERROR_RATE = "error rate"
MODEL = "this model"
FULL = "the full model"
LINEAR = "a linear model"
BASELINE = "the baseline"
FORECASTERS = {"rmse": MODEL, "linear": LINEAR, "last_value": "the last value", "last_season": "the last season"}


class Status(NamedTuple):
    kind: Literal["good", "unsure", "bad"]
    text: str


class Comparison(NamedTuple):
    """One kind of error, of the model and its rivals on the same rows. Lower is better."""

    name: str
    meaning: str
    errors: dict[str, float]  # by rival, the model first
    training_error: float | None = None
    is_percent: bool = False

    def bars(self) -> list[tuple[str, str, float]]:
        """Each rival, its error as text, and that as a fraction of the largest."""
        largest = max(self.errors.values()) or 1
        return [
            (rival, f"{number_text(100 * error, 3)}%" if self.is_percent else number_text(error), error / largest)
            for rival, error in self.errors.items()
        ]

    def sentence(self) -> str:
        """Such as `Its RMSE is 40% lower than that of a linear model, and 71% lower than that of the baseline.`"""
        own = self.errors[MODEL]
        phrases = [f"{_relation(own, error)} that of {rival}" for rival, error in self.errors.items() if rival != MODEL]
        if len(phrases) > 1:
            phrases[-1] = f"and {phrases[-1]}"
        return f"Its {self.name} is {', '.join(phrases)}."


def _relation(own: float, other: float) -> str:
    if abs(own - other) <= SAME_ERROR * other:
        return "about the same as"
    if own > 2 * other:
        return "more than twice"
    if own < other / 100:
        return "over 99% lower than" if own else "zero, and so lower than"
    return f"{abs(own / other - 1):.0%} {'lower' if own < other else 'higher'} than"


def status(run: Run, has_doubts: bool) -> Status:
    verdict = run.summary["verdict"]
    if run.summary["stopped"] == "interrupted":
        return Status("unsure", "Training was interrupted.")
    if verdict["beats_baseline"] is False:
        return Status("bad", "Training did not succeed.")
    if verdict["goal_met"] is False:
        return Status("bad", "Training fell short of its goal.")
    if verdict["beats_baseline"] is None:
        return Status("unsure", "It is not clear that training succeeded.")
    if verdict["split"] == "train":
        return Status("unsure", "Training succeeded on its own rows; the model is untested.")
    if has_doubts:
        return Status("unsure", "Training succeeded, with doubts.")
    return Status("good", "Training succeeded.")


def how_it_went(run: Run) -> str:
    """Why training stopped, how long it took, and what the model is."""
    summary = run.summary
    seconds = number_text(summary["train_seconds"], digits=3)
    parameters = counted(summary["parameters"], "parameter")
    if "pruning" in summary:
        return f"Pruning took {seconds} s. The network has {parameters}."
    if run.chose_linear_model:
        return f"Training took {seconds} s. {LINEAR_CHOICE}"
    stop_reason = STOP_REASONS.get(summary["stopped"], "stopped")
    epochs = counted(summary["epochs"], "epoch")
    steps = counted(summary["steps"], "step")
    text = f"Training {stop_reason}: {epochs}, {steps}, {seconds} s. The network has {parameters}."
    networks = len(run.model.members)
    if "folds" in summary["training"]:
        text += f" The model averages {counted(networks, 'network')}, chosen on folds."
    elif 1 < networks == len(run.restarts):
        text += f" The model averages {networks:,} restarts."
    elif len(run.restarts) > 1:
        kept = f"averages the best {networks:,}" if networks > 1 else "is the best"
        text += f" The model {kept} of {len(run.restarts):,} restarts."
    return text


def comparisons(run: Run) -> list[Comparison]:
    """On the reported split: one for the number targets, and two for the classes."""
    metrics = run.metrics[reported_split(run)]
    rivals = {MODEL: metrics, LINEAR: metrics.get("linear", {}), BASELINE: metrics["baseline"]}
    if pruning := run.summary.get("pruning"):
        full = pruning["teacher"]["metrics"].get(reported_split(run), {})
        rivals = {MODEL: metrics, FULL: full} | rivals

    def compare(name: str, meaning: str, key: str, is_shortfall: bool = False) -> Comparison:
        """A metric whose best is 1 is compared by its `shortfall` from 1."""

        def error_in(scores: Metrics) -> float | None:
            value: float | None = scores.get(key)
            if value is None or not math.isfinite(value):
                return None
            return 1 - value if is_shortfall else value

        errors = {rival: error for rival, scores in rivals.items() if (error := error_in(scores)) is not None}
        return Comparison(name, meaning, errors, error_in(run.metrics["train"]), is_percent=is_shortfall)

    targets = run.model.encoder.targets
    numbers = [target.name for target in targets if not target.classes]
    found = []
    if "forecast" in metrics:
        entry = metrics["forecast"]["horizons"][0]
        errors = {rival: entry[key] for key, rival in FORECASTERS.items() if key in entry}
        found.append(Comparison("RMSE one step ahead", f"the typical error in {entry['target']}", errors))
    elif len(numbers) == 1:
        found.append(compare("RMSE", f"the typical error in {numbers[0]}", "rmse"))
    elif numbers:
        found.append(compare("unexplained variance", "1 less the targets' mean R²", "r2", is_shortfall=True))
    if len(numbers) < len(targets):
        found.append(compare(ERROR_RATE, "the rows with a wrong class", "accuracy", is_shortfall=True))
        found.append(compare("log loss", "how far off the probabilities are", "log_loss"))
    return [each for each in found if MODEL in each.errors and len(each.errors) > 1]


def doubts(run: Run, compared: list[Comparison]) -> list[str]:
    return [*_doubts_of_rows(run), *_doubts_of_errors(run, compared), *_doubts_of_classes(run), *_doubts_of_stop(run)]


def _doubts_of_rows(run: Run) -> Iterator[str]:
    split = reported_split(run)
    metrics = run.metrics[split]
    if split == "train":
        yield "These scores are of the rows that trained the model, and flatter it. To test it, add `data.test: 0.2`."
        return
    if split == "validation":
        yield "The validation rows steered training, so their scores flatter it a little. Add `data.test: 0.2`."
    if metrics["rows"] < FEW_ROWS:
        yield f"The scores rest on only {counted(metrics['rows'], f'{split} row')}; others may score quite differently."
    if metrics.get("repeats_training_rows"):
        yield f"Not all the {split} rows are new to the model; the notes have the count."


def _doubts_of_errors(run: Run, compared: list[Comparison]) -> Iterator[str]:
    for each in compared:
        if each.name == ERROR_RATE:  # log loss judges the same rows, and more steadily
            continue
        own = each.errors[MODEL]
        if LINEAR in each.errors and own >= (1 - SAME_ERROR) * each.errors[LINEAR] and not run.chose_linear_model:
            verb = "does better" if own > (1 + SAME_ERROR) * each.errors[LINEAR] else "does as well"
            yield f"By {each.name}, a linear model {verb}, so the network may add nothing here."
        if FULL in each.errors and own > (1 + PRUNING_COST) * each.errors[FULL]:
            yield f"By {each.name}, it is clearly worse than the full model. More links may close the gap."
        if each.training_error is None or BASELINE not in each.errors:
            continue
        gap = own - each.training_error
        if own > OVERFIT_RATIO * each.training_error and gap > OVERFIT_GAP * each.errors[BASELINE]:
            yield (
                f"Its {each.name} is much higher on the {reported_split(run)} rows than on the train rows: it has "
                "learnt some of their noise, or the two differ. More rows or a higher `l2` may help."
            )


def _doubts_of_classes(run: Run) -> Iterator[str]:
    split = reported_split(run)
    missed = []
    for target in run.model.encoder.targets:
        if target.classes:
            metrics = target_metrics(run.metrics[split], target.name)
            counts = np.array(metrics["confusion"])
            is_missed = (counts.sum(axis=1) > 0) & (counts.diagonal() == 0)
            missed += [f"{target.name} = {metrics['classes'][index]}" for index in np.flatnonzero(is_missed)]
    if missed:
        yield f"It gets none of the {split} rows right that have {listing(missed)}."


def _doubts_of_stop(run: Run) -> Iterator[str]:
    if run.summary["stopped"] == "seconds":
        yield "A time limit ended training, so the model may have more to learn, and a repeat will differ."
