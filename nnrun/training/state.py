"""How far training has come: one moment, one restart, and a whole run. A checkpoint stores all three."""

import math
from dataclasses import dataclass, field, replace

import numpy as np

from nnrun.arrays import Array
from nnrun.events import Recovery
from nnrun.results import Curves
from nnrun.training.history import Series, empty_series, history_rows


@dataclass
class Snapshot:
    """All that an optimizer needs to go on from one moment. Its arrays are never changed in place."""

    parameters: Array
    epoch: int = 0  # how many are finished
    step: int = 0
    history_rows: int = 0
    moments: dict[str, Array] = field(default_factory=dict)  # the optimizer's arrays
    scalars: dict[str, float] = field(default_factory=dict)  # the optimizer's single numbers
    # The parameters of the epoch with the lowest validation loss, if those are to be kept:
    best: Array | None = None
    best_loss: float = math.inf
    best_epoch: int = 0
    # The last loss that `stop.patience` counted as an improvement:
    improved_loss: float = math.inf
    improved_epoch: int = 0


@dataclass
class RestartState:
    """The training of one network from one set of start values."""

    restart: int  # from 1
    latest: Snapshot
    last_good: Snapshot | None = None  # where a recovery would go back to; None for the start
    history: Series = field(default_factory=empty_series)
    step_losses: Series = field(default_factory=empty_series)
    recoveries: list[Recovery] = field(default_factory=list)
    seconds: float = 0.0
    stages: dict[int, Array] = field(default_factory=dict)  # by epoch, parameters for the page; no checkpoint has them
    # Once it has ended:
    stopped: str = ""  # as in summary.json
    loss: float = math.inf  # by which it is ranked
    diagnosis: str = ""  # why it diverged
    metrics: dict[str, float] = field(default_factory=dict)  # its columns of restarts.csv

    @property
    def finished(self) -> bool:
        return self.stopped not in ("", "interrupted")

    @property
    def diverged(self) -> bool:
        return self.stopped == "diverged"

    @property
    def succeeded(self) -> bool:
        return self.finished and not self.diverged

    @property
    def kept(self) -> Array:
        """The parameters that it gives to the model."""
        return self.latest.parameters if self.latest.best is None else self.latest.best

    @property
    def kept_epoch(self) -> int:
        return self.latest.epoch if self.latest.best is None else self.latest.best_epoch

    def copy(self) -> "RestartState":
        """One that further training does not change."""
        return replace(
            self,
            latest=replace(self.latest),
            history=self.history[:],
            step_losses=self.step_losses[:],
            recoveries=self.recoveries[:],
            stages=self.stages.copy(),
        )

    def without_arrays(self) -> "RestartState":
        """Only what restarts.csv needs, for a restart that will not be in the model."""
        counts = Snapshot(np.zeros(0), self.latest.epoch, self.latest.step)
        return replace(
            self, latest=counts, last_good=None, history=empty_series(), step_losses=empty_series(), stages={}
        )

    def curves(self) -> Curves:
        step_losses = np.array(self.step_losses) if self.step_losses else None
        last_loss_is_apart = bool(self.latest.scalars.get("last_loss_is_apart"))
        return Curves(history_rows(self.history), self.recoveries, self.kept_epoch, step_losses, last_loss_is_apart)


@dataclass
class RunState:
    """All restarts that have begun."""

    states: dict[int, RestartState] = field(default_factory=dict)  # by restart
    l2: float | None = None  # once trial runs have chosen it
    seconds: float = 0.0
    selected: list[int] | None = None  # with `folds`, the restarts in the model. It is not stored, but worked out.

    def ranked(self) -> list[RestartState]:
        """The selected first, then the others by their loss, and those that diverged last."""
        by_loss = sorted(self.states.values(), key=lambda state: (state.diverged, state.loss, state.restart))
        return sorted(by_loss, key=lambda state: state.restart not in (self.selected or ()))

    def kept(self, keep: int) -> list[RestartState]:
        """The best `keep` of those that have usable parameters; or of those that are selected."""
        if self.selected:
            return self.ranked()[: min(keep, len(self.selected))]
        finite = [state for state in self.ranked() if not state.diverged and np.isfinite(state.kept).all()]
        # A network may have no parameters at all, so the history tells it from `without_arrays`.
        return [state for state in finite if len(state.kept) or len(state.history)][:keep]
