"""The training settings in full: those that the config gives, and nnrun's choices for the rest."""

import math
from dataclasses import dataclass
from typing import Any

from nnrun.config.schema import Settings, StopConfig, TrainingConfig
from nnrun.config.unused_keys import STEP_KEYS
from nnrun.formulas.optimizers import FULL_BATCH_OPTIMIZERS
from nnrun.training.defaults import batch_rows, choose_defaults
from nnrun.training.model_spec import ModelSpec


@dataclass(frozen=True)
class ResolvedSettings:
    seed: int
    shift: int
    optimizer: str
    epochs: int
    l2: float | None  # None tunes it
    restarts: int
    keep: int
    precision: str
    stop: StopConfig
    tolerance: float | None
    record: str
    training: TrainingConfig  # as config.yaml gives it
    chosen: list[str]
    # For sgd, adam and rmsprop:
    batch: int = 0
    learning_rate: float = 0.0
    momentum: float = 0.0
    schedule: str = "constant"
    sampling: str = "ordered"
    steps_per_epoch: int = 1
    recoveries: int = 0

    @property
    def planned_steps(self) -> int:
        return max(self.epochs * self.steps_per_epoch, 1)


def resolve_settings(settings: Settings, spec: ModelSpec, rows: dict[str, int]) -> ResolvedSettings:
    given = settings.training
    choices: dict[str, Any] = choose_defaults(settings, spec, rows)
    training = given.model_copy(update=choices)
    steps: dict[str, Any] = {}
    if training.optimizer not in FULL_BATCH_OPTIMIZERS:
        steps = {key: getattr(training, key) for key in STEP_KEYS if key != "batches_per_epoch"}
        steps["batch"] = batch_rows(training, rows["train"])
        steps["steps_per_epoch"] = training.batches_per_epoch or math.ceil(rows["train"] / steps["batch"])
    assert training.epochs is not None and training.restarts and training.keep
    return ResolvedSettings(
        settings.seed, settings.data.shift, training.optimizer, training.epochs,
        None if isinstance(training.l2, str) else training.l2, training.restarts, training.keep, training.precision,
        training.stop, training.tolerance, training.record, training, list(choices), **steps,
    )  # fmt: skip
