import json
import pickle

import numpy as np
import pytest

import nnrun
from nnrun.errors import ConfigError, ModelError
from nnrun.intervals import Calibration
from nnrun.training.noise_curves import NoiseFitter
from tests.data.tables import HIDDEN, csv_text, fit, only, read_csv, shop

FOLDS = {"folds": 5, "optimizer": "adam", "learning_rate": 0.02, "schedule": "linear", "batch": 16, "epochs": 30}


def on_folds(rows, targets=("y",), out=None, start_from=None, **data):
    config = {
        "data": {"train": rows, "targets": list(targets)} | data,
        "layers": [HIDDEN, {"name": "out"}],
        "training": FOLDS | ({"start_from": str(start_from)} if start_from else {}),
    }
    return nnrun.train(config, out=out, jobs=1, plots=False)


def fan(rows, seed):
    """The noise grows tenfold along x."""
    random = np.random.default_rng(seed)
    x, z = random.uniform(0, 1, (2, rows))
    return {"x": x, "z": z, "y": 4 * z - 2 + 0.1 * 10**x * random.normal(size=rows)}


def covered(model, rows, coverage=0.9):
    low, high = model.predict_interval(rows, coverage)
    return (low <= rows["y"]) & (rows["y"] <= high)


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    return on_folds(fan(2000, 0), out=tmp_path_factory.mktemp("intervals") / "run")


@pytest.mark.parametrize("coverage", [0.5, 0.9, 0.99])
def test_intervals_cover_what_they_say(run, coverage):
    sampling_error = np.sqrt(coverage * (1 - coverage) / 2000)
    assert covered(run.model, fan(20_000, 1), coverage).mean() == pytest.approx(coverage, abs=3 * sampling_error)


def test_the_quiet_and_the_noisy_half_are_both_covered(run):
    rows = fan(20_000, 1)
    inside = covered(run.model, rows)
    for half in (rows["x"] < 0.5, rows["x"] >= 0.5):
        assert 0.86 < inside[half].mean() < 0.94


def test_constant_noise_seldom_gets_a_curve():
    random = np.random.default_rng(0)
    with_curves = 0
    for _ in range(40):
        fitter = NoiseFitter(random.normal(size=(400, 30)), random.normal(size=400), np.abs(random.normal(size=400)))
        with_curves += bool(fitter.fit(np.arange(400)))
    assert with_curves <= 4


def test_gaps_and_categories_have_their_own_widths():
    random = np.random.default_rng(0)
    x = random.normal(size=1500)
    town = random.choice(["a", "b", "c"], 1500)
    y = x + np.where(town == "b", 1, 0.1) * random.normal(size=1500)
    x[::5] = np.nan
    model = on_folds({"x": x, "town": town, "y": y}).model
    low, high = model.predict_interval({"x": [0, 0, np.nan, 0], "town": ["a", "b", "a", "new"]})
    quiet, *others = high - low
    assert min(others) > 2 * quiet


def test_the_rank_allows_for_the_new_row():
    calibration = Calibration([], np.arange(1, 10), np.arange(1.0, 10), never_negative=False)
    assert [calibration.score_for(coverage) for coverage in (1e-12, 0.7, 0.71, 0.9)] == [1, 7, 8, 9]
    with pytest.raises(ConfigError, match="needs 19 held-out rows, and this model had 9"):
        calibration.score_for(0.95)


@pytest.mark.parametrize("coverage", [0, 1, 90, -0.5, np.nan])
def test_a_coverage_is_a_fraction(run, coverage):
    with pytest.raises(ConfigError, match=r"such as 0\.9"):
        run.model.predict_interval([0.5, 0.5], coverage)


def test_the_command_the_file_and_a_pickle_agree(run, cli):
    rows = only(fan(20, 1), "x", "z")
    expected = run.model.predict_interval(rows, 0.8)
    for model in (nnrun.load(run.directory), pickle.loads(pickle.dumps(run.model))):
        assert np.array_equal(model.predict_interval(rows, 0.8), expected)
    columns = read_csv(cli("predict", run.directory, "--interval", 0.8, stdin=csv_text(rows)).stdout)
    assert list(columns)[:3] == ["y_pred", "y_low", "y_high"]
    assert np.array([columns["y_low"], columns["y_high"]], float) == pytest.approx(np.array(expected), abs=1e-5)


def test_test_rows_are_never_used():
    with pytest.raises(ModelError, match=r"data\.validation.*training\.folds: 5"):
        fit(fan(100, 0), ["y"], test=0.3).model.predict_interval([0.5, 0.5])


def test_validation_rows_serve_without_folds():
    model = fit(fan(1000, 0), ["y"], validation=0.5).model
    assert model.intervals["y"].ranks[-1] == 500
    assert covered(model, fan(5000, 1)).mean() == pytest.approx(0.9, abs=0.04)


def test_start_from_keeps_no_old_intervals(run):
    assert on_folds(fan(200, 2), start_from=run.directory).model.intervals == {}
    assert on_folds(fan(200, 2), start_from=run.directory, validation=0.25).model.intervals["y"].ranks[-1] == 50


def test_classes_get_no_interval():
    rows = shop()
    with pytest.raises(ConfigError, match="predicts the class of 'grade'"):
        on_folds(rows, ["grade"]).model.predict_interval(rows)
    rows["grade"] = np.where(rows["size"] > 5, "big", "small")
    model = on_folds(rows, ["grade", "price", "age"]).model
    low, high = model.with_threshold(0.3).predict_interval(rows)
    predicted = model.predict(rows)[:, 1:]
    assert ((low < predicted) & (predicted < high)).all()


@pytest.mark.parametrize("data", [{}, {"log": ["y"]}])
def test_a_target_that_is_never_negative_has_no_negative_bound(data):
    rows, new_rows = fan(1000, 0), fan(5000, 1)
    for table in (rows, new_rows):
        table["y"] = np.exp(table["y"])
    model = on_folds(rows, **data).model
    assert model.predict_interval(new_rows, 0.99)[0].min() >= 0
    assert covered(model, new_rows).mean() == pytest.approx(0.9, abs=0.03)


def test_a_date_gets_dates():
    random = np.random.default_rng(0)
    x = random.uniform(0, 100, 200)
    days = (x + random.normal(size=200)).astype("timedelta64[D]")
    rows = {"x": x, "y": np.datetime64("2020-01-01") + days}
    assert covered(on_folds(rows, split="random").model, rows).mean() > 0.8


@pytest.mark.parametrize(
    "damage",
    [
        lambda stored: stored.update(other=stored.pop("y")),
        lambda stored: stored["y"]["ranks"].pop(),
        lambda stored: stored["y"]["scores"].reverse(),
        lambda stored: stored["y"]["curves"][0].update(column=2),
        lambda stored: stored["y"]["curves"][0].update(knots=[]),
        lambda stored: stored["y"]["curves"][0].update(missing_effect=1e9),
    ],
)
def test_damaged_intervals_are_refused(run, tmp_path, damage):
    content = json.loads((run.directory / "model.json").read_text())
    damage(content["intervals"])
    (tmp_path / "model.json").write_text(json.dumps(content))
    with pytest.raises(ModelError, match="damaged"):
        nnrun.load(tmp_path)
