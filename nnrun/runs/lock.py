"""Keeps two processes from training in one run directory. The system lets go of the lock if its holder dies."""

import contextlib
import os
import sys
from collections.abc import Iterator
from pathlib import Path

from nnrun.errors import OutputError

LOCK_FILE = ".lock"  # only on Windows, which cannot lock a directory

if sys.platform == "win32":
    import msvcrt

    # The lock is on the file's first byte. That the file exists means nothing: a crash or a copy leaves one.
    def _open(directory: Path) -> int:
        return os.open(directory / LOCK_FILE, os.O_CREAT | os.O_RDWR)

    def _try_lock(descriptor: int) -> bool:
        try:
            msvcrt.locking(descriptor, msvcrt.LK_NBLCK, 1)
        except PermissionError:
            return False
        return True

    def _release(descriptor: int, directory: Path) -> None:
        os.close(descriptor)
        with contextlib.suppress(OSError):  # refused, rightly, if another run has it open by now
            (directory / LOCK_FILE).unlink()

else:
    import fcntl

    def _open(directory: Path) -> int:
        return os.open(directory, os.O_RDONLY)

    def _try_lock(descriptor: int) -> bool:
        try:
            fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            return False
        return True

    def _release(descriptor: int, directory: Path) -> None:
        with contextlib.suppress(OSError):
            fcntl.flock(descriptor, fcntl.LOCK_UN)  # or a process that was forked meanwhile would keep the lock
        os.close(descriptor)


@contextlib.contextmanager
def locked(directory: Path) -> Iterator[None]:
    """Hold the lock in the `with` block. It does not wait: a lock that is taken is an `OutputError`."""
    try:
        descriptor = _open(directory)
    except OSError as error:
        raise OutputError(f"{directory}: cannot be used: {error.strerror}. Check its permissions.") from error
    with contextlib.suppress(OSError):  # some network file systems have no locks, and a run is better than none
        if not _try_lock(descriptor):
            os.close(descriptor)
            raise OutputError(f"{directory}: another nnrun is training there. Wait for it to end, or stop it.")
    try:
        yield
    finally:
        _release(descriptor, directory)
