"""Scores and intervals by horizon, and the choice between the networks and the linear model."""

import numpy as np
import pytest

import nnrun
from nnrun.report.page.outcome import how_it_went
from nnrun.scaffold.default_layers import SYSTEM_TRAINING, default_layers, system_layers
from tests.docs.pages import ROOT
from tests.series.generated import autoregressive, driven, fit


def by_steps(run):
    return {entry["steps"]: entry for entry in run.metrics["test"]["forecast"]["horizons"]}


def rmse(errors):
    return np.sqrt(np.mean(np.square(errors)))


def test_the_scores_are_those_of_runs_by_hand():
    count = 301
    y = autoregressive(count, 0.7) + np.tile([0, 0, 0, 0, 0, 3, 3], 43)
    rows = {"date": np.datetime64("2024-01-01") + np.arange(count), "y": y}
    run = fit(rows, time="date", lags={"y": [1]}, test=0.2)
    slope, intercept = np.polyfit(y[:240], y[1:241], 1)
    for steps in (1, 7, 24):
        ends = np.arange(240 + steps, count)
        forecasts = [run.model.predict({k: v[: end - steps + 1] for k, v in rows.items()}, steps=steps) for end in ends]
        linear = y[ends - steps] * slope**steps + intercept * (1 - slope**steps) / (1 - slope)
        entry = by_steps(run)[steps]
        assert entry["rows"] == len(ends)
        assert entry["rmse"] == pytest.approx(rmse([values[-1] for values in forecasts] - y[ends]))
        assert entry["last_value"] == pytest.approx(rmse(y[ends - steps] - y[ends]))
        assert entry["last_season"] == pytest.approx(rmse(y[ends - {1: 7, 7: 7, 24: 28}[steps]] - y[ends]))
        assert entry["linear"] == pytest.approx(rmse(linear - y[ends]), rel=0.01)


def test_the_test_rows_change_neither_the_model_nor_its_intervals():
    rows = driven(301)
    changed = {name: np.where((rows["t"] > 240) & (name != "t"), 3 * v + 1, v) for name, v in rows.items()}
    keys = {"time": "t", "lags": {"y": [1], "u": [1]}, "test": 0.2, "training": {"folds": 2}}
    future = rows | {"y": np.where(rows["t"] < 270, rows["y"], np.nan)}
    np.testing.assert_array_equal(*(fit(data, **keys).model.predict_interval(future) for data in (rows, changed)))


def test_intervals_widen_as_the_true_errors_do_in_each_series():
    count, memory, noises = 2000, 0.9, np.array([1, 10])
    y = np.concatenate([noise * autoregressive(count, memory, seed) for seed, noise in enumerate(noises)])
    rows = {"site": np.repeat(["calm", "rough"], count), "y": y}
    model = fit(rows, neurons=None, series="site", lags={"y": [1], "site": [0]}, training={"folds": 3}).model
    low, high = model.predict_interval(rows, 0.9, steps=30)
    margins = (high - low)[-60:].reshape(2, 30) / 2
    true_margins = 1.645 * np.outer(noises, np.sqrt(np.cumsum(memory ** (2 * np.arange(30)))))
    assert (np.diff(margins) > -1e-9).all()
    np.testing.assert_allclose(margins, true_margins, rtol=0.3)


def train_by_default(y):
    config = {"data": {"train": {"y": y}, "targets": ["y"], "lags": {"y": "1-2"}, "test": 0.2}}
    return nnrun.train(config | {"layers": default_layers(1)}, jobs=1)


def test_a_trend_goes_on_past_the_range_of_training():
    y = np.random.default_rng(0).normal(1, 1, 300).cumsum()
    run = train_by_default(y)
    assert len(run.model.members) == 1
    for entry in by_steps(run).values():
        assert entry["rmse"] == pytest.approx(entry["linear"], rel=1e-3)
    rise = run.model.predict({"y": y}, steps=50)[-1] - y[-1]
    assert rise == pytest.approx(50, abs=25)  # out there, the fitted drift has a standard error near 0.2


def test_with_a_trend_a_long_forecast_follows_the_slope():
    days = np.arange(800)
    rows = {"date": np.datetime64("2022-01-01") + days, "y": days / 100 + autoregressive(800, 0.5)}
    model = fit(rows, neurons=None, time="date", lags={"y": [1]}, trend=True).model
    assert model.predict(rows, steps=200)[-100:].mean() == pytest.approx(9.5, abs=0.7)


def test_a_bent_law_keeps_its_networks():
    y = np.random.default_rng(0).normal(0, 0.1, 300)
    for step in range(1, len(y)):
        y[step] += np.cos(2.5 * y[step - 1])
    entry = by_steps(train_by_default(y))[1]
    assert entry["rmse"] < entry["linear"] / 2


def test_after_init_the_plant_runs_freely_with_a_tenth_of_the_linear_error(cli, tmp_path):
    cli("init", ROOT / "datasets" / "plant.csv", "--out", tmp_path / "plant.yaml")
    entry = by_steps(nnrun.train(tmp_path / "plant.yaml", overrides=["training.epochs=50", "data.test=0.25"], jobs=1))[
        500
    ]
    assert entry["rmse"] < entry["linear"] / 10


def test_a_linear_system_gets_the_linear_model_under_lm_too():
    u = np.random.default_rng(1).normal(size=400)
    data = {"train": {"u": u, "y": autoregressive(400, 0.8) + u}, "targets": ["y"], "lags": {"y": [1], "u": [0, 1]}}
    run = nnrun.train({"data": data, "layers": system_layers(400, 3, 1), "training": SYSTEM_TRAINING}, jobs=1)
    assert run.chose_linear_model
    assert "better than the linear model" in how_it_went(run)


def test_other_lags_are_compared_on_the_rows_that_all_have():
    rows = {name: values[::-1] for name, values in driven(200).items()}
    data = {"train": rows, "targets": ["y"], "time": "t"}
    configs = [
        {"name": name, "data": data | keys, "layers": [{"neurons": 1}]}
        for name, keys in {
            "none": {},
            "short": {"lags": {"y": [1], "u": [1]}},
            "long": {"lags": {"y": [1, 20]}},
        }.items()
    ]
    entries = nnrun.compare(configs, folds=2, jobs=1)
    assert [entry["name"] for entry in entries] == ["short", "long", "none"]
    assert len({sum(fold["rows"] for fold in entry["folds"]) for entry in entries}) == 1
