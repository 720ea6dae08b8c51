import os
import time

import pytest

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
    monkeypatch.setattr(workers, "PROCESS_DELAY", 0.01)


def test_another_process_takes_tasks(tmp_path):
    results = spread(tmp_path, "works")
    assert (results[0], results[1], results[2][0]) == ((0, False), (1, True), 4)


def test_the_task_of_a_process_that_dies_is_done_here(tmp_path):
    assert spread(tmp_path, "dies") == {0: (0, False), 1: (1, False), 2: (4, False)}


def test_an_error_in_another_process_is_raised_here(tmp_path):
    with pytest.raises(ZeroDivisionError):
        spread(tmp_path, "fails")
