import io

import numpy as np
import pandas as pd
import pytest

import nnrun
from nnrun.errors import ConfigError

X = np.random.default_rng(0).normal(size=(60, 3))
GROUPS = [{"name": "left", "neurons": 2, "transfer": "tanh"}, {"name": "right", "neurons": 1, "transfer": "relu"}]


def trained(layers, **training):
    data = {"train": {"inputs": dict(zip("abc", X.T, strict=True)), "targets": X.prod(axis=1)}}
    return nnrun.train({"data": data, "layers": layers, "training": {"epochs": 5} | training}, jobs=1).model


def test_values_are_those_of_the_best_networks_weights(caplog):
    model = trained([{"name": "hidden", "groups": GROUPS}, {}], restarts=2, keep=2)
    network = model.networks[0]
    sums = (X - X.mean(axis=0)) / X.std(axis=0) @ network.weights(1).T + network.biases(1)
    expected = np.column_stack([np.tanh(sums[:, :2]), np.maximum(sums[:, 2], 0)])
    for name, columns in (("hidden", slice(3)), (1, slice(3)), ("left", slice(2)), ("right", slice(2, 3))):
        np.testing.assert_allclose(model.neurons(X, name), expected[:, columns], atol=1e-6)
    assert "best of 2 networks" in caplog.text
    with pytest.raises(ConfigError, match="Did you mean 'left'"):
        model.neurons(X, "lft")


def test_a_graph_gives_one_node_or_all_by_name(cli, configs, tmp_path):
    nnrun.train(configs / "pathways.yaml", tmp_path / "run", overrides=["training.epochs=2"], plots=False)
    samples = configs.parent / "datasets/pathway-samples.csv"
    one, whole = (
        pd.read_csv(io.StringIO(cli("predict", "run", samples, "--neurons", name).stdout)) for name in ("hub", 1)
    )
    assert list(one)[-3:] == ["hub_1", "hub_2", "hub_3"]
    assert len(whole.columns) - len(one.columns) == 13 * 3
    assert whole["hub_2"].equals(one["hub_2"])


def test_an_autoencoder_gives_its_codes_and_each_rows_error(cli, configs, tmp_path):
    run = nnrun.train(configs / "autoencoder.yaml", tmp_path / "run", plots=False)
    assert run.metrics["test"]["r2"] > 0.9
    assert "linear" not in run.metrics["test"]
    iris = configs.parent / "datasets/iris.arff"
    table = pd.read_csv(io.StringIO(cli("predict", "run", iris, "--neurons", "code").stdout))
    network = run.model.networks[0]
    decoded = np.tanh(table[["code_1", "code_2"]].to_numpy() @ network.weights(3).T + network.biases(3))
    scaled = decoded @ network.weights(4)[0]
    assert np.corrcoef(scaled, table["sepal_length_pred"])[0, 1] == pytest.approx(1)
    assert table["loss"].between(0, 2).all()
    assert "rmse" in cli("evaluate", "run", iris).stdout


def test_a_target_among_other_inputs_is_still_refused(configs):
    with pytest.raises(ConfigError, match="give the answer away"):
        nnrun.train(configs / "autoencoder.yaml", overrides=["data.targets=[1-3]"])
