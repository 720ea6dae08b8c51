"""Gaps, dates, logarithms and large categories reach the network, and all of it survives saving and exporting."""

import logging
import subprocess
import sys

import numpy as np
import pytest

import nnrun
from nnrun.data.date_cycles import visible_cycles
from tests.support.rich_table import rich_config, rich_rows

HIDDEN = [{"neurons": 16, "transfer": "tanh"}, {"neurons": 1}]


def fit(columns, layers=HIDDEN, training=None, **data):
    data = {"train": columns, "targets": "y", "test": 0.2} | data
    return nnrun.train({"data": data, "layers": layers, "training": training or {}})


@pytest.mark.parametrize("layers", [HIDDEN, [{}]])
def test_a_category_of_hundreds_of_values_is_learnt(layers):
    random = np.random.default_rng(0)
    store, x = random.integers(250, size=3000), random.normal(size=3000)
    run = fit({"store": [f"s{each}" for each in store], "x": x, "y": x + random.normal(0, 2, 250)[store]}, layers)
    assert run.metrics["test"]["r2"] > 0.95
    assert run.model.topology.inputs == 2


def test_an_id_is_left_out_but_a_category_with_many_rare_values_is_not():
    random = np.random.default_rng(0)
    town = np.where(random.random(600) < 0.4, random.integers(5, size=600), np.arange(600) + 5)
    columns = {"id": [f"r{row}" for row in range(600)], "town": [f"t{each}" for each in town], "y": town * 1.0}
    assert fit(columns, training={"epochs": 1}).model.inputs == ["town"]


@pytest.mark.skipif(sys.platform != "linux", reason="it reads the peak memory as Linux gives it")
def test_memory_does_not_grow_with_rows_times_categories():
    script = """
import numpy as np, nnrun, resource
code = np.arange(60_000) % 12_000
data = {"train": {"code": code, "y": code % 7 * 1.0}, "targets": "y", "categorical": "code"}
layers = [{"neurons": 16, "transfer": "relu"}, {}]
nnrun.train({"data": data, "layers": layers, "training": {"epochs": 1, "batch": 256}})
print(resource.getrusage(resource.RUSAGE_SELF).ru_maxrss)
"""
    kilobytes = int(subprocess.run([sys.executable, "-c", script], capture_output=True, check=True).stdout)
    assert kilobytes < 1_000_000  # one-hot codes alone would take 2.9 GB


@pytest.mark.parametrize("present", [lambda rows: np.full(rows, 0.1), lambda rows: np.linspace(-1, 1, rows)])
def test_a_gap_carries_signal(present):
    random = np.random.default_rng(0)
    is_gap, x = random.random(600) < 0.4, random.normal(size=600)
    run = fit({"mark": np.where(is_gap, np.nan, present(600)), "x": x, "y": x - 4 * is_gap}, [{}])
    assert run.metrics["test"]["r2"] > 0.999
    assert run.model.encoder.inputs.input_names() == ["mark", "mark (missing)", "x"]


def test_explicit_weights_keep_one_input_per_column():
    x = np.where(np.arange(50) % 5, np.arange(50.0), np.nan)
    run = fit({"a": x, "b": x[::-1], "y": np.arange(50.0)}, [{"neurons": 1, "weights": [[1, 2]]}])
    assert run.model.topology.inputs == 2


def skewed(rows, seed):
    a, b, noise = np.random.default_rng(seed).normal(size=(3, rows))
    return {"a": a, "b": b, "y": np.exp(a - 1.3 * b + 0.3 * noise)}


@pytest.mark.parametrize("layers", [HIDDEN, [{}]])
def test_a_skewed_positive_target_is_never_predicted_negative(layers):
    assert fit(skewed(500, 0), layers).model.predict(skewed(2000, 1)).min() > 0


def test_logarithms_make_a_power_law_a_line_and_metrics_keep_the_units():
    size = np.geomspace(1, 1e4, 100)
    run = fit({"size": size, "y": 3 * size**1.5}, [{}], {"optimizer": "lm"}, log=["size", "y"])
    np.testing.assert_allclose(run.model.predict([[1e-2], [1e6]]), [3e-3, 3e9], rtol=1e-5)
    test = run.scored["test"]
    assert run.metrics["test"]["baseline"]["mae"] > 1000
    assert test.truth.max() > 1e5
    with pytest.raises(nnrun.DataError, match=r"row 2, column 'size': 0 has no logarithm"):
        run.model.predict(np.array([[1.0], [0.0]]))


