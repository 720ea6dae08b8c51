"""The code for Windows and macOS, against stand-ins that behave as those systems' manuals say."""

import errno
import importlib.util
import io
import os
import signal
import sys
from pathlib import Path
from types import SimpleNamespace

import pytest
from rich.console import Console

import nnrun
from nnrun import events, files
from nnrun.cli import terminal
from nnrun.concurrency.cores import usable_cores
from nnrun.engine.runtime.threads import StopFlag
from nnrun.runs import autosave, lock
from nnrun.runs.signals import Interrupted, SignalHandler
from tests.runs.project import contents, write_project

fcntl = pytest.importorskip("fcntl", reason="the stand-ins are built on POSIX")


@pytest.fixture
def windows_lock(monkeypatch):
    """The module `lock` as Windows would load it."""

    def locking(descriptor, mode, size):
        try:
            fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            raise PermissionError(errno.EACCES, "Permission denied") from None

    with monkeypatch.context() as patch:
        patch.setitem(sys.modules, "msvcrt", SimpleNamespace(locking=locking, LK_NBLCK=2))
        patch.setattr(sys, "platform", "win32")
        module = importlib.util.module_from_spec(lock.__spec__)
        lock.__spec__.loader.exec_module(module)
    return module


def test_on_windows_a_lock_is_exclusive_and_one_left_by_a_crash_is_not(windows_lock, tmp_path):
    (tmp_path / lock.LOCK_FILE).touch()
    with (
        windows_lock.locked(tmp_path),
        pytest.raises(nnrun.OutputError, match="another nnrun"),
        windows_lock.locked(tmp_path),
    ):
        pass
    assert contents(tmp_path) == {}


def test_a_file_system_without_locks_still_holds_a_run(tmp_path, monkeypatch):
    def flock(descriptor, operation):
        raise OSError(errno.ENOLCK, "No locks available")

    monkeypatch.setattr(fcntl, "flock", flock)
    assert nnrun.train(write_project(tmp_path), tmp_path / "run", plots=False).summary["stopped"] == "epochs"


@pytest.fixture
def hold_open(monkeypatch):
    """As on Windows, where a file that another program has open cannot be replaced: for so many tries."""
    refusals = {}
    replace = Path.replace

    def replace_unless_open(source, target):
        if refusals.get(target.name):
            refusals[target.name] -= 1
            raise PermissionError(errno.EACCES, "Access is denied")
        return replace(source, target)

    monkeypatch.setattr(Path, "replace", replace_unless_open)
    monkeypatch.setattr(files, "sys", SimpleNamespace(platform="win32"))
    monkeypatch.setattr(files, "time", SimpleNamespace(sleep=lambda seconds: None))
    return refusals.__setitem__


def test_on_windows_a_file_that_is_open_for_a_moment_is_replaced(tmp_path, hold_open):
    hold_open("out", 3)
    files.write_file(tmp_path / "out", "a\nb")
    hold_open("out", 100)
    with pytest.raises(nnrun.OutputError, match="close any program that has it open"):
        files.write_file(tmp_path / "out", "later")
    assert contents(tmp_path) == {"out": b"a\nb"}


def test_on_windows_a_look_at_the_history_does_not_end_the_run(tmp_path, hold_open, monkeypatch):
    monkeypatch.setattr(autosave.SaveTimer, "is_due", lambda timer: timer._seconds == autosave.HISTORY_SECONDS)

    def spreadsheet(event):
        if isinstance(event, events.Epoch):
            hold_open("history.csv", 100 if event.epoch < 5 else 0)

    run = nnrun.train(write_project(tmp_path), tmp_path / "run", spreadsheet, plots=False)
    assert len((tmp_path / "run/history.csv").read_text().splitlines()) == 1 + len(run.history)


def test_on_windows_ctrl_break_stops_a_run_gracefully(monkeypatch):
    monkeypatch.delattr(signal, "SIGHUP")
    monkeypatch.setattr(signal, "SIGBREAK", signal.SIGWINCH, raising=False)  # one that is harmless if not caught
    stop_flag = StopFlag()
    with pytest.raises(Interrupted), SignalHandler(stop_flag, None).caught():
        signal.raise_signal(signal.SIGBREAK)
    assert stop_flag


def test_cores_are_counted_where_there_is_no_affinity(monkeypatch):
    monkeypatch.delattr(os, "sched_getaffinity", raising=False)
    monkeypatch.setattr(os, "cpu_count", lambda: 10)
    assert usable_cores() == 10


def test_on_windows_a_closed_pipe_is_no_error(monkeypatch):
    def write(text):
        raise OSError(errno.EINVAL, "Invalid argument")

    silenced = []
    stream = SimpleNamespace(write=write)
    monkeypatch.setattr(terminal, "sys", SimpleNamespace(platform="win32", stdout=stream, stderr=None))
    monkeypatch.setattr(terminal, "redirect_to_null", silenced.append)
    terminal.say("nobody reads this")
    terminal.show("nor this")
    assert silenced == [stream]


def test_an_old_windows_console_gets_no_escape_codes(monkeypatch, capsys):
    old = Console(file=io.StringIO(), force_terminal=True, color_system="windows", legacy_windows=True)
    monkeypatch.setattr(terminal, "console", lambda: old)
    terminal.show_table(["name", "size"], [["a", 1]])
    printed = capsys.readouterr().out
    assert "size" in printed
    assert "\x1b" not in printed


def test_a_narrow_encoding_spoils_no_command_and_no_file(cli, tmp_path):
    """Under cp1252, Windows' default in the West, and with files in ASCII unless their encoding is given."""
    rows = "".join(f"{number},{'東京' if number % 2 else 'Łódź'}\n" for number in range(20))
    (tmp_path / "rows.csv").write_text(f"größe→,都市\n{rows}", encoding="utf-8")
    narrow = {"PYTHONIOENCODING": "cp1252", "LC_ALL": "C", "PYTHONUTF8": "0", "PYTHONCOERCECLOCALE": "0"}
    options = {"env": os.environ | narrow, "errors": "replace"}
    cli("init", "rows.csv", **options)
    cli("train", "config.yaml", "--out", "run", "--no-plots", "--jobs", 1, "--set", "training.epochs=2", **options)
    assert "\\u6771\\u4eac" in cli("evaluate", "run", "rows.csv", **options).stdout
    assert "東京" in cli("predict", "run", "rows.csv", **options).stdout
