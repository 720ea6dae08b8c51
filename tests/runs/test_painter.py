"""Pictures that a second process draws are those that this one would."""

from pathlib import Path

import pytest

import nnrun
from nnrun.report import pictures
from nnrun.report.page.repetition import Repetition
from nnrun.runs import painter as painter_module
from nnrun.runs.painter import Painter
from tests.runs.project import write_project

REPETITION = Repetition(Path("run").resolve(), ["nnrun", "train", "small.yaml"], "layers: []")


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    return nnrun.train(write_project(tmp_path_factory.mktemp("painter")))


@pytest.fixture
def painter(monkeypatch):
    """It has a second process. What this process draws is marked."""
    monkeypatch.setattr(pictures.RunPictures, "finish", lambda *_: {"drawn here": b""})
    painter = Painter(in_second_process=True)
    yield painter
    painter.close()


def test_a_second_process_draws_the_same_files(run, painter, monkeypatch):
    drawn_there = painter.draw(run, REPETITION)
    monkeypatch.undo()
    assert drawn_there == Painter().draw(run, REPETITION)
    assert b'id="plot-responses"' in drawn_there["report.html"]


def test_if_it_dies_this_process_draws(run, painter):
    painter._process._process.kill()
    assert list(painter.draw(run, REPETITION)) == ["drawn here"]


def test_a_large_run_is_not_copied(run, painter, monkeypatch):
    monkeypatch.setattr(painter_module, "MOST_SENT_BYTES", 100)
    assert list(painter.draw(run, REPETITION)) == ["drawn here"]
