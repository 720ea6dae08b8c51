"""Train hand-wired neural networks from a YAML file."""

import importlib
from typing import TYPE_CHECKING, Any

from nnrun.version import __version__

if TYPE_CHECKING:
    from nnrun.api import build, compare, explain, prune, train
    from nnrun.engine.runtime.network import Network
    from nnrun.errors import ConfigError, DataError, ModelError, NnrunError, OutputError, TrainingError
    from nnrun.model import Model
    from nnrun.results import Run
    from nnrun.storage.model_file import load

__all__ = [
    "ConfigError",
    "DataError",
    "Model",
    "ModelError",
    "Network",
    "NnrunError",
    "OutputError",
    "Run",
    "TrainingError",
    "__version__",
    "build",
    "compare",
    "explain",
    "load",
    "prune",
    "train",
]

# Loaded on first use, so that a command imports only what it needs. The other names are in `errors`.
_MODULES = {
    "build": "api",
    "compare": "api",
    "Network": "engine.runtime.network",
    "Model": "model",
    "load": "storage.model_file",
    "explain": "api",
    "prune": "api",
    "Run": "results",
    "train": "api",
}


def __getattr__(name: str) -> Any:
    if name in ("estimators", "events"):
        return importlib.import_module(f"nnrun.{name}")
    if name not in __all__:
        raise AttributeError(f"module 'nnrun' has no attribute '{name}'")
    return getattr(importlib.import_module(f"nnrun.{_MODULES.get(name, 'errors')}"), name)
