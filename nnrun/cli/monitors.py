"""Loads the callbacks that `--monitor` names."""

import importlib.util
import sys
import traceback
from pathlib import Path

from nnrun.errors import ConfigError, TrainingError, suggest
from nnrun.events import STOP, Callback, Event
from nnrun.training.event_bus import steps_between


def _describe_error(error: Exception, file: str) -> str:
    """`FILE, line N: Type: message`, with the innermost line of the user's file that the traceback has."""
    place = file
    for frame in traceback.extract_tb(error.__traceback__):
        if Path(frame.filename).resolve() == Path(file).resolve():
            place = f"{file}, line {frame.lineno}"
    return f"{place}: {type(error).__name__}: {error}"


def _load_callback(file: str, name: str) -> Callback:
    """Run the Python `file`, and return its function `name`, or an instance of its class `name`."""
    spec = importlib.util.spec_from_file_location(f"nnrun_monitor_{Path(file).stem}", file)
    if not (spec and spec.loader and Path(file).is_file()):
        raise ConfigError(f"--monitor {file or name}: this names no Python file and callback. Write FILE.py:NAME.")
    module = sys.modules[spec.name] = importlib.util.module_from_spec(spec)
    sys.path.append(str(Path(file).resolve().parent))  # like a script, it may import its neighbours
    try:
        spec.loader.exec_module(module)
        found = getattr(module, name, None)
        callback: Callback | None = found() if isinstance(found, type) else found
    except Exception as error:
        raise ConfigError(f"--monitor {_describe_error(error, file)}. Correct the file.") from error
    if not callable(callback):
        names = [key for key, value in vars(module).items() if callable(value) and key != name]
        raise ConfigError(f"--monitor {file}: it has no function or callable class '{name}'. {suggest(name, names)}")
    return callback


class Monitor:
    """A user's callback. If it fails, the run is stopped and saved, and the failure is kept."""

    def __init__(self, text: str) -> None:
        self._file, _, name = text.rpartition(":")
        self._callback = _load_callback(self._file, name)
        self.every = steps_between(self._callback)
        self.failure: TrainingError | None = None

    def __call__(self, event: Event) -> object:
        try:
            return None if self.failure else self._callback(event)
        except Exception as error:
            self.failure = TrainingError(
                f"The monitor failed, so the run was stopped and saved: {_describe_error(error, self._file)}"
            )
            return STOP
