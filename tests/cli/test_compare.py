import json

import pytest

import nnrun


def test_the_example_beats_its_controls(cli, configs):
    result = cli("compare", configs / "pathways.yaml", "--controls", "--quiet", "--set", "training.l2=0.003")
    assert result.stdout.splitlines()[3].split()[:2] == ["1", "pathways"]
    for control in ("rewired", "dense", "linear"):
        assert f"pathways beats {control}" in result.stdout
    assert "Left out 120 test rows." in result.stderr


def test_json_is_ranked_and_alone_on_standard_output(cli, configs, tmp_path):
    data = json.dumps(str(configs.parent / "datasets/parabola.csv"))
    for name, layers in (("line", "[{}]"), ("curve", "[{neurons: 3, transfer: tanh}, {}]")):
        (tmp_path / f"{name}.yaml").write_text(
            f"data: {{train: {data}, targets: [y]}}\nlayers: {layers}\ntraining: {{optimizer: sgd, momentum: 0.5}}"
        )
    result = cli("compare", "line.yaml", "curve.yaml", "--set", "training.optimizer=lm", "--folds", 3, "--json")
    curve, line = json.loads(result.stdout)
    assert (curve["name"], line["name"]) == ("curve", "line")
    assert curve["metrics"]["rmse"] == pytest.approx({"mean": 0.05, "std": 0}, abs=0.015)
    assert "curve beats line" in result.stderr
    assert result.stderr.count("Dropped training.momentum") == 1
    assert sorted(path.name for path in tmp_path.iterdir()) == ["curve.yaml", "line.yaml"]


def test_a_failed_candidate_is_listed_last_and_all_failing_is_an_error(cli, configs):
    words = ["compare", configs / "parabola-published.yaml", "--set", "training.recoveries=0", "--folds", 2]
    result = cli(*words, "--vary", "training.learning_rate=1e9,0.1")
    assert result.stdout.splitlines()[-1].split()[2:] == ["training.learning_rate=1e9", "-", "-", "-"]
    assert "failed" in result.stderr
    assert cli(*words, "--set", "training.learning_rate=1e9", status=1).stdout == ""


def test_too_many_folds_are_a_mistake(cli, configs):
    assert "4 rows cannot fill 5 folds. Lower --folds." in cli("compare", configs / "xor.yaml", status=2).stderr


def test_the_command_agrees_with_python_and_shows_the_chosen_metric_first(cli, configs, tmp_path):
    config, sizes = configs / "parabola-published.yaml", "layers.1.neurons=1,3"
    words = ["compare", config, "--vary", sizes, "--folds", 2, "--metric", "mae"]
    assert json.loads(cli(*words, "--json").stdout) == nnrun.compare(config, vary=sizes, folds=2, metric="mae")
    header = cli(*words, "--out", "kept").stdout.splitlines()[1]
    assert header.split() == ["rank", "name", "mae", "rmse", "r2", "parameters", "verdict"]
    kept = sorted(path.name for path in (tmp_path / "kept").iterdir())
    assert kept == ["best.yaml", "folds.csv", "loss.png", "results.json"]


def test_a_value_that_breaks_the_wiring_is_named_and_one_that_cuts_an_input_off_is_noted(cli, configs, tmp_path):
    (tmp_path / "wired.yaml").write_text(
        f"data: {{train: {configs.parent / 'datasets/iris.arff'}, inputs: [1, 2], targets: [3]}}\n"
        "layers: [{groups: [{neurons: 1, transfer: tanh, links: [1]}, {neurons: 1, transfer: tanh, links: [2]}]},"
        " {links: [1-3]}]\ntraining: {optimizer: lbfgs, epochs: 3}\n"
    )
    key = "layers.1.groups.1.neurons"
    assert f"with --vary at {key}=1" in cli("compare", "wired.yaml", "--vary", f"{key}=2,1", status=2).stderr
    assert "reach no output: sepal_width" in cli("compare", "wired.yaml", "--vary", f"{key}=2,3").stderr
