import json

import numpy as np
import pytest

from nnrun.cli.inspect import inspect
from nnrun.errors import ConfigError, ModelError
from tests.data.tables import fit, shop

LAYERS = [
    {
        "groups": [
            {"neurons": 2, "transfer": "prelu", "links": ["town"]},
            {"neurons": 1, "transfer": "tanh", "links": [2]},
        ]
    },
    {"links": [1, 2]},
]


@pytest.fixture
def shown(capsys):
    def call(*arguments, **options):
        inspect(*arguments, **options)
        return capsys.readouterr().out

    return call


@pytest.fixture
def run(tmp_path):
    return fit(shop(), ["price"], layers=LAYERS, ignore=["grade"], out=tmp_path / "runs" / "shop-1")


def test_json_of_a_config(cli, configs):
    network = json.loads(cli("inspect", configs / "mixed.yaml", "--json").stdout)
    assert [network[key] for key in ("inputs", "outputs", "neurons", "parameters")] == [4, 4, 84, 580]
    assert len(network["layers"]) == 5


def test_it_points_out_what_is_not_used(run, shown):
    text = shown(run.directory)
    assert "Inputs: 1 size, 2 age, 3 town (3 codes)" in text
    assert "Nothing reads these neurons of layer 1: 3" in text
    assert "These inputs reach no output: size, age" in text


def test_masks_and_weights_are_the_networks(run, shown):
    layer = json.loads(shown(run.directory, as_json=True, masks=True, weights=True))["layers"][0]
    assert layer["mask"] == [[0, 0, 1, 1, 1], [0, 0, 1, 1, 1], [0, 1, 0, 0, 0]]
    assert np.array_equal(layer["weights"], run.model.networks[0].weights(1))
    text = shown(run.directory, masks=True, weights=True)
    assert all(part in text for part in ("   3  . 1 . . .", f"| {layer['biases'][0]:.4g}", "Learnt slopes"))


@pytest.mark.parametrize("name", ["mixed", "digits-conv", "digits-residual", "pathways"])
def test_every_form_of_layer(configs, shown, name):
    path = configs / f"{name}.yaml"
    network = json.loads(shown(path, as_json=True, weights=True))
    assert sum(layer["parameters"] for layer in network["layers"]) == network["parameters"]
    assert max(map(len, shown(path).partition("\nlayer ")[0].splitlines())) <= 80
    assert "Weights of layer" in shown(path, masks=True, weights=True)


def test_with_no_argument(run, shown, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    assert shown() == shown(run.directory)
    (tmp_path / "a.csv").write_text("x,y\n1,2\n2,4\n")
    (tmp_path / "config.yaml").write_text("name: here\ndata: {train: a.csv, targets: [y]}\nlayers: [{neurons: 1}]\n")
    assert shown().startswith("here: 1 input, 1 neuron in 1 layer, 2 parameters")
    monkeypatch.chdir("runs")
    with pytest.raises(ConfigError, match="Name a config or a model"):
        shown()


def test_draw(run, shown, tmp_path):
    shown(run.directory, draw=tmp_path / "net.SVG")
    assert "<svg" in (tmp_path / "net.SVG").read_text("utf-8")
    with pytest.raises(ConfigError, match="end the name with"):
        shown(run.directory, draw=tmp_path / "net.gif")


@pytest.mark.parametrize("name", ["c.yaml", "c.json", "model.json"])
def test_a_config_is_known_whatever_its_columns_are_called(shown, tmp_path, name):
    (tmp_path / "a.csv").write_text("x,format\n1,2\n2,4\n")
    layers = [{"neurons": 2, "transfer": "tanh"}] * 8 + [{}]
    data = {"targets": ["format"], "train": "a.csv"}
    for config in ({"data": data, "layers": layers}, {"layers": layers, "data": data}):
        (tmp_path / name).write_text(json.dumps(config))
        assert "1 input, 17 neurons" in shown(tmp_path / name)


def test_a_model_is_known_under_any_name_and_order_of_keys(run, shown, tmp_path):
    text = (run.directory / "model.json").read_text("utf-8")
    (tmp_path / "sorted.txt").write_text(json.dumps(json.loads(text), sort_keys=True, indent=1))
    assert shown(tmp_path / "sorted.txt") == shown(run.directory)
    (tmp_path / "cut.json").write_text(text[:500])
    with pytest.raises(ModelError, match="not a whole model"):
        shown(tmp_path / "cut.json")
