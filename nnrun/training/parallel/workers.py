"""Spreads independent tasks over threads, processes or a Dask cluster. Where a task runs never changes its result."""

import contextlib
import logging
import math
import threading
import time
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor, wait
from dataclasses import dataclass
from typing import Any

from nnrun.concurrency.cores import usable_cores
from nnrun.concurrency.waiting import WAKE_SECONDS
from nnrun.concurrency.worker_process import WorkerError, WorkerProcess
from nnrun.engine.runtime.threads import StopFlag
from nnrun.errors import NnrunError
from nnrun.training.event_bus import EventBus
from nnrun.training.parallel.blas import one_blas_thread

Work = Callable[[Any, Any, EventBus, int], Any]  # (what all tasks share, one task, the bus, threads) to a result
Receiver = Callable[[int, Any], None]  # (the task's index, its result)
PROCESS_START_SECONDS = 0.4  # work that will end sooner is not worth starting a process for


@dataclass(frozen=True)
class Workers:
    """Where tasks may run: `jobs` cores of this machine, or the Dask scheduler at the address `cluster`."""

    jobs: int = 1
    cluster: str | None = None
    processes: bool = True  # whether tasks that hold the GIL may leave this process

    @classmethod
    def of(cls, jobs: int | None, cluster: str | None, processes: bool = True) -> "Workers":
        """No more jobs than cores; by default, as many."""
        cores = usable_cores()
        return cls(max(min(jobs or cores, cores), 1), cluster, processes)


def spread_tasks(
    work: Work,
    shared: Any,
    tasks: Sequence[Any],
    workers: Workers,
    bus: EventBus,
    receive: Receiver,
    uses_blas: bool,
) -> None:
    """Call `work(shared, task, bus, threads)` for each task, and hand the results to `receive`, one at a time.

    The bus's stop flag or deadline leaves the later tasks undone. Tasks that use BLAS, through SciPy, also hold the
    GIL, and so need processes to run side by side.
    """
    if workers.cluster:
        from nnrun.training.parallel.cluster import run_on_cluster

        with _save_on_error(bus):
            run_on_cluster(workers.cluster, _run_remote_task, work, shared, tasks, bus, receive)
        return
    worker_count = max(min(workers.jobs, len(tasks)), 1)
    queue = _TaskQueue(work, shared, tasks, bus, receive, threads_per_task=math.ceil(workers.jobs / worker_count))
    run_worker = queue.run_in_process if uses_blas and workers.processes else queue.run_in_thread
    blas_limit = one_blas_thread() if uses_blas else contextlib.nullcontext()
    with blas_limit, ThreadPoolExecutor(worker_count) as pool:
        # The calling thread is one of the workers.
        other_workers = [pool.submit(run_worker) for _ in range(worker_count - 1)]
        with _stop_on_error(bus):
            queue.run_in_thread()
            while wait(other_workers, WAKE_SECONDS).not_done:
                pass  # waking lets Python handle Ctrl-C
    for worker in other_workers:
        worker.result()  # raises what the worker raised


@contextlib.contextmanager
def _save_on_error(bus: EventBus) -> Iterator[None]:
    """A cluster that fails costs none of the results that it has sent."""
    try:
        yield
    except NnrunError as error:
        if bus.save_now():
            error.add_note("The work so far is saved. To go on: nnrun train RUN_DIRECTORY --resume")
        raise


@contextlib.contextmanager
def _stop_on_error(bus: EventBus) -> Iterator[None]:
    """One worker's error stops the others."""
    try:
        yield
    except BaseException:
        bus.stop_flag.set()
        raise


class _TaskQueue:
    """The tasks that are still to start. Each worker thread takes from it through one of the `run_in_` methods."""

    def __init__(
        self, work: Work, shared: Any, tasks: Sequence[Any], bus: EventBus, receive: Receiver, threads_per_task: int
    ) -> None:
        self._work = work
        self._shared = shared
        self._bus = bus
        self._receive = receive
        self._threads_per_task = threads_per_task
        self._pending = deque(enumerate(tasks))
        self._exhausted = threading.Event()
        self._reported: set[str] = set()
        self._lock = threading.Lock()

    def run_in_thread(self) -> None:
        with _stop_on_error(self._bus):
            for index, task in self._take_tasks():
                self._deliver(index, self._work(self._shared, task, self._bus, self._threads_per_task))

    def run_in_process(self) -> None:
        if not self._is_worth_a_process():
            return
        with _stop_on_error(self._bus):
            try:
                with contextlib.closing(WorkerProcess(self._shared)) as process:
                    self._send_tasks(process)
            except WorkerError as error:
                self._report(error)
                self.run_in_thread()

    def _is_worth_a_process(self) -> bool:
        """Waits until the tasks that are left seem to need longer than a process does to start, or none is left."""
        began, tasks = time.monotonic(), len(self._pending)
        while not self._exhausted.wait(WAKE_SECONDS) and (left := len(self._pending)):
            if (time.monotonic() - began) * left / max(tasks - left, 1) > PROCESS_START_SECONDS:
                return True
        return False

    def _report(self, error: WorkerError) -> None:
        """Once for each cause, since all the processes often fail alike."""
        with self._lock:
            is_new = str(error) not in self._reported
            self._reported.add(str(error))
        if is_new:
            logging.getLogger("nnrun").warning(
                "A worker process failed: %s. This process does its work, more slowly but with the same result.", error
            )

    def _take_tasks(self) -> Iterator[tuple[int, Any]]:
        """Each task, with its index, that no other worker has taken."""
        while True:
            with self._lock:
                if not self._pending or self._bus.stop_flag or self._is_past_deadline():
                    self._exhausted.set()
                    return
                indexed_task = self._pending.popleft()
            yield indexed_task

    def _is_past_deadline(self) -> bool:
        """The first task always runs, so that there is a result."""
        next_index, _ = self._pending[0]
        return next_index > 0 and time.monotonic() > self._bus.deadline

    def _deliver(self, index: int, result: Any) -> None:
        with self._lock:
            self._receive(index, result)

    def _send_tasks(self, process: WorkerProcess) -> None:
        stop_flag = self._bus.stop_flag
        # No task is taken until the process is ready, since the other workers may finish them all by then.
        ready = process.submit(_import_solvers)
        if not process.wait_for(ready, is_needless=lambda: bool(stop_flag) or not self._pending):
            return
        if error := ready.exception():
            raise WorkerError(f"it could not load SciPy ({error})")
        for index, task in self._take_tasks():
            seconds_left = self._bus.deadline - time.monotonic()
            future = process.submit(_run_remote_task, self._work, task, seconds_left)
            try:
                if not process.wait_for(future, is_needless=lambda: bool(stop_flag)):
                    return
                if (error := future.exception()) and not isinstance(error, NnrunError):
                    raise WorkerError(f"its task raised {error!r}")
            except WorkerError:
                with self._lock:
                    self._pending.appendleft((index, task))  # in this process it either works or raises its own error
                raise
            self._deliver(index, future.result())


def _run_remote_task(shared: Any, work: Work, task: Any, seconds_left: float, stop_flag: StopFlag | None = None) -> Any:
    """What a worker process or a Dask worker calls. It has one thread and no callbacks."""
    bus = EventBus(stop_flag=stop_flag)
    bus.deadline = time.monotonic() + seconds_left
    with one_blas_thread():
        return work(shared, task, bus, 1)


def _import_solvers(shared: Any) -> None:
    import scipy.linalg  # noqa: F401
