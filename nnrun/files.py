"""Writing files so that a crash or a full disk never leaves half of one."""

import json
import math
import os
import secrets
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, BinaryIO

from nnrun.errors import OutputError

PARTIAL_SUFFIX = ".partial"
_LONGEST_STEM = 50  # characters, of up to 4 bytes: the hidden name must fit the usual limit of 255 bytes


@contextmanager
def replacing(path: Path) -> Iterator[BinaryIO]:
    """Open a hidden file that takes the place of `path` once it is whole."""
    partial = path.with_name(f".{path.name[:_LONGEST_STEM]}.{secrets.token_hex(4)}{PARTIAL_SUFFIX}")
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        try:
            with partial.open("xb") as stream:
                yield stream
                stream.flush()
                os.fsync(stream.fileno())
            partial.replace(path)
        finally:
            partial.unlink(missing_ok=True)
    except OSError as error:
        raise OutputError(
            f"{path}: cannot be written: {error.strerror or error}. Free some space or choose another place."
        ) from error


def write_file(path: Path, content: str | bytes) -> None:
    """Replace the file in one step. Text is written as UTF-8."""
    with replacing(path) as stream:
        stream.write(content.encode(errors="replace") if isinstance(content, str) else content)


def relative_path(file: str | Path, folder: Path) -> str:
    """As a config in `folder` would name `file`."""
    try:
        return Path(os.path.relpath(Path(file).resolve(), folder.resolve())).as_posix()
    except ValueError:  # on another drive
        return str(Path(file).resolve())


def json_text(value: Any) -> str:
    """Valid JSON: what is not finite becomes null."""

    def finite(item: Any) -> Any:
        if isinstance(item, dict):
            return {key: finite(entry) for key, entry in item.items()}
        if isinstance(item, list | tuple):
            return [finite(entry) for entry in item]
        return None if isinstance(item, float) and not math.isfinite(item) else item

    return json.dumps(finite(value), indent=2) + "\n"
