import shutil
from pathlib import Path

import onnx
import pytest

from tests.runs.project import contents


@pytest.fixture(autouse=True)
def stored_run(tmp_path):
    shutil.copytree(Path(__file__).parents[1] / "fixtures" / "v1", tmp_path, dirs_exist_ok=True)


def test_to_c(cli, tmp_path):
    cli("export", "finished", "--to", "c", "--out", "net.c", "--name", "mine")
    assert "mine_predict(" in (tmp_path / "net.c").read_text()


def test_to_onnx(cli, tmp_path):
    cli("export", "finished/model.json", "--to", "ONNX", "--out", "net.onnx")
    assert onnx.load(tmp_path / "net.onnx").graph.node


@pytest.mark.parametrize(
    "words",
    [
        ["export", "finished", "--to", "c", "--out", "finished/model.json"],
        ["export", "finished", "--to", "c", "--out", "edges.csv"],
        ["predict", "finished", "rows.csv", "--out", "interrupted/predictions.csv"],
        ["init", "rows.csv", "--target", "y", "--out", "finished/config.yaml"],
    ],
    ids=" ".join,
)
def test_out_destroys_nothing(cli, tmp_path, words):
    folders = [tmp_path, tmp_path / "finished", tmp_path / "interrupted"]
    before = list(map(contents, folders))
    assert "would be lost" in cli(*words, status=2).stderr
    assert list(map(contents, folders)) == before
