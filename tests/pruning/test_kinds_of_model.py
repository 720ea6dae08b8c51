"""Models with categories, gaps, several targets, promised trends, lags, convolutions, or an old format."""

import shutil
from pathlib import Path

import numpy as np
import pytest
import yaml

import nnrun
from nnrun.errors import ConfigError
from tests.pruning.teachers import prune, train
from tests.series.generated import driven


def mixed_rows(count, seed):
    """Its columns have the names that a student would give its own neurons and layers."""
    random = np.random.default_rng(seed)
    a1, first, noise = random.normal(size=(3, count))
    colour = random.choice(["red", "green", "blue"], count)
    shop = random.integers(60, size=count)
    has_gap = random.random(count) < 0.2
    return {
        "a1": np.where(has_gap, np.nan, a1),
        "first": first,
        "colour": colour,
        "shop": shop * 10.0,
        "y": np.exp(first + (colour == "red") + 0.1 * noise),
        "z": np.where(has_gap, 3, a1) + 2 * (shop % 2),
        "kind": np.array(["low", "middle", "high"])[np.digitize(first, [-0.5, 0.5])],
    }


def test_categories_gaps_logarithms_and_several_targets(tmp_path):
    data = {"targets": ["y", "z", "kind"], "log": ["y"], "categorical": ["shop"], "bins": 4, "validation": 0.2}
    small = prune(train(mixed_rows(1000, 0), tmp_path / "run", 5, {}, **data), tmp_path / "small", links=120)
    assert small.summary["pruning"]["judged_on"] == "validation"
    assert small.summary["pruning"]["links"] <= 120

    rows = mixed_rows(500, 1)
    y, z, kind = nnrun.load(small.directory).predict(rows).T
    assert np.std(np.log(y.astype(float) / rows["y"])) < 0.15
    assert np.std(z.astype(float) - rows["z"]) < 0.2
    assert np.mean(kind == rows["kind"]) > 0.95
    again = nnrun.train(small.directory / "config.yaml", overrides=["training.epochs=1"], jobs=1)
    assert again.model.inputs == small.model.inputs


@pytest.mark.parametrize("has_classes", [False, True])
def test_promised_trends_survive_rows_that_go_against_them(tmp_path, has_classes):
    random = np.random.default_rng(0)
    up, down, free, idle = random.uniform(-2, 2, (4, 600))
    y = up + 1.5 * np.sin(3 * up) - down * (1 + 2 * free) + free**2
    rows = {"up": np.where(random.random(600) < 0.1, np.nan, up), "down": down, "free": free, "idle": idle}
    rows["y"] = np.where(y > 1, "yes", "no") if has_classes else y
    monotonic = {"up": "increasing", "down": "decreasing", "idle": "increasing"}
    full = train(rows, tmp_path / "run", 1 + has_classes, monotonic=monotonic)

    for links in (150, 12):
        small = prune(full, tmp_path / f"small-{links}", links=links)
        promised = {name: trend for name, trend in monotonic.items() if name in small.model.inputs}
        assert yaml.safe_load((small.directory / "config.yaml").read_text())["data"]["monotonic"] == promised
        for name, trend in (("up", 1), ("down", -1)):
            sweep = {column: np.repeat(random.uniform(-5, 5, 200), 400) for column in ("up", "down", "free", "idle")}
            sweep[name] = np.tile(np.linspace(-5, 5, 400), 200)
            steps = trend * np.diff(small.model.outputs(sweep)[:, -1].reshape(200, 400))
            assert steps.min() > -1e-5  # rounding
            assert steps.max() > 1e-3
    assert "idle" not in promised
    assert nnrun.train(small.directory / "config.yaml", overrides=["training.epochs=1"], jobs=1).model.inputs


def test_a_series_loses_its_idle_lags_and_still_forecasts(tmp_path):
    lags = {"y": [1, 2, 3, 4], "u": [0, 1, 2, 3]}
    full = train(driven(1500), tmp_path / "run", time="t", lags=lags, ignore=["y[-4]"], test=0.2)
    small = prune(full, tmp_path / "small")
    config = small.directory / "config.yaml"
    assert yaml.safe_load(config.read_text())["data"]["lags"] == {"y": [1], "u": [1]}
    again = nnrun.train(config, overrides=["training.epochs=1"], jobs=1)
    assert sorted(again.model.inputs) == sorted(small.model.inputs) == ["u[-1]", "y[-1]"]
    assert "forecast" in small.metrics["test"]

    rows = driven(600, seed=1)
    is_known = np.arange(600) % 10 == 0  # the nine rows after each are forecast
    hidden = rows | {"y": np.where(is_known, rows["y"], np.nan)}
    model = nnrun.load(small.directory)
    assert np.std((model.predict(hidden) - rows["y"])[1:]) < 0.2  # the noise adds up to 0.17
    low, high = model.predict_interval(hidden, 0.9)
    assert 0.84 < np.mean(((low <= rows["y"]) & (rows["y"] <= high))[1:]) < 0.98
    with pytest.raises(ConfigError, match="only in its run directory"):
        prune(full.model, data=rows)


def test_a_series_may_lose_all_its_lags(tmp_path):
    rows = driven(400) | {"site": np.arange(400.0) % 2, "t": np.arange(400.0) // 2}
    rows["y"] = rows["u"] + 3 * rows["site"] + np.random.default_rng(1).normal(0, 0.1, 400)
    full = train(rows, tmp_path / "run", time="t", series="site", inputs=["u", "site"], lags={"y": [1, 2]})
    small = prune(full, tmp_path / "small", links=4)
    again = nnrun.train(small.directory / "config.yaml", overrides=["training.epochs=1"], jobs=1)
    assert again.model.encoder.inputs.input_names() == small.model.encoder.inputs.input_names()
    assert nnrun.load(small.directory).predict({"u": [1.0], "site": [1]}) == pytest.approx(4, abs=0.2)


def test_a_convolution_becomes_plain_groups(tmp_path):
    pixels = np.random.default_rng(0).random((300, 9))
    rows = {f"p{index}": values for index, values in enumerate(pixels.T)} | {"y": pixels[:, 4] - pixels[:, 0]}
    layers = [{"conv": {"filters": 2, "size": 2}, "transfer": "tanh"}, {"neurons": 1}]
    config = {"data": {"train": rows, "targets": ["y"], "shape": [3, 3], "test": 0.2}, "layers": layers}
    config["training"] = {"optimizer": "lm", "epochs": 30, "restarts": 1}
    small = prune(nnrun.train(config, tmp_path / "run", jobs=1, plots=False), links=2)
    assert small.model.inputs == ["p0", "p4"]
    assert small.metrics["test"]["r2"] > 0.99


def test_a_run_of_format_1(tmp_path):
    old = shutil.copytree(Path(__file__).parents[1] / "fixtures" / "v1", tmp_path / "v1")
    small = prune(old / "finished", tmp_path / "small", links=30)
    assert small.summary["pruning"]["judged_on"] == "validation"
    assert nnrun.load(small.directory).predict(old / "rows.csv").shape == (24, 2)
