import io
import sys

import pytest

from nnrun.cli.init import init
from nnrun.errors import ConfigError, OutputError
from tests.data.tables import QUICK, read_csv, shop, write_csv


@pytest.fixture
def data(tmp_path):
    write_csv(tmp_path / "shop.csv", shop())
    return tmp_path / "shop.csv"


def test_from_a_file_to_predictions(cli, data):
    assert "the guess is 'grade'" in cli("init", "shop.csv").stderr
    cli("train", "config.yaml", "--no-plots", *(f"--set=training.{key}={value}" for key, value in QUICK.items()))
    correct = read_csv(cli("predict", "runs/shop-1", data).stdout)["correct"]
    assert correct.count("1") > 100


@pytest.mark.parametrize("target", [["price", "GRADE"], ["price,grade"], ["4-5"], ["4", "5"]])
def test_ways_to_name_targets(data, tmp_path, target):
    init(data, target, ["age"], tmp_path / "a.yaml")
    text = (tmp_path / "a.yaml").read_text()
    assert all(
        part in text for part in ("targets: [price, grade]", "- age  # as asked", "{neurons: 4, from: [hidden, input]}")
    )


def test_it_asks_at_a_terminal_until_it_is_answered(data, tmp_path, monkeypatch, capsys):
    typed = io.StringIO("prize\nprice\n")
    typed.isatty = lambda: True
    monkeypatch.setattr(sys, "stdin", typed)
    init(data, out=tmp_path / "a.yaml")
    assert "Did you mean 'price'" in capsys.readouterr().err
    assert "targets: [price]" in (tmp_path / "a.yaml").read_text()


def test_refusals(data, tmp_path):
    with pytest.raises(ConfigError, match="--target: column 9 is past the end"):
        init(data, ["9"], out=tmp_path / "a.yaml")
    with pytest.raises(OutputError, match="already exists"):
        init(data, out=data)
