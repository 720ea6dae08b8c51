"""Where two figures could mislead, the run says so."""

import numpy as np
import pytest

import nnrun
from nnrun.analysis.evaluation import evaluate
from tests.support.jobs import TANH, smooth_rows, train

QUICK = {"optimizer": "lm", "epochs": 20}


def config_of(file, data=None, **training):
    return {"data": {"train": file, "targets": ["y"]} | (data or {}), "layers": [{}], "training": QUICK | training}


def test_rows_that_trained_the_starting_model_do_not_pass_as_new(tmp_path):
    first, second = tmp_path / "first.csv", tmp_path / "second.csv"
    for seed, file in enumerate((first, second)):
        np.savetxt(file, np.column_stack(smooth_rows(40, seed)), delimiter=",", header="a,b,c,y", comments="")
    nnrun.train(config_of(first), tmp_path / "parent", plots=False)
    again = nnrun.train(config_of(first, {"test": 0.5}, start_from=tmp_path / "parent"))
    assert again.metrics["test"]["repeats_training_rows"] == 20
    child = nnrun.train(config_of(second, start_from=tmp_path / "parent"), tmp_path / "child", plots=False)
    assert "40 of 40 rows" in " ".join(evaluate(child.model, first, None, child.directory)[1])


def test_weighted_restarts_show_the_loss_that_ranks_them():
    x, y = smooth_rows(noise=0.5)
    data = {"weight": "balanced", "balance": "loss", "validation": 0.3}
    run = train((x, (y > 1) * 1), data=data, restarts=5, **QUICK)
    losses = [row["weighted_loss"] for row in run.restarts]
    assert losses == sorted(losses)
    assert losses[0] == pytest.approx(min(row["validation_loss"] for row in run.history))
    assert any("weighted loss" in note for note in run.summary["notes"])


def test_a_point_that_may_mark_thousands_is_not_read_as_a_decimal_point(tmp_path):
    (tmp_path / "commas.csv").write_text("x;y\n1.234,5;2.469\n950,25;1.900,5\n10,5;21\n")
    nnrun.train(config_of(tmp_path / "commas.csv"), tmp_path / "run", plots=False)
    model = nnrun.load(tmp_path / "run")
    for name, text in (("unclear.csv", "n;x\n1;1.200\n"), ("clear.csv", "n;x\n1;1.200\n2;950,5\n")):
        (tmp_path / name).write_text(text)
    assert model.predict(tmp_path / "clear.csv") == pytest.approx([2400, 1901], rel=1e-4)
    with pytest.raises(nnrun.DataError, match=r"line 2, column 'x'.*thousands point"):
        model.predict(tmp_path / "unclear.csv")
    (tmp_path / "whole.csv").write_text("x;y\n1.202;2.404\n949;1.898\n")
    with pytest.raises(nnrun.DataError, match="thousands point"):
        nnrun.train(config_of(tmp_path / "whole.csv"))


def test_no_epochs_gives_the_start_values_even_with_a_tuned_penalty():
    run = train(smooth_rows(), optimizer="adam", l2="auto", epochs=0)
    start = nnrun.build([TANH[0], {"neurons": 1}], 3, precision="single")
    np.testing.assert_array_equal(run.model.members[0], start.parameters)
