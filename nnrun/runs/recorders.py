"""Keeps a run directory up to date while training goes on."""

import array
import contextlib
import math
import threading
import time
from pathlib import Path

from nnrun.data.writer import csv_bytes
from nnrun.events import Epoch, Event, Recovery
from nnrun.files import write_file
from nnrun.results import Curves
from nnrun.runs.checkpoint import save_checkpoint
from nnrun.runs.directory import CHECKPOINT_FILE, HISTORY_FILE
from nnrun.training.fitting import RunState
from nnrun.training.state import HISTORY_COLUMNS, RestartState, history_columns, history_rows, log_epoch, numbers

HISTORY_SECONDS = 2
DRAWING_SECONDS = 15
CHECKPOINT_SECONDS = 5


class Pace:
    """Says when a chore is due: after so many seconds, or longer if it would take over a twentieth of the time."""

    def __init__(self, seconds: float) -> None:
        self._seconds, self._next = seconds, time.monotonic() + seconds

    def due(self) -> bool:
        return time.monotonic() >= self._next

    def done(self, began: float) -> None:
        now = time.monotonic()
        self._next = now + max(self._seconds, 20 * (now - began))


class HistoryRecorder:
    """A callback that writes history.csv, and redraws loss.png, for the restart that began last."""

    def __init__(self, directory: Path, title: str, plots: bool, run_state: RunState) -> None:
        self._directory, self._title, self._ledger = directory, title, run_state
        self._restart, self._history = 0, numbers()
        self._recoveries: list[Recovery] = []
        self._writing, self._drawing = Pace(HISTORY_SECONDS), Pace(DRAWING_SECONDS if plots else math.inf)
        self._painter: threading.Thread | None = None
        self._picture: bytes | None = None  # the painter writes no file, since an interruption may cut it short

    def __call__(self, event: Event) -> None:
        if isinstance(event, Epoch) and event.restart > self._restart:
            resumed = self._ledger.states.get(event.restart)
            self._restart, self._history = event.restart, resumed.history[:] if resumed else numbers()
            self._recoveries = resumed.recoveries[:] if resumed else []
        if isinstance(event, Recovery) and event.restart == self._restart:
            self._recoveries.append(event)
        elif isinstance(event, Epoch) and event.restart == self._restart:
            del self._history[event.epoch * len(HISTORY_COLUMNS) :]  # recovery goes back
            log_epoch(self._history, event)
            if self._writing.due():
                self._write()

    def _write(self) -> None:
        began = time.monotonic()
        write_file(self._directory / HISTORY_FILE, csv_bytes(history_columns(self._history)))
        if picture := self._picture:
            self._picture = None
            write_file(self._directory / "loss.png", picture)
        self._writing.done(began)
        if self._drawing.due() and not (self._painter and self._painter.is_alive()):
            self._painter = threading.Thread(
                target=self._draw, args=(self._history[:], self._recoveries[:]), daemon=True
            )
            self._painter.start()

    def _draw(self, history: "array.array[float]", recoveries: list[Recovery]) -> None:
        began = time.monotonic()
        with contextlib.suppress(Exception):  # the last drawing will report what is wrong
            from nnrun.report.plots import loss_plot

            self._picture = loss_plot(Curves(history_rows(history), recoveries), self._title)
        self._drawing.done(began)

    def wait(self) -> None:
        if self._painter:
            self._painter.join()


class Checkpointer:
    """Saves the ledger, if the run has a directory."""

    def __init__(self, directory: Path | None, run_state: RunState, fingerprint: dict[str, str]) -> None:
        self._directory, self._ledger, self._fingerprint = directory, run_state, fingerprint
        self._pace, self._lock = Pace(CHECKPOINT_SECONDS), threading.Lock()

    def note(self, state: RestartState) -> None:
        """Take the state of a restart that is under way."""
        self._ledger.states[state.restart] = state
        self._ledger.seconds = max(self._ledger.seconds, state.seconds)
        self.save_if_due()

    def save_if_due(self) -> None:
        if self._pace.due():
            self.save()

    def save(self) -> None:
        if self._directory is None:
            return
        with self._lock:
            began = time.monotonic()
            save_checkpoint(self._directory / CHECKPOINT_FILE, self._ledger, self._fingerprint)
            self._pace.done(began)
