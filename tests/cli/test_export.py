import re
import shutil
from pathlib import Path

import numpy as np
import onnx
import pytest

import nnrun
from nnrun.errors import NnrunError
from nnrun.runs.exporting import export_model
from tests.export.avr import run_on_avr
from tests.export.harness import gcc, numbers_from, untrained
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


def test_the_suffix_gives_the_format(cli, tmp_path):
    cli("export", "finished", "--out", "net.h")
    cli("export", "finished", "--out", "net.onnx")
    assert "_predict(const double" in (tmp_path / "net.h").read_text()
    assert onnx.load(tmp_path / "net.onnx").graph.node


def test_int16_says_its_units_its_rows_and_its_memory(cli):
    said = cli("export", "finished", "--out", "net.c", "--precision", "int16").stderr
    for words in ("Pass these inputs as:", "rows of the training data", "bytes of flash"):
        assert words in said


def test_ranges_come_from_given_rows_or_else_from_drawn_ones(tmp_path):
    (tmp_path / "rows.csv").rename(tmp_path / "moved.csv")
    given, drawn = (
        "\n".join(export_model(tmp_path / "finished", tmp_path / "net.c", precision="int16", data=data))
        for data in (tmp_path / "moved.csv", None)
    )
    assert "rows of moved.csv" in given and "--data" not in given
    assert "rows drawn within the model's ranges" in drawn and "--data FILE" in drawn


def test_one_member_of_an_average(tmp_path):
    model = untrained([{"neurons": 1}], 2, members=3)
    export_model(model, tmp_path / "net.c", member=2)
    gcc("-DNNRUN_MAIN", tmp_path / "net.c", "-o", tmp_path / "net")
    rows = np.array([[1.0, 2.0], [-3.0, 0.5]])
    assert numbers_from(tmp_path / "net", rows) == pytest.approx(model.member_outputs(rows)[:, 1])


@pytest.mark.parametrize(
    ("out", "options", "message"),
    [
        ("net.txt", {}, "does not tell the format"),
        ("net.c", {"to": "rust"}, "There is no format 'rust'"),
        ("net.c", {"precision": "int8"}, "Did you mean 'int16'"),
        ("net.onnx", {"precision": "single"}, "only for C"),
        ("net.c", {"member": 0}, "There is no member 0"),
        ("net.c", {"member": 99}, "There is no member 99"),
        ("net.c", {"data": "rows.csv"}, "no effect unless"),
        ("net.c", {"data": "absent.csv", "precision": "int16"}, "absent.csv"),
    ],
)
def test_a_mistake_is_named_and_writes_nothing(tmp_path, out, options, message):
    with pytest.raises(NnrunError, match=message):
        export_model(tmp_path / "finished", tmp_path / out, **options)
    assert not (tmp_path / out).exists()


def test_init_train_prune_and_export_fit_a_classifier_into_an_arduino(cli, tmp_path):
    random = np.random.default_rng(0)
    x = random.normal(size=(1600, 4)) * [3, 6, 4, 2]
    margin = x[:, 0] + 0.5 * x[:, 1] + np.abs(x[:, 2]) - 3
    rows = np.column_stack([x, margin > 0])[np.abs(margin) > 0.5].round(4)
    np.savetxt(tmp_path / "notes.csv", rows[100:], "%g", ",", header="a,b,c,d,forged", comments="")
    cli("init", "notes.csv", "--target", "forged", "--out", "notes.yaml")
    cli("train", "notes.yaml", "--out", "full", "--jobs", 1, "--no-plots")
    cli("prune", "full", "--out", "small", "--jobs", 1, "--no-plots")

    model = nnrun.load(tmp_path / "small")
    new_rows = rows[:100, ["abcd".index(name) for name in model.inputs]]
    for precision in ("int16", "single"):
        cli("export", "small", "--out", "model.c", "--name", "net", "--precision", precision)
        source = (tmp_path / "model.c").read_text()
        passed = new_rows
        if precision == "int16":  # as a caller would, by the file's comments
            scales = re.findall(r'NET_INPUT_\w = \d,? /\* "\w" \* (\d+) ', source)
            passed = np.rint(new_rows * np.array(scales, float)).astype(int)
        result = run_on_avr(source, passed, tmp_path)
        assert result.flash < 4096
        assert result.static_ram + result.stack < 256
        assert result.predictions[:, 0].tolist() == model.predict(new_rows).tolist()
        assert result.initials == list(map(str, model.predict(new_rows)))
        assert np.mean(result.predictions[:, 0] == rows[:100, 4]) >= 0.99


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
