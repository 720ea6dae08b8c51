"""Writing files so that a crash or a full disk never leaves half of one."""

import errno
import json
import math
import os
import secrets
import stat
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, BinaryIO

from nnrun.errors import OutputError

PARTIAL_SUFFIX = ".partial"
_LONGEST_STEM = 50  # characters, of up to 4 bytes: the hidden name must fit the usual limit of 255 bytes
_NEW_FILE_MODE = 0o666  # less the umask, as for any new file
_PRIVATE_MODE = 0o600
# Windows cannot replace a file that is open, and virus scanners and indexers open each new one for a moment.
_RETRY_SECONDS = (0.01, 0.05, 0.2, 0.5, 1.0)
_REMEDIES = {
    errno.ENOSPC: "Free some space or choose another place.",
    errno.EDQUOT: "Free some space or choose another place.",
    errno.EACCES: "Check its permissions, close any program that has it open, or choose another place.",
}


@contextmanager
def replacing(path: Path) -> Iterator[BinaryIO]:
    """Open a hidden file that takes the place of `path` once it is whole, with the permissions that `path` had."""
    partial = path.with_name(f".{path.name[:_LONGEST_STEM]}.{secrets.token_hex(4)}{PARTIAL_SUFFIX}")
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        try:
            with _create_like(path, partial) as stream:
                yield stream
                stream.flush()
                os.fsync(stream.fileno())
            _replace(partial, path)
        finally:
            partial.unlink(missing_ok=True)
    except OSError as error:
        remedy = _REMEDIES.get(error.errno or 0, "Choose another place.")
        raise OutputError(f"{path}: cannot be written: {error.strerror or error}. {remedy}") from error


def _create_like(original: Path, path: Path) -> BinaryIO:
    """A new file with the owner, group and mode of `original`, if that exists and as far as the system allows."""
    keeps_mode = sys.platform != "win32" and original.is_file()  # on Windows, access comes from the folder
    mode = _PRIVATE_MODE if keeps_mode else _NEW_FILE_MODE  # so that nobody can open it before it has its mode
    descriptor = os.open(path, os.O_WRONLY | os.O_CREAT | os.O_EXCL | getattr(os, "O_BINARY", 0), mode)
    if keeps_mode:
        with suppress(OSError):  # some file systems have no modes
            _copy_access(original.stat(), descriptor)
    return os.fdopen(descriptor, "wb")


def _copy_access(original: os.stat_result, descriptor: int) -> None:
    mode = stat.S_IMODE(original.st_mode)
    try:
        os.fchown(descriptor, -1, original.st_gid)
    except OSError:
        mode &= ~stat.S_IRWXG  # what one group might do is not given to another
    with suppress(OSError):  # only root may give a file away
        os.fchown(descriptor, original.st_uid, -1)
    os.fchmod(descriptor, mode)


def _replace(partial: Path, path: Path) -> None:
    for seconds in _RETRY_SECONDS if sys.platform == "win32" else ():
        with suppress(PermissionError):
            partial.replace(path)
            return
        time.sleep(seconds)
    partial.replace(path)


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
