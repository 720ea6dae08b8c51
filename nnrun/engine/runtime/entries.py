"""The kernels' entry points, each loaded once per process, and checked if it had to be compiled."""

import functools
import threading
from typing import TYPE_CHECKING, Any

import numpy as np

from nnrun.engine.codegen.cache import load_or_compile

if TYPE_CHECKING:
    from nnrun.engine.codegen.machine import Entry

_lock = threading.Lock()
_loaded: dict[tuple[str, np.dtype[Any]], "Entry"] = {}


def load_entry(name: str, dtype: np.dtype[Any]) -> "Entry":
    """The entry point `predict` or `train`, in one precision."""
    with _lock:
        if (name, dtype) not in _loaded:
            _loaded[name, dtype] = load_or_compile(name, dtype, functools.partial(_check, name, dtype))
        return _loaded[name, dtype]


def _check(name: str, dtype: np.dtype[Any], entry: "Entry") -> None:
    # Imported late: the checks use `Workspace` and `Predictor`, which import this module.
    from nnrun.engine.runtime.known_answers import CHECKS

    CHECKS[name](entry, dtype)