def test_a_logarithm_of_text_or_of_a_negative_number_is_refused():
    columns = {"kind": ["a", "b"] * 10, "x": np.arange(20.0) - 3, "y": np.arange(20.0) + 1}
    with pytest.raises(nnrun.ConfigError, match="'kind' does not hold numbers"):
        fit(columns, log="kind")
    with pytest.raises(nnrun.DataError, match="row 1, column 'x': -3 has no logarithm"):
        fit(columns, log="x", test="none")


def test_seasons_weekdays_and_hours_are_seen_and_carry_on_past_the_training_rows():
    times = np.datetime64("2019-01-01T00") + np.sort(np.random.default_rng(0).integers(4 * 365 * 24, size=3000))
    days = times.astype("M8[D]")
    hour, day_of_year = (times - days).astype(float), (days - days.astype("M8[Y]")).astype(float)
    y = np.cos(2 * np.pi * day_of_year / 365) + ~np.is_busday(days) + np.exp(-(((hour - 14) / 4) ** 2))
    assert fit({"time": times, "y": y}, [{}], split="ordered").metrics["test"]["r2"] > 0.95


@pytest.mark.parametrize(
    ("first", "last", "step", "cycles"),
    [
        ("2001-01", "2009-01", 1, ["season"]), ("1950", "2020", 1, []), ("2020-01-06", "2023-01-01", 7, ["season"]),
        ("2020-03-01", "2020-05-01", 1, ["weekday"]), ("2020-03-01T00", "2020-03-09T00", 1, ["hour"]),
    ],
)  # fmt: skip
def test_only_cycles_that_the_dates_can_show_are_coded(first, last, step, cycles):
    dates = np.arange(np.datetime64(first), np.datetime64(last), step)
    assert visible_cycles(dates.astype("M8[s]").astype(float)) == cycles


def test_a_class_of_one_row_keeps_its_neuron_when_it_is_held_out():
    labels = ["ant", "bee"] * 20 + ["wasp"]
    run = fit({"x": np.arange(41) % 2 + 0.0, "y": labels}, [{"neurons": 3}], split="ordered")
    assert run.metrics["test"]["misclassified"] == 1
    assert "No training row of 'y' is 'wasp'" in " ".join(run.summary["notes"])


def test_a_target_of_two_numbers_is_said_to_be_a_regression(caplog):
    fit({"x": np.arange(30.0), "y": np.repeat([4, 7], 15)}, [{"neurons": 1}])
    assert "holds only 4 and 7, and is fitted as a number" in caplog.text


def test_python_says_what_is_odd_about_new_rows(caplog):
    x = np.linspace(0, 1, 40)
    numbers = fit({"x": x, "z": x**2, "y": x}, [{}]).model
    words = fit({"kind": ["a", "b"] * 20, "y": x}, [{}]).model
    for model, rows, said in (
        (numbers, np.array([[0.5, 0.5]]), ""),
        (numbers, np.array([[0.5, 77.0]]), "1 value is far outside the training range: 1 in 'z'. The first: 77."),
        (numbers, np.full((3, 2), [np.nan, 0]), "3 values are missing where no training row was: 3 in 'x'."),
        (words, {"kind": ["a", "q"]}, "1 value is of a category unseen in training: 1 in 'kind'. The first: 'q'."),
    ):
        caplog.clear()
        model.predict(rows)
        assert [(record.levelno, record.message) for record in caplog.records] == [(logging.WARNING, said)] * bool(said)


def test_every_coding_survives_saving_and_is_drawn_and_explained(tmp_path):
    run = nnrun.train(rich_config(), tmp_path / "run")
    rows = rich_rows(100, seed=1)
    np.testing.assert_array_equal(nnrun.load(tmp_path / "run").outputs(rows), run.model.outputs(rows))
    assert "look-up" in (tmp_path / "run" / "network.svg").read_text()
    assert (tmp_path / "run" / "report.html").exists()
    ranking = nnrun.explain(run, rows)["inputs"]
    assert {entry["name"] for entry in ranking[:3]} >= {"shop"}
    assert min(entry["importance"] for entry in ranking) > 0


def test_links_count_columns_and_a_frozen_reader_freezes_its_look_up():
    layers = [{"groups": [{"neurons": 2, "links": [1], "frozen": True}, {"neurons": 1, "links": ["dose"]}]}]
    topology = nnrun.train(rich_config() | {"layers": layers, "training": {"epochs": 1}}).model.topology
    lookup, first, second = topology.blocks
    assert first.wiring.sources.tolist() == list(range(lookup.first, lookup.span.stop))
    assert len(second.wiring.sources) == 2
    assert lookup.frozen
