"""Judges a run: whether it met its `stop` goal, and whether its model beats the baseline."""

from typing import Any

import numpy as np

from nnrun.arrays import Array
from nnrun.errors import counted
from nnrun.model import Model
from nnrun.scoring.forecast_scores import ForecastScorer
from nnrun.scoring.metrics import Metrics, ScoredRows
from nnrun.scoring.skill import measure_skill
from nnrun.training.setup import TrainingSetup

# On training rows, so little error is a fit even where they are too few for a test, as XOR's four are.
CLEAR_FIT = 0.5  # of the baseline's squared error
LEAST_ROWS_PER_VALUE = 4  # of an input that counts as discrete
GOAL_DIGITS = 4
EXACT_DIGITS = 17


def make_verdict(
    setup: TrainingSetup,
    model: Model,
    summary: dict[str, Any],
    scored: dict[str, ScoredRows],
    hashed_rows: dict[str, Array],
    forecasts: dict[str, ForecastScorer] | None = None,
) -> dict[str, Any]:
    """The `verdict` of summary.json, from its `stopped` and `metrics`. The last three arguments are by split."""
    goal_met, goal_text = _judge_goal(setup, summary["stopped"], summary["metrics"])
    split = next((name for name in ("test", "validation", "train") if name in scored), None)
    if split is None:
        beats_baseline, skill_text = None, "The model was not scored."
    elif forecasts and split in forecasts:
        beats_baseline, skill_text = _judge_forecasts(forecasts[split], split)
    elif split == "train":
        beats_baseline, skill_text = _judge_training_rows(model, scored[split])
    else:
        beats_baseline, skill_text = _judge_held_out_rows(model, scored, split, hashed_rows)
    text = f"{goal_text} {skill_text}".strip()
    return {"goal_met": goal_met, "beats_baseline": beats_baseline, "split": split, "text": text}


def _judge_goal(setup: TrainingSetup, stopped: str, by_split: dict[str, Metrics]) -> tuple[bool | None, str]:
    """None and no text where there is no goal. Of two goals, either will do, since either ends training."""
    stop = setup.settings.stop
    goals = {"correct_rate": stop.correct_rate or None, "loss": stop.loss}
    given = {name: goal for name, goal in goals.items() if goal is not None}
    if not given:
        return None, ""
    split = "validation" if "validation" in setup.splits else "train"
    metrics = by_split.get(split, {})
    reached = {"correct_rate": metrics.get("correct_rate", metrics.get("accuracy")), "loss": metrics.get("loss")}
    if np.ptp(setup.splits[split].weights):
        reached["loss"] = None  # the goal is for the weighted loss, which the metrics do not hold
    misses = []
    for name, goal in given.items():
        value = reached[name]
        wanted = f"{name.replace('_', ' ')} {goal:g}"
        # Training measured one network. An average of several may fall on the other side of the goal.
        is_met = stopped == name and (value is None or setup.settings.keep == 1)
        if value is not None:
            is_met |= value <= goal if name == "loss" else value >= goal
        if is_met:
            return True, f"Met the goal of {wanted}."
        misses.append(wanted if value is None else f"{wanted} (reached {_unlike(value, goal)})")
    return False, f"Missed the goal of {' or '.join(misses)}."


def _unlike(value: float, goal: float) -> str:
    """`value`, with digits enough not to look like the `goal` that it missed."""
    texts = (f"{value:.{digits}g}" for digits in range(GOAL_DIGITS, EXACT_DIGITS + 1))
    return next(text for text in texts if float(text) != goal)


def _judge_forecasts(scorer: ForecastScorer, split: str) -> tuple[bool | None, str]:
    """Where the model reads its target's past, the baseline is to repeat the last value."""
    beats = scorer.beats_last_value()
    rows = counted(len(scorer.rows), "training row" if split == "train" else f"{split} row")
    comparison = {True: "beats", False: "is no better than", None: "is not clearly better than"}[beats]
    return beats, f"One step ahead, the model {comparison} the last value on {rows}."


def _judge_training_rows(model: Model, scored: ScoredRows) -> tuple[bool, str]:
    skill = measure_skill(model.encoder, scored.outputs, scored.truth)
    if skill.is_significant or skill.relative_error < CLEAR_FIT:
        return True, "The model beats the baseline on its training rows; none were held out to test it."
    return False, "The model is no better than the baseline, even on its training rows."


def _judge_held_out_rows(
    model: Model, scored: dict[str, ScoredRows], split: str, hashed_rows: dict[str, Array]
) -> tuple[bool | None, str]:
    """None where the model is ahead, but luck or repeated rows could be why."""
    outputs = scored[split].outputs
    truth = scored[split].truth
    rows = counted(len(outputs), f"{split} row")
    skill = measure_skill(model.encoder, outputs, truth)
    if not skill.relative_error < 1:
        return False, f"The model is no better than the baseline on {rows}."
    if not skill.is_significant:
        return None, f"The model is not clearly better than the baseline on {rows}: its lead may be luck."
    hashes, first_copies = np.unique(hashed_rows[split], return_index=True)
    new = first_copies[~np.isin(hashes, hashed_rows["train"])]
    are_all_fair = len(new) == len(outputs) or _must_repeat(scored["train"].raw)
    if are_all_fair or measure_skill(model.encoder, outputs[new], truth[new]).is_significant:
        return True, f"The model beats the baseline on {rows}."
    return None, f"The model is ahead of the baseline on {rows}, but only with the {len(outputs) - len(new):,} repeats."


def _must_repeat(raw: Array) -> bool:
    """Whether the inputs are discrete, with no more combinations than there are rows. New rows then repeat them too."""
    combinations = 1
    for column in raw.T:
        values = len(np.unique(column))
        combinations *= values
        if combinations > len(raw) or values * LEAST_ROWS_PER_VALUE > len(raw):
            return False
    return True
