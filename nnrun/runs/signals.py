"""Turns Ctrl-C and SIGTERM into a request to stop after the step at hand."""

import contextlib
import signal
import threading
from collections.abc import Callable, Iterator
from concurrent.futures import Future, wait
from pathlib import Path
from typing import Any, TypeVar

from nnrun.engine.runtime.threads import WAKE_SECONDS, StopFlag

Result = TypeVar("Result")
MOST_PATIENT_SIGNALS = 2  # the next one interrupts at once


class Interrupted(KeyboardInterrupt):
    """Ctrl-C or SIGTERM ended a run. If it has a directory, it can resume from there."""

    def __init__(self, directory: Path | None) -> None:
        super().__init__()
        self.directory = directory


class Signals:
    def __init__(self, stop_flag: StopFlag, directory: Path | None) -> None:
        self._halt, self._directory = stop_flag, directory
        self.received = 0

    @contextlib.contextmanager
    def caught(self) -> Iterator[None]:
        before = {number: signal.signal(number, self._handle) for number in _stopping_signals()}
        try:
            yield
        finally:
            for number, handler in before.items():
                signal.signal(number, signal.SIG_DFL if handler is None else handler)
        self.raise_any()

    def _handle(self, number: int, frame: Any) -> None:
        self.received += 1
        self._halt.set()
        if self.received > MOST_PATIENT_SIGNALS:
            raise KeyboardInterrupt

    def raise_any(self) -> None:
        if self.received:
            raise Interrupted(self._directory)

    def abandonable(self, work: Callable[[], Result]) -> Result:
        """Do work that cannot look at the halt, such as compiling, on a thread that a signal leaves behind."""
        self.raise_any()
        future: Future[Result] = Future()

        def run() -> None:
            try:
                future.set_result(work())
            except BaseException as error:
                future.set_exception(error)

        threading.Thread(target=run, daemon=True).start()
        while wait([future], WAKE_SECONDS).not_done:
            self.raise_any()
        return future.result()


def _stopping_signals() -> list[signal.Signals]:
    if threading.current_thread() is not threading.main_thread():
        return []
    numbers = [signal.SIGINT, signal.SIGTERM]
    if hasattr(signal, "SIGHUP") and signal.getsignal(signal.SIGHUP) == signal.SIG_DFL:  # not under nohup
        numbers.append(signal.SIGHUP)
    return numbers
