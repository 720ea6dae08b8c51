"""Lets a thread wait for a call that may block, and still notice Ctrl-C or a time limit."""

import threading
import time
from collections.abc import Callable
from concurrent.futures import Future
from typing import TypeVar

Result = TypeVar("Result")
WAKE_SECONDS = 0.05  # how often a waiting thread wakes, so that Ctrl-C feels immediate
LONGEST_GAP_SECONDS = 1.0  # between two looks at the clock; a longer one means that this process was not running


def in_background(work: Callable[[], Result]) -> Future[Result]:
    """Start `work` on a thread that can be left behind: unlike an executor's, it does not hold up the exit."""
    future: Future[Result] = Future()

    def run() -> None:
        try:
            future.set_result(work())
        except BaseException as error:
            future.set_exception(error)

    threading.Thread(target=run, daemon=True).start()
    return future


class TimeLimit:
    """A limit on a wait, for a loop that asks `has_passed` often. Time spent under Ctrl-Z or asleep does not count."""

    def __init__(self, seconds: float) -> None:
        self._seconds = seconds
        self.restart()

    def restart(self) -> None:
        self._waited = 0.0
        self._last_look = time.monotonic()

    def has_passed(self) -> bool:
        now = time.monotonic()
        self._waited += min(now - self._last_look, LONGEST_GAP_SECONDS)
        self._last_look = now
        return self._waited > self._seconds
