import csv
import json
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd
import polars as pl
import pytest

import nnrun
from nnrun import events
from nnrun.report import pictures
from tests.runs.project import ADAM, HIDDEN, LM, SGD, StopAt, contents, summary_of, write_project

X = np.random.default_rng(0).normal(size=(40, 4))
Y = X[:, 0] * X[:, 1]
SIGNS = np.where(Y > 0, "up", "down")
COLUMNS = {"a": X[:, 0], "b, c": X[:, 1].astype(np.float32), "sign": SIGNS, "flag": X[:, 2] > 0, "y": Y}
GIVEN = {
    "arrays": {"train": {"inputs": X, "targets": Y}},
    "lists": {"train": {"inputs": X.tolist(), "targets": Y.tolist()}},
    "one array": {"train": X, "targets": [4], "test": X[:9]},
    "text labels": {"train": {"inputs": X, "targets": SIGNS}},
    "listed labels": {"train": {"inputs": X, "targets": SIGNS.tolist()}},
    "flags": {"train": {"inputs": X, "targets": Y > 0}},
    "images": {"train": {"inputs": X.reshape(-1, 2, 2).tolist(), "targets": Y}, "validation": 0.2},
    "mixed rows": {"train": [[a, sign, y] for a, sign, y in zip(X[:, 0], SIGNS, Y, strict=True)], "targets": [3]},
    "columns": {"train": COLUMNS, "targets": ["y"]},
    "pandas": {"train": pd.DataFrame(COLUMNS), "targets": ["sign"], "validation": pd.DataFrame(COLUMNS)[:7]},
    "frame and series": {"train": {"inputs": pd.DataFrame(X), "targets": pd.Series(Y, name="y")}},
    "polars": {"train": pl.DataFrame(COLUMNS), "targets": ["flag"]},
}


def table(path):
    with path.open(newline="") as stream:
        return list(csv.DictReader(stream))


def test_the_run_directory(tmp_path):
    config = write_project(tmp_path, ADAM | {"restarts": 3, "keep": 2, "record": "step"}, test=0.25)
    with (tmp_path / "rows.csv").open("a") as stream:
        stream.write("1,2,red,\n")
    run, folder = nnrun.train(config, tmp_path / "run"), tmp_path / "run"
    files = contents(folder)
    assert files.keys() == {
        "model.json", "config.yaml", "summary.json", "history.csv", "steps.csv", "restarts.csv", "predictions.csv",
        "loss.png", "fit.png", "network.svg", "report.html", "train.hashes", "validation.hashes",
    }  # fmt: skip
    history, summary = table(folder / "history.csv"), summary_of(folder)
    assert list(history[0]) == ["epoch", "step", "seconds", "learning_rate", "loss", "validation_loss", "test_loss"]
    assert [int(row["epoch"]) for row in history] == list(range(13))
    assert (summary["stopped"], summary["epochs"], summary["steps"]) == ("epochs", 12, len(table(folder / "steps.csv")))
    assert summary["metrics"] == json.loads(json.dumps(run.metrics))
    assert [row["kept"] for row in table(folder / "restarts.csv")] == ["1", "1", "0"]
    tested = [row for row in table(folder / "predictions.csv") if row["split"] == "test"]
    errors = [float(row["y"]) - float(row["y_pred"]) for row in tested]
    assert np.mean(np.square(errors)) == pytest.approx(summary["metrics"]["test"]["mse"])
    assert any("rows.csv" in note for note in summary["notes"])
    assert [name for name, content in files.items() if tmp_path.name.encode() in content] == []


@pytest.mark.parametrize("training", [SGD, LM | {"l2": "auto"}, {"epochs": 3, "restarts": 2}], ids=str)
def test_the_stored_config_trains_the_same_model(tmp_path, training):
    nnrun.train(write_project(tmp_path, training), tmp_path / "a" / "first", plots=False, overrides=["seed=5"])
    nnrun.train(tmp_path / "a" / "first" / "config.yaml", tmp_path / "a" / "second", plots=False)
    first, second = contents(tmp_path / "a" / "first"), contents(tmp_path / "a" / "second")
    assert (first["model.json"], first["config.yaml"]) == (second["model.json"], second["config.yaml"])


