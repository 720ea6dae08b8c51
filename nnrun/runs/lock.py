"""Keeps two processes from training in one run directory. The system lets go of the lock if its holder dies."""

import contextlib
import os
import sys
from collections.abc import Iterator
from pathlib import Path

from nnrun.errors import OutputError

LOCK_FILE = ".lock"  # only on Windows, which cannot lock a directory

if sys.platform == "win32":

    def _try_lock(directory: Path) -> int | None:
        try:
            return os.open(directory / LOCK_FILE, os.O_CREAT | os.O_EXCL | os.O_TEMPORARY)
        except FileExistsError:
            return None

else:
    import fcntl

    def _try_lock(directory: Path) -> int | None:
        descriptor = os.open(directory, os.O_RDONLY)
        try:
            fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            os.close(descriptor)
            return None
        except OSError:  # some network file systems have no locks, and a run is better than none
            pass
        return descriptor


@contextlib.contextmanager
def locked(directory: Path) -> Iterator[None]:
    """Hold the lock in the `with` block. It does not wait: a lock that is taken is an `OutputError`."""
    try:
        descriptor = _try_lock(directory)
    except OSError as error:
        raise OutputError(f"{directory}: cannot be used: {error.strerror}. Check its permissions.") from error
    if descriptor is None:
        raise OutputError(f"{directory}: another nnrun is training there. Wait for it to end, or stop it.")
    try:
        yield
    finally:
        os.close(descriptor)
