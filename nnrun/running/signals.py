"""Turns Ctrl-C and SIGTERM into a request to stop after the step at hand."""

import contextlib
import signal
import threading
from collections.abc import Iterator
from typing import Any

from nnrun.network.threads import Halt


@contextlib.contextmanager
def halting_on_signals(halt: Halt) -> Iterator[list[int]]:
    """Gives the list of the signals that have come. The third interrupts at once."""
    received: list[int] = []

    def handle(number: int, frame: Any) -> None:
        received.append(number)
        halt.set()
        if len(received) > 2:
            raise KeyboardInterrupt

    on_main = threading.current_thread() is threading.main_thread()
    before = {number: signal.signal(number, handle) for number in (signal.SIGINT, signal.SIGTERM) if on_main}
    try:
        yield received
    finally:
        for number, handler in before.items():
            signal.signal(number, handler)
