"""What the worker process promises, and a library's pool does not."""

import contextlib
import os
import subprocess
import sys
import time
from types import SimpleNamespace

import psutil
import pytest

from nnrun.concurrency import waiting
from nnrun.concurrency.worker_process import HEARTBEAT_SECONDS, WorkerProcess

PATIENCE = 60  # seconds, for a loaded machine
SCRIPT = """
import sys, time
from nnrun.concurrency.worker_process import WorkerProcess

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


def test_a_long_task_is_not_taken_for_silence(monkeypatch):
    with contextlib.closing(WorkerProcess(1.5 * HEARTBEAT_SECONDS)) as worker:
        worker.submit(str).result(PATIENCE)
        signs_of_life = []
        monkeypatch.setattr(worker._silence, "restart", lambda: signs_of_life.append(True))
        worker.submit(time.sleep).result(PATIENCE)
    assert len(signs_of_life) > 1  # the result is one


def test_an_error_comes_back_and_the_worker_goes_on():
    with contextlib.closing(WorkerProcess("x")) as worker:
        assert isinstance(worker.submit(int).exception(PATIENCE), ValueError)
        assert worker.submit(len).result(PATIENCE) == 1


def test_time_under_ctrl_z_does_not_count_towards_a_limit(monkeypatch):
    clock = iter([0, 3600, 3601, 3602, 3603])
    monkeypatch.setattr(waiting, "time", SimpleNamespace(monotonic=clock.__next__))
    limit = waiting.TimeLimit(3.5)
    assert [limit.has_passed() for _ in range(4)] == [False, False, False, True]
