import copy
import json
import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import nnrun
from nnrun import limits
from nnrun.storage import array_json, model_file
from nnrun.storage.model_file import save_model
from tests.config.test_any_config import seeded

FINISHED = Path(__file__).parents[1] / "fixtures" / "v1" / "finished"
TEXT = (FINISHED / "model.json").read_bytes()
STORED = json.loads(TEXT)


def places(value, path=()):
    """Every place in a JSON value, but only the first few of a list of numbers."""
    keys = value if isinstance(value, dict) else range(len(value)) if isinstance(value, list) else ()
    for key in keys:
        if isinstance(key, str) or key < 4 or isinstance(value[key], dict):
            yield (*path, key)
            yield from places(value[key], (*path, key))


def changed(stored, path, change):
    holder = stored = copy.deepcopy(stored)
    for key in path[:-1]:
        holder = holder[key]
    holder[path[-1]] = change(holder[path[-1]])
    return stored


def loads_and_predicts(path, stored):
    """False if it is refused as it should be."""
    path.write_text(json.dumps(stored))
    try:
        model = nnrun.load(path)
    except nnrun.ModelError as error:
        assert str(path) in str(error)
        return False
    outputs = model.member_outputs(np.ones((35, len(model.inputs))))
    assert outputs.shape == (35, len(model.members), len(model.topology.outputs))
    return True


@pytest.mark.parametrize("most_listed", [0, array_json.MOST_LISTED], ids=["as bytes", "as lists"])
def test_a_saved_model_predicts_the_same_bits(tmp_path, monkeypatch, most_listed):
    monkeypatch.setattr(array_json, "MOST_LISTED", most_listed)
    model, rows = nnrun.load(FINISHED), FINISHED.with_name("rows.csv")
    save_model(model, tmp_path / "model.json")
    np.testing.assert_array_equal(nnrun.load(tmp_path).outputs(rows), model.outputs(rows))


