"""`init` proposes lags for a series, and for nothing else."""

import numpy as np
import pytest
import yaml

import nnrun
from nnrun.data.reading import as_table
from nnrun.scaffold.column_choice import choose_columns
from tests.series.generated import autoregressive, driven, write

COUNT = 600
STEPS = np.arange(COUNT)
DAYS = np.datetime64("2021-01-01") + STEPS
X, NOISE = np.random.default_rng(0).normal(size=(2, COUNT))
MEMORY = autoregressive(COUNT, 0.9, seed=1)


def choose(columns):
    table = as_table(columns, "rows")
    return choose_columns(table, [table.names.index("y")], [])


def lags(choice):
    return {choice.table.names[column]: steps for column, steps in choice.series.by_column.items()}


def test_it_finds_a_delay_and_a_season():
    y = 2 * np.roll(X, 9) + NOISE
    for step in range(17, COUNT):
        y[step] += 0.7 * y[step - 17]
    found = lags(choose({"time": STEPS, "u": X, "y": y}))
    assert {1, 17} <= set(found["y"])
    assert 9 in found["u"]
    assert len(found["y"]) + len(found["u"]) <= 8


def test_the_test_rows_do_not_choose_the_lags():
    rows = {"date": DAYS, "u": X, "y": MEMORY}
    changed = rows | {"y": np.where(STEPS < 0.8 * COUNT, MEMORY, 5 * np.roll(X, 11))}
    assert lags(choose(changed)) == lags(choose(rows))
    to_forecast = {"date": DAYS + np.timedelta64(COUNT, "D"), "u": NOISE, "y": np.full(COUNT, np.nan)}
    assert lags(choose({name: np.append(changed[name], to_forecast[name]) for name in rows})) == lags(choose(rows))


BATCHES = np.repeat(X[:30], 20)
TABLES = {
    "a date": {"date": DAYS, "x": X, "y": X + NOISE},
    "an input that drifts": {"date": DAYS, "x": MEMORY, "y": MEMORY**2 + NOISE},
    "several rows a day": {"date": np.sort(np.random.default_rng(0).choice(DAYS, COUNT)), "x": X, "y": MEMORY},
    "a swept setting": {"t": 20 + STEPS / 2, "x": X, "y": np.sqrt(STEPS) + X + NOISE / 10},
    "a sorted input": {"x": np.sort(X), "y": np.sin(3 * np.sort(X))},
    "batches": {"x": X, "dose": BATCHES, "y": 9 * np.sin(5 * BATCHES) + X + NOISE},
}


@pytest.mark.parametrize("name", TABLES)
def test_an_ordinary_table_gets_no_lags(name):
    assert choose(TABLES[name]).series is None


def test_a_log_needs_no_time_column():
    rows = driven(COUNT)
    choice = choose({"sample": STEPS, "u": rows["u"], "y": rows["y"]})
    assert choice.series.lags.time is None
    assert 1 in lags(choice)["u"]


def test_it_finds_the_column_of_the_series_and_names_a_fault():
    rows = {"date": np.tile(DAYS[:150], 4), "item": np.repeat(list("abcd"), 150), "y": MEMORY}
    assert choose(rows).series.lags.series == "item"
    repeated = {name: np.append(values, values[7]) for name, values in rows.items()}
    assert "2021-01-08 is on row 8 too" in choose(repeated).warnings[0]
    two_keys = rows | {"item": np.repeat(list("abab"), 150), "shop": np.repeat(list("nnss"), 150)}
    assert "each item and shop is a series" in choose(two_keys).warnings[0]


def test_only_growth_by_factors_takes_a_logarithm():
    assert choose({"date": DAYS, "y": np.exp(STEPS / 300 + MEMORY / 50)}).series.logs == [1]
    assert choose({"date": DAYS, "y": 50 + STEPS / 3 + MEMORY}).series.logs == []
    assert choose({"date": DAYS, "y": np.exp(autoregressive(COUNT, 0.5) / 3)}).series.logs == []


def test_a_trend_is_proposed_for_a_slope_and_seldom_for_a_random_walk():
    assert choose({"date": DAYS, "y": autoregressive(COUNT, 0.5) + STEPS / 100}).series.has_trend
    walks = np.random.default_rng(0).normal(0.1, 1, (20, COUNT)).cumsum(axis=1)
    assert sum(choose({"date": DAYS, "y": walk}).series.has_trend for walk in walks) <= 1


def test_it_says_what_a_forecast_needs_and_the_remedies_work(cli, tmp_path):
    data = write(tmp_path / "log.csv", {"date": DAYS, "wind": X, "y": MEMORY + X})
    configs = [tmp_path / f"{name}.yaml" for name in "abc"]
    message = cli("init", data, "--out", configs[0]).stderr
    assert "A forecast needs wind" in message
    assert "--ignore wind" in message
    assert "A forecast needs" not in cli("init", data, "--out", configs[1], "--ignore", "wind").stderr
    model = nnrun.train(configs[1], overrides=["training.epochs=1", "training.restarts=1"], jobs=1).model
    assert np.isfinite(model.predict(data, steps=5)[-5:]).all()
    cli("init", data, "--out", configs[2], "--no-lags")
    assert "lags" not in yaml.safe_load(configs[2].read_text())["data"]


@pytest.mark.parametrize("series", [1, 20])
def test_a_random_part_of_a_series_is_an_ordinary_table(series):
    rows = {"year": 1400 + STEPS % (COUNT // series), "site": STEPS // (COUNT // series), "y": MEMORY}
    shuffled = np.random.default_rng(0).permutation(COUNT)

    def has_lags(kept):
        return choose({name: values[kept] for name, values in rows.items()}).series is not None

    assert has_lags(shuffled)
    assert has_lags(np.sort(shuffled[:540]))
    assert not has_lags(shuffled[:540])
