"""Spreads independent tasks over threads, processes or a Dask cluster. Where a task runs never changes its result."""

import contextlib
import functools
import math
import threading
import time
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor, wait
from dataclasses import dataclass
from typing import Any

from threadpoolctl import ThreadpoolController

from nnrun.engine.runtime.threads import WAKE_SECONDS, usable_cores
from nnrun.training.event_bus import EventBus
from nnrun.training.parallel.process import WorkerProcess

Work = Callable[[Any, Any, EventBus, int], Any]  # (what all tasks share, one task, a watcher, threads) to a result
Receiver = Callable[[int, Any], None]  # (the task's index, its result)
PROCESS_DELAY = 0.1  # a job that ends sooner is not worth starting a process for

_blas_lock = threading.Lock()
_blas_users: list[Any] = []


@dataclass(frozen=True)
class Workers:
    jobs: int = 1
    cluster: str | None = None
    processes: bool = True  # whether tasks that hold the GIL may leave this process

    @classmethod
    def of(cls, jobs: int | None, cluster: str | None, processes: bool = True) -> "Workers":
        """No more jobs than cores; by default, as many."""
        return cls(max(min(jobs or usable_cores(), usable_cores()), 1), cluster, processes)


@functools.cache
def _blas() -> ThreadpoolController:
    import scipy.linalg  # noqa: F401 (only a BLAS that is loaded can be limited)

    return ThreadpoolController()


@contextlib.contextmanager
def one_blas_thread() -> Iterator[None]:
    """BLAS's bits change with its thread count. The limit is lifted when its last user leaves."""
    with _blas_lock:
        _blas_users.append(_blas_users[0] if _blas_users else _blas().limit(limits=1, user_api="blas"))
    try:
        yield
    finally:
        with _blas_lock:
            limit = _blas_users.pop()
            if not _blas_users:
                limit.restore_original_limits()


def run_apart(work: Work, shared: Any, task: Any, seconds: float) -> Any:
    """Run a task in another process, which has no callbacks."""
    bus = EventBus()
    bus.deadline = time.monotonic() + seconds
    with one_blas_thread():
        return work(shared, task, bus, 1)


def _run_in_process(shared: Any, work: Work, task: Any, seconds: float) -> Any:
    return run_apart(work, shared, task, seconds)


def _warm_up(shared: Any) -> None:
    import scipy.optimize  # noqa: F401


class _Round:
    def __init__(self, work: Work, shared: Any, tasks: Sequence[Any], bus: EventBus, receive: Receiver) -> None:
        self.work, self.shared, self.bus, self.receive = work, shared, bus, receive
        self.waiting = deque(enumerate(tasks))
        self.drained = threading.Event()
        self.lock = threading.Lock()

    def tasks(self) -> Iterator[tuple[int, Any]]:
        while True:
            with self.lock:
                if not self.waiting or self.bus.stop_flag or self._is_late():
                    self.drained.set()
                    return
                task = self.waiting.popleft()
            yield task

    def _is_late(self) -> bool:
        """The first task always runs, so that there is a result."""
        next_index, _ = self.waiting[0]
        return next_index > 0 and time.monotonic() > self.bus.deadline

    def deliver(self, index: int, result: Any) -> None:
        with self.lock:
            self.receive(index, result)

    def work_here(self, threads: int) -> None:
        for index, task in self.tasks():
            self.deliver(index, self.work(self.shared, task, self.bus, threads))

    def work_in_process(self, threads: int) -> None:
        if self.drained.wait(PROCESS_DELAY) or not self.waiting:
            return
        with contextlib.closing(WorkerProcess(self.shared)) as process:
            self._feed(process, threads)
        self.work_here(threads)  # what is left if the process failed

    def _feed(self, process: WorkerProcess, threads: int) -> None:
        if not self._succeeds(process.submit(_warm_up), needless=lambda: not self.waiting):
            return
        for index, task in self.tasks():
            future = process.submit(_run_in_process, self.work, task, self.bus.deadline - time.monotonic())
            if self._succeeds(future):
                self.deliver(index, future.result())
            elif not self.bus.stop_flag:
                # Done again here, the task either works or raises its own error.
                self.deliver(index, self.work(self.shared, task, self.bus, threads))
                return

    def _succeeds(self, future: Future[Any], needless: Callable[[], bool] = lambda: False) -> bool:
        while wait([future], WAKE_SECONDS / 5).not_done:
            if self.bus.stop_flag or needless():
                return False
        return future.exception() is None

    def guarded(self, lane: Callable[[int], None], threads: int) -> None:
        try:
            lane(threads)
        except BaseException:
            self.bus.stop_flag.set()
            raise


def spread_tasks(
    work: Work,
    shared: Any,
    tasks: Sequence[Any],
    workers: Workers,
    bus: EventBus,
    receive: Receiver,
    uses_blas: bool,
) -> None:
    """Hand each result to `receive`, one at a time. A halt or the deadline leaves the later tasks undone.

    Tasks that use BLAS, through SciPy, also hold the GIL, and so need processes to run side by side.
    """
    if workers.cluster:
        from nnrun.training.parallel.cluster import run_on_cluster

        run_on_cluster(workers.cluster, run_apart, work, shared, tasks, bus, receive)
        return
    turn, lanes = _Round(work, shared, tasks, bus, receive), max(min(workers.jobs, len(tasks)), 1)
    threads = math.ceil(workers.jobs / lanes)
    other_lane = turn.work_in_process if uses_blas and workers.processes else turn.work_here
    with one_blas_thread() if uses_blas else contextlib.nullcontext(), ThreadPoolExecutor(lanes) as pool:
        others = [pool.submit(turn.guarded, other_lane, threads) for _ in range(lanes - 1)]

        def first_lane(threads: int) -> None:
            turn.work_here(threads)
            while wait(others, WAKE_SECONDS).not_done:
                pass

        turn.guarded(first_lane, threads)
    for other in others:
        other.result()
