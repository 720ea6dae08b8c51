"""A run on folds gives one model, bit for bit, however it is spread, stopped or repeated."""

import contextlib
import math

import numpy as np
import pytest

from nnrun import events
from nnrun.concurrency.worker_process import WorkerProcess
from nnrun.training.fold_restarts import train_on_fold
from nnrun.training.parallel import workers
from tests.runs.project import StopAt, contents
from tests.support.folds import config_of, train, train_and_look
from tests.support.jobs import TANH, smooth_rows

ROWS = smooth_rows(80, noise=0.1)
CONFIGS = {
    "default": config_of(ROWS, data={"bins": 4}, epochs=3),
    "validation": config_of(ROWS, data={"bins": 4, "validation": 0.2}, epochs=3),
    "in time": config_of(ROWS, data={"bins": 4, "split": "ordered"}, epochs=3),
    "lm": config_of(ROWS, TANH, optimizer="lm", l2="auto", folds=3, epochs=5),
}


def assert_same_files(first, second):
    """All but the two that hold timings."""
    ours, theirs = contents(first), contents(second)
    assert ours.keys() == theirs.keys()
    for name in ours.keys() - {"summary.json", "history.csv"}:
        assert ours[name] == theirs[name], name


def assert_resumes(config, folder):
    """It is stopped within the first restart, between two, within a later one and within the last."""
    seen = []
    train(config, folder / "whole", [seen.append])
    order = [event.restart for event in seen if isinstance(event, events.RestartEnd)]
    assert train(config, folder / "cut", [StopAt(2)]).summary["stopped"] == "interrupted"
    for stop in (lambda event: isinstance(event, events.RestartEnd), StopAt(2, order[-2]), StopAt(2, order[-1])):
        assert train(folder / "cut", callbacks=[stop], resume=True).summary["stopped"] == "interrupted"
    train(folder / "cut", resume=True)
    assert_same_files(folder / "whole", folder / "cut")


@pytest.mark.parametrize("name", CONFIGS)
def test_a_resumed_run_is_the_same(name, tmp_path):
    assert_resumes(CONFIGS[name], tmp_path)


def test_resumed_fine_tuning_is_the_same(tmp_path):
    train(CONFIGS["default"], tmp_path / "start")
    assert_resumes(config_of(smooth_rows(80, seed=1), start_from=str(tmp_path / "start"), epochs=5), tmp_path)


@pytest.mark.parametrize("name", CONFIGS)
def test_two_jobs_give_the_model_of_one(name):
    one, two = (train(CONFIGS[name], jobs=jobs) for jobs in (1, 2))
    np.testing.assert_array_equal(one.model.members, two.model.members)


def test_another_process_trains_the_same_networks():
    _, trainer = train_and_look(CONFIGS["default"])
    with contextlib.closing(WorkerProcess(trainer.folds)) as process:
        for restart, here in trainer.run_state.states.items():
            there = process.submit(workers._run_remote_task, train_on_fold, restart, math.inf).result(timeout=120)
            np.testing.assert_array_equal(there.kept, here.kept)
            assert there.loss == here.loss


def test_the_config_of_a_run_trains_to_the_same_model(tmp_path):
    first = train(config_of(ROWS, data={"bins": 4}), tmp_path / "first")
    assert first.summary["training"]["folds"]
    np.testing.assert_array_equal(train(tmp_path / "first" / "config.yaml").model.members, first.model.members)


def test_the_test_rows_change_nothing():
    x, y = smooth_rows(30, seed=1)
    first, second = (
        train(config_of(ROWS, data={"bins": 4, "test": {"inputs": inputs, "targets": targets}}, epochs=3)).model
        for inputs, targets in [(x, y), (2 * x[:20], -y[:20])]
    )
    np.testing.assert_array_equal(first.members, second.members)
    np.testing.assert_array_equal(first.predict(x), second.predict(x))
