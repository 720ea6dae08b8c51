"""Lagged columns are gathered by time: never across a hole, and never from another series."""

import numpy as np
import pytest

from nnrun.config.loading import read_config
from nnrun.data import cells
from nnrun.data.dataset import load_dataset
from nnrun.data.reading import as_table
from nnrun.data.series.time_axis import fit_time_axis
from nnrun.data.series.time_columns import with_times
from nnrun.errors import ConfigError, DataError


def load(columns, **data):
    keys = {"train": {name: np.array(values) for name, values in columns.items()}, "targets": ["y"], "lags": {"y": [1]}}
    config = read_config({"data": keys | data, "layers": [{"neurons": 1}]})
    dataset = load_dataset(config.settings, config.mistakes)
    config.mistakes.raise_any()
    return dataset


def column(dataset, name):
    table = dataset.rows.features
    return table.cells[:, table.names.index(name)].tolist()


def input_names(dataset):
    return [dataset.rows.features.names[index] for index in dataset.roles.inputs]


def dates(first, count, unit="D"):
    return np.datetime64(first, unit) + np.arange(count)


def test_rows_are_put_in_order_and_a_lag_stops_at_a_hole():
    dataset = load({"t": [9, 8, 7, 4, 3, 2, 1], "y": [90, 80, 70, 40, 30, 20, 10]}, time="t", lags={"y": "1-2"})
    assert column(dataset, "y") == [30, 40, 90]
    assert column(dataset, "y[-1]") == [20, 30, 80]
    assert column(dataset, "y[-2]") == [10, 20, 70]
    assert dataset.rows.numbers.tolist() == [5, 4, 1]


@pytest.mark.parametrize("time", [{"time": "t"}, {}])
def test_interleaved_series_stay_apart_and_their_latest_rows_are_held_out(time):
    times = np.repeat(np.arange(11), 2)
    dataset = load({"t": times, "shop": ["a", "b"] * 11, "y": times + [0, 100] * 11}, series="shop", test=0.2, **time)
    assert np.subtract(column(dataset, "y"), column(dataset, "y[-1]")).tolist() == [1] * 20
    assert sorted(dataset.splits()["test"].features.cells[:, 2]) == [9, 10, 109, 110]


def test_a_listed_column_brings_only_its_lags_and_the_time_is_no_input():
    columns = {name: np.arange(9.0) for name in ("t", "u", "v", "w", "y")}
    lags = {"y": [1, 2], "u": [0, 2], "v": [1]}
    assert input_names(load(columns, time="t", lags=lags)) == ["u", "u[-2]", "v[-1]", "w", "y[-1]", "y[-2]"]
    assert input_names(load(columns, lags=lags, inputs=["y[-2]", "t"], ignore=["u[-2]"])) == [
        *("y[-2]", "t", "y[-1]", "u", "v[-1]")
    ]


