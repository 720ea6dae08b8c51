"""A second Python process that runs tasks, for work that holds the GIL.

Unlike a `multiprocessing` pool, it does not import the user's script again, never sees the terminal's Ctrl-C, and
ends as soon as its parent does, however that came about.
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
            [sys.executable, "-P", "-m", __name__],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL,
            env=os.environ | {"PYTHONPATH": os.pathsep.join(map(str, sys.path))},
            start_new_session=True,
            creationflags=getattr(subprocess, "CREATE_NEW_PROCESS_GROUP", 0),
        )
        self._courier = ThreadPoolExecutor(1)
        self._courier.submit(self._send, shared)

    def submit(self, function: Callable[..., Any], *arguments: Any) -> Future[Any]:
        """`function(shared, *arguments)`. The future fails if the function does, or if the process dies."""
        return self._courier.submit(self._ask, (function, arguments))

    def _send(self, message: Any) -> None:
        assert self._process.stdin
        pickle.dump(message, self._process.stdin, pickle.HIGHEST_PROTOCOL)
        self._process.stdin.flush()

    def _ask(self, message: Any) -> Any:
        assert self._process.stdout
        self._send(message)
        return pickle.load(self._process.stdout)

    def close(self) -> None:
        self._process.kill()
        self._courier.shutdown()
        with contextlib.suppress(OSError), self._process:  # leaving it closes the pipes
            self._process.wait()


def _listen(requests: BinaryIO, inbox: "queue.SimpleQueue[Any]") -> None:
    try:
        while True:
            inbox.put(pickle.load(requests))
    finally:  # the pipe has closed: the parent is gone
        os._exit(0)


def _serve() -> None:
    requests, replies = os.fdopen(os.dup(0), "rb"), os.fdopen(os.dup(1), "wb")
    for standard in (0, 1):  # libraries must not touch the pipes
        os.dup2(os.open(os.devnull, os.O_RDWR), standard)
    inbox: queue.SimpleQueue[Any] = queue.SimpleQueue()
    threading.Thread(target=_listen, args=(requests, inbox), daemon=True).start()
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
