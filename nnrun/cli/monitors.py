"""Loads the callbacks that `--monitor` names."""

import importlib.util
import sys
import traceback
from pathlib import Path

from nnrun.errors import ConfigError, TrainingError, suggest
from nnrun.events import Callback, Event


def _blame(error: Exception, file: str) -> str:
    lines = [
        frame.lineno
        for frame in traceback.extract_tb(error.__traceback__)
        if Path(frame.filename).resolve() == Path(file).resolve()
    ]
    return f"{file}{f', line {lines[-1]}' if lines else ''}: {type(error).__name__}: {error}"


class Monitor:
    """A user's callback. If it fails, the run is stopped and saved, and the failure is kept."""

    def __init__(self, text: str) -> None:
        self._file, _, name = text.rpartition(":")
        self.failure: TrainingError | None = None
        spec = importlib.util.spec_from_file_location(f"nnrun_monitor_{id(self)}", self._file)
        if not (spec and spec.loader and Path(self._file).is_file()):
            raise ConfigError(f"--monitor {text}: there is no such Python file. Write FILE.py:NAME.")
        module = sys.modules[spec.name] = importlib.util.module_from_spec(spec)
        try:
            spec.loader.exec_module(module)
            found = getattr(module, name, None)
            self._callback: Callback = found() if isinstance(found, type) else found  # type: ignore[assignment]
        except Exception as error:
            raise ConfigError(f"--monitor {_blame(error, self._file)}. Correct the file.") from error
        if not callable(self._callback):
            names = [key for key, value in vars(module).items() if callable(value)]
            raise ConfigError(
                f"--monitor {text}: {self._file} has no function or class '{name}'. {suggest(name, names)}"
            )
        self.every = getattr(self._callback, "every", None)

    def __call__(self, event: Event) -> object:
        try:
            return None if self.failure else self._callback(event)
        except Exception as error:
            self.failure = TrainingError(
                f"The monitor failed, so the run was stopped and saved: {_blame(error, self._file)}"
            )
            return True
