import os
import signal
import sys
import time

import pytest

from nnrun.concurrency import worker_process
from nnrun.training.event_bus import EventBus
from nnrun.training.parallel import workers
from nnrun.training.parallel.workers import Workers, spread_tasks


def work(shared, task, bus, threads):
    """The parent's first task lasts until the other process has taken one."""
    parent, mark, fate = shared
    if os.getpid() != parent:
        mark.touch()
        if fate == "dies":
            os._exit(3)
        if fate == "freezes":
            os.kill(os.getpid(), signal.SIGSTOP)
    deadline = time.monotonic() + 60
    while not mark.exists() and time.monotonic() < deadline:
        time.sleep(0.01)
    if fate == "fails" and task == 1:
        raise ZeroDivisionError
    return task * task, os.getpid() != parent


def spread(tmp_path, fate):
    results = {}

    spread_tasks(
        work, (os.getpid(), tmp_path / "mark", fate), range(3), Workers(2), EventBus(), results.__setitem__, True
    )
    assert (tmp_path / "mark").exists()
    return results


@pytest.fixture(autouse=True)
def short_delay(monkeypatch):
    monkeypatch.setattr(workers, "PROCESS_START_SECONDS", 0.01)


def test_another_process_takes_tasks(tmp_path):
    results = spread(tmp_path, "works")
    assert (results[0], results[1], results[2][0]) == ((0, False), (1, True), 4)


def test_the_task_of_a_process_that_dies_is_done_here(tmp_path, caplog):
    assert spread(tmp_path, "dies") == {0: (0, False), 1: (1, False), 2: (4, False)}
    assert "A worker process failed: it ended with status 3" in caplog.text


@pytest.mark.skipif(sys.platform == "win32", reason="needs POSIX signals")
def test_the_task_of_a_process_that_falls_silent_is_done_here(tmp_path, caplog, monkeypatch):
    class LimitAfterTheFreeze(worker_process.TimeLimit):
        def has_passed(self):
            return super().has_passed() and (tmp_path / "mark").exists()

    monkeypatch.setattr(worker_process, "SILENCE_SECONDS", 0.2)
    monkeypatch.setattr(worker_process, "TimeLimit", LimitAfterTheFreeze)
    assert spread(tmp_path, "freezes") == {0: (0, False), 1: (1, False), 2: (4, False)}
    assert "no sign of life" in caplog.text


@pytest.mark.parametrize(("fault", "words"), [("no python", "could not be started"), ("import", "ImportError: broken")])
def test_a_process_that_cannot_start_is_reported_once(tmp_path, caplog, monkeypatch, fault, words):
    if fault == "no python":
        monkeypatch.setattr(sys, "executable", str(tmp_path / "python"))
    else:
        (tmp_path / "queue.py").write_text("raise ImportError('broken')")
        monkeypatch.syspath_prepend(tmp_path)

    def after_the_report(shared, task, bus, threads):
        deadline = time.monotonic() + 60
        while not caplog.records and time.monotonic() < deadline:
            time.sleep(0.01)
        return -task

    results = {}
    spread_tasks(after_the_report, None, range(4), Workers(3), EventBus(), results.__setitem__, True)
    assert results == {0: 0, 1: -1, 2: -2, 3: -3}
    assert [words in message for message in caplog.messages] == [True]


def test_an_error_in_another_process_is_raised_here(tmp_path):
    with pytest.raises(ZeroDivisionError):
        spread(tmp_path, "fails")
