"""The files that commands write with `--out`. None may take the place of a run, a config or an input."""

import contextlib
import os
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import BinaryIO

from nnrun.errors import NnrunError, OutputError
from nnrun.files import replacing
from nnrun.storage.directory import CONFIG_FILE, is_run_file
from nnrun.storage.model_file import FORMAT


def _named_files(config: Path) -> list[Path]:
    from nnrun.config.loading import map_paths, read_config

    files: list[Path] = []
    with contextlib.suppress(NnrunError):
        map_paths(read_config(config).settings, lambda file: files.append(Path(file)) or file)  # type: ignore[func-returns-value]
    return files


def _objection(path: Path, inputs: Iterable[Path | int]) -> str | None:
    given = list(inputs)
    for config in [
        own if own.suffix in (".yaml", ".yml") else own.with_name(CONFIG_FILE)
        for own in given[:1]
        if isinstance(own, Path)
    ]:
        given += _named_files(config)
    for other in given:
        with contextlib.suppress(OSError):
            if os.path.samestat(path.stat(), os.stat(other)):  # noqa: PTH116 (it may be a descriptor)
                return "an input of this command or of its model"
    if is_run_file(path):
        return "part of a run"
    with path.open("rb") as stream:
        head = stream.read(65536)
    if path.suffix.lower() in (".yaml", ".yml") or (b"\nlayers:" in head and b"data:" in head):
        return "a config"
    return "a model" if FORMAT.encode() in head[:100] and head.startswith(b"{") else None


@contextlib.contextmanager
def output_file(out: Path, inputs: Iterable[Path | int]) -> Iterator[BinaryIO]:
    """`inputs` are the command's files or descriptors: its model or config first."""
    try:
        if out.exists() and not out.is_file():  # a device or a pipe, which cannot be replaced
            with out.open("wb") as stream:
                yield stream
            return
        if out.exists() and (objection := _objection(out.resolve(), inputs)):
            raise OutputError(f"{out}: this is {objection}, and would be lost. Choose another file.")
    except BrokenPipeError:
        raise
    except OSError as error:
        raise OutputError(f"{out}: cannot be written: {error.strerror}. Choose another file.") from error
    with replacing(out.resolve()) as replacement:
        yield replacement
