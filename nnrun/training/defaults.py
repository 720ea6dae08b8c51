"""Chooses the training settings that a config leaves out, from the sizes of the data and the network.

Budgets are counted in multiply-adds, never in seconds, so that the choices are the same on every machine.
"""

import math
from typing import Any

from nnrun.config.idle import STEP_KEYS
from nnrun.config.schema import SECOND_ORDER, Settings, Training
from nnrun.training.design import Design

LM_ITERATION_WORK = 1.5e8  # rows x outputs x parameters squared
RUN_WORK = 1.5e10  # forward multiply-adds of one restart
ENSEMBLE = 8


def batch_rows(training: Training, rows: int) -> int:
    if isinstance(training.batch, str) or training.batch is None:
        return rows
    return training.batch if training.sampling == "random" else min(training.batch, rows)


def _optimizer(settings: Settings, design: Design, rows: int) -> str:
    topology, given = design.blueprint.topology, settings.training.given()
    if "momentum" in given:
        return "sgd"
    noisy = settings.data.shift or any(block.dropout for block in topology.blocks)
    if noisy or given.intersection(STEP_KEYS):
        return "adam"
    free = int(topology.free.sum())
    cheap = (rows * len(topology.outputs) + free) * free**2 <= LM_ITERATION_WORK
    return "lm" if cheap and settings.training.loss != "absolute" else "adam"


def choose_defaults(settings: Settings, design: Design, splits: dict[str, int]) -> dict[str, Any]:
    given, rows, topology = settings.training, splits["train"], design.blueprint.topology
    choices: dict[str, Any] = {}

    def choose(key: str, value: Any) -> Any:
        if getattr(given, key) is None or (getattr(given, key) == "auto" and key != "l2"):
            choices[key] = value
        return choices.get(key, getattr(given, key))

    optimizer = choose("optimizer", _optimizer(settings, design, rows))
    automatic = given.optimizer == "auto" and not given.given().intersection(STEP_KEYS)
    choose("precision", "double" if optimizer in SECOND_ORDER else "single")
    if optimizer in SECOND_ORDER:
        choose("epochs", 200 if optimizer == "lm" else 1000)
        small = True
    else:
        choose("batch", min(rows, 32 if rows < 4000 else 128))
        batch = batch_rows(given.model_copy(update=choices), rows)
        steps = given.batches_per_epoch or math.ceil(rows / batch)
        epoch_work = steps * batch * topology.work
        choose("epochs", max(10, min(round(RUN_WORK / epoch_work), math.ceil(20_000 / steps))))
        choose("schedule", "linear" if given.learning_rate is None else "constant")
        choose("learning_rate", 0.1 * (1 - given.momentum) if optimizer == "sgd" else 0.005)
        small = 10 * epoch_work <= RUN_WORK
    choose("l2", "auto" if automatic and small else 0.0)
    members = len(design.start) if design.start is not None else ENSEMBLE if automatic and small else 1
    restarts = choose("restarts", max(members, given.keep or 1))
    choose("keep", 1 if given.restarts else restarts)
    return choices


def suggested_layers(rows: int, inputs: int, outputs: int, classes: bool) -> list[tuple[int, str]]:
    """Hidden layers for a table of this size."""
    return [(64, "relu"), (64, "relu")]
