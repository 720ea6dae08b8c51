"""`predict` feeds its own answers back, and reads nothing from the future."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import nnrun
from nnrun.errors import ConfigError, DataError
from tests.data.tables import read_csv
from tests.series.generated import driven, fit, write

ROWS = driven(400)


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    out = tmp_path_factory.mktemp("driven") / "run"
    return fit(ROWS, out=out, time="t", lags={"y": [1, 3], "u": [0, 1]}, validation=0.3, members=2)


@pytest.fixture(scope="module")
def shops(tmp_path_factory):
    """Two interleaved daily series, newest first, and a run on them."""
    days = np.repeat(np.datetime64("2024-04-29") - np.arange(120), 2)
    level = np.tile([10, 30], 120) + np.random.default_rng(0).normal(size=240)
    rows = {"date": days, "shop": np.tile(["north", "south"], 120), "y": level.round(2)}
    out = tmp_path_factory.mktemp("shops") / "run"
    return rows, fit(rows, out=out, time="date", series="shop", lags={"y": [1, 2], "date": [0]}, validation=0.3)


def blanked(rows, where, name="y"):
    values = rows[name].copy()
    values[where] = None if values.dtype == object else np.nan
    return rows | {name: values}


def by_hand(model, rows, first):
    """Writes each answer into the table, and predicts again."""
    rows = blanked(rows, slice(first, None))
    for row in range(first, len(rows["y"])):
        rows["y"][row] = model.predict({name: values[: row + 1] for name, values in rows.items()})[row]
    return rows["y"][first:]


def test_a_free_run_is_the_same_as_feeding_each_answer_back(run):
    model = nnrun.load(run.directory)
    forecasts = model.predict(blanked(ROWS, slice(370, None)))
    assert np.isnan(forecasts).nonzero()[0].tolist() == [0, 1, 2]
    assert np.allclose(forecasts[370:], by_hand(model, ROWS, 370), atol=1e-9)


def test_logarithms_are_undone_before_the_members_are_averaged():
    rows = ROWS | {"y": np.exp(ROWS["y"])}
    model = fit(rows, lags={"y": [1, 2]}, log="y", ignore="t", members=2).model
    assert np.allclose(model.predict(blanked(rows, slice(390, None)))[390:], by_hand(model, rows, 390))


@pytest.mark.parametrize("classes", [np.array(["dry", "wet", "fog"], object), np.array([0.0, 1.0, 1.0])])
def test_a_class_is_fed_back(classes):
    rows = {"y": np.tile(classes, 40)}
    model = fit(rows, lags={"y": [1, 2]}, neurons=None).model
    assert model.predict(rows, steps=6).tolist() == [None, None, *np.tile(classes, 42)[2:]]


@settings(max_examples=40, deadline=None)
@given(st.integers(3, 58), st.sets(st.integers(0, 59), max_size=25), st.integers(0, 1000))
def test_no_value_after_a_time_changes_the_forecasts_up_to_it(run, time, gaps, seed):
    random = np.random.default_rng(seed)
    rows = blanked({name: values[:60] for name, values in ROWS.items()}, sorted(gaps))
    changed = {name: values.copy() for name, values in rows.items()}
    changed["y"][time:] = np.where(random.random(60 - time) < 0.3, np.nan, random.normal(size=60 - time))
    changed["u"][time + 1 :] = random.normal(size=59 - time)
    changed["t"][time + 1 :] += random.integers(3)
    order = random.permutation(60)
    shuffled = {name: values[order] for name, values in changed.items()}
    for predict in (run.model.predict, lambda table: run.model.predict_interval(table)[1]):
        np.testing.assert_allclose(predict(shuffled)[np.argsort(order)][: time + 1], predict(rows)[: time + 1], 1e-12)


def test_an_unstable_model_stays_finite():
    rows = {"y": 1.05 ** np.arange(100)}
    for keys in ({}, {"log": "y"}):
        forecasts = fit(rows, lags={"y": [1]}, neurons=None, **keys).model.predict(rows, steps=20_000)
        assert forecasts[100] == pytest.approx(1.05**100, rel=0.01)
        assert np.isfinite(forecasts[1:]).all()


def test_steps_go_on_from_the_end_of_each_series(shops, cli, tmp_path):
    rows, run = shops
    text = write(tmp_path / "rows.csv", rows).read_text()
    result = cli("predict", run.directory, "--steps", 2, "--interval", 0.8, stdin=text)
    columns = read_csv(result.stdout)
    assert list(columns["date"][-4:]) == ["2024-04-30", "2024-05-01"] * 2
    assert list(columns["shop"][-4:]) == ["north", "north", "south", "south"]
    assert list(columns["y_pred"][236:240]) == [""] * 4
    assert "No prediction for 4 rows" in result.stderr
    forecasts = np.array(columns["y_pred"][-4:], float)
    assert np.allclose(forecasts, run.model.predict(rows, steps=2)[-4:])
    assert np.allclose(forecasts, [10, 10, 30, 30], atol=3)


def test_steps_name_the_inputs_that_they_lack(run):
    with pytest.raises(ConfigError, match="needs the values of 'u'"):
        run.model.predict(ROWS, steps=1)


def test_a_free_run_says_what_start_it_needs(run):
    with pytest.raises(DataError, match=r"no column 'y'.* first 3 rows"):
        run.model.predict({"t": ROWS["t"], "u": ROWS["u"]})


def test_a_table_for_other_commands_has_the_rows_with_a_past(run):
    table = run.model.table(ROWS)
    assert table.lines.tolist() == list(range(4, 401))
    assert np.allclose(run.model.predict(table), run.model.predict(ROWS)[3:])
