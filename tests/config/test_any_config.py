"""Any input gives a result or an nnrun error."""

import contextlib
import json
import os

import numpy as np
import yaml
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

import nnrun
from nnrun.config import schema
from nnrun.config.loading import config_text, read_config
from nnrun.config.references import Choices, as_ranges
from nnrun.storage.topology_json import StoredTopology, store_topology
from nnrun.storage.topology_reader import restore_topology

EXAMPLES = int(os.environ.get("NNRUN_EXAMPLES", "100"))
seeded = settings(
    derandomize=True, database=None, deadline=None, max_examples=EXAMPLES, suppress_health_check=list(HealthCheck)
)

SECTIONS = (
    schema.Settings,
    schema.DataConfig,
    schema.LayerConfig,
    schema.TrainingConfig,
    schema.StopConfig,
    schema.ConvConfig,
    schema.GraphConfig,
)
KEYS = sorted({field.alias or name for section in SECTIONS for name, field in section.model_fields.items()})
WORDS = ["tanh", "softmax", "prelu", "input", "a", "b", "none", "all", "auto", "lm", "1-2", "3-1", "", "1e999", "\0"]
scalars = st.one_of(st.sampled_from(WORDS), st.integers(-1, 5), st.sampled_from([None, True, 0.5, np.nan, 10**400]))
keys = st.sampled_from([*KEYS, "normal", "uniform", "file", "nuerons", "<<", 1])
values = st.recursive(
    scalars, lambda inner: st.lists(inner, max_size=3) | st.dictionaries(keys, inner, max_size=3), max_leaves=6
)
small, names = st.integers(1, 3), st.sampled_from(["input", "a", "b"])
references = st.lists(st.integers(0, 4) | st.sampled_from(["1-2", "a", "b", "all"]), max_size=2)
GROUP = {
    "links": references, "from": names | st.lists(names, max_size=2), "name": names, "share": names,
    "bias": st.sampled_from(["none", 0.5, [1], [1, 2], [[1], [2]]]), "weights": st.sampled_from(["he", [], [[1, 2]]]),
}  # fmt: skip
transfers = st.sampled_from(["tanh", "prelu", "softmax"])
groups = st.fixed_dictionaries({"neurons": small, "transfer": transfers})


def with_extras(forms, extras):
    one = st.one_of(*(st.fixed_dictionaries({key: value}) for key, value in extras.items()))
    return st.builds(
        lambda form, more: form | {k: v for extra in more for k, v in extra.items()}, forms, st.lists(one, max_size=2)
    )


def any_layer(inner):
    conv = st.fixed_dictionaries({"filters": small, "size": small | st.tuples(small, small).map(list), "stride": small})
    forms = st.one_of(
        groups,
        st.fixed_dictionaries({"groups": st.lists(with_extras(groups, GROUP), min_size=1, max_size=2)}),
        st.fixed_dictionaries({"conv": conv, "transfer": transfers}),
        st.fixed_dictionaries({"pool": st.fixed_dictionaries({"size": small})}),
        st.fixed_dictionaries({"layers": st.lists(inner, min_size=1, max_size=2), "repeat": small}),
    )
    return with_extras(forms, GROUP | {"add": names, "dropout": st.just(0.5)})


layer_lists = st.lists(st.recursive(groups, any_layer, max_leaves=3), min_size=1, max_size=3)
pieces = st.sampled_from([*KEYS[:9], *"[]{},:-?!|>'\"#\t\n ", ": ", "\n- ", "\n  ", "&a ", "*a ", "<<: ", "---\n", "1"])


def check_config(path, text, overrides=()):
    path.write_text(text, "utf-8")
    try:
        config = read_config(path, overrides)
        config.mistakes.raise_any()
    except nnrun.ConfigError as error:
        assert path.name in str(error) or "--set" in str(error)
    else:
        path.write_text(config_text(config.settings), "utf-8")
        assert read_config(path).settings.model_dump() == config.settings.model_dump()


@seeded
@given(text=st.text() | st.lists(pieces).map("".join))
def test_any_text(tmp_path, text):
    check_config(tmp_path / "c.yaml", text)


@seeded
@given(
    place=st.sampled_from(["", "data.", "layers.1.", "training."]),
    key=keys,
    value=values,
    extra=st.dictionaries(keys, values, max_size=2),
)
def test_any_value_under_any_key(tmp_path, place, key, value, extra):
    document = {"data": {"train": "rows.csv"}, "layers": [{"neurons": 1}]}
    override = f"{place}{key}={yaml.safe_dump(value, default_flow_style=True)}"
    check_config(tmp_path / "c.yaml", yaml.safe_dump(document, sort_keys=False), [override])
    for changed in (document | extra, document | {"layers": [extra, value]}):
        check_config(tmp_path / "c.yaml", yaml.safe_dump(changed, sort_keys=False))
        with contextlib.suppress(nnrun.ConfigError):
            read_config(changed)


@seeded
@given(
    layers=layer_lists,
    extra=st.just({}) | st.dictionaries(keys, values, max_size=1),
    inputs=st.sampled_from([3, (4, 3), (3, 3, 2)]),
)
def test_any_layers_build_a_network_that_can_be_stored_or_are_refused(layers, extra, inputs):
    try:
        network = nnrun.build([layers[0] | extra, *layers[1:]], inputs)
    except nnrun.ConfigError as error:
        assert str(error).startswith("nnrun.build: layers")
    else:
        topology, stored = network.topology, store_topology(network.topology).model_dump(by_alias=True)
        as_read = StoredTopology.parse(json.loads(json.dumps(stored)))
        assert store_topology(restore_topology(as_read, topology.inputs)).model_dump(by_alias=True) == stored
        assert network.forward(np.ones((2, topology.inputs))).shape == (2, len(topology.outputs))


@seeded
@given(st.lists(st.integers(-2, 12) | st.text("0123456789-:. ab\u0663", max_size=5)))
def test_any_link_list(links):
    choices, complaints = Choices(10, {"a": range(2, 5)}, "link", "the input"), []
    picks = choices.pick(links, lambda *complaint: complaints.append(complaint)).tolist()
    assert len(set(picks)) == len(picks) >= len(links) - len(complaints) or len(complaints) > 40
    assert set(picks) <= set(range(10))
    assert choices.pick(as_ranges(np.array(picks)), complaints.append).tolist() == picks
