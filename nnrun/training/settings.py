"""The training settings in full: those that the config gives, and nnrun's choices for the rest."""

import math
from dataclasses import dataclass, replace

from nnrun import limits
from nnrun.config.schema import Settings, StopConfig, TrainingConfig
from nnrun.formulas.optimizers import FULL_BATCH_OPTIMIZERS, FullBatchOptimizer
from nnrun.training.defaults import batch_rows, choose_defaults
from nnrun.training.model_spec import ModelSpec


@dataclass(frozen=True, kw_only=True)
class ResolvedSettings:
    """The fields mean what the config's keys of those names do."""

    seed: int
    shift: int
    optimizer: str
    epochs: int
    l2: float | None  # None until it is tuned
    folds: int  # 0 for none
    restarts: int  # this and `keep` have no limit where there are folds
    keep: int
    precision: str
    stop: StopConfig
    tolerance: float | None
    record: str
    training: TrainingConfig  # as the run's config.yaml gives it
    chosen: list[str]  # the keys that nnrun chose
    # Only for an optimizer that takes steps on batches:
    batch: int = 0
    learning_rate: float = 0.0
    momentum: float = 0.0
    schedule: str = "constant"
    sampling: str = "ordered"
    steps_per_epoch: int = 1
    recoveries: int = 0

    @property
    def planned_steps(self) -> int:
        """At least 1, so that it can divide."""
        return max(self.epochs * self.steps_per_epoch, 1)

    @property
    def full_batch(self) -> FullBatchOptimizer | None:
        """The optimizer's declaration, if it iterates on all rows."""
        return FULL_BATCH_OPTIMIZERS.get(self.optimizer)

    @property
    def needs_l2_trials(self) -> bool:
        return self.l2 is None and not (self.full_batch and self.full_batch.tunes_l2)


def resolve_settings(settings: Settings, spec: ModelSpec, rows: int) -> ResolvedSettings:
    """`rows` counts the training rows."""
    choices = choose_defaults(settings, spec, rows)
    training = settings.training.model_copy(update=choices)
    assert training.epochs is not None
    resolved = ResolvedSettings(
        seed=settings.seed,
        shift=settings.data.shift,
        optimizer=training.optimizer,
        epochs=training.epochs,
        l2=None if isinstance(training.l2, str) else training.l2,
        folds=training.folds or 0,
        restarts=training.restarts or limits.RESTARTS,
        keep=training.keep or limits.RESTARTS,
        precision=training.precision,
        stop=training.stop,
        tolerance=training.tolerance,
        record=training.record,
        training=training,
        chosen=list(choices),
    )
    if resolved.full_batch:
        return resolved
    assert training.learning_rate and training.schedule
    batch = batch_rows(training, rows)
    return replace(
        resolved,
        batch=batch,
        learning_rate=training.learning_rate,
        momentum=training.momentum,
        schedule=training.schedule,
        sampling=training.sampling,
        steps_per_epoch=training.batches_per_epoch or math.ceil(rows / batch),
        recoveries=training.recoveries,
    )
