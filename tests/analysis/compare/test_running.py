"""Whole comparisons, through `nnrun.compare`."""

import csv
import json
import logging

import numpy as np
import pytest
import yaml

import nnrun
from nnrun.analysis.compare.control_tuning import STRENGTHS, choose_strength
from nnrun.analysis.compare.metric_choice import RANKING_METRICS

QUICK = {"optimizer": "lbfgs", "epochs": 40, "l2": 0.001}
HIDDEN = [{"neurons": 4, "transfer": "tanh"}, {}]


def config_on(x, y, name="net", layers=({},), training=QUICK, **data):
    columns = {f"x{index + 1}": values for index, values in enumerate(x.T)} | {"y": y}
    data = {"train": columns, "targets": ["y"], **data}
    return {"name": name, "data": data, "layers": list(layers), "training": training}


def means(entries, metric):
    return {entry["name"]: entry["metrics"][metric]["mean"] for entry in entries}


def rare_class(fraction, seed):
    """1,500 rows, in which x1 tells the class with an AUC of about 0.95."""
    random = np.random.default_rng(seed)
    y = random.permutation(np.arange(1500) < 1500 * fraction).astype(int)
    x = random.normal(size=(1500, 3))
    x[:, 0] += 2.3 * y
    return x, y


@pytest.mark.parametrize("fraction", [0.012, 0.025, 0.045])
def test_with_a_rare_class_the_model_that_finds_it_beats_a_blind_and_a_collapsed_one(fraction):
    x, y = rare_class(fraction, seed=4)
    blind = config_on(x, y, "blind", inputs=["x2", "x3"])
    collapsed = config_on(x, y, "collapsed", training=QUICK | {"l2": 1000})
    entries = nnrun.compare([blind, collapsed, config_on(x, y, "good")], jobs=1)
    assert entries[0]["name"] == "good"
    assert [entry["verdict"] for entry in entries] == ["best", "worse", "worse"]


def test_no_skill_is_found_in_repeated_noise_even_if_only_a_later_config_sees_the_copies():
    random = np.random.default_rng(6)
    order = random.permutation(np.repeat(np.arange(70), 3))
    x, y = random.normal(size=(70, 5))[order], random.normal(size=70)[order]
    x[:, 4] = random.normal(size=len(x))  # with this column, no two rows are alike
    memoriser = config_on(x, y, "memoriser", [{"neurons": 20, "transfer": "tanh"}, {}], ignore=["x5"])
    entries = nnrun.compare([config_on(x, y, "line"), memoriser], jobs=1)
    assert max(means(entries, "r2").values()) < 0
    assert entries[1]["verdict"] == "unclear"


def test_ordered_folds_cannot_borrow_a_level_from_later_rows():
    random = np.random.default_rng(7)
    day = np.arange(240.0)
    y = np.where(day < 215, 0, 8) + random.normal(0, 0.1, 240)  # a jump that nothing before it foretells
    config = config_on(day[:, None], y, layers=HIDDEN, split="ordered")
    (entry,) = nnrun.compare(config, jobs=1)
    assert [fold["rmse"] < 1 for fold in entry["folds"]] == [True] * 4 + [False]


@pytest.mark.parametrize("metric", [name for name, known in RANKING_METRICS.items() if known.needs != "tolerance"])
def test_each_metric_puts_the_better_model_first(metric):
    x = np.random.default_rng(1).normal(size=(120, 2))
    y = (x[:, 0] > 0).astype(int) if RANKING_METRICS[metric].needs == "classes" else x[:, 0]
    entries = nnrun.compare(config_on(x, y), vary="data.inputs=[x2],[x1]", metric=metric, folds=4, jobs=1)
    assert [entry["settings"] for entry in entries] == [{"data.inputs": ["x1"]}, {"data.inputs": ["x2"]}]


@pytest.mark.parametrize(
    ("target", "metric", "message"),
    [
        ("y", "auc", "it scores classes, and every target is a number. Choose from: rmse, loss, mse, mae, r2."),
        ("flag", "r2", "it scores numbers"),
        ("flag", "logloss", "Did you mean 'log_loss'"),
        ("y", "correct_rate", "training.tolerance"),
    ],
)
def test_a_metric_that_does_not_apply_is_refused_before_anything_is_written(write_config, target, metric, message):
    config = write_config(data={"targets": [target]})
    with pytest.raises(nnrun.ConfigError, match=message):
        nnrun.compare(config, metric=metric, out=config.parent / "out")
    assert not (config.parent / "out").exists()


def test_classes_and_numbers_are_not_compared(write_config):
    as_classes = write_config("classes", {"targets": ["site"], "categorical": ["site"]})
    with pytest.raises(nnrun.ConfigError, match="classes and others numbers"):
        nnrun.compare([write_config(data={"targets": ["site"]}), as_classes])


