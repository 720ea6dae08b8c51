"""Turns a run's events into a fraction done and a line of text, for a terminal or a notebook."""

from collections.abc import Callable
from typing import Protocol

from nnrun import events
from nnrun.text import number_text


class Meter(Protocol):
    """Shows how far some work has come."""

    def due(self) -> bool:
        """Whether it is time for an `update`."""

    def update(self, done: float, text: str) -> None: ...


def fraction_listener(meter: Meter | None, text: str) -> Callable[[float], None]:
    """For work that tells only its fraction done."""

    def listen(done: float) -> None:
        if meter and meter.due():
            meter.update(done, text)

    return listen


class TrainingProgress:
    """The callback that keeps a meter up to date."""

    def __init__(self, meter: Meter) -> None:
        self._meter = meter
        self.restarts = 1
        self._epochs = 1
        self._ended = 0  # restarts
        self._done: dict[int, float] = {}  # the fraction done of each restart under way
        self._latest: events.Epoch | None = None

    def __call__(self, event: events.Event) -> None:
        match event:
            case events.Epoch():
                self._latest = event
                self._advance(event.restart, event.epoch / self._epochs)
            case events.Progress(restart=0) if self._meter.due():
                self._meter.update(event.done, "choosing l2 by trial runs")
            case events.Progress() if event.restart:
                self._advance(event.restart, event.done)
            case events.RestartEnd():
                self._ended += 1
                self._done.pop(event.restart, None)
            case events.Build():
                self.restarts = event.training["restarts"]
                self._epochs = max(event.training["epochs"], 1)

    def _advance(self, restart: int, done: float) -> None:
        self._done[restart] = done
        if self._latest and self._meter.due():
            fraction = (self._ended + sum(self._done.values())) / self.restarts
            self._meter.update(min(fraction, 1), _epoch_line(self._latest, self._ended, self.restarts))


def _epoch_line(epoch: events.Epoch, ended: int, restarts: int) -> str:
    """It counts the restarts, since those on folds do not run in the order of their numbers."""
    values = {
        "restart": f"{min(ended + 1, restarts)}/{restarts}" if restarts > 1 else None,
        "epoch": epoch.epoch,
        "loss": epoch.loss,
        "validation": epoch.validation_loss,
        "correct": epoch.validation_correct_rate,
        "test": epoch.test_loss,
        "test correct": epoch.test_correct_rate,
    }
    return "  ".join(f"{label} {number_text(value)}" for label, value in values.items() if value is not None)
