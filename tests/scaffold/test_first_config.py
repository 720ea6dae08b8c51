from pathlib import Path

import numpy as np
import pytest

import nnrun
from nnrun.data.reading import as_table, read_table
from nnrun.errors import ConfigError, DataError
from nnrun.scaffold.column_choice import choose_columns
from nnrun.scaffold.column_guesses import guess_target
from nnrun.scaffold.config_writer import draft_config
from tests.data.tables import QUICK, only, shop, write_csv


def drafted_and_trained(data, folder, targets):
    config = folder / "config.yaml"
    table = read_table(data)
    targets = [column % len(table.names) for column in targets]
    config.write_text(draft_config(choose_columns(table, targets, []), data, config), encoding="utf-8")
    training = QUICK | {"learning_rate": 0.005, "epochs": 10 if table.rows > 5000 else 30, "schedule": "linear"}
    return nnrun.train(config, overrides=[f"training.{key}={value}" for key, value in training.items()], jobs=1)


def test_useless_columns_are_left_out_with_their_reasons():
    extra = {
        "UserId": np.arange(120) * 7,
        "note": [f"n{row}x" for row in range(120)],
        "one": [1] * 120,
        "no": [None] * 120,
    }
    choice = choose_columns(as_table(only(shop(), "age", "price") | extra, "rows"), [1], [])
    assert choice.inputs == [0]
    assert [reason.split()[-1] for reason in choice.left_out.values()] == ["id", "text", "row", "empty"]


def test_an_input_that_copies_the_target_is_pointed_out():
    rows = shop()
    rows |= {"band": "is " + rows["grade"], "rare": np.eye(120)[0], "twin": np.eye(120)[0]}
    table = as_table(rows, "rows")
    warned = [
        [warning.split("'")[1] for warning in choose_columns(table, [target], []).warnings] for target in (3, 4, 6)
    ]
    assert warned == [["size"], ["band"], []]


@pytest.mark.parametrize(
    ("names", "guess"), [("a b c", "c"), ("a label c", "label"), ("x y z", "z"), ("y a b", "y"), ("a x y", "y")]
)
def test_the_guess(names, guess):
    table = as_table(dict.fromkeys(names.split(), (1, 2, 4)), "rows")
    assert table.names[guess_target(table, [])] == guess


@pytest.mark.parametrize(
    "name", ["NO", "2024", "1-2", ".5", "all", "a: b, #c", "价格", 'it\'s "x"', "\x1b[31m", "=cmd"]
)
def test_any_name_survives_the_config(tmp_path, name):
    rows = shop()
    data = write_csv(tmp_path / "my data.csv", only(rows, "size", "age") | {name: rows["grade"]})
    assert drafted_and_trained(Path(data), tmp_path, [2]).model.targets == [name]


def test_numbers_called_label_are_classes(tmp_path):
    data = write_csv(tmp_path / "a.csv", {"x": np.arange(40) % 4 + 0.5, "label": np.arange(40) % 4})
    assert drafted_and_trained(Path(data), tmp_path, [1]).metrics["test"]["classes"] == ["0", "1", "2", "3"]


def test_a_full_path_outside_the_folder_stays_full(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    choice, data = choose_columns(as_table(shop(), "rows"), [3], []), tmp_path / "a.csv"
    assert data.as_posix() in draft_config(choice, data, Path("deep/config.yaml"))
    assert "train: a.csv" in draft_config(choice, data, Path("config.yaml"))
    assert "train: ../a.csv" in draft_config(choice, Path("a.csv"), Path("deep/config.yaml"))


def test_refusals():
    table = as_table({"x": [*range(30), "oops"], "y": range(31), "none": [None] * 31}, "rows")
    with pytest.raises(DataError, match=r"'oops'.*--ignore"):
        choose_columns(table, [1], [])
    with pytest.raises(DataError, match="no column is left"):
        choose_columns(table, [1], [0])
    with pytest.raises(DataError, match="fewer than 2 rows"):
        choose_columns(table, [2], [])
    with pytest.raises(ConfigError, match="both"):
        choose_columns(table, [1], [1])


@pytest.mark.parametrize(
    ("file", "targets"),
    [
        ("tables/penguins.csv", [0]),
        ("tables/titanic.csv", [1]),
        ("tables/ENB2012_data.csv", [-2, -1]),
        ("tables/auto-mpg.data", [0]),
        ("arff/airline.arff", [0]),
        ("arff/soybean.arff", [-1]),
    ],
)
def test_public_tables_beat_the_baseline(public_data, tmp_path, file, targets):
    metrics = drafted_and_trained(public_data / file, tmp_path, targets).metrics["test"]
    assert metrics["rmse"] < 0.8 * metrics["baseline"]["rmse"]
