"""Typos and sentinels are found and named; long tails and second populations are left alone."""

import numpy as np
import pytest

import nnrun
from nnrun.data.wild_values import find_fences

HIDDEN = [{"neurons": 8, "transfer": "tanh"}, {"neurons": 1}]
TAME = {
    "normal": lambda random, rows: random.normal(size=rows),
    "prices": lambda random, rows: np.exp(12 + 1.5 * random.normal(size=rows)),
    "pareto": lambda random, rows: random.pareto(1.2, rows),
    "student": lambda random, rows: random.standard_t(2, rows),
    "counts": lambda random, rows: random.negative_binomial(0.3, 0.05, rows).astype(float),
    "mostly zero": lambda random, rows: (random.random(rows) < 0.1) * random.exponential(5000, rows),
    "two populations": lambda random, rows: np.where(random.random(rows) < 0.15, 1000, 1) * random.uniform(1, 2, rows),
    "doses": lambda random, rows: random.choice([0, 1, 100], rows),
}


def wild_in(values, is_target=False):
    fences = find_fences(values[:, None], is_target).get(0)
    return set() if fences is None else set(values[fences.exclude(values)].tolist())


@pytest.mark.parametrize("rows", [200, 5000])
@pytest.mark.parametrize("name", TAME)
def test_real_tails_are_hardly_ever_called_wild(name, rows):
    random = np.random.default_rng(rows)
    columns = np.column_stack([TAME[name](random, rows) for _ in range(200)])
    assert len(find_fences(columns)) <= 3


@pytest.mark.parametrize(
    ("tame", "wild", "count"),
    [
        ("normal", [1e6], 1), ("normal", [60], 1), ("normal", [-999], 50), ("normal", [-999], 700),
        ("normal", [300, -4e4, 1e9], 1), ("normal", [-99, 9999], 20), ("prices", [1e30], 1), ("counts", [99999], 30),
    ],
)  # fmt: skip
@pytest.mark.parametrize("is_target", [False, True])
def test_typos_and_sentinels_are_found(tame, wild, count, is_target):
    values = np.append(TAME[tame](np.random.default_rng(1), 1000), np.repeat(wild, count))
    assert wild_in(values, is_target) == set(wild)


def test_a_code_among_few_values_is_found():
    assert wild_in(np.repeat([1.0, 2, 3, 4, 5, 99], 30)) == {99}


def test_a_target_that_is_often_zero_keeps_its_zeros():
    values = np.append(np.random.default_rng(0).normal(100, 2, 700), np.zeros(300))
    assert wild_in(values, is_target=True) == set()
    assert wild_in(values) == {0}


def plane(rows, seed):
    random = np.random.default_rng(seed)
    x = random.normal(size=(rows, 3))
    return {"a": x[:, 0], "b": x[:, 1], "c": x[:, 2], "y": x @ [1.5, -1, 0.7] + 0.2 * random.normal(size=rows)}


def error_on_clean_rows(model):
    fresh = plane(500, seed=9)
    return np.sqrt(np.mean((model.predict(fresh) - fresh["y"]) ** 2))


@pytest.mark.parametrize(("column", "rows", "value"), [("a", [17], 3e5), ("b", range(17, 57), -9999), ("y", [17], 2e4)])
def test_a_wild_cell_does_not_spoil_the_model_and_is_named(column, rows, value, tmp_path):
    table = plane(800, seed=0)
    table[column][list(rows)] = value
    np.savetxt(tmp_path / "rows.csv", np.column_stack([*table.values()]), delimiter=",", header="a,b,c,y", comments="")
    run = nnrun.train({"data": {"train": tmp_path / "rows.csv", "targets": "y"}, "layers": HIDDEN})
    assert error_on_clean_rows(run.model) < 0.24
    assert f"rows.csv, column '{column}': {value:.12g} on line 19" in " ".join(run.summary["notes"])


@pytest.mark.parametrize("column", ["a", "y"])
def test_a_wild_held_out_cell_does_not_spoil_the_score(column):
    held_out = plane(200, seed=1)
    held_out[column][4] = 1e5
    run = nnrun.train({"data": {"train": plane(300, 0), "test": held_out, "targets": "y"}, "layers": [{}]})
    assert run.metrics["test"]["rows"] == 199
    assert run.metrics["test"]["rmse"] < 0.24
    assert f"column '{column}': 100000 on row 5" in " ".join(run.summary["notes"])


def test_rows_held_out_to_test_extrapolation_all_count_and_a_line_extrapolates():
    x = np.linspace(0, 1, 50)
    data = {"train": {"x": x, "y": 3 * x - 1}, "test": {"x": x - 500, "y": 3 * (x - 500) - 1}, "targets": "y"}
    run = nnrun.train({"data": data, "layers": [{}], "training": {"optimizer": "lm"}})
    assert run.metrics["test"]["rows"] == 50
    assert run.metrics["test"]["rmse"] < 1e-3


def test_a_sentinel_is_a_gap_in_later_rows_too_unless_it_is_kept():
    table = plane(400, seed=0)
    table["a"][:30] = -999
    config = {"data": {"train": table, "targets": "y"}, "layers": [{}]}
    rows = np.array([[-999, 1, 1], [np.nan, 1, 1]])
    assert np.ptp(nnrun.train(config).model.predict(rows)) == 0
    assert np.ptp(nnrun.train(config, overrides="data.wild=keep").model.predict(rows)) > 0
