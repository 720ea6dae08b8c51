"""`data.bins`: where the edges fall, and what the ramps between them give the network."""

import json
from itertools import pairwise

import numpy as np
import pytest

import nnrun
from nnrun.cli.inspect import inspect
from nnrun.data.bins import RAMP_SCALE, fit_bins
from nnrun.engine.runtime.predictor import encode
from nnrun.errors import ConfigError
from tests.data.tables import fit
from tests.export.harness import assert_close, both_exports

BINS = 6
BINNED = ["plain", "gappy", "mass", "far", "dose", "doors"]


def table(count=200, seed=0):
    random = np.random.default_rng(seed)
    plain, mass, far = random.normal(size=(3, count))
    return {
        "plain": plain,
        "gappy": np.where(np.arange(count) % 7 == 0, np.nan, random.normal(size=count)),
        "mass": np.exp(mass),
        "far": 1e9 + far,  # single precision could not tell its bins apart
        "dose": np.where(np.arange(count) % 11 == 0, -999, random.normal(size=count)),
        "doors": random.choice([2.0, 4, 5], count),
        "flag": random.choice([0.0, 1], count),
        "same": np.ones(count),
        "colour": random.choice(["red", "green", "blue"], count).tolist(),
        "y": (plain > 0.3) + mass + np.abs(far),
    }


def ramps(values, edges):
    return np.column_stack([np.interp(values, pair, [0, 1]) for pair in pairwise(edges)])


def raw_rows(model, rows):
    return np.array(model.encoder.raw(model.table(rows)), np.float64)


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    out = tmp_path_factory.mktemp("bins") / "run"
    return fit(table(), ["y"], training={"epochs": 10}, out=out, bins=BINS, log=["mass"])


def test_edges_are_quantiles():
    values = np.random.default_rng(0).lognormal(size=801)
    np.testing.assert_allclose(fit_bins(values, 8).edges, np.quantile(values, np.linspace(0, 1, 9)))


@pytest.mark.parametrize("count", [2, 3, 8, 32])
@pytest.mark.parametrize("kind", ["smooth", "ties", "mostly 0", "whole"])
def test_bins_span_the_values_and_know_the_means_of_their_ramps(kind, count):
    normal = np.random.default_rng(0).normal(size=500)
    columns = {
        "smooth": normal,
        "ties": normal.round(),
        "mostly 0": np.maximum(normal - 1.5, 0),
        "whole": (60 + 20 * normal).astype(np.uint8),
    }
    values = columns[kind]
    edges, means = fit_bins(values, count)
    assert (edges[0], edges[-1]) == (values.min(), values.max())
    assert (np.diff(edges) > 0).all()
    assert len(means) <= count
    np.testing.assert_allclose(means, ramps(values, edges).mean(axis=0))


def test_a_column_that_is_mostly_0_has_bins_among_its_other_values():
    assert len(fit_bins(np.append(np.zeros(950), np.arange(1.0, 51)), 16).means) >= 8


def test_each_of_a_few_values_is_an_edge():
    assert fit_bins(np.array([1.0] * 50 + [2, 7, np.nan]), 8).edges == [1, 2, 7]


@pytest.mark.parametrize("values", [[], [np.nan] * 3, [4.0] * 9, [0, 1, 1, np.nan]])
def test_under_three_values_get_no_bins(values):
    assert fit_bins(np.array(values), 8) is None


def test_values_too_close_to_divide_by_do_not_spoil_a_model():
    rows = {"p": np.tile([0, 1e-320, 0.5, 1], 15), "y": np.arange(60.0)}  # p-values do come so small
    assert np.isfinite(fit(rows, ["y"], bins=BINS).model.predict(rows)).all()


def test_only_number_columns_that_vary_enough_are_binned(run):
    inputs = run.model.encoder.inputs
    assert [inputs.names[column] for column in inputs.bins] == BINNED


@pytest.mark.parametrize("name", BINNED)
def test_ramps_are_centred_interpolations_and_0_for_a_gap(run, name):
    inputs = run.model.encoder.inputs
    column = inputs.names.index(name)
    edges = inputs.bins[column].edges
    known = table()[name]
    known = known[known > -999]  # neither a gap nor the sentinel
    assert (edges[0], edges[-1]) == (known.min(), known.max())

    rows = table(seed=1)
    rows[name][:3] = [np.nan, edges[0] - 0.01, edges[-1] + 0.01]
    rows[name][3 : 3 + len(edges)] = edges
    expected = RAMP_SCALE * (ramps(rows[name], edges) - ramps(known, edges).mean(axis=0))
    expected[~(rows[name] > -999)] = 0
    encoded = encode(inputs.coding, raw_rows(run.model, rows), np.dtype(np.float32))
    value_input = inputs.input_names().index(name)
    np.testing.assert_allclose(encoded[:, value_input + 1 : value_input + len(edges)], expected, atol=1e-6)


def test_a_saved_model_has_the_same_bins(run):
    loaded, rows = nnrun.load(run.directory), table(seed=1)
    assert loaded.encoder.inputs.bins == run.model.encoder.inputs.bins
    np.testing.assert_array_equal(loaded.predict(rows), run.model.predict(rows))


@both_exports
def test_exports_match_predict(exported, run, tmp_path):
    rows = table(seed=1)
    rows["plain"][:3] = [np.nan, -4, 4]
    expected = np.reshape(run.model.predict(rows), (-1, 1))
    assert_close(exported(run.model, raw_rows(run.model, rows), tmp_path), expected)


def test_inspect_shows_them(run, capsys):
    inspect(run.directory)
    text = " ".join(capsys.readouterr().out.split())
    assert f"1 plain ({BINS} bins), 2 gappy ({BINS} bins, gaps)," in text
    assert f"mass (logarithm, {BINS} bins)" in text
    assert "doors (2 bins), 7 flag," in text
    inspect(run.directory, as_json=True)
    columns = json.loads(capsys.readouterr().out)["columns"]
    assert [column["name"] for column in columns if "bins" in column] == BINNED
    assert columns[BINNED.index("doors")]["bins"] == [2, 4, 5]


def test_bins_are_refused_where_they_could_have_no_effect():
    with pytest.raises(ConfigError, match=r"data\.bins: this has no effect"):
        fit(table(), ["y"], bins=BINS, encoding="basic")