JITTER = np.random.default_rng(0).integers(-9, 10, 40)
WEEKDAYS = np.busday_offset("2024-01-01", np.arange(40))
LOCAL_MIDNIGHTS = [f"{day} 00:00+0{1 + (day > np.datetime64('2024-03-31'))}:00" for day in dates("2024-03-10", 40)]
HOURS = np.arange(40) + 8
CLOCKS = {
    "jitter": ({"t": dates("2024-01-01", 1, "s") + 60 * np.arange(40) + JITTER}, "1 minute", None),
    "weekdays": ({"t": WEEKDAYS}, "1 weekday", ["2024-02-26"]),
    "daylight saving": ({"t": LOCAL_MIDNIGHTS}, "1 day", ["2024-04-18T22:00"]),
    "months": ({"t": dates("2020-01", 40, "M").astype("datetime64[D]")}, "1 month", ["2023-05-01"]),
    "month ends": (
        {"t": dates("2020-01", 40, "M").astype("datetime64[D]") - np.timedelta64(1, "D")},
        "1 month",
        ["2023-04-30"],
    ),
    "four weeks": ({"t": dates("2020-01-01", 1) + 28 * np.arange(40)}, "28 days", ["2023-01-25"]),
    "years": ({"t": dates("1980", 40, "Y").astype("datetime64[D]")}, "12 months", ["2020-01-01"]),
    "fractions": ({"t": np.arange(40) / 10}, "0.1", [4]),
    "digits": ({"t": [int(str(day).replace("-", "")) for day in dates("2024-01-21", 40)]}, "1 day", [20240301]),
    "quarters": ({"year": 2000 + np.arange(40) // 4, "quarter": np.arange(40) % 4 + 1}, "3 months", [2010, 1]),
    "named quarters": ({"t": [f"{2000 + n // 4}-Q{n % 4 + 1}" for n in range(40)]}, "3 months", ["2010Q1"]),
    "named months": (
        {"t": [f"{month:%b %Y}" for month in dates("2020-01", 40, "M").tolist()]},
        "1 month",
        ["May 2023"],
    ),
    "hours": ({"yr": [2023] * 40, "m": [12] * 40, "d": 30 + HOURS // 24, "h": HOURS % 24}, "1 hour", [2024, 1, 1, 0]),
    "clock": (
        {"date": dates("2024-01-01", 1) + HOURS // 24, "at": [f"{hour % 24:02}:00" for hour in HOURS]},
        "1 hour",
        ["2024-01-03", "00:00"],
    ),
}


@pytest.mark.parametrize("name", CLOCKS)
def test_each_kind_of_time_has_no_holes_and_goes_on(name):
    columns, step, following = CLOCKS[name]
    dataset = load(columns | {"y": np.arange(40.0)}, time=list(columns))
    assert column(dataset, "y[-1]") == list(range(39))
    table = as_table({name: np.array(values) for name, values in columns.items()}, "rows")
    indexes = list(range(len(columns)))
    axis = fit_time_axis(table, indexes, np.zeros(40))
    assert axis.describe_step() == step
    if following:
        later = with_times(table, indexes, axis.units, axis.after(axis.times(table), np.ones(40)))
        assert [cells.as_typed(later, index).tolist()[-1] for index in indexes] == following


def test_many_gaps_in_the_target_are_bridged_from_the_past_alone():
    values = np.arange(400) + 0.5
    values[np.random.default_rng(0).random(400) < 0.2] = np.nan
    dataset = load({"y": values}, lags={"y": "1-8"})
    assert len(dataset.rows) > 230
    assert np.allclose(np.subtract(column(dataset, "y"), column(dataset, "y[-8]")), 8)
    assert not np.isnan(values[dataset.rows.numbers - 2]).any()


@pytest.mark.parametrize(
    ("times", "message"),
    [
        (["2024-01-01", "2024-01-02", "2024-01-02"], "row 3, column 't': the time 2024-01-02 is on row 2 too"),
        ([1, np.nan, 3], "row 2, column 't': this row has no time"),
        (np.random.default_rng(0).exponential(size=200).cumsum(), "no regular step"),
        ([0, 1e-320, 1, np.pi, 1e308], "no regular step"),
        ([1], "no row has the 1 step of past"),
    ],
)
def test_bad_times_are_named(times, message):
    with pytest.raises(DataError, match=message):
        load({"t": times, "y": np.arange(len(times)) + 2.0}, time="t")


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"lags": {"y": [0, 1]}}, "give the answer away"),
        ({"lags": {"y": ["3-1"]}}, "does not fit here"),
        ({"lags": {"z": [1]}}, "nothing named 'z'"),
        ({"lags": {"u": [0]}}, "no earlier value"),
        ({"lags": {"u": [1]}, "ignore": "u"}, "in `lags` too"),
        ({"split": "random"}, "the future"),
        ({"trend": True}, "needs a `time`"),
        ({"time": "y"}, "is the time"),
        ({"targets": ["y[-1]"]}, "a lag cannot be a target"),
    ],
)
def test_mistakes_in_the_config(keys, message):
    with pytest.raises(ConfigError, match=message):
        load({"u": np.arange(9.0), "y": np.arange(9.0)}, **keys)


def test_a_time_too_far_off_to_count_the_steps_is_a_hole():
    dataset = load({"t": [*np.arange(20) / 10, 1e308], "y": np.arange(21.0)}, time="t")
    assert column(dataset, "y[-1]") == list(range(19))
