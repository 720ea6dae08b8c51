"""A short run of scripts/fuzz.py, and proof that it notices each way of failing."""

import importlib
import subprocess
import sys
import warnings
from pathlib import Path

import pytest

import nnrun

SCRIPTS = Path(__file__).parents[1] / "scripts"


@pytest.fixture
def fuzz(monkeypatch, tmp_path):
    monkeypatch.syspath_prepend(SCRIPTS)
    monkeypatch.chdir(tmp_path)
    return importlib.import_module("fuzz")


def test_a_few_inputs_of_every_kind(fuzz):
    command = [sys.executable, fuzz.__file__, "--inputs", "400", "--seconds", "120"]
    result = subprocess.run(command, capture_output=True, text=True, timeout=600)
    assert result.returncode == 0, result.stdout + result.stderr
    *by_kind, total = result.stdout.splitlines()
    assert [line.split()[0] for line in by_kind] == list(fuzz.KINDS)
    assert total == "400 inputs, of which 0 failed."


@pytest.mark.parametrize(
    ("case", "verdict"),
    [
        (lambda random: None, "accepted"),
        (lambda random: nnrun.load("absent.json"), "refused"),
        (lambda random: nnrun.load(None), "failed"),
        (lambda random: warnings.warn("overflow", stacklevel=1), "failed"),
    ],
)
def test_only_an_error_of_nnrun_is_a_refusal(fuzz, monkeypatch, case, verdict):
    monkeypatch.setitem(fuzz.KINDS, "csv", fuzz.KINDS["csv"]._replace(case=case))
    assert fuzz.try_case("csv:0:0").verdict == verdict
