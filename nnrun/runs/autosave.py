"""Saves history.csv, loss.png and the checkpoint at intervals, while training goes on."""

import array
import contextlib
import math
import threading
import time
from collections.abc import Iterator
from pathlib import Path

from nnrun.data.writer import csv_bytes
from nnrun.errors import OutputError
from nnrun.events import Epoch, Event, Recovery
from nnrun.files import write_file
from nnrun.results import Curves
from nnrun.runs.checkpoint import save_checkpoint
from nnrun.runs.directory import CHECKPOINT_FILE, HISTORY_FILE, LOSS_PLOT_FILE
from nnrun.training.history import HISTORY_COLUMNS, empty_series, history_columns, history_rows, log_epoch
from nnrun.training.state import RestartState, RunState

HISTORY_SECONDS = 2  # fresh enough for someone who watches the file
DRAWING_SECONDS = 15  # a plot takes far longer to make than a table
CHECKPOINT_SECONDS = 5  # about the most work that a crash loses
WAIT_PER_SAVE_SECOND = 20  # so that slow saves take about a twentieth of the time at most


class SaveTimer:
    """Says when the next save is due: after `seconds`, or later if the last one was slow."""

    def __init__(self, seconds: float) -> None:
        self._seconds = seconds
        self._due_time = time.monotonic() + seconds

    def is_due(self) -> bool:
        return time.monotonic() >= self._due_time

    @contextlib.contextmanager
    def saving(self) -> Iterator[None]:
        """Time the save in the `with` block, and set when the next is due."""
        began = time.monotonic()
        yield
        now = time.monotonic()
        self._due_time = now + max(self._seconds, WAIT_PER_SAVE_SECOND * (now - began))


class HistoryRecorder:
    """A callback that writes history.csv, and redraws loss.png, for the restart that began last."""

    def __init__(self, directory: Path, title: str, plots: bool, run_state: RunState) -> None:
        self._directory = directory
        self._title = title
        self._run_state = run_state
        self._restart = 0
        self._history = empty_series()
        self._recoveries: list[Recovery] = []
        self._write_timer = SaveTimer(HISTORY_SECONDS)
        self._plot_timer = SaveTimer(DRAWING_SECONDS if plots else math.inf)
        self._plot_thread: threading.Thread | None = None
        self._plot: bytes | None = None  # that thread writes no file, since an interruption may cut it short

    def __call__(self, event: Event) -> None:
        if isinstance(event, Epoch) and event.restart > self._restart:
            self._follow(event.restart)
        if isinstance(event, Recovery) and event.restart == self._restart:
            self._recoveries.append(event)
        elif isinstance(event, Epoch) and event.restart == self._restart:
            del self._history[event.epoch * len(HISTORY_COLUMNS) :]  # a recovery goes back to an earlier epoch
            log_epoch(self._history, event)
            if self._write_timer.is_due():
                self._write()

    def _follow(self, restart: int) -> None:
        resumed = self._run_state.states.get(restart)
        self._restart = restart
        self._history = resumed.history[:] if resumed else empty_series()
        self._recoveries = resumed.recoveries[:] if resumed else []

    def _write(self) -> None:
        # On Windows, a spreadsheet that shows history.csv keeps it from being replaced. That must not end the run.
        with self._write_timer.saving(), contextlib.suppress(OutputError):
            write_file(self._directory / HISTORY_FILE, csv_bytes(history_columns(self._history)))
            if plot := self._plot:
                self._plot = None
                write_file(self._directory / LOSS_PLOT_FILE, plot)
        is_drawing = self._plot_thread is not None and self._plot_thread.is_alive()
        if self._plot_timer.is_due() and not is_drawing:
            copies = (self._history[:], self._recoveries[:])
            self._plot_thread = threading.Thread(target=self._draw, args=copies, daemon=True)
            self._plot_thread.start()

    def _draw(self, history: "array.array[float]", recoveries: list[Recovery]) -> None:
        with self._plot_timer.saving(), contextlib.suppress(Exception):  # the last drawing will report what is wrong
            from nnrun.report.plots import loss_plot

            self._plot = loss_plot(Curves(history_rows(history), recoveries), self._title).png()

    def wait_for_plot(self) -> None:
        if self._plot_thread:
            self._plot_thread.join()


class Checkpointer:
    """Saves the run's state, if the run has a directory. Any thread may call it."""

    def __init__(self, directory: Path | None, run_state: RunState, fingerprint: dict[str, str], version: int) -> None:
        self._directory = directory
        self._run_state = run_state
        self._fingerprint = fingerprint
        self._version = version
        self._timer = SaveTimer(CHECKPOINT_SECONDS)
        self._lock = threading.Lock()

    def record(self, state: RestartState | None) -> None:
        """Take the state of a restart that is under way, and save if it is time. With None, save at once."""
        if state is None:
            self.save()
            return
        self._run_state.states[state.restart] = state
        self._run_state.seconds = max(self._run_state.seconds, state.seconds)
        self.save_if_due()

    def save_if_due(self) -> None:
        if self._timer.is_due():
            self.save()

    def save(self) -> None:
        if self._directory is None:
            return
        with self._lock, self._timer.saving():
            save_checkpoint(self._directory / CHECKPOINT_FILE, self._run_state, self._fingerprint, self._version)
