import os
import shutil
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

import nnrun
from nnrun.files import replacing, write_file
from nnrun.runs.directory import new_run_directory, require_free
from nnrun.runs.output_guard import output_file
from tests.runs.project import contents, write_project


@pytest.fixture
def project(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    nnrun.train(write_project(tmp_path), "run", plots=False)
    shutil.copy("run/model.json", "copy.bin")
    shutil.copy("run/config.yaml", "settings.txt")
    shutil.copy("rows.csv", "new.csv")
    os.link("new.csv", "alias.csv")
    return tmp_path


def write(out):
    with output_file(Path(out), [Path("run/model.json"), Path("new.csv")]) as stream:
        stream.write(b"result")


@pytest.mark.parametrize(
    ("out", "words"),
    [
        ("new.csv", "an input"), ("alias.csv", "an input"), ("run/../rows.csv", "an input"), ("small.yaml", "a config"),
        ("settings.txt", "a config"), ("copy.bin", "a model"), ("run/history.csv", "part of a run"),
        ("run/checkpoint.npz", "part of a run"), ("run", "cannot be written"), ("new.csv/x", "cannot be written"),
    ],
)  # fmt: skip
def test_what_out_must_not_replace(project, out, words):
    before = contents(project), contents(project / "run")
    with pytest.raises(nnrun.OutputError, match=words):
        write(out)
    assert (contents(project), contents(project / "run")) == before


@pytest.mark.parametrize("out", ["results.csv", "run/mine.csv", "deep/er/x.csv"])
def test_an_earlier_result_may_be_replaced(project, out):
    write_file(Path(out), "old")
    write(out)
    assert Path(out).read_bytes() == b"result"


def test_a_write_that_fails_leaves_the_old_file(tmp_path):
    write_file(tmp_path / "file", "old")
    with pytest.raises(KeyboardInterrupt), replacing(tmp_path / "file") as stream:
        stream.write(b"half")
        raise KeyboardInterrupt
    assert contents(tmp_path) == {"file": b"old"}


@pytest.mark.parametrize("out", ["run", "rows.csv", "."])
def test_a_run_takes_no_place_that_holds_anything(project, out):
    with pytest.raises(nnrun.OutputError, match="already holds files"):
        require_free(Path(out))


def test_runs_that_start_at_once_get_their_own_numbers(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def start(number):
        with new_run_directory(None, "../a b", lambda draft: write_file(draft / "mark", str(number))) as directory:
            return directory

    with ThreadPoolExecutor(8) as pool:
        directories = list(pool.map(start, range(8)))
    assert [int((directory / "mark").read_text()) for directory in directories] == list(range(8))
    assert sorted(Path("runs").iterdir()) == [Path(f"runs/a-b-{number}") for number in range(1, 9)]
