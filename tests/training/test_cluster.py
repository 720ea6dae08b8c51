"""Against a real scheduler and real workers, on the loopback address, in a directory of their own."""

import contextlib
import json
import os
import signal
import socket
import subprocess
import sys
import time

import numpy as np
import pytest
from distributed import Client

import nnrun
from nnrun import events
from nnrun.concurrency.waiting import in_background
from nnrun.errors import ConfigError, TrainingError
from nnrun.runs.signals import Interrupted
from nnrun.training.parallel import cluster

PATIENCE = 120  # seconds, for a loaded machine
CONFIG = """
data: {train: rows.csv, targets: [y]}
layers: [{neurons: 4, transfer: tanh}, {}]
training: {optimizer: adam, epochs: 20, restarts: 3, keep: 2}
"""
KILLER = """
import os, signal
from nnrun.events import RestartEnd

def monitor(event):
    if isinstance(event, RestartEnd):
        os.kill({pid}, signal.SIGKILL)
"""


def wait_for(condition):
    deadline = time.monotonic() + PATIENCE
    while not condition():
        assert time.monotonic() < deadline, "the cluster did not come to this state"
        time.sleep(0.05)


class Cluster(contextlib.ExitStack):
    def __init__(self, folder):
        super().__init__()
        self.folder, self.workers = folder, []

    def _dask(self, *words):
        command = [sys.executable, "-m", "dask", *words, "--host", "127.0.0.1", "--no-dashboard"]
        command += ["--dashboard-address", "127.0.0.1:0"]
        environment = os.environ | {"DASK_TEMPORARY_DIRECTORY": str(self.folder)}
        process = self.enter_context(
            subprocess.Popen(command, cwd=self.folder, env=environment, stderr=subprocess.DEVNULL)
        )
        self.callback(process.kill)
        return process

    def start_scheduler(self):
        file = self.folder / "scheduler.json"
        self.scheduler = self._dask("scheduler", "--port", "0", "--scheduler-file", file.name)
        wait_for(lambda: file.exists() and file.read_text().rstrip().endswith("}"))
        self.address = json.loads(file.read_text())["address"]

    def start_workers(self, count):
        """Start workers until so many are alive."""
        self.workers = [worker for worker in self.workers if worker.poll() is None]
        for _ in range(count - len(self.workers)):
            self.workers.append(self._dask("worker", self.address, "--nthreads", "1", "--no-nanny"))
        with Client(self.address, timeout=PATIENCE, set_as_default=False) as client:
            wait_for(lambda: len(client.nthreads()) == count)


@pytest.fixture(scope="module")
def shared_cluster(tmp_path_factory):
    with Cluster(tmp_path_factory.mktemp("cluster")) as started:
        started.start_scheduler()
        yield started


@pytest.fixture
def two_workers(shared_cluster):
    shared_cluster.start_workers(2)
    return shared_cluster


@pytest.fixture
def config(tmp_path):
    x = np.random.default_rng(0).normal(size=(60, 2))
    np.savetxt(tmp_path / "rows.csv", np.column_stack([x, x.prod(axis=1)]), "%.3f", ",", header="a,b,y", comments="")
    (tmp_path / "config.yaml").write_text(CONFIG)
    return tmp_path / "config.yaml"


def after_first_restart(action):
    """A callback that acts once."""
    waiting = [action]

    def callback(event):
        if isinstance(event, events.RestartEnd) and waiting:
            waiting.pop()()

    return callback


def test_train_writes_the_same_model_as_at_home(cli, tmp_path, config, two_workers):
    options = ["--no-plots", "--set", "training.optimizer=lbfgs", "--set", "training.l2=auto"]
    cli("train", config.name, "--out", "home", "--jobs", 1, *options)
    cli("train", config.name, "--out", "away", "--cluster", two_workers.address, *options)
    assert (tmp_path / "away/model.json").read_text() == (tmp_path / "home/model.json").read_text()


def test_compare_gives_the_same_scores_as_at_home(cli, config, two_workers):
    words = ["compare", config.name, "--vary", "training.optimizer=adam,lm", "--controls", "--folds", 2, "--json"]
    assert cli(*words, "--cluster", two_workers.address).stdout == cli(*words, "--jobs", 1).stdout


def test_the_workers_need_no_files_and_one_may_die(config, two_workers):
    overrides = ["training.restarts=40", "training.keep=40"]  # more than go out at once

    def remove_files(event):
        if isinstance(event, events.Build):
            (config.parent / "rows.csv").unlink()

    home = nnrun.train(config, overrides=overrides)
    victim = two_workers.workers[0]
    callbacks = [remove_files, after_first_restart(victim.kill)]
    away = nnrun.train(config, callbacks=callbacks, overrides=overrides, cluster=two_workers.address)
    assert victim.wait(PATIENCE) != 0
    np.testing.assert_array_equal(away.model.members, home.model.members)


def test_a_deadline_leaves_restarts_undone_and_still_gives_a_model(config, two_workers):
    overrides = ["training.restarts=500", "training.keep=500", "training.epochs=1000000", "training.stop.seconds=0.2"]
    run = nnrun.train(config, overrides=overrides, cluster=two_workers.address)
    assert run.summary["stopped"] == "seconds"
    assert 1 <= len(run.model.members) < 500