@pytest.mark.parametrize(
    ("content", "words"),
    [
        (b"", "not a whole model.json"),
        (TEXT[: len(TEXT) // 2], "not a whole model.json"),
        (b"[" * 100_000, "not a whole model.json"),
        (b"\x80\x04N.", "not a whole model.json"),
        (b"[]", "not an nnrun model"),
        (json.dumps(STORED | {"format_version": 99, "topology": None}).encode(), "version 99 is newer"),
        (json.dumps(STORED | {"parameters": [STORED["parameters"][0][1:]]}).encode(), "'parameters' has"),
        (json.dumps(changed(STORED, ("parameters", 0, 0), lambda _: np.nan)).encode(), "not finite"),
    ],
    ids=["empty", "cut", "deep", "pickle", "list", "newer", "short", "nan"],
)
def test_a_bad_file_is_named_for_what_it_is(tmp_path, content, words):
    (tmp_path / "model.json").write_bytes(content)
    with pytest.raises(nnrun.ModelError, match=words):
        nnrun.load(tmp_path)


@pytest.mark.parametrize(
    ("path", "value"),
    [
        (("encoder", "targets", 0, "width"), True),
        (("encoder", "targets", 0, "offset"), "1"),
        (("encoder", "targets", 0, "offset"), np.inf),
        (("encoder", "inputs", "fill"), [0, 0, 0, True]),
        (("topology", "input_shape", 0), 6.0),
        (("topology", "layers", 0, "blocks", 0, "transfer"), "x"),
        (("precision",), "half"),
    ],
)
def test_a_wrong_value_is_named_by_its_key(tmp_path, path, value):
    (tmp_path / "model.json").write_text(json.dumps(changed(STORED, path, lambda _: value)))
    with pytest.raises(nnrun.ModelError, match="damaged: '" + ".*".join(map(str, path)) + "' is wrong"):
        nnrun.load(tmp_path)


def test_a_name_that_is_not_valid_unicode_is_kept(tmp_path):
    text = TEXT.replace(b"colour", rb"col\udce9").replace(b"sample", rb"s\udce9").replace(b"blue", rb"bl\udce9")
    (tmp_path / "model.json").write_bytes(text)
    save_model(nnrun.load(tmp_path), tmp_path / "again.json")
    again = json.loads((tmp_path / "again.json").read_text())
    assert again["encoder"]["inputs"].items() >= json.loads(text)["encoder"]["inputs"].items()


def test_a_file_goes_through_the_migrations_after_its_version(tmp_path, monkeypatch):
    def adding(suffix):
        return lambda content: content | {"name": content["name"] + suffix}

    save_model(nnrun.load(FINISHED), tmp_path / "model.json")
    newest = json.loads((tmp_path / "model.json").read_text())
    monkeypatch.setattr(model_file, "MIGRATIONS", [adding(" 2"), adding(" 3")])
    for version, name in [(1, "sample 2 3"), (2, "sample 3"), (3, "sample")]:
        (tmp_path / "model.json").write_text(json.dumps(newest | {"format_version": version}))
        assert nnrun.load(tmp_path).name == name


def test_a_file_past_the_limit_is_not_read(monkeypatch):
    monkeypatch.setattr(limits, "MODEL_BYTES", 100)
    with pytest.raises(nnrun.ModelError, match="past the limit"):
        nnrun.load(FINISHED)


def test_every_index_and_size_off_by_one(tmp_path):
    def nudged(step):
        return lambda value: value + step if type(value) is int else None

    paths = [("topology", *path) for path in places(STORED["topology"])]
    variants = [changed(STORED, path, nudged(step)) for path in paths for step in (1, -1)]
    loaded = [loads_and_predicts(tmp_path / "model.json", variant) for variant in variants]
    assert 0 < sum(loaded) < len(loaded) / 4


WORDS = ["", "x", "AAAA", "softmax", "prelu", "max", "conv", "pool", "graph", "groups"]
ODD = [*WORDS, None, True, False, [], {}, [[]], [1, 1], 0.5, 1e300, 10**6, 2**31 - 1, 2**31, 10**30]
changes = st.one_of(
    (st.sampled_from(ODD) | st.integers(-1, 40)).map(lambda odd: lambda _: odd),
    st.just(lambda value: value * 2 if isinstance(value, list | int) else value),
    st.just(lambda value: value[::-1] if isinstance(value, list) else value),
    st.just(lambda value: value[:-1] if isinstance(value, list) else value),
)


@seeded
@given(data=st.data())
def test_any_change_gives_a_model_or_an_error(tmp_path, data):
    stored = STORED
    for _ in range(data.draw(st.integers(1, 2))):
        stored = changed(stored, data.draw(st.sampled_from(list(places(stored)))), data.draw(changes))
    assert loads_and_predicts(tmp_path / "model.json", stored) or json.dumps(stored) != json.dumps(STORED)


@pytest.mark.skipif("NUMBA_BOUNDSCHECK" in os.environ, reason="the checks are already on")
def test_no_model_that_loads_reads_out_of_bounds():
    command = [
        sys.executable,
        "-m",
        "pytest",
        "-q",
        "-p",
        "no:cacheprovider",
        __file__,
        "-k",
        "off_by_one or any_change",
    ]
    result = subprocess.run(command, env=os.environ | {"NUMBA_BOUNDSCHECK": "1"}, capture_output=True, text=True)
    assert result.returncode == 0, result.stdout


def test_half_of_a_range_is_refused(tmp_path):
    (tmp_path / "model.json").write_bytes(TEXT)
    nnrun.load(tmp_path).save(tmp_path)
    stored = json.loads((tmp_path / "model.json").read_text())
    stored["encoder"]["targets"][0] |= {"low": 0.5, "high": None}
    (tmp_path / "model.json").write_text(json.dumps(stored))
    with pytest.raises(nnrun.ModelError, match="only one of 'low' and 'high'"):
        nnrun.load(tmp_path)
