"""Sends tasks to a Dask cluster. They carry their data, so the workers need none of the user's files.

Dask's calls wait without limit for a scheduler that has stopped answering, so each is made on a thread that can be
left behind.
"""

import contextlib
import logging
import math
import pickle
import threading
import time
import warnings
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future, wait
from dataclasses import dataclass, field
from typing import Any

from nnrun.concurrency.waiting import WAKE_SECONDS, TimeLimit, in_background
from nnrun.engine.runtime.threads import StopFlag, StoppedError
from nnrun.errors import ConfigError, NnrunError, TrainingError
from nnrun.training.event_bus import EventBus
from nnrun.version import __version__

CONNECT_SECONDS = 10  # a scheduler that is up answers far sooner
SILENCE_SECONDS = 30  # a busy scheduler may pause for some seconds, as when it takes in a large table
CLOSE_SECONDS = 2  # short, since it holds up Ctrl-C. A scheduler also drops the tasks of a client that just leaves.
NO_WORKER_SECONDS = 60  # long enough for a worker to be started or restarted
TASKS_AHEAD = 8  # for each of the workers' threads, so that short tasks do not wait on the network

Runner = Callable[[Any, Any, Any, float, StopFlag], Any]  # (shared, work, task, seconds left, stop flag) to a result


def run_on_cluster(
    address: str,
    run: Runner,
    work: Callable[..., Any],
    shared: Any,
    tasks: Sequence[Any],
    bus: EventBus,
    receive: Callable[[int, Any], None],
) -> None:
    """Calls `run` on the workers for each task, and hands each result to `receive`.

    When this ends early, for whatever reason, the workers give up the tasks at hand.
    """
    with _quiet_dask(), contextlib.suppress(StoppedError), _connected(address, bus.stop_flag) as client:
        for index, result in _results(address, _Dispatcher(client, run, work, shared, tasks, bus)):
            receive(index, result)


@contextlib.contextmanager
def _quiet_dask() -> Iterator[None]:
    """Dask logs a traceback when it loses its scheduler, which the error that follows says in a line."""
    loggers = [logging.getLogger(f"distributed.{name}") for name in ("client", "batched", "core", "comm", "utils")]

    def drop(record: logging.LogRecord) -> bool:
        return False

    for logger in loggers:
        logger.addFilter(drop)
    try:
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", "Sending large graph")
            yield
    finally:
        for logger in loggers:
            logger.removeFilter(drop)


def _ask_scheduler(call: Callable[[], Any], stop_flag: StopFlag) -> Any:
    """The call's result. Raises `StoppedError` if the flag is set first, and `TimeoutError` if none comes."""
    answer = in_background(call)
    limit = TimeLimit(SILENCE_SECONDS)
    while wait([answer], WAKE_SECONDS).not_done:
        if stop_flag:
            raise StoppedError
        if limit.has_passed():
            raise TimeoutError(f"no answer for {SILENCE_SECONDS} s")
    return answer.result()


@contextlib.contextmanager
def _connected(address: str, stop_flag: StopFlag) -> Iterator[Any]:
    """A Dask client. Closing it cancels its tasks."""
    try:
        from distributed import Client
    except ImportError as error:
        raise ConfigError('--cluster needs Dask. Install it with: pip install ".[cluster]"') from error
    try:
        client = _ask_scheduler(lambda: Client(address, timeout=CONNECT_SECONDS, set_as_default=False), stop_flag)
    except (OSError, ValueError, TypeError) as error:
        raise ConfigError(
            f"--cluster {address}: no Dask scheduler answers there. Check the address. ({error})"
        ) from error
    try:
        yield client
    finally:
        wait([in_background(client.close)], CLOSE_SECONDS)