def test_a_worker_with_another_version_is_refused(config, two_workers, monkeypatch):
    monkeypatch.setattr(cluster, "__version__", "0.0.0")
    with pytest.raises(ConfigError, match="Install the same on both"):
        nnrun.train(config, cluster=two_workers.address)


def test_a_cluster_with_no_workers_is_given_up(config, tmp_path, monkeypatch):
    monkeypatch.setattr(cluster, "NO_WORKER_SECONDS", 0.1)
    with Cluster(tmp_path) as empty:
        empty.start_scheduler()
        with pytest.raises(TrainingError, match="no worker"):
            nnrun.train(config, cluster=empty.address)


def test_a_scheduler_that_dies_is_one_error_with_no_traceback(cli, config, tmp_path):
    with Cluster(tmp_path) as doomed:
        doomed.start_scheduler()
        doomed.start_workers(1)
        (tmp_path / "killer.py").write_text(KILLER.format(pid=doomed.scheduler.pid))
        options = ["--cluster", doomed.address, "--monitor", "killer.py:monitor", "--set", "training.restarts=40"]
        assert "Check that the scheduler is up" in cli("train", config.name, *options, status=1).stderr


def test_an_address_where_nothing_listens_is_a_mistake(config, monkeypatch):
    monkeypatch.setattr(cluster, "CONNECT_SECONDS", 0.2)
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        with pytest.raises(ConfigError, match="no Dask scheduler answers"):
            nnrun.train(config, cluster=f"127.0.0.1:{deaf.getsockname()[1]}")


ENDLESS = ["training.epochs=1000000000", "training.stop.patience=1000000000"]
needs_posix = pytest.mark.skipif(sys.platform == "win32", reason="needs POSIX signals")


def busy_threads(client):
    return sum(client.run(lambda dask_worker: len(dask_worker.active_threads)).values())


@needs_posix
@pytest.mark.parametrize(("name", "status"), [("SIGINT", 130), ("SIGKILL", -9)])
def test_the_workers_stop_when_the_run_does(config, two_workers, name, status):
    command = [sys.executable, "-m", "nnrun", "train", config.name, "--quiet", "--cluster", two_workers.address]
    command += [word for override in ENDLESS for word in ("--set", override)]
    with (
        Client(two_workers.address, timeout=PATIENCE, set_as_default=False) as client,
        subprocess.Popen(command, cwd=config.parent, stderr=subprocess.PIPE, text=True) as process,
    ):
        try:
            wait_for(lambda: busy_threads(client) == 2)
            process.send_signal(getattr(signal, name))
            assert process.wait(PATIENCE) == status
        finally:
            process.kill()
        assert "Traceback" not in process.stderr.read()
        wait_for(lambda: busy_threads(client) == 0)


@pytest.fixture
def freeze(two_workers):
    """Makes the scheduler stop answering, with its connections left open."""
    yield lambda: two_workers.scheduler.send_signal(signal.SIGSTOP)
    two_workers.scheduler.send_signal(signal.SIGCONT)


@needs_posix
def test_a_silent_scheduler_is_given_up_and_the_work_so_far_is_saved(config, two_workers, freeze, monkeypatch):
    overrides = ["training.restarts=40", "training.keep=40"]
    out = config.parent / "run"
    ended = []

    def freeze_and_lose_patience():
        monkeypatch.setattr(cluster, "SILENCE_SECONDS", 0.3)
        monkeypatch.setattr(cluster, "CLOSE_SECONDS", 0.1)
        freeze()

    def count(event):
        if isinstance(event, events.RestartEnd):
            ended.append(event.restart)

    callbacks = [count, after_first_restart(freeze_and_lose_patience)]
    with pytest.raises(TrainingError, match=r"(?s)stopped answering.*--resume"):
        nnrun.train(config, out, callbacks, overrides=overrides, cluster=two_workers.address, plots=False)
    resumed = nnrun.train(out, callbacks=count, resume=True, plots=False)
    assert sorted(ended) == list(range(1, 41))  # none was done twice
    np.testing.assert_array_equal(resumed.model.members, nnrun.train(config, overrides=overrides).model.members)


@needs_posix
@pytest.mark.parametrize("moment", [events.Build, events.RestartEnd])
def test_ctrl_c_is_heard_while_the_scheduler_is_silent(config, two_workers, freeze, monkeypatch, moment):
    monkeypatch.setattr(cluster, "CONNECT_SECONDS", PATIENCE)
    monkeypatch.setattr(cluster, "SILENCE_SECONDS", PATIENCE)
    monkeypatch.setattr(cluster, "CLOSE_SECONDS", 0.1)
    pressed = []

    def press_later():
        time.sleep(0.5)
        os.kill(os.getpid(), signal.SIGINT)

    def callback(event):
        if isinstance(event, moment) and not pressed:
            freeze()
            pressed.append(in_background(press_later))

    began = time.monotonic()
    with pytest.raises(Interrupted):
        nnrun.train(config, callbacks=callback, overrides="training.restarts=40", cluster=two_workers.address)
    assert time.monotonic() - began < PATIENCE / 2