@pytest.mark.parametrize(("configs", "folds", "message"), [(0, 5, "nothing to compare"), (1, 1, "2 or more")])
def test_senseless_arguments_are_refused(write_config, configs, folds, message):
    with pytest.raises(nnrun.ConfigError, match=message):
        nnrun.compare([write_config()] * configs, folds=folds)


@pytest.mark.parametrize("is_class", [True, False])
def test_on_wide_noise_the_controls_do_as_well_as_a_constant(is_class):
    random = np.random.default_rng(2)
    x, y = random.normal(size=(200, 70)), random.normal(size=200)
    y = (y > 0).astype(int) if is_class else y
    entries = nnrun.compare(config_on(x, y, layers=HIDDEN), controls=True, folds=4, jobs=1)
    errors = means(entries, "log_loss" if is_class else "rmse")
    constant = np.log(2) if is_class else y.std()
    assert errors["net"] > 1.2 * constant
    assert max(errors["dense"], errors["linear"]) < 1.03 * constant
    assert [entry["verdict"] for entry in entries[1:]] == ["unclear"] * 3


def test_the_controls_learn_although_the_first_config_is_trained_badly():
    random = np.random.default_rng(3)
    x = random.normal(size=(150, 2))
    y = x[:, 0] + x[:, 1] ** 2 + 0.1 * random.normal(size=150)
    config = config_on(x, y, layers=HIDDEN, training={"optimizer": "sgd", "epochs": 1, "learning_rate": 1e-5})
    entries = nnrun.compare(config, controls=True, folds=3, jobs=1)
    errors = means(entries, "rmse")
    assert errors["dense"] < 0.35
    assert errors["linear"] < 1.1 * (x[:, 1] ** 2).std()
    assert {entry["name"]: entry["parameters"] for entry in entries} == {
        "net": 17,
        "rewired": 17,
        "dense": 33,
        "linear": 3,
    }


def test_a_penalty_must_clearly_beat_the_constant():
    losses = np.ones((len(STRENGTHS), 100))
    losses[4] += np.tile([-1.0, 0.9], 50)
    assert choose_strength(losses) == STRENGTHS[0]
    losses[4] -= 0.2
    assert choose_strength(losses) == STRENGTHS[4]


def test_run_directories_compare_as_their_configs_do(write_config, tmp_path):
    configs = [write_config("line", layers=[{}]), write_config("curve")]
    runs = [nnrun.train(config, out=tmp_path / "runs" / config.stem, plots=False).directory for config in configs]
    assert nnrun.compare(runs, folds=3) == nnrun.compare(configs, folds=3)
    with pytest.raises(nnrun.ConfigError, match=r"holds no config\.yaml"):
        nnrun.compare(tmp_path / "runs")


def test_out_keeps_the_folds_the_curves_and_a_config_that_trains(write_config, tmp_path):
    config, out = write_config(), tmp_path / "deep" / "out"
    options = {"vary": ["training.epochs=0,60", "training.l2=1e-4"], "folds": 3}
    entries = nnrun.compare(config, out=out, **options)
    assert entries == nnrun.compare(config, **options) == json.loads((out / "results.json").read_text())
    assert entries[0]["settings"] == {"training.epochs": 60, "training.l2": 0.0001}
    rows = list(csv.DictReader((out / "folds.csv").read_text().splitlines()))
    written = [(row["name"], float(row["rmse"])) for row in rows]
    assert written == [(entry["name"], fold["rmse"]) for entry in entries for fold in entry["folds"]]
    assert (out / "loss.png").read_bytes().startswith(b"\x89PNG")
    assert yaml.safe_load(nnrun.train(out / "best.yaml").config)["training"]["epochs"] == 60


def test_the_best_config_brings_its_data_from_python(tmp_path):
    x = np.random.default_rng(0).normal(size=(40, 2))
    nnrun.compare(config_on(x, x[:, 0]), out=tmp_path, folds=2, jobs=1)
    assert nnrun.train(tmp_path / "best.yaml").metrics["train"]["r2"] > 0.99


def test_out_never_replaces_a_file(write_config, tmp_path):
    config = write_config("best")
    before = config.read_text()
    for out in (tmp_path, config):
        with pytest.raises(nnrun.OutputError, match="already holds files"):
            nnrun.compare(config, out=out)
    assert config.read_text() == before


def test_notes_and_verdicts_go_to_the_logger(write_config, caplog, capsys):
    with caplog.at_level(logging.WARNING, "nnrun"):
        nnrun.compare(write_config(data={"test": 0.25}), vary="layers.1.neurons=2,3", folds=3)
    assert "Left out 15 test rows. They can then score the winner." in caplog.messages
    assert "difference" in caplog.messages[-1]
    assert capsys.readouterr().out == ""
