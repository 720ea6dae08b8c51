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

EntryKey = tuple[str, np.dtype[Any]]  # its name and its precision

_USUAL_ENTRIES = [(name, np.dtype(dtype)) for name in ("train", "predict") for dtype in (np.float32, np.float64)]
_lock = threading.Lock()
_loaded: dict[EntryKey, "Entry"] = {}


def load_entry(name: str, dtype: np.dtype[Any]) -> "Entry":
    """The entry point `predict`, `train` or `lbfgs`, in one precision."""
    with _lock:
        if (name, dtype) not in _loaded:
            _loaded[name, dtype] = load_or_compile(name, dtype, functools.partial(_check, name, dtype))
        return _loaded[name, dtype]


def load_entries(wanted: Sequence[EntryKey]) -> None:
    """Those that must be compiled are compiled side by side. Cores that are still spare take the other precision."""
    fresh = [key for key in wanted if _must_compile(*key)]
    if len(fresh) > 1:
        fresh += [key for key in _USUAL_ENTRIES if key not in fresh and _must_compile(*key)]
        # The other processes only fill the cache, so their failure costs nothing but time.
        with contextlib.suppress(WorkerError), contextlib.ExitStack() as stack:
            workers = [stack.enter_context(contextlib.closing(WorkerProcess(key))) for key in fresh[1 : usable_cores()]]
            futures = [worker.submit(_fill_cache) for worker in workers]
            load_entry(*fresh[0])
            for worker, future in zip(workers, futures, strict=True):
                worker.wait_for(future)
    for key in wanted:
        load_entry(*key)


def _must_compile(name: str, dtype: np.dtype[Any]) -> bool:
    return (name, dtype) not in _loaded and not is_cached(name, dtype)


def _fill_cache(key: EntryKey) -> None:
    load_entry(*key)


def _check(name: str, dtype: np.dtype[Any], entry: "Entry") -> None:
    # Imported late: the checks use `Workspace` and `Predictor`, which import this module.
    from nnrun.engine.runtime.known_answers import CHECKS

    CHECKS[name](entry, dtype)