def _results(address: str, dispatcher: "_Dispatcher") -> Iterator[tuple[int, Any]]:
    """Whatever Dask raises becomes one of nnrun's errors. What the receiver raises does not pass through here."""
    try:
        yield from dispatcher.results()
    except (NnrunError, StoppedError):
        raise
    except TimeoutError as error:
        raise TrainingError(
            f"--cluster {address}: the scheduler has stopped answering ({error}). Check it and the network."
        ) from error
    except Exception as error:
        raise TrainingError(
            f"--cluster {address}: a task failed ({type(error).__name__}: {error}). "
            "Check that the scheduler is up, and that it and every worker have nnrun and enough memory."
        ) from error


@dataclass
class _Dispatcher:
    """Tasks go out as there is room for them, so that each knows how much time is left."""

    client: Any
    run: Runner
    work: Callable[..., Any]
    shared: Any
    tasks: Sequence[Any]
    bus: EventBus
    sent: int = 0  # how many tasks have gone out
    no_worker_limit: TimeLimit = field(default_factory=lambda: TimeLimit(NO_WORKER_SECONDS))

    def results(self) -> Iterator[tuple[int, Any]]:
        """Each task's index and result, as it ends."""
        # As a task, not scattered: the scheduler can then make it again when the worker that holds it dies.
        shared = self.client.submit(_unpickle_shared, pickle.dumps(self.shared), __version__, pure=False)
        running: dict[int, Any] = {}  # Dask's futures
        arriving: dict[int, Future[Any]] = {}  # the results of tasks that have ended, on their way here
        while (running or arriving or self._has_more()) and not self.bus.stop_flag:
            capacity = self._capacity()
            while self._has_more() and len(running) < capacity:
                running[self.sent] = self._submit(shared, self.tasks[self.sent])
                self.sent += 1
            for index in [index for index, future in running.items() if future.done()]:
                arriving[index] = in_background(running.pop(index).result)
            if arriving:
                wait(arriving.values(), WAKE_SECONDS)
            else:
                time.sleep(WAKE_SECONDS / 2)
            for index in [index for index, result in arriving.items() if result.done()]:
                yield index, arriving.pop(index).result()

    def _submit(self, shared: Any, task: Any) -> Any:
        seconds_left = self.bus.deadline - time.monotonic()
        return self.client.submit(_run_until_cancelled, self.run, shared, self.work, task, seconds_left, pure=False)

    def _has_more(self) -> bool:
        """Past the deadline only the first task is still sent, so that there is a model."""
        in_time = self.sent == 0 or time.monotonic() <= self.bus.deadline
        return self.sent < len(self.tasks) and in_time

    def _capacity(self) -> int:
        """How many tasks may be out at once. Asking also shows that the scheduler is alive."""
        threads: int = sum(_ask_scheduler(self.client.nthreads, self.bus.stop_flag).values())
        if threads:
            self.no_worker_limit.restart()
        elif self.no_worker_limit.has_passed():
            raise TrainingError(
                f"The cluster has had no worker for {NO_WORKER_SECONDS} s. Start one with `dask worker`."
            )
        # Under a deadline none is queued, since its time left would be out of date when it starts.
        return threads if math.isfinite(self.bus.deadline) else threads * TASKS_AHEAD


# The rest runs on the workers.


def _unpickle_shared(packed: bytes, version: str) -> Any:
    if version != __version__:
        raise ConfigError(f"A worker has nnrun {__version__}, and this is {version}. Install the same on both.")
    return pickle.loads(packed)


def _run_until_cancelled(run: Runner, shared: Any, work: Any, task: Any, seconds_left: float) -> Any:
    """Dask cannot end a task that has begun. It only marks it as cancelled, so a thread watches for that mark."""
    from distributed import Reschedule, get_worker

    worker = get_worker()
    task_state = worker.state.tasks[worker.get_current_task()]
    stop_flag = StopFlag()
    has_ended = threading.Event()

    def watch() -> None:
        while not has_ended.wait(WAKE_SECONDS):
            if task_state.state == "cancelled":
                stop_flag.set()

    in_background(watch)
    try:
        with contextlib.suppress(StoppedError):
            result = run(shared, work, task, seconds_left, stop_flag)
    finally:
        has_ended.set()
    if stop_flag:
        raise Reschedule  # the scheduler may want the task after all, and must not take half of one for it
    return result
