import errno
import os
import signal

import numpy as np
import pytest

import nnrun
from nnrun import events
from nnrun.runs import autosave
from nnrun.runs.lock import locked
from nnrun.training import event_bus
from tests.runs.project import ADAM, HIDDEN, LBFGS, LM, SGD, StopAt, contents, summary_of, write_project

RECIPES = {
    "sgd": (SGD, HIDDEN, [StopAt(1), StopAt(6), StopAt(33)]),
    "plain sgd": (SGD | {"momentum": 0, "sampling": "random", "record": "step"}, HIDDEN, [StopAt(17)]),
    "adam": (ADAM | {"schedule": "cosine", "batches_per_epoch": 7}, HIDDEN, [StopAt(14), StopAt(83)]),
    "rmsprop": (ADAM | {"optimizer": "rmsprop", "l2": 0.01}, HIDDEN, [StopAt(20)]),
    "dropout": (ADAM, HIDDEN | {"dropout": 0.3}, [StopAt(9), StopAt(40)]),
    "restarts": (ADAM | {"restarts": 4, "keep": 2}, HIDDEN, [StopAt(9, restart=2), StopAt(5, restart=4)]),
    "adam, l2 auto": (ADAM | {"l2": "auto"}, HIDDEN, [StopAt(9)]),
    "lm": (LM | {"record": "step"}, HIDDEN, [StopAt(1), StopAt(5)]),
    "lm, l2 auto": (LM | {"l2": "auto", "epochs": 20}, HIDDEN, [StopAt(4), StopAt(14)]),
    "lbfgs": (LBFGS | {"restarts": 3, "keep": 2}, HIDDEN, [StopAt(4, restart=2), StopAt(2, restart=3)]),
}


def train(config, out=None, callbacks=(), resume=False):
    return nnrun.train(config, out, callbacks, jobs=1, plots=False, resume=resume)


def assert_same_run(folder, first, second):
    ours, theirs = contents(folder / first), contents(folder / second)
    assert ours.keys() == theirs.keys()
    for name in ours.keys() - {"summary.json", "history.csv"}:
        assert ours[name] == theirs[name], name
    timeless = [
        np.delete(np.genfromtxt(files["history.csv"].splitlines(), delimiter=","), 2, 1) for files in (ours, theirs)
    ]
    np.testing.assert_array_equal(*timeless)
    summaries = [summary_of(folder / name) | {"train_seconds": 0} for name in (first, second)]
    assert summaries[0] == summaries[1]


@pytest.mark.parametrize("name", RECIPES)
def test_a_resumed_run_is_the_same_bit_for_bit(tmp_path, name):
    training, hidden, (first_stop, *later_stops) = RECIPES[name]
    config = write_project(tmp_path, training, hidden)
    train(config, tmp_path / "whole")
    assert train(config, tmp_path / "cut", [first_stop]).summary["stopped"] == "interrupted"
    for stop in later_stops:
        assert train(tmp_path / "cut", callbacks=[stop], resume=True).summary["stopped"] == "interrupted"
    train(tmp_path / "cut", resume=True)
    assert_same_run(tmp_path, "whole", "cut")


def test_a_run_goes_on_where_it_stopped(tmp_path):
    train(write_project(tmp_path), tmp_path / "run", [StopAt(33)])
    seen = []
    train(tmp_path / "run", callbacks=[seen.append], resume=True)
    assert [event.epoch for event in seen if isinstance(event, events.Epoch)] == list(range(6, 13))


def test_resuming_after_a_recovery(tmp_path):
    config = write_project(tmp_path, SGD | {"learning_rate": 300, "epochs": 40})
    assert train(config, tmp_path / "whole").summary["recoveries"] > 1
    train(config, tmp_path / "cut", [lambda event: isinstance(event, events.Recovery)])
    train(tmp_path / "cut", callbacks=[StopAt(200)], resume=True)
    train(tmp_path / "cut", resume=True)
    assert_same_run(tmp_path, "whole", "cut")


@pytest.mark.parametrize(
    "moment",
    [
        lambda event: isinstance(event, events.Build),
        lambda event: isinstance(event, events.Progress) and event.restart == 0,
        lambda event: isinstance(event, events.Epoch) and event.epoch == 0,
        lambda event: isinstance(event, events.Epoch) and event.epoch == 12,
        lambda event: isinstance(event, events.End),
    ],
    ids=["build", "l2 trials", "first epoch", "last epoch", "end"],
)
def test_a_signal_at_any_stage_leaves_a_run_that_resumes(tmp_path, moment):
    config, handler = write_project(tmp_path, ADAM | {"l2": "auto"}), signal.getsignal(signal.SIGINT)
    train(config, tmp_path / "whole")
    with pytest.raises(KeyboardInterrupt):
        train(config, tmp_path / "cut", [lambda event: moment(event) and signal.raise_signal(signal.SIGINT)])
    assert signal.getsignal(signal.SIGINT) == handler
    train(tmp_path / "cut", resume=True)
    assert_same_run(tmp_path, "whole", "cut")


