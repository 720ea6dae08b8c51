"""The kernels' entry points, each loaded once per process, and checked if it had to be compiled."""

import contextlib
import functools
import threading
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from nnrun.concurrency.cores import usable_cores
from nnrun.concurrency.worker_process import WorkerError, WorkerProcess
from nnrun.engine.codegen.cache import is_cached, load_or_compile

if TYPE_CHECKING:
    from nnrun.engine.codegen.machine import Entry

_lock = threading.Lock()
_loaded: dict[tuple[str, np.dtype[Any]], "Entry"] = {}


def load_entry(name: str, dtype: np.dtype[Any]) -> "Entry":
    """The entry point `predict`, `train` or `lbfgs`, in one precision."""
    with _lock:
        if (name, dtype) not in _loaded:
            _loaded[name, dtype] = load_or_compile(name, dtype, functools.partial(_check, name, dtype))
        return _loaded[name, dtype]


def load_entries(names: Sequence[str], dtype: np.dtype[Any]) -> None:
    """Those that must be compiled are compiled side by side. Cores that are still spare take the other precision."""
    fresh = [(name, dtype) for name in names if _must_compile(name, dtype)]
    if len(fresh) > 1:
        other = np.dtype(np.float64 if dtype == np.float32 else np.float32)
        fresh += [(name, other) for name in names if _must_compile(name, other)]
        # The other processes only fill the cache, so their failure costs nothing but time.
        with contextlib.suppress(WorkerError), contextlib.ExitStack() as stack:
            workers = [stack.enter_context(contextlib.closing(WorkerProcess(key))) for key in fresh[1 : usable_cores()]]
            futures = [worker.submit(_fill_cache) for worker in workers]
            load_entry(*fresh[0])
            for worker, future in zip(workers, futures, strict=True):
                worker.wait_for(future)
    for name in names:
        load_entry(name, dtype)


def _must_compile(name: str, dtype: np.dtype[Any]) -> bool:
    return (name, dtype) not in _loaded and not is_cached(name, dtype)


def _fill_cache(key: tuple[str, np.dtype[Any]]) -> None:
    load_entry(*key)


def _check(name: str, dtype: np.dtype[Any], entry: "Entry") -> None:
    # Imported late: the checks use `Workspace` and `Predictor`, which import this module.
    from nnrun.engine.runtime.known_answers import CHECKS

    CHECKS[name](entry, dtype)
