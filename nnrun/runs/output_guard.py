"""Opens a command's `--out` file, unless it would replace part of a run, a model, a config or an input."""

import contextlib
import os
import re
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import BinaryIO

from nnrun.errors import NnrunError, OutputError
from nnrun.files import replacing
from nnrun.model import Model
from nnrun.runs.directory import CONFIG_FILE, is_run_file
from nnrun.storage.model_file import FORMAT, model_path, write_model

_HEAD_BYTES = 65536  # as much of a file as is searched for a config's keys
_FORMAT_BYTES = 100  # a model names its format in its first key
_CONFIG_KEY = re.compile(rb'^layers:|^\s*\{\s*"(data|layers)"\s*:', re.MULTILINE)


def _indirect_inputs(model_or_config: Path) -> list[Path]:
    """The files that a config names, or that the config beside a model names."""
    from nnrun.config.loading import named_files, read_config

    config = model_or_config.with_name(CONFIG_FILE) if model_or_config.suffix == ".json" else model_or_config
    try:
        return [Path(file) for file in named_files(read_config(config).settings)]
    except NnrunError:
        return []


def _is_among(path: Path, others: Iterable[Path | int]) -> bool:
    for other in others:
        with contextlib.suppress(OSError):
            if os.path.samestat(path.stat(), os.stat(other)):  # noqa: PTH116 (it may be a descriptor)
                return True
    return False


def _protected_content(path: Path, inputs: list[Path | int]) -> str | None:
    """What would be lost by writing over the file `path`, in words; None if it may be replaced."""
    indirect = _indirect_inputs(inputs[0]) if inputs and isinstance(inputs[0], Path) else []
    if _is_among(path, [*inputs, *indirect]):
        return "an input of this command or of its model"
    with path.open("rb") as stream:
        head = stream.read(_HEAD_BYTES)
    if path.suffix.lower() in (".yaml", ".yml") or _CONFIG_KEY.search(head):
        return "a config"
    return "a model" if _is_model(path) else None


def _is_model(path: Path) -> bool:
    with path.open("rb") as stream:
        head = stream.read(_FORMAT_BYTES)
    return head.startswith(b"{") and FORMAT.encode() in head


def output_file(out: Path, inputs: Iterable[Path | int]) -> contextlib.AbstractContextManager[BinaryIO]:
    """`inputs` are the command's files or descriptors: its model or config first."""
    return _guarded_file(out, lambda path: _protected_content(path, list(inputs)))


def save_outside_runs(model: Model, out: str | os.PathLike[str]) -> None:
    """`out` is a file, or a folder for a model.json. It may replace a model, but not a run's or any other content."""

    def other_content(path: Path) -> str | None:
        return None if _is_model(path) or not path.stat().st_size else "not a model"

    with _guarded_file(model_path(out), other_content) as stream:
        write_model(model, stream)


@contextlib.contextmanager
def _guarded_file(out: Path, protected_content: Callable[[Path], str | None]) -> Iterator[BinaryIO]:
    try:
        if out.exists() and not out.is_file():  # a device or a pipe, which cannot be replaced
            with out.open("wb") as stream:
                yield stream
            return
        path = Path(os.path.realpath(out))
        # A file of a run is refused even if the run has yet to write it.
        if content := "part of a run" if is_run_file(path) else path.exists() and protected_content(path):
            raise OutputError(f"{out}: this is {content}, and would be lost. Choose another file.")
        if path.exists() and not os.access(path, os.W_OK):  # a rename would replace it all the same
            raise OutputError(f"{out}: this file is read-only. Make it writable, or choose another file.")
    except BrokenPipeError:
        raise
    except OSError as error:
        raise OutputError(f"{out}: cannot be written: {error.strerror}. Choose another file.") from error
    with replacing(path) as replacement:
        yield replacement
