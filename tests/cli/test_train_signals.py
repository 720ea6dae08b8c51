import contextlib
import os
import signal
import subprocess
import sys
import time
from pathlib import Path

import pytest

import nnrun
from tests.runs.project import ENDLESS, LBFGS, StopAt, summary_of, write_project

pytestmark = pytest.mark.skipif(sys.platform == "win32", reason="needs POSIX signals")
PATIENCE = 60


@pytest.fixture
def start(tmp_path):
    """Starts `nnrun train` in a process group of its own."""
    with contextlib.ExitStack() as stack:

        def start(stderr=subprocess.PIPE, **environment):
            command = [sys.executable, "-m", "nnrun", "train", "small.yaml", "--out", "run"]
            options = {"cwd": tmp_path, "env": os.environ | environment, "start_new_session": True, "text": True}
            process = stack.enter_context(
                subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=stderr, **options)
            )
            stack.callback(process.kill)
            return process

        yield start


def read_until(process, words):
    assert any(words in line for line in process.stderr)


def stop(process, number):
    os.killpg(process.pid, number)
    assert process.wait(PATIENCE) == 130
    messages = process.stderr.read()
    assert "nnrun train run --resume" in messages
    assert "Traceback" not in messages


def eventually(look):
    deadline = time.monotonic() + PATIENCE
    while not (found := look()):
        assert time.monotonic() < deadline
        time.sleep(0.02)
    return found


@pytest.mark.parametrize("name", ["SIGINT", "SIGTERM"])
def test_a_signal_saves_the_run(start, tmp_path, name):
    write_project(tmp_path, ENDLESS)
    process = start()
    read_until(process, "epoch")
    stop(process, getattr(signal, name))
    steps = summary_of(tmp_path / "run")["steps"]
    assert (summary_of(tmp_path / "run")["stopped"], nnrun.load(tmp_path / "run").name) == ("interrupted", "small")
    assert (
        nnrun.train(tmp_path / "run", None, [StopAt(steps + 1)], resume=True, plots=False).summary["steps"] == steps + 1
    )


def test_the_first_run_says_that_it_compiles_and_can_be_stopped_meanwhile(start, tmp_path):
    write_project(tmp_path)
    process = start(NUMBA_CACHE_DIR=str(tmp_path / "cache"))
    read_until(process, "Compiling")
    stop(process, signal.SIGINT)
    assert nnrun.train(tmp_path / "run", resume=True, plots=False).summary["stopped"] == "epochs"


def living_processes():
    """The parent of each, by its id."""
    parents = {}
    for path in Path("/proc").glob("[0-9]*/stat"):
        with contextlib.suppress(OSError):
            state, parent = path.read_text().rpartition(")")[2].split()[:2]
            if state != "Z":
                parents[int(path.parent.name)] = int(parent)
    return parents


@pytest.mark.skipif(sys.platform != "linux" or len(os.sched_getaffinity(0)) < 2, reason="needs /proc and two cores")
@pytest.mark.parametrize("name", ["SIGTERM", "SIGKILL"])
def test_no_worker_outlives_the_command(start, tmp_path, name):
    write_project(tmp_path, LBFGS | {"restarts": 10_000, "epochs": 300})
    process = start()
    read_until(process, "epoch")
    workers = eventually(lambda: {child for child, parent in living_processes().items() if parent == process.pid})
    if name == "SIGKILL":
        process.kill()
    else:
        stop(process, signal.SIGTERM)
    assert eventually(lambda: workers.isdisjoint(living_processes()))


def test_a_terminal_gets_a_bar_and_its_cursor_back(start, tmp_path):
    write_project(tmp_path, ENDLESS)
    screen, terminal = os.openpty()
    process, shown = start(stderr=terminal, TERM="xterm"), b""
    os.close(terminal)
    while b"epoch" not in shown.partition(b"\x1b[?25l")[2]:
        shown += os.read(screen, 4096)
    process.send_signal(signal.SIGINT)
    while b"--resume" not in shown:
        shown += os.read(screen, 4096)
    assert process.wait(PATIENCE) == 130
    os.close(screen)
    assert shown.rindex(b"\x1b[?25h") > shown.rindex(b"\x1b[?25l")
