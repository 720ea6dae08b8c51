"""Prediction and scoring work in pieces, which bound their memory and do not change their results."""

import tracemalloc
from pathlib import Path

import numpy as np
import pytest

import nnrun
from nnrun import arrays
from nnrun.analysis.evaluation import evaluate
from nnrun.cli.predict import predict
from tests.data.tables import fit, shop, write_csv
from tests.series import generated

CLASSES = 200
ROWS = 10_000


def printed(capsys, model, data, **options):
    predict(model, data, **options)
    return capsys.readouterr()


def test_pieces_change_nothing(tmp_path, monkeypatch, capsys):
    rows = shop()
    run = fit(rows, ["grade", "price"], validation=0.3, training={"restarts": 2, "keep": 2}, out=tmp_path / "run")
    rows["grade"] = [*rows["grade"][:-1], "unheard-of"]
    data = Path(write_csv(tmp_path / "rows.csv", rows))

    def results():
        return [
            [printed(capsys, run.directory, data, keep=keep, interval=0.5) for keep in (["town"], ["grade"])],
            run.model.predict(data).tolist(),
            np.array(run.model.predict_interval(data, 0.5)).tolist(),
            evaluate(run.model, data, None, run.directory),
        ]

    whole = results()
    monkeypatch.setattr(arrays, "PIECE_CELLS", 56)
    assert len(run.model.pieces(len(rows["grade"]))) > 5
    assert results() == whole
    assert "unheard-of" in whole[0][0].out


@pytest.mark.parametrize("interval", [None, 0.5])
def test_pieces_change_no_forecast(tmp_path, monkeypatch, capsys, interval):
    rows = generated.driven(200)
    run = generated.fit(rows, tmp_path / "run", time="t", lags={"y": ["1-9"]}, ignore=["u"], validation=0.3)
    data = generated.write(tmp_path / "rows.csv", rows)
    whole = printed(capsys, run.directory, data, steps=20, interval=interval)
    monkeypatch.setattr(arrays, "PIECE_CELLS", 7)
    assert printed(capsys, run.directory, data, steps=20, interval=interval) == whole


@pytest.fixture(scope="module")
def many_classes(tmp_path_factory):
    folder = tmp_path_factory.mktemp("classes")
    rows = {"x": np.random.default_rng(0).normal(size=ROWS), "y": [f"k{row % CLASSES}" for row in range(ROWS)]}
    config = {
        "data": {"train": {name: cells[: 3 * CLASSES] for name, cells in rows.items()}, "targets": ["y"]},
        "layers": [{"neurons": CLASSES, "transfer": "softmax"}],
        "training": {"optimizer": "adam", "epochs": 1, "l2": 0, "restarts": 2, "keep": 2},
    }
    return nnrun.train(config, folder / "run", jobs=1, plots=False), Path(write_csv(folder / "rows.csv", rows))


@pytest.mark.parametrize(
    "call",
    [
        lambda run, data: predict(run.directory, data, out=data.with_name("out.csv")),
        lambda run, data: evaluate(run.model, data, None, run.directory),
        lambda run, data: run.model.predict(data),
        lambda run, data: run.model.predict(np.zeros((ROWS, 1))),
    ],
    ids=["command", "evaluate", "file", "array"],
)
def test_the_outputs_of_all_rows_are_never_held(many_classes, monkeypatch, call):
    monkeypatch.setattr(arrays, "PIECE_CELLS", 100_000)
    tracemalloc.start()
    try:
        call(*many_classes)
        _, peak = tracemalloc.get_traced_memory()
    finally:
        tracemalloc.stop()
    assert peak < ROWS * CLASSES * 8 / 2


def test_an_infinite_value_in_a_later_piece_is_placed(many_classes, monkeypatch):
    monkeypatch.setattr(arrays, "PIECE_CELLS", 1000)
    with pytest.raises(nnrun.DataError, match="Row 10, column 'x'"):
        many_classes[0].model.predict(np.array([[0.0]] * 9 + [[np.inf]]))
