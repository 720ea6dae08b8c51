"""Keeps nnrun from hanging in a forked process, such as a worker of `multiprocessing.Pool` or of gunicorn.

A fork copies none of Polars' threads, and Polars then waits for them for ever. So code that is about to use Polars
calls `require_polars`, and a function marked `@fork_safe` answers that error by running in a fresh process.
"""

import functools
import io
import os
import pickle
import sys
import threading
from collections.abc import Callable
from concurrent.futures import wait
from pathlib import Path
from typing import Any, ParamSpec, TypeVar

from nnrun.concurrency.waiting import in_background
from nnrun.errors import DataError

Parameters = ParamSpec("Parameters")
Result = TypeVar("Result")

PROBE_SECONDS = 1.0  # a Polars that has its threads answers in milliseconds
FLAGS_FIELD = 6  # of /proc/self/stat, counted from 0 after the program's name
FORKED_WITHOUT_EXEC = 0x40  # Linux's PF_FORKNOEXEC
_PROBLEM = "Polars, which nnrun needs for text and files, cannot work in a process that was forked after it was used."
_REMEDY = 'Start the processes with multiprocessing.get_context("spawn"), or use threads.'


class ForkError(DataError):
    """Polars would hang in this process."""


class _ThisProcess:
    """A fork makes a new one, since the parent's locks and worker are of no use to the child."""

    def __init__(self, is_forked: bool) -> None:
        self._inherited_polars = is_forked and "polars" in sys.modules
        self._lock = threading.Lock()
        self._worker: Any = None  # it ends when this process does

    @functools.cached_property
    def can_use_polars(self) -> bool:
        """The parent may have loaded Polars and never started its threads, which only a trial can tell."""
        return not self._inherited_polars or not wait([in_background(_use_polars_threads)], PROBE_SECONDS).not_done

    def call_in_worker(self, call: Callable[[], Result]) -> Result:
        from nnrun.concurrency.worker_process import WorkerError, WorkerProcess

        packed_call = _pack(call)
        with self._lock:
            try:
                self._worker = self._worker or WorkerProcess(None)
                future = self._worker.submit(_call_in_folder, Path.cwd(), packed_call)
                self._worker.wait_for(future)
            except WorkerError as error:
                self._drop_worker()
                raise ForkError(f"{_PROBLEM} A fresh process was tried, but {error}. {_REMEDY}") from error
            except KeyboardInterrupt:
                self._drop_worker()
                raise
        result: Result = pickle.loads(future.result())
        return result

    def _drop_worker(self) -> None:
        if self._worker:
            self._worker.close()
        self._worker = None


class _PicklerWithoutPolars(pickle.Pickler):
    """The forked process can neither pack nor unpack Polars' data, but it can read a data frame's values."""

    def reducer_override(self, value: Any) -> Any:
        polars = sys.modules.get("polars")
        if polars and isinstance(value, polars.DataFrame):
            return polars.DataFrame, (value.to_dict(as_series=False), dict(value.schema))
        if polars and isinstance(value, polars.Series):
            raise pickle.PicklingError
        return NotImplemented


def _pack(value: Any) -> bytes:
    stream = io.BytesIO()
    try:
        _PicklerWithoutPolars(stream, pickle.HIGHEST_PROTOCOL).dump(value)
    except (pickle.PicklingError, TypeError, AttributeError) as error:
        raise ForkError(f"{_PROBLEM} {_REMEDY}") from error
    return stream.getvalue()


def _use_polars_threads() -> None:
    import polars as pl

    pl.DataFrame({"text": ["a", "b"]}).write_csv()


def _call_in_folder(shared: None, folder: Path, packed_call: bytes) -> bytes:
    os.chdir(folder)
    return _pack(pickle.loads(packed_call)())


def _was_forked() -> bool:
    """For a process that first imports this module after its fork. Linux tells; other systems seldom fork."""
    try:
        fields = Path("/proc/self/stat").read_bytes().rpartition(b")")[2].split()
    except OSError:
        return False
    return bool(int(fields[FLAGS_FIELD]) & FORKED_WITHOUT_EXEC)


# This process is the last. Its ancestors are kept, since to free them would close their workers.
_processes = [_ThisProcess(_was_forked())]
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=lambda: _processes.append(_ThisProcess(is_forked=True)))


def require_polars() -> None:
    """Raise a `ForkError` if Polars would hang."""
    if not _processes[-1].can_use_polars:
        raise ForkError(f"{_PROBLEM} {_REMEDY}")


def fork_safe(function: Callable[Parameters, Result]) -> Callable[Parameters, Result]:
    """For a module's function that changes none of its arguments. A Polars series cannot pass in or out."""

    @functools.wraps(function)
    def call(*arguments: Parameters.args, **keywords: Parameters.kwargs) -> Result:
        try:
            return function(*arguments, **keywords)
        except ForkError:
            return _processes[-1].call_in_worker(functools.partial(call, *arguments, **keywords))

    return call
