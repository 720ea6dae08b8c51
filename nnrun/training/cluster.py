"""Sends tasks to a Dask cluster. They carry their data, so the workers need none of the user's files."""

import pickle
import time
import warnings
from collections.abc import Callable, Sequence
from typing import Any

from nnrun.errors import ConfigError, NnrunError, TrainingError
from nnrun.network.threads import WAKE_SECONDS
from nnrun.training.watcher import Watcher
from nnrun.version import __version__

CONNECT_SECONDS = 10
IDLE_SECONDS = 60  # with no worker at all


def _unpack(packed: bytes, version: str) -> Any:
    if version != __version__:
        raise ConfigError(f"A worker has nnrun {__version__}, and this is {version}. Install the same on both.")
    return pickle.loads(packed)


def run_on_cluster(
    address: str,
    run: Callable[..., Any],
    work: Callable[..., Any],
    shared: Any,
    tasks: Sequence[Any],
    watcher: Watcher,
    receive: Callable[[int, Any, bool], None],
) -> None:
    try:
        from distributed import Client
    except ImportError as error:
        raise ConfigError('--cluster needs Dask. Install it with: pip install ".[cluster]"') from error
    try:
        client = Client(address, timeout=CONNECT_SECONDS, set_as_default=False)
    except (OSError, ValueError, TypeError) as error:
        raise ConfigError(
            f"--cluster {address}: no Dask scheduler answers there. Check the address. ({error})"
        ) from error
    with client, warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Sending large graph")
        # As a task, not scattered: the scheduler can then make it again when the worker that holds it dies.
        data = client.submit(_unpack, pickle.dumps(shared), __version__, pure=False)

        def submit(index: int) -> Any:
            return client.submit(run, work, data, tasks[index], watcher.deadline - time.monotonic(), pure=False)

        try:
            _collect(client, submit, len(tasks), watcher, receive)
        except NnrunError:
            raise
        except Exception as error:
            raise TrainingError(
                f"--cluster {address}: a task failed ({type(error).__name__}: {error}). "
                "Check that the scheduler is up, and that every worker has nnrun and enough memory."
            ) from error


def _collect(
    client: Any,
    submit: Callable[[int], Any],
    count: int,
    watcher: Watcher,
    receive: Callable[[int, Any, bool], None],
) -> None:
    """Tasks go out as there is room for them, so that each knows how much time is left."""
    running: dict[int, Any] = {}
    sent, staffed_at = 0, time.monotonic()
    while (running or sent < count) and not watcher.halt:
        room = sum(client.nthreads().values())
        staffed_at = time.monotonic() if room else staffed_at
        if time.monotonic() - staffed_at > IDLE_SECONDS:
            raise TrainingError(f"The cluster has had no worker for {IDLE_SECONDS} s. Start one with `dask worker`.")
        count = min(count, max(sent, 1)) if time.monotonic() > watcher.deadline else count
        while sent < count and len(running) < room * (1 if watcher.deadline < float("inf") else 8):
            running[sent], sent = submit(sent), sent + 1
        finished = [index for index, future in running.items() if future.done()]
        for index in finished:
            receive(index, running.pop(index).result(), True)
        time.sleep(0 if finished else WAKE_SECONDS / 2)
