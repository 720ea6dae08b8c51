import os
import subprocess
import sys

import pytest

from tests.runs.project import ADAM, SGD, contents, summary_of, write_project

MONITORS = """
def stop(event):
    return event.kind == "epoch" and event.epoch == 3

class Steps:
    every = 30
    def __call__(self, event):
        if event.kind == "progress":
            print("saw step", event.step)

def broken(event):
    if event.kind == "epoch" and event.epoch == 2:
        raise KeyError("oops")

def stillborn(event):
    raise KeyError("oops")
"""


@pytest.fixture(autouse=True)
def project(tmp_path):
    write_project(tmp_path)
    (tmp_path / "watch.py").write_text(MONITORS)


def test_results_and_messages_go_their_own_ways(cli, tmp_path):
    result = cli("train", "small.yaml")
    assert result.stdout.splitlines()[-1] == f"Saved in {os.path.join('runs', 'small-1')}"  # noqa: PTH118
    assert "rmse" in result.stdout
    for words in ("5 inputs, 6 neurons in 2 layers, 36 parameters", "%  epoch 0  loss", "Finished after 12 epochs"):
        assert words in result.stderr
    assert not {"\x1b", "\r"} & set(result.stderr)
    first = contents(tmp_path / "runs" / "small-1")
    quiet = cli("train", "small.yaml", "--quiet", "--no-plots", "--set", "training.optimizer=lm")
    assert "Dropped training.batch" in quiet.stderr
    assert "%" not in quiet.stderr
    assert first.keys() - contents(tmp_path / "runs" / "small-2").keys() == {
        "loss.png",
        "fit.png",
        "network.svg",
        "report.html",
    }
    assert "already finished" in cli("train", "runs/small-1", "--resume").stderr
    assert contents(tmp_path / "runs" / "small-1") == first


def test_monitors_watch_and_stop(cli, tmp_path):
    stopped = cli("train", "small.yaml", "--no-plots", "--out", "run", "--monitor", "watch.py:stop")
    assert "nnrun train run --resume" in stopped.stderr
    assert summary_of(tmp_path / "run")["epochs"] == 3
    resumed = cli("train", "run", "--resume", "--no-plots", "--monitor", "watch.py:Steps")
    assert resumed.stdout.startswith("saw step 30\nsaw step 60\n")


@pytest.mark.parametrize(("name", "line"), [("broken", 13), ("stillborn", 16)])
def test_a_monitor_that_fails_is_blamed_and_the_run_is_kept(cli, tmp_path, name, line):
    result = cli("train", "small.yaml", "--no-plots", "--out", "run", "--monitor", f"watch.py:{name}", status=1)
    assert f"watch.py, line {line}: KeyError" in result.stderr
    assert (tmp_path / "run" / "checkpoint.npz").exists()


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["none.yaml"], "none.yaml: cannot be read"),
        (["."], "add --resume"),
        (["small.yaml", "--out", "."], "already holds files"),
        (["small.yaml", "--out", "rows.csv/run"], "cannot hold the run"),
        (["small.yaml", "--monitor", "watch.py"], "Write FILE.py:NAME"),
        (["small.yaml", "--monitor", "watch.py:sotp"], "Did you mean 'stop'?"),
        (["small.yaml", "--set", "data.train=none.csv"], "none.csv"),
    ],
)
def test_bad_input_is_status_2_and_makes_no_run(cli, tmp_path, words, message):
    assert message in cli("train", *words, status=2).stderr
    assert not (tmp_path / "runs").exists()


def test_failed_training_is_status_1(cli, tmp_path):
    write_project(tmp_path, SGD | {"learning_rate": 1e9, "recoveries": 2})
    result = cli("train", "small.yaml", status=1)
    assert "Recovery 2" in result.stderr
    assert "Error: Training failed" in result.stderr


def test_a_closed_pipe_does_not_cost_the_run(tmp_path):
    reader, writer = os.pipe()
    os.close(reader)
    command = [sys.executable, "-m", "nnrun", "train", "small.yaml", "--no-plots", "--out", "run"]
    status = subprocess.run(command, cwd=tmp_path, stdout=writer, stderr=writer).returncode
    os.close(writer)
    assert summary_of(tmp_path / "run")["epochs"] == ADAM["epochs"]
    assert status == 0 or sys.platform == "win32"
