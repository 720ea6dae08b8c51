import json
from datetime import datetime, timedelta

import numpy as np
import pytest

import nnrun
from nnrun.errors import ConfigError, DataError
from nnrun.explaining.curves import MAX_ROWS, response_curves
from nnrun.report.plots import response_plot
from tests.report.runs import made_up_run

ROWS = 900
COLOURS = ["blue", "green", "red"]


@pytest.fixture(scope="module")
def trained(tmp_path_factory):
    """A linear model of y = 2 x + log(dose) + the colour's place + the shop's parity + size + a daily wave."""
    random = np.random.default_rng(0)
    lines = ["x,dose,colour,shop,size,when,y,side,band"]
    for row in range(ROWS):
        x, log_dose = random.normal(size=2)
        colour, shop, size, hour = random.integers([3, 80, 3, 24 * 400]).tolist()
        when = datetime(2020, 1, 1) + timedelta(hours=hour)
        is_gap = row % 10 == 0
        y = (5 if is_gap else 2 * x) + log_dose + colour + shop % 2 + size + np.sin(2 * np.pi * hour / 24)
        cells = ["" if is_gap else x, np.exp(log_dose), COLOURS[colour], f"s{shop}", 10 * size, when, y]
        lines.append(",".join(map(str, [*cells, "up" if x > 0 else "down", "abc"[np.digitize(x, [-0.5, 0.5])]])))
    file = tmp_path_factory.mktemp("curves") / "rows.csv"
    file.write_text("\n".join(lines))
    data = {"train": str(file), "targets": ["y", "side", "band"], "log": ["dose"], "categorical": ["size"]}
    training = {"optimizer": "lbfgs", "epochs": 150, "restarts": 1, "l2": 1e-5}
    model = nnrun.train({"data": data, "layers": [{}], "training": training}).model
    return model, model.encoder.raw(model.table(file))


def curve_of(trained, name):
    return response_curves(*trained, [name]).curves[0]


def test_a_number_gives_its_slope_and_the_answer_for_a_gap(trained):
    curve = curve_of(trained, "X")
    slope, intercept = np.polyfit(curve.grid, curve.mean[:, 0], 1)
    assert slope == pytest.approx(2, abs=0.1)
    assert curve.mean_if_missing[0] - intercept == pytest.approx(5, abs=0.2)
    assert curve.missing_fraction == pytest.approx(0.1)
    assert curve.bin_fractions.sum() == pytest.approx(0.9 * 0.98, abs=0.01)


def test_a_logarithm_has_its_grid_in_the_files_units(trained):
    curve = curve_of(trained, "dose")
    assert np.diff(curve.mean[:, 0]) == pytest.approx(np.diff(np.log(curve.grid)), abs=0.03)
    assert (curve.kind, curve.mean_if_missing) == ("logarithm", None)


@pytest.mark.parametrize(("name", "categories"), [("colour", COLOURS), ("size", ["0", "10", "20"])])
def test_each_category_gets_its_effect(trained, name, categories):
    curve = curve_of(trained, name)
    assert curve.categories == categories
    assert np.diff(curve.mean[:, 0]) == pytest.approx([1, 1], abs=0.1)
    assert curve.bin_fractions.sum() == pytest.approx(1)


def test_of_many_categories_the_commonest_are_shown(trained):
    curve = curve_of(trained, "shop")
    parities = [int(name[1:]) % 2 for name in curve.categories]
    assert np.ptp(curve.mean[:, 0] - parities) < 0.3
    assert (len(curve.categories), curve.omitted_categories) == (12, 68)
    assert curve.bin_fractions.min() > 1 / 80


def test_a_daily_wave_does_not_shake_the_curve_of_a_year(trained):
    curve = curve_of(trained, "when")
    assert np.ptp(curve.single_rows[..., 0], axis=1).max() < 0.3


def test_classes_give_probabilities(trained):
    responses = response_curves(*trained, ["x"])
    mean = responses.curves[0].mean
    assert [output.name for output in responses.outputs] == ["y", "side=up", "band=a", "band=b", "band=c"]
    assert mean[0, 1] < 0.1 < 0.9 < mean[-1, 1]
    assert mean[:, 2:].sum(axis=1) == pytest.approx(1, abs=1e-5)
    assert responses.rows == MAX_ROWS


def test_the_mean_is_that_of_the_changed_rows_predictions():
    model = made_up_run("ab", {"y": ()}).model
    raw = np.array([[0, 1], [1, 0], [1, 1]], np.uint8)
    (curve,) = response_curves(model, raw, ["a"]).curves
    expected = np.array([model.predict([[value, 1], [value, 0], [value, 1]]) for value in (0, 1)])
    assert curve.mean[:, 0] == pytest.approx(expected.mean(axis=1))
    assert np.sort(curve.single_rows[..., 0], axis=0) == pytest.approx(np.sort(expected.T, axis=0))
    assert raw[:, 0].tolist() == [0, 1, 1]


def test_the_grid_ignores_an_outlier_but_not_a_rare_signal():
    model = made_up_run("ab", {"y": ()}).model
    raw = np.zeros((10_000, 2))
    raw[:, 0] = [*np.linspace(0, 1, 9_999), 1e6]
    raw[:50, 1] = np.arange(1, 51)
    spread, rare = response_curves(model, raw, ["a", "b"]).curves
    assert spread.grid[[0, -1]] == pytest.approx([0.01, 0.99], abs=0.001)
    assert rare.grid[0] == 0
    assert rare.grid[-1] >= 49


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("rows", [slice(None), slice(0, 1), slice(1, 2)])
def test_all_kinds_go_into_json_and_a_plot_even_from_one_row(trained, rows):
    model, raw = trained
    responses = response_curves(model, raw[rows], model.inputs)
    entries = {entry["name"]: entry for entry in json.loads(json.dumps(responses.to_json(), allow_nan=False))}
    assert entries["colour"]["grid"] == COLOURS
    assert entries["when"]["grid"][0].startswith("202")
    assert len(entries["dose"]["single_rows"]["band=b"][0]) == len(entries["dose"]["grid"])
    assert b">P(side=up)<" in response_plot(responses, "curves", "svg")


def test_mistakes_are_spelt_out(trained):
    model, raw = trained
    with pytest.raises(ConfigError, match="Did you mean 'colour'"):
        response_curves(model, raw, ["color"])
    with pytest.raises(DataError, match="there are none"):
        response_curves(model, raw[:0], ["x"])