@pytest.mark.parametrize("name", GIVEN)
def test_data_from_python_is_stored_so_that_the_run_resumes(tmp_path, name):
    config = {"data": GIVEN[name], "layers": [HIDDEN, {}], "training": ADAM}
    nnrun.train(config, tmp_path / "whole", plots=False)
    nnrun.train(config, tmp_path / "cut", [StopAt(7)], plots=False)
    nnrun.train(tmp_path / "cut", resume=True, plots=False)
    assert contents(tmp_path / "cut")["model.json"] == contents(tmp_path / "whole")["model.json"]


def test_without_out_nothing_is_written_or_printed(tmp_path, monkeypatch, capfd):
    monkeypatch.chdir(tmp_path)
    run = nnrun.train({"data": GIVEN["arrays"], "layers": [{}], "training": ADAM})
    assert (run.directory, list(tmp_path.iterdir()), tuple(capfd.readouterr())) == (None, [], ("", ""))


def test_events_come_in_order(tmp_path):
    seen = []
    run = nnrun.train(write_project(tmp_path, ADAM | {"restarts": 2}), callbacks=[seen.append], jobs=1)
    kinds = [event.kind for event in seen if event.kind != "progress"]
    assert kinds == ["build", *(["epoch"] * 13 + ["restart"]) * 2, "end"]
    assert (seen[0].rows, seen[-1].metrics) == ({"train": 48, "validation": 12}, run.metrics)


def test_a_callback_chooses_its_steps_and_changes_nothing(tmp_path):
    config, steps = write_project(tmp_path), []

    def watch(event):
        if isinstance(event, events.Progress):
            steps.append(event.step)
            event.parameters[:] = 0

    watch.every = 10
    watched = nnrun.train(config, callbacks=[watch])
    assert steps == list(range(10, 73, 10))
    np.testing.assert_array_equal(watched.model.members, nnrun.train(config).model.members)
    watch.every = -1
    with pytest.raises(nnrun.ConfigError, match="every = -1"):
        nnrun.train(config, callbacks=[watch])


@pytest.mark.parametrize(("answer", "epochs"), [(events.STOP, 3), (np.True_, 3), (17, 12), ("text", 12)])
def test_only_true_stops_a_run(tmp_path, answer, epochs):
    run = nnrun.train(write_project(tmp_path), callbacks=[lambda event: getattr(event, "epoch", 0) == 3 and answer])
    assert run.summary["epochs"] == epochs


def test_a_picture_that_fails_costs_nothing_else(tmp_path, monkeypatch, caplog):
    monkeypatch.setattr(pictures.RunPictures, "finish", lambda *_: {"fit.png": OSError("no ink"), "loss.png": b"png"})
    nnrun.train(write_project(tmp_path), tmp_path / "run")
    assert "Could not make fit.png (no ink)" in caplog.text
    assert {"fit.png", "loss.png", "model.json", "checkpoint.npz"} & contents(tmp_path / "run").keys() == {
        "loss.png",
        "model.json",
    }


def test_a_run_that_diverges_leaves_its_summary_and_no_model(tmp_path):
    with pytest.raises(nnrun.TrainingError, match="learning rate"):
        nnrun.train(write_project(tmp_path, SGD | {"learning_rate": 1e6, "recoveries": 0}), tmp_path / "run")
    assert contents(tmp_path / "run").keys() == {"config.yaml", "history.csv", "summary.json"}
    assert summary_of(tmp_path / "run")["stopped"] == "diverged"


@pytest.mark.parametrize("exists", [False, True])
def test_of_runs_that_want_one_directory_one_gets_it(tmp_path, exists):
    config = write_project(tmp_path)
    if exists:
        (tmp_path / "run").mkdir()
    with ThreadPoolExecutor(3) as pool:
        runs = [pool.submit(nnrun.train, config, tmp_path / "run", plots=False) for _ in range(3)]
    assert sorted(type(run.exception()).__name__ for run in runs) == ["NoneType", "OutputError", "OutputError"]
    assert nnrun.load(tmp_path / "run").name == "small"
    assert not list(tmp_path.glob(".*"))
