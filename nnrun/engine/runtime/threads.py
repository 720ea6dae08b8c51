"""Runs kernel calls on several threads."""

import os
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor, wait

import numpy as np

from nnrun.concurrency.waiting import WAKE_SECONDS


class StoppedError(Exception):
    """The work was given up because its `StopFlag` was set."""


class StopFlag:
    """A flag that kernels look at between tiles. Any thread, or a signal handler, may set it."""

    def __init__(self) -> None:
        self.flag = np.zeros(1, np.int32)

    def set(self) -> None:
        self.flag[0] = 1

    def clear(self) -> None:
        self.flag[0] = 0

    def __bool__(self) -> bool:
        return bool(self.flag[0])


class ThreadPool:
    """Threads that run one kernel call together. An exception in the caller, such as Ctrl-C, stops them all."""

    def __init__(self, size: int, stop_flag: StopFlag) -> None:
        self.size = size
        self._stop_flag = stop_flag
        self._start()

    def _start(self) -> None:
        self._pool = ThreadPoolExecutor(self.size, "nnrun")
        self._process_id = os.getpid()

    def run(self, call: Callable[[int], None], threads: int, slow: bool) -> None:
        """Run `call(thread number)` on each thread. If `slow`, the caller only waits, so that signals reach it."""
        if self._process_id != os.getpid():  # a fork copies no threads, and the pool would wait for them for ever
            self._start()
        futures = [self._pool.submit(call, number) for number in range(0 if slow else 1, threads)]
        try:
            if not slow:
                call(0)
            while wait(futures, WAKE_SECONDS).not_done:
                pass
        except BaseException:
            self._stop_flag.set()
            wait(futures)
            self._stop_flag.clear()
            raise
        for future in futures:
            future.result()
