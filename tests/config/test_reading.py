import re

import numpy as np
import pytest
import yaml

from nnrun import ConfigError
from nnrun.config.loading import config_text, read_config
from nnrun.config.overrides import alternatives
from nnrun.config.schema import json_schema

HEAD = "data: {train: rows.csv, targets: [y]}\n"
BASE = HEAD + "layers:\n  - {neurons: 3, transfer: prelu, slope: 0.1}\n  - {neurons: 1}\n"


@pytest.fixture
def read(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def read(text, *overrides):
        (tmp_path / "c.yaml").write_bytes(text if isinstance(text, bytes) else text.encode())
        config = read_config("c.yaml", overrides)
        config.mistakes.raise_any()
        return config

    return read


def test_scalars_mean_what_they_look_like(read):
    settings = read(
        "data: {train: rows.csv, targets: [NO, on, 010, '3', 3, 1e3, 2020-01-01]}\n"
        "layers: [{links: 1-3, frozen: yes}]\ntraining: {learning_rate: 1e-3, epochs: 1e3, batch: 1_000}"
    ).settings
    assert settings.data.targets == ["NO", "on", "010", "3", 3, "1e3", "2020-01-01"]
    assert (settings.layers[0].links, settings.layers[0].frozen) == (["1-3"], True)
    assert (settings.training.learning_rate, settings.training.epochs, settings.training.batch) == (0.001, 1000, 1000)
    assert read(config_text(settings)).settings == settings


def test_anchors_and_merges(read):
    text = HEAD + "layers:\n- &a {neurons: 3, transfer: tanh}\n- *a\n- {neurons: 5, <<: [{transfer: relu}, *a]}\n"
    layers = read(text, "layers.2.neurons=4").settings.layers
    assert [(layer.neurons, layer.transfer) for layer in layers] == [(3, "tanh"), (4, "tanh"), (5, "relu")]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_encodings_and_windows_line_ends(read, encoding):
    assert read(f"name: größe\n{BASE}".replace("\n", "\r\n").encode(encoding)).name == "größe"


def test_paths_and_name_come_from_the_file(tmp_path):
    (tmp_path / "net.yaml").write_text(BASE)
    config = read_config(tmp_path / "net.yaml")
    assert (config.name, config.settings.data.train) == ("net", str((tmp_path / "rows.csv").resolve()))


@pytest.mark.parametrize(
    ("line", "words"),
    [
        ("training: {epochs: 010}", "training.epochs: '010' has a leading zero"),
        ("training: {epochs: 1:3}", "training.epochs: '1:3' does not fit"),
        ("training: {epochs: 2.5}", "a whole number"),
        ("training: {epochs: [1]}", "a list of 1 does not fit"),
        ("training: {learning_rate: .nan}", "a number above 0"),
        ("training: {learning_rate: 1e999}", "a number above 0"),
        ("training: {epocs: 5}", "Did you mean 'epochs'?"),
        ("training: {lr: 5}", "Did you mean 'learning_rate'?"),
        ("training: {optimizer: adma}", "Did you mean 'adam'?"),
        ("training: {patience: 5}", "It belongs to training.stop"),
        ("training: {epochs: }", "blank"),
        ("training:", "blank"),
        ("training: 5", "must be a mapping"),
        ("training: {epochs: 1, epochs: 2}", "duplicate key"),
        ("training: {optimizer: lbfgs, momentum: 0.5}", "no effect with `optimizer: lbfgs`"),
        ("training: {optimizer: adam, momentum: 0.5}", "no effect with `optimizer: adam`"),
        ("training: {stop: {improvement: 0.1}}", "no effect without `patience`"),
        ("training: {stop: {patience: x, improvement: 0.1}}", "'x' does not fit"),
        ("  - {pool: {size: 2}, neurons: 3}", "no effect beside `pool`"),
        ("  - {transfer: tanh, slope: 0.1}", "no effect without `leaky_relu`"),
        ("  - {transfer: prelu, slope: 1e200}", "from -1000 to 1000"),
        ("  - {layers: [], repeat: 2}", "empty"),
        ("  - {conv: {size: 2}}", "conv.filters: this key is required"),
        ("  - {groups: [{dropout: 0.1}]}", "belongs to the layer"),
        ("name: !!python/object/apply:os.getcwd []", "is not allowed"),
        ("name: &a [*a]", "needs a finished &a"),
        ("\tname: x", "not tabs"),
        ("name:\u00a0x: y: z", "no-break spaces"),
        ("--- x", "a second document"),
    ],
)
def test_one_mistake_gives_one_line(read, line, words):
    with pytest.raises(ConfigError) as caught:
        read(BASE + line)
    (message,) = str(caught.value).splitlines()
    assert message.startswith("c.yaml, line 5: ")
    assert words in message


@pytest.mark.parametrize(
    ("text", "words"),
    [("", "a config is a mapping"), ("a,b\n1,2\n", "a config is a mapping"), (HEAD, "layers: this key is required")],
)
def test_what_is_no_config(read, text, words):
    with pytest.raises(ConfigError, match=words):
        read(text)


def test_set_adds_changes_and_removes(read):
    settings = read(BASE, "training.stop.loss=1e-2", "layers.2.links=[1, 2-3]", "layers.1.slope=null").settings
    assert (settings.training.stop.loss, settings.layers[1].links, settings.layers[0].slope) == (0.01, [1, "2-3"], None)


def test_set_drops_what_it_leaves_unused(read):
    config = read(BASE + "training: {momentum: 0.5}", "training.optimizer=lm", "layers.1.transfer=tanh")
    assert [note.split(":")[0] for note in config.notes] == ["Dropped layers.1.slope", "Dropped training.momentum"]
    assert config.settings.training.given() == {"optimizer"}


@pytest.mark.parametrize(
    ("overrides", "words"),
    [
        (["seed"], "write KEY=VALUE"),
        (["layers.0.neurons=1"], "Count from 1 to 2"),
        (["data.test=[[a]]"], "a list of 1 does not fit"),
        (["data.test=['a.csv']"], "a list of 1 does not fit"),
        (["data.train.x=1"], "is a single value"),
        (["training.epocs=1"], "as changed by --set: training.epocs: unknown key. Did you mean"),
        (["training={epochs: 1, epochs: 2}"], "duplicate key"),
        (["training.optimizer=lm", "training.batch=2"], "no effect"),
    ],
)
def test_a_bad_set(read, overrides, words):
    with pytest.raises(ConfigError, match=words):
        read(BASE, *overrides)


def test_vary_splits_outside_brackets():
    assert alternatives("k=1, [2,3],{a: 1, b: 2}") == ["k=1", "k=[2,3]", "k={a: 1, b: 2}"]


def test_a_dict_takes_numpy_values_and_is_left_unchanged():
    layer = {"neurons": np.int64(3), "links": np.arange(1, 3), "frozen": np.True_, "bias": np.float32(0.5)}
    given = {"data": {"train": np.eye(2)}, "layers": [layer]}
    config = read_config(given, ["layers.1.neurons=2"])
    read = config.settings.layers[0]
    assert (config.mistakes.found, read.neurons, read.links, read.frozen, read.bias) == ({}, 2, [1, 2], True, 0.5)
    assert layer["neurons"] == 3


def test_the_json_schema_accepts_the_shipped_configs_and_no_misspelling(configs):
    jsonschema = pytest.importorskip("jsonschema")
    jsonschema.Draft202012Validator.check_schema(json_schema())
    validator = jsonschema.Draft202012Validator(json_schema())
    for path in configs.glob("*.yaml"):
        document = yaml.load(path.read_text("utf-8"), EditorLoader)
        validator.validate(document)
        assert not validator.is_valid(document | {"trainig": {}})
        assert not validator.is_valid(document | {"layers": [{"transfer": "tahn"}]})


class EditorLoader(yaml.SafeLoader):
    """Editors follow YAML 1.2, in which `1e-3` is a number."""


EditorLoader.add_implicit_resolver("tag:yaml.org,2002:float", re.compile(r"[\d.]+e-?\d+$"), list("0123456789"))


def test_a_key_that_is_not_valid_unicode_is_quoted(read):
    with pytest.raises(ConfigError, match=r"gr\\udce9"):
        read(BASE, "data.split.gr\udce9=y")
