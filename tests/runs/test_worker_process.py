"""What the worker process promises, and a library's pool does not."""

import contextlib
import os
import subprocess
import sys
import time

import psutil
import pytest

from nnrun.training.parallel.worker_process import WorkerProcess

PATIENCE = 60  # seconds, for a loaded machine
SCRIPT = """
import sys, time
from nnrun.training.parallel.worker_process import WorkerProcess

open("imports.txt", "a").write("once")
worker = WorkerProcess(600)
print(worker.submit(str).result(), flush=True)
worker.submit(time.sleep)
sys.stdin.read()
"""


def test_it_imports_no_script_and_ends_when_its_parent_is_killed(tmp_path):
    (tmp_path / "script.py").write_text(SCRIPT)
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen([sys.executable, "script.py"], cwd=tmp_path, text=True, **pipes) as parent:
        assert parent.stdout.readline() == "600\n"
        [worker] = psutil.Process(parent.pid).children()
        parent.kill()
    deadline = time.monotonic() + PATIENCE
    with contextlib.suppress(psutil.NoSuchProcess):
        while worker.status() != psutil.STATUS_ZOMBIE:
            assert time.monotonic() < deadline, "the worker lives on"
            time.sleep(0.02)
    assert (tmp_path / "imports.txt").read_text() == "once"


def test_a_file_in_the_current_directory_hides_no_module(tmp_path, monkeypatch):
    (tmp_path / "queue.py").write_text("raise SystemExit")
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", [folder for folder in sys.path if folder])  # "" is the current directory
    with contextlib.closing(WorkerProcess(-3)) as worker:
        assert worker.submit(abs).result(PATIENCE) == 3


@pytest.mark.skipif(sys.platform == "win32", reason="Windows has no sessions")
def test_it_is_outside_the_group_that_gets_ctrl_c():
    with contextlib.closing(WorkerProcess(0)) as worker:
        assert worker.submit(os.getpgid).result(PATIENCE) != os.getpgid(0)
