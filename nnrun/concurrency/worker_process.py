"""A second Python process that runs calls: for work that holds the GIL, or that cannot run after a fork.

Unlike the pools of `multiprocessing` and `loky`, it imports nothing from the user's script or folder, never sees the
terminal's Ctrl-C, starts no helper processes, and ends as soon as its parent does, however that came about.
"""

import contextlib
import os
import pickle
import queue
import subprocess
import sys
import tempfile
import threading
import time
import traceback
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor, wait
from typing import Any, BinaryIO

from nnrun.concurrency.waiting import WAKE_SECONDS, TimeLimit

HEARTBEAT_SECONDS = 1.0  # a worker says this often that it is alive, so a task may take any time
SILENCE_SECONDS = 120  # longer than any library call that holds the GIL, and so holds up the heartbeat
EXIT_SECONDS = 5  # for a worker whose pipe has closed to finish writing its error
POLL_SECONDS = WAKE_SECONDS / 5  # short, since a run cannot end until an unneeded process is noticed
# A reply is one of these, with a value.
ALIVE = "alive"
RETURNED = "returned"
RAISED = "raised"


class WorkerError(Exception):
    """The process did not start, died, or fell silent. The message says which, as a clause."""


class WorkerProcess:
    """Holds one value, which it passes to each function that it is asked to call."""

    def __init__(self, shared: Any) -> None:
        with contextlib.ExitStack() as cleanup:
            try:
                self._error_log = cleanup.enter_context(tempfile.TemporaryFile())
                self._process = cleanup.enter_context(_start_python(self._error_log))
            except OSError as error:
                raise WorkerError(f"it could not be started ({error})") from error
            self._cleanup = cleanup.pop_all()
        self._silence = TimeLimit(SILENCE_SECONDS)
        self._pipe_thread = ThreadPoolExecutor(1)  # so that the caller never blocks on a pipe
        self._shared_is_sent = self._pipe_thread.submit(self._send, shared)

    def submit(self, function: Callable[..., Any], *arguments: Any) -> Future[Any]:
        """`function(shared, *arguments)`. The future holds what that returns or raises, or else a `WorkerError`."""
        return self._pipe_thread.submit(self._call, (function, arguments))

    def wait_for(self, future: Future[Any], is_needless: Callable[[], bool] = lambda: False) -> bool:
        """True once the call has ended, and False if it becomes needless first. A `WorkerError` is raised."""
        self._silence.restart()
        while wait([future], POLL_SECONDS).not_done:
            if is_needless():
                return False
            if self._silence.has_passed():
                raise WorkerError(f"it gave no sign of life for {SILENCE_SECONDS} s")
        if isinstance(error := future.exception(), WorkerError):
            raise error
        return True

    def close(self) -> None:
        self._process.kill()
        self._pipe_thread.shutdown()
        with contextlib.suppress(OSError):  # a pipe may hold bytes that can no longer be sent
            self._cleanup.close()

    def _send(self, message: Any) -> None:
        assert self._process.stdin
        pickle.dump(message, self._process.stdin, pickle.HIGHEST_PROTOCOL)
        self._process.stdin.flush()

    def _call(self, message: Any) -> Any:
        assert self._process.stdout
        try:
            self._shared_is_sent.result()
            self._send(message)
            kind = ALIVE
            while kind == ALIVE:
                kind, value = pickle.load(self._process.stdout)
                self._silence.restart()
        except (OSError, EOFError, pickle.UnpicklingError) as error:
            raise WorkerError(self._how_it_ended()) from error
        except Exception as error:  # pickling fails in many ways
            raise WorkerError(f"its data could not be passed on ({error})") from error
        if kind == RAISED:
            raise value
        return value

    def _how_it_ended(self) -> str:
        try:
            status = self._process.wait(EXIT_SECONDS)
        except subprocess.TimeoutExpired:
            return "its output could not be read"
        if status < 0:
            return f"it was killed by signal {-status}"
        self._error_log.seek(0)
        last_line = self._error_log.read().decode(errors="replace").strip().rpartition("\n")[2]
        return f"it ended with status {status}" + (f" ({last_line})" if last_line else "")


def _start_python(error_log: BinaryIO) -> "subprocess.Popen[bytes]":
    return subprocess.Popen(
        [sys.executable or "", "-P", "-m", __name__],  # -P keeps the current directory off the import path
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        stderr=error_log,
        # A worker has one core. OpenBLAS's other threads would spin on those of its parent as NumPy starts.
        env=os.environ | {"PYTHONPATH": os.pathsep.join(map(str, sys.path)), "OPENBLAS_NUM_THREADS": "1"},
        start_new_session=True,  # out of reach of Ctrl-C
        creationflags=getattr(subprocess, "CREATE_NO_WINDOW", 0),  # the same on Windows, and no console pops up
    )


def _read_requests(requests: BinaryIO, inbox: "queue.SimpleQueue[Any]") -> None:
    """Runs on its own thread, so that the parent's end is noticed even in the middle of a task."""
    try:
        while True:
            inbox.put(pickle.load(requests))
    except BaseException:  # the parent is gone, or will read this to learn why a request could not be loaded
        traceback.print_exc()
    finally:
        os._exit(1)


def _serve() -> None:
    """The worker's side: take the shared value, then answer calls until the parent is gone."""
    requests = os.fdopen(os.dup(0), "rb")
    replies = os.fdopen(os.dup(1), "wb")
    for descriptor in (0, 1):  # libraries must not touch the pipes
        os.dup2(os.open(os.devnull, os.O_RDWR), descriptor)
    reply_lock = threading.Lock()

    def reply(kind: str, value: Any) -> None:
        with reply_lock:
            pickle.dump((kind, value), replies, pickle.HIGHEST_PROTOCOL)
            replies.flush()

    def beat() -> None:
        while True:
            time.sleep(HEARTBEAT_SECONDS)
            reply(ALIVE, None)

    inbox: queue.SimpleQueue[Any] = queue.SimpleQueue()
    threading.Thread(target=_read_requests, args=(requests, inbox), daemon=True).start()
    threading.Thread(target=beat, daemon=True).start()
    shared = inbox.get()
    while True:
        function, arguments = inbox.get()
        try:
            result = function(shared, *arguments)
        except Exception as error:
            reply(RAISED, error)
        else:
            reply(RETURNED, result)


if __name__ == "__main__":
    try:
        _serve()
    except BaseException:
        traceback.print_exc()
    finally:
        os._exit(1)  # an orderly exit would wait for the thread that reads requests
