"""Sends tasks to a Dask cluster. They carry their data, so the workers need none of the user's files."""

import contextlib
import logging
import math
import pickle
import time
import warnings
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any

from nnrun.engine.runtime.threads import WAKE_SECONDS
from nnrun.errors import ConfigError, NnrunError, TrainingError
from nnrun.training.event_bus import EventBus
from nnrun.version import __version__

CONNECT_SECONDS = 10  # a scheduler that is up answers far sooner
NO_WORKER_SECONDS = 60  # long enough for a worker to be started or restarted
TASKS_AHEAD = 8  # for each of the workers' threads, so that short tasks do not wait on the network


def _unpickle_shared(packed: bytes, version: str) -> Any:
    if version != __version__:
        raise ConfigError(f"A worker has nnrun {__version__}, and this is {version}. Install the same on both.")
    return pickle.loads(packed)


def run_on_cluster(
    address: str,
    run: Callable[..., Any],
    work: Callable[..., Any],
    shared: Any,
    tasks: Sequence[Any],
    bus: EventBus,
    receive: Callable[[int, Any], None],
) -> None:
    """Calls `run(shared, work, task, seconds left)` on the workers, and hands each result to `receive`."""
    client = _connect(address)
    with _quiet_dask(), client:
        for index, result in _results(address, _Dispatcher(client, run, work, shared, tasks, bus)):
            receive(index, result)


@contextlib.contextmanager
def _quiet_dask() -> Iterator[None]:
    """Dask logs a traceback when it loses its scheduler, which the error that follows says in a line."""
    logger = logging.getLogger("distributed.client")

    def drop(record: logging.LogRecord) -> bool:
        return False

    logger.addFilter(drop)
    try:
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", "Sending large graph")
            yield
    finally:
        logger.removeFilter(drop)


def _connect(address: str) -> Any:
    try:
        from distributed import Client
    except ImportError as error:
        raise ConfigError('--cluster needs Dask. Install it with: pip install ".[cluster]"') from error
    try:
        return Client(address, timeout=CONNECT_SECONDS, set_as_default=False)
    except (OSError, ValueError, TypeError) as error:
        raise ConfigError(
            f"--cluster {address}: no Dask scheduler answers there. Check the address. ({error})"
        ) from error


def _results(address: str, dispatcher: "_Dispatcher") -> Iterator[tuple[int, Any]]:
    """Whatever Dask raises becomes one of nnrun's errors. What the receiver raises does not pass through here."""
    try:
        yield from dispatcher.results()
    except NnrunError:
        raise
    except Exception as error:
        raise TrainingError(
            f"--cluster {address}: a task failed ({type(error).__name__}: {error}). "
            "Check that the scheduler is up, and that it and every worker have nnrun and enough memory."
        ) from error


@dataclass
class _Dispatcher:
    """Tasks go out as there is room for them, so that each knows how much time is left."""

    client: Any
    run: Callable[..., Any]
    work: Callable[..., Any]
    shared: Any
    tasks: Sequence[Any]
    bus: EventBus
    sent: int = 0  # how many tasks have gone out
    last_worker_seen: float = field(default_factory=time.monotonic)

    def results(self) -> Iterator[tuple[int, Any]]:
        """Each task's index and result, as it ends."""
        # As a task, not scattered: the scheduler can then make it again when the worker that holds it dies.
        shared = self.client.submit(_unpickle_shared, pickle.dumps(self.shared), __version__, pure=False)
        running: dict[int, Any] = {}
        while (running or self._has_more()) and not self.bus.stop_flag:
            capacity = self._capacity()
            while self._has_more() and len(running) < capacity:
                task = self.tasks[self.sent]
                seconds_left = self.bus.deadline - time.monotonic()
                running[self.sent] = self.client.submit(self.run, shared, self.work, task, seconds_left, pure=False)
                self.sent += 1
            finished = [index for index, future in running.items() if future.done()]
            for index in finished:
                yield index, running.pop(index).result()
            if not finished:
                time.sleep(WAKE_SECONDS / 2)

    def _has_more(self) -> bool:
        """Past the deadline only the first task is still sent, so that there is a model."""
        in_time = self.sent == 0 or time.monotonic() <= self.bus.deadline
        return self.sent < len(self.tasks) and in_time

    def _capacity(self) -> int:
        """How many tasks may be out at once."""
        threads: int = sum(self.client.nthreads().values())
        if threads:
            self.last_worker_seen = time.monotonic()
        elif time.monotonic() - self.last_worker_seen > NO_WORKER_SECONDS:
            raise TrainingError(
                f"The cluster has had no worker for {NO_WORKER_SECONDS} s. Start one with `dask worker`."
            )
        # Under a deadline none is queued, since its time left would be out of date when it starts.
        return threads if math.isfinite(self.bus.deadline) else threads * TASKS_AHEAD
