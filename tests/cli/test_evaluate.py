import json

import numpy as np
import pytest

from nnrun.cli.evaluate import evaluate
from nnrun.errors import DataError
from tests.data.tables import fit, only, shop, write_csv


def test_json_is_what_train_reported(cli, tmp_path):
    train, test = write_csv(tmp_path / "train.csv", shop()), write_csv(tmp_path / "test.csv", shop(30, seed=1))
    run = fit(train, ["price", "grade"], test=test, out=tmp_path / "run")
    result = cli("evaluate", "run", "test.csv", "--json")
    of_training = {"repeats_training_rows": 0, "linear": run.metrics["test"]["linear"]}
    assert json.loads(result.stdout) | of_training == run.metrics["test"]
    assert result.stderr == ""


def test_it_says_which_rows_the_model_has_met(tmp_path, capsys):
    fit(write_csv(tmp_path / "a.csv", shop(100)), ["grade"], test=0.2, validation=0.25, out=tmp_path / "run")
    evaluate(tmp_path / "run", tmp_path / "a.csv")
    printed = capsys.readouterr()
    assert "60 of 100 rows repeat rows that trained" in printed.err
    assert "20 of 100 rows are validation rows" in printed.err
    assert all(word in printed.out for word in ("baseline", "misclassified", "Confusion matrix"))


def test_rows_without_targets_are_refused(tmp_path):
    fit(shop(), ["grade"], out=tmp_path / "run")
    write_csv(tmp_path / "a.csv", only(shop(), "size", "age", "town", "price"))
    with pytest.raises(DataError, match="scoring needs the true values, in 'grade'"):
        evaluate(tmp_path / "run", tmp_path / "a.csv")


@pytest.mark.parametrize("count", [3, 19])
def test_any_class_names_fit_a_terminal(tmp_path, capsys, count):
    names = ["[bold]x", "\x1b[31mred", "价格", *(f"a-long-name-{letter}" for letter in "abcdefghijklmnop")][:count]
    data = write_csv(tmp_path / "a.csv", {"x": np.arange(4 * count) % count, "y": names * 4})
    fit(data, ["y"], out=tmp_path / "run")
    evaluate(tmp_path / "run", tmp_path / "a.csv")
    printed = capsys.readouterr().out
    assert all(name in printed for name in ("[bold]x", r"\x1b[31mred", "价格"))
    assert "\x1b" not in printed
    assert max(map(len, printed.splitlines())) <= 80
