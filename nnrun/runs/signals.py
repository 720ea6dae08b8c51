"""Turns Ctrl-C and SIGTERM into a request to stop after the step at hand."""

import contextlib
import signal
import threading
from collections.abc import Callable, Iterator
from concurrent.futures import wait
from pathlib import Path
from typing import Any, TypeVar

from nnrun.concurrency.waiting import WAKE_SECONDS, in_background
from nnrun.engine.runtime.threads import StopFlag

Result = TypeVar("Result")
MOST_GRACEFUL_SIGNALS = 2  # the next one interrupts at once, in case the run does not stop


class Interrupted(KeyboardInterrupt):
    """Ctrl-C or SIGTERM ended a run. If it has a directory, it can resume from there."""

    def __init__(self, directory: Path | None) -> None:
        super().__init__()
        self.directory = directory


class SignalHandler:
    """Counts the signals that arrive inside `caught()`, and sets the stop flag at the first."""

    def __init__(self, stop_flag: StopFlag, directory: Path | None) -> None:
        self._stop_flag = stop_flag
        self._directory = directory
        self.received = 0

    @contextlib.contextmanager
    def caught(self) -> Iterator[None]:
        previous_handlers = {number: signal.signal(number, self._handle) for number in _stopping_signals()}
        try:
            yield
        finally:
            for number, handler in previous_handlers.items():
                signal.signal(number, signal.SIG_DFL if handler is None else handler)
        self.raise_if_received()

    def _handle(self, number: int, _stack: Any) -> None:
        self.received += 1
        self._stop_flag.set()
        if self.received > MOST_GRACEFUL_SIGNALS:
            raise KeyboardInterrupt

    def raise_if_received(self) -> None:
        if self.received:
            raise Interrupted(self._directory)

    def run_interruptibly(self, work: Callable[[], Result]) -> Result:
        """Do work that cannot check the stop flag, such as compiling, on a thread that a signal leaves behind."""
        self.raise_if_received()
        future = in_background(work)
        while wait([future], WAKE_SECONDS).not_done:
            self.raise_if_received()
        return future.result()


def _stopping_signals() -> list[signal.Signals]:
    """Only the main thread may handle any."""
    if threading.current_thread() is not threading.main_thread():
        return []
    numbers = [signal.SIGINT, signal.SIGTERM]
    if hasattr(signal, "SIGHUP") and signal.getsignal(signal.SIGHUP) == signal.SIG_DFL:  # not under nohup
        numbers.append(signal.SIGHUP)
    if hasattr(signal, "SIGBREAK"):  # Ctrl-Break on Windows, where SIGTERM kills with no warning
        numbers.append(signal.SIGBREAK)
    return numbers
