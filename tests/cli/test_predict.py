import io
import sys

import numpy as np
import pytest

import nnrun
from nnrun.cli.predict import predict
from nnrun.errors import ConfigError, DataError
from tests.data.tables import csv_text, fit, only, read_csv, shop, write_csv

ROWS = shop()


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    out = tmp_path_factory.mktemp("predict") / "run"
    return fit(ROWS, ["grade"], ignore=["price"], training={"restarts": 2, "keep": 2}, out=out)


@pytest.fixture
def ask(run, capsys, monkeypatch):
    """Predicts in this process, and gives the columns and the messages."""

    def call(stdin="", terminal=False, model=run.directory, **options):
        stream = io.TextIOWrapper(io.BytesIO(stdin.encode()), encoding="utf-8")
        stream.isatty = lambda: terminal
        monkeypatch.setattr(sys, "stdin", stream)
        predict(model, **options)
        printed = capsys.readouterr()
        return read_csv(printed.out), printed.err

    return call


def test_a_pipe_of_labelled_rows(cli, run):
    columns = read_csv(cli("predict", run.directory, stdin=csv_text(ROWS)).stdout)
    chances = ["grade_prob_low", "grade_prob_mid", "grade_prob_top"]
    assert list(columns) == ["grade_pred", *chances, "grade_std", "grade", "loss", "correct"]
    assert columns["grade_pred"] == run.model.predict(ROWS).tolist()
    for column, metric in (("correct", "accuracy"), ("loss", "loss")):
        assert np.array(columns[column], float).mean() == pytest.approx(run.metrics["train"][metric])


def test_columns_are_found_by_name_or_by_width(ask):
    inputs = only(ROWS, "size", "age", "town")
    shuffled = {"TOWN": ROWS["town"], "extra": ROWS["price"], "Age": ROWS["age"], "size": ROWS["size"]}
    expected = ask(csv_text(inputs))
    assert ask(csv_text(shuffled)) == ask(csv_text(inputs, header=False)) == expected
    assert ask(csv_text(ROWS, header=False)) == ask(csv_text(ROWS))


@pytest.mark.parametrize(
    ("stdin", "message"),
    [
        ("", "is empty"),
        ("size,town\n1,Ulm\n", "no column 'age'"),
        ("1,40,Ulm,7\n2,41,Ulm,8\n", "found 4 columns"),
        ("size,age,town\n1,old,Ulm\n", "line 2, column 'age'"),
    ],
)
def test_bad_files(ask, stdin, message):
    with pytest.raises(DataError, match=message):
        ask(stdin)


def test_a_header_alone_gives_a_header(ask):
    assert ask(csv_text(dict.fromkeys(ROWS, ())))[0]["grade_pred"] == []


def test_odd_rows_are_predicted_and_counted(ask):
    columns, said = ask("size,age,town,grade\n2,40,Ulm,low\n2,,Rom,\n900,40,Ulm,new\n")
    assert (columns["grade"], columns["correct"], columns["loss"][1:]) == (["low", "", "new"], ["1", "", "0"], ["", ""])
    assert "unseen in training: 1 in 'town'" in said
    assert "far outside the training range: 1 in 'size'" in said


def test_a_short_file_from_windows(ask, tmp_path):
    (tmp_path / "a.csv").write_bytes("size,age,town\r\n2,40,Köln\r\n".encode("cp1252"))
    assert ask(data=tmp_path / "a.csv") == ask("size,age,town\n2,40,Köln\n")


@pytest.mark.parametrize("row", ["2.5,40,Ulm", "2.5, 40, Ulm", "2.5 40 Ulm", "2,5;40,0;Ulm"])
def test_input(ask, row):
    assert ask(rows=[row, row]) == ask("2.5,40,Ulm\n2.5,40,Ulm\n")


@pytest.mark.parametrize(
    ("rows", "message"),
    [(["1,2"], "the model takes 3"), (["1,x,Ulm"], "column 'age'"), (["1,2,Ulm", "1,2,Ulm,3,low"], "some rows hold")],
)
def test_bad_input(ask, rows, message):
    with pytest.raises(DataError, match=message):
        ask(rows=rows)


def test_keep(ask):
    text = "id,size,age,town,grade\n007,2,40,Ulm,low\n"
    columns, _ = ask(text, keep=["ID,4", "grade"])
    assert list(columns.items())[:3] == [("id", ["007"]), ("town", ["Ulm"]), ("grade", ["low"])]
    assert "grade_2" not in columns
    with pytest.raises(ConfigError, match="Did you mean 'town'"):
        ask(text, keep=["twon"])


def test_the_prompt_asks_again_after_a_slip(ask):
    columns, said = ask("2\nold\n40\nUlm\n8\n\nRom\n", terminal=True)
    assert columns == ask("2,40,Ulm\n8,,Rom\n")[0]
    assert said.count("age: ") == 3
    assert "town (Bonn, Köln, Ulm): " in said
    assert "unseen in training" in said


def test_its_own_output_reads_back(ask, tmp_path):
    names = np.array(["=cmd", "+", "[bold]", "价格", 'a,"b"', "-1 x"], object)
    rows = {"@x": np.arange(60) % 6, "=kind": names[np.arange(60) % 6], "loss": names[np.arange(60) % 6]}
    model = fit(write_csv(tmp_path / "a.csv", rows), ["loss"], out=tmp_path / "run").directory
    predict(model, tmp_path / "a.csv", keep=["@x,=kind"], out=tmp_path / "out.csv")
    written = read_csv((tmp_path / "out.csv").read_text("utf-8"))
    assert written["loss_pred"][:3] == written["'=kind"][:3] == ["'=cmd", "+", "[bold]"]
    assert ask(model=model, data=tmp_path / "out.csv", keep=["@x,=kind"]) == (written, "")


@pytest.mark.parametrize("keep", [["size,age,town,grade,ref"], ["1-5"]])
def test_kept_cells_are_written_as_typed(ask, keep):
    typed = {
        "size": ["00314", "9876543210987654321", "NA"],
        "age": ["null", "4.50", "1e1"],
        "town": ["Ulm", "?", ""],
        "grade": ["LOW", "N/A", "top"],
        "ref": ["0071", "-3,5", "2020-1-5"],
    }
    columns, _ = ask(csv_text(typed), keep=keep)
    assert only(columns, *typed) == typed


def test_kept_arff_numbers_are_written_as_typed(ask):
    header = "@relation r\n@attribute town string\n@attribute size real\n@attribute age real\n@data\n"
    columns, _ = ask(header + "Ulm,2.50,040\n", keep=["size,age"])
    assert only(columns, "size", "age") == {"size": ["2.50"], "age": ["040"]}


def test_a_prediction_that_overflows_is_written_with_no_warning_from_numpy(ask, tmp_path):
    x = np.linspace(0, 1, 30)
    config = {
        "data": {"train": {"x": x, "y": np.exp(x)}, "targets": ["y"], "log": ["y"], "wild": "keep"},
        "layers": [{"neurons": 1}],
        "training": {"optimizer": "lm", "restarts": 2, "keep": 2},
    }
    run = nnrun.train(config, tmp_path / "run", jobs=1, plots=False)
    columns, messages = ask("x\n1e6\n", model=run.directory)
    assert columns["y_pred"] == ["inf"] and "far outside the training range" in messages
