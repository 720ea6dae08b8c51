"""What a finished run holds."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from nnrun.arrays import Array
from nnrun.data.series.timeline import Timeline
from nnrun.events import Recovery
from nnrun.model import Model
from nnrun.scoring.metrics import Metrics, ScoredRows
from nnrun.text import printable, quoted

LINEAR_VARIANT = "the linear model"  # in the `variant` of restarts.csv
LINEAR_CHOICE = "On the folds, no network was clearly better than the linear model, so that is the model."


@dataclass(frozen=True, eq=False)
class Curves:
    """How one restart went, or has gone so far."""

    # From epoch 0: epoch, step, seconds, learning_rate (None for lbfgs and lm) and loss; then, where they are
    # known, correct_rate, validation_loss, validation_correct_rate, test_loss and test_correct_rate.
    history: list[dict[str, Any]] = field(repr=False)
    recoveries: list[Recovery]
    kept_epoch: int | None = None
    step_losses: Array | None = None  # with `record: step`, and for a run of one pass
    last_loss_is_apart: bool = False  # it is of all training rows, where those before are the means of batches


@dataclass(frozen=True, eq=False)
class Run:
    model: Model
    summary: dict[str, Any]  # as in summary.json
    curves: Curves  # of the best restart
    # Best first, as in restarts.csv: restart, rank, kept, stopped, epochs, then loss and the other metrics, and
    # the same as validation_* and test_*. A restart that diverged has no metrics.
    restarts: list[dict[str, Any]]
    scored: dict[str, ScoredRows]  # by split: train, and validation and test where there are any
    config: str  # the text of config.yaml
    directory: Path | None = None
    timelines: dict[str, Timeline] = field(default_factory=dict)  # with lags, by split: all rows of its file
    # Of a small network with one or two input columns: the best restart's parameters at a few epochs, by epoch.
    stages: dict[int, Array] = field(default_factory=dict)

    def __repr__(self) -> str:
        saved = f" Saved in {self.directory}" if self.directory else ""
        return printable(f"<Run {quoted(self.model.name)}: {self.summary['verdict']['text']}{saved}>")

    def _repr_html_(self) -> str:
        from nnrun.notebook.views import run_html

        return run_html(self)

    @property
    def metrics(self) -> dict[str, Metrics]:
        """By split."""
        metrics: dict[str, Metrics] = self.summary["metrics"]
        return metrics

    @property
    def chose_linear_model(self) -> bool:
        """That of a series is solved for, so it has no epochs to tell of."""
        return {row.get("variant") for row in self.restarts if row["kept"]} == {LINEAR_VARIANT}

    @property
    def history(self) -> list[dict[str, Any]]:
        return self.curves.history
