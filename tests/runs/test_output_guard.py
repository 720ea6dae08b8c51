import os
import shutil
import stat
import sys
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


@pytest.mark.skipif(sys.platform == "win32", reason="Windows has no modes")
@pytest.mark.parametrize("mode", [0o600, 0o640, 0o666, 0o755])
def test_a_replaced_file_keeps_its_mode_from_the_first_byte(tmp_path, mode):
    out = tmp_path / "out.csv"
    out.touch()
    out.chmod(mode)
    (tmp_path / "link.csv").symlink_to(out)
    with output_file(tmp_path / "link.csv", []) as stream:
        assert stat.S_IMODE(os.fstat(stream.fileno()).st_mode) == mode
        stream.write(b"new")
    assert (stat.S_IMODE(out.stat().st_mode), out.read_bytes()) == (mode, b"new")


@pytest.mark.skipif(sys.platform == "win32" or os.geteuid() != 0, reason="only root may give a file away")
def test_a_file_that_root_replaces_keeps_its_owner(tmp_path):
    out = tmp_path / "out.csv"
    out.touch()
    os.chown(out, 1234, 5678)
    write_file(out, "new")
    assert (out.stat().st_uid, out.stat().st_gid) == (1234, 5678)


def test_a_read_only_file_is_not_replaced(tmp_path, monkeypatch):
    write_file(tmp_path / "out.csv", "old")
    monkeypatch.setattr(os, "access", lambda path, mode: mode != os.W_OK)  # root may write to any
    with pytest.raises(nnrun.OutputError, match="read-only"), output_file(tmp_path / "out.csv", []):
        pass
    assert contents(tmp_path) == {"out.csv": b"old"}