@pytest.mark.parametrize("training", [ADAM, LM], ids=["adam", "lm"])
def test_checkpoints_by_the_clock_survive_a_crash(tmp_path, monkeypatch, training):
    config = write_project(tmp_path, training)
    train(config, tmp_path / "whole")
    monkeypatch.setattr(event_bus, "SAVE_SECONDS", -1)
    monkeypatch.setattr(autosave.SaveTimer, "is_due", lambda self: self._seconds < 10)

    def crash(event):
        if isinstance(event, events.Epoch) and event.epoch == 8:
            raise ZeroDivisionError

    with pytest.raises(ZeroDivisionError):
        train(config, tmp_path / "cut", [crash])
    assert len((tmp_path / "cut" / "history.csv").read_text().splitlines()) == 9
    seen = []
    train(tmp_path / "cut", callbacks=[seen.append], resume=True)
    assert next(event.epoch for event in seen if isinstance(event, events.Epoch)) == 8
    assert_same_run(tmp_path, "whole", "cut")


@pytest.mark.parametrize("files_that_fit", range(2, 10))
def test_a_full_disk_leaves_whole_files_and_a_run_that_resumes(tmp_path, monkeypatch, files_that_fit):
    config, room = write_project(tmp_path), iter(range(files_that_fit))
    train(config, tmp_path / "whole")

    def fsync(descriptor):
        if next(room, None) is None:
            raise OSError(errno.ENOSPC, "No space left on device")

    with monkeypatch.context() as patch, pytest.raises(nnrun.OutputError, match="No space left"):
        patch.setattr(os, "fsync", fsync)
        train(config, tmp_path / "cut")
    assert not list((tmp_path / "cut").glob(".*"))
    train(tmp_path / "cut", resume=True)
    assert_same_run(tmp_path, "whole", "cut")


@pytest.mark.parametrize(
    ("file", "old", "new", "words"),
    [
        ("rows.csv", "0.1257", "0.1258", "data changed"),
        ("run/config.yaml", "epochs: 12", "epochs: 13", "the config changed"),
    ],
)
def test_a_change_is_noticed(tmp_path, file, old, new, words):
    train(write_project(tmp_path), tmp_path / "run", [StopAt(9)])
    text = (tmp_path / file).read_text()
    (tmp_path / file).write_text(text.replace(old, new))
    before = contents(tmp_path / "run")
    with pytest.raises(nnrun.ModelError, match=words):
        train(tmp_path / "run", resume=True)
    assert contents(tmp_path / "run") == before


def test_a_run_that_is_under_way_cannot_be_resumed(tmp_path):
    refusals = []

    def resume_meanwhile(event):
        if isinstance(event, events.Build):
            with pytest.raises(nnrun.OutputError, match="another nnrun is training there") as caught:
                train(tmp_path / "run", resume=True)
            refusals.append(caught)

    train(write_project(tmp_path), tmp_path / "run", [resume_meanwhile, StopAt(9)])
    train(tmp_path / "run", callbacks=[resume_meanwhile], resume=True)
    assert len(refusals) == 2
    with locked(tmp_path / "run"):
        assert summary_of(tmp_path / "run")["stopped"] == "epochs"


def test_only_an_unfinished_run_resumes(tmp_path):
    config = write_project(tmp_path)
    train(config, tmp_path / "run")
    with pytest.raises(nnrun.ConfigError, match="has finished"):
        train(tmp_path / "run", resume=True)
    with pytest.raises(nnrun.ConfigError, match="Give only that directory"):
        train(tmp_path / "run", tmp_path / "other", resume=True)
    config.rename(tmp_path / "config.yaml")
    with pytest.raises(nnrun.ConfigError, match="not a run directory"):
        train(tmp_path, resume=True)


def test_a_run_whose_checkpoint_is_deleted_starts_again(tmp_path):
    config = write_project(tmp_path)
    train(config, tmp_path / "whole")
    train(config, tmp_path / "cut", [StopAt(9)])
    (tmp_path / "cut" / "checkpoint.npz").unlink()
    train(tmp_path / "cut", resume=True)
    assert_same_run(tmp_path, "whole", "cut")


@pytest.mark.parametrize(
    "names",
    [
        ["predictions.csv", "history.csv"], ["model.json"], ["summary.json", "report.html"], ["loss.png"],
        ["checkpoint.npz", "steps.csv"], [],
    ],
)  # fmt: skip
@pytest.mark.parametrize("config_from_a_run", [False, True])
def test_a_folder_of_the_users_own_is_not_resumed(tmp_path, names, config_from_a_run):
    config, folder = write_project(tmp_path), tmp_path / "mine"
    folder.mkdir()
    if config_from_a_run:
        names = names or ["fit.png"]
        (folder / "config.yaml").write_text(train(config, tmp_path / "run").config)
    else:
        (folder / "config.yaml").write_text(config.read_text().replace("rows.csv", "../rows.csv"))
    for name in names:
        (folder / name).write_text('{"stopped": "interrupted", "mine": true}')
    before = contents(folder)
    with pytest.raises(nnrun.ConfigError, match="not a run directory"):
        train(folder, resume=True)
    assert contents(folder) == before
