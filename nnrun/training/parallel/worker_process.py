"""A second Python process that runs tasks, for work that holds the GIL.

Unlike the pools of `multiprocessing` and `loky`, it imports nothing from the user's script or folder, never sees the
terminal's Ctrl-C, starts no helper processes, and ends as soon as its parent does, however that came about.
"""

import contextlib
import os
import pickle
import queue
import subprocess
import sys
import threading
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Any, BinaryIO


class WorkerProcess:
    """Holds one value, which it passes to each function that it is asked to call."""

    def __init__(self, shared: Any) -> None:
        self._process = subprocess.Popen(
            [sys.executable, "-P", "-m", __name__],  # -P keeps the current directory off the import path
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL,
            env=os.environ | {"PYTHONPATH": os.pathsep.join(map(str, sys.path))},
            start_new_session=True,  # out of reach of Ctrl-C; the next line does the same on Windows
            creationflags=getattr(subprocess, "CREATE_NEW_PROCESS_GROUP", 0),
        )
        self._pipe_thread = ThreadPoolExecutor(1)  # so that the caller never blocks on a pipe
        self._pipe_thread.submit(self._send, shared)

    def submit(self, function: Callable[..., Any], *arguments: Any) -> Future[Any]:
        """`function(shared, *arguments)`. The future fails if the function does, or if the process dies."""
        return self._pipe_thread.submit(self._call, (function, arguments))

    def _send(self, message: Any) -> None:
        assert self._process.stdin
        pickle.dump(message, self._process.stdin, pickle.HIGHEST_PROTOCOL)
        self._process.stdin.flush()

    def _call(self, message: Any) -> Any:
        assert self._process.stdout
        self._send(message)
        return pickle.load(self._process.stdout)

    def close(self) -> None:
        self._process.kill()
        self._pipe_thread.shutdown()
        with contextlib.suppress(OSError), self._process:  # leaving it closes the pipes
            self._process.wait()


def _read_requests(requests: BinaryIO, inbox: "queue.SimpleQueue[Any]") -> None:
    """Runs on its own thread, so that the parent's end is noticed even in the middle of a task."""
    try:
        while True:
            inbox.put(pickle.load(requests))
    finally:  # the pipe has closed: the parent is gone
        os._exit(0)


def _serve() -> None:
    """The worker's side: take the shared value, then answer calls until the parent is gone."""
    requests = os.fdopen(os.dup(0), "rb")
    replies = os.fdopen(os.dup(1), "wb")
    for descriptor in (0, 1):  # libraries must not touch the pipes
        os.dup2(os.open(os.devnull, os.O_RDWR), descriptor)
    inbox: queue.SimpleQueue[Any] = queue.SimpleQueue()
    threading.Thread(target=_read_requests, args=(requests, inbox), daemon=True).start()
    shared = inbox.get()
    while True:
        function, arguments = inbox.get()
        pickle.dump(function(shared, *arguments), replies, pickle.HIGHEST_PROTOCOL)
        replies.flush()


if __name__ == "__main__":
    try:
        _serve()
    finally:
        os._exit(1)
