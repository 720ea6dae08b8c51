"""The ONNX file's inputs, outputs, metadata and refusals."""

import json
import sys

import pytest

from nnrun.errors import OutputError
from nnrun.export.onnx import to_onnx
from tests.export.harness import assert_close, onnx_session, untrained


def described(values):
    return [(value.name, value.type, value.shape) for value in values]


def test_one_input_and_scores_only_for_classes(mixed):
    session, double = onnx_session(mixed[0]), "tensor(double)"
    assert described(session.get_inputs()) == [("inputs", double, ["rows", 7])]
    assert described(session.get_outputs()) == [
        ("predictions", double, ["rows", 4]),
        ("scores", double, ["rows", 8]),
    ]
    numbers = onnx_session(untrained([{"neurons": 2}], 3))
    assert described(numbers.get_outputs()) == [("predictions", double, ["rows", 2])]


def test_scores_are_the_outputs(mixed):
    model, raw = mixed
    (scores,) = onnx_session(model).run(["scores"], {"inputs": raw})
    assert_close(scores, model.member_outputs(raw).mean(axis=1))


def test_metadata_names_columns_and_categories(awkward):
    model, _ = awkward
    stored = onnx_session(model).get_modelmeta().custom_metadata_map
    facts, classes = {key: json.loads(text) for key, text in stored.items()}, model.encoder.targets[0].classes
    assert (facts["inputs"], facts["targets"]) == (model.inputs, model.targets)
    assert (facts["categories"], facts["classes"]) == ({"kind */": classes}, {"class ??/": classes})


def test_without_the_extra_the_error_says_how_to_install_it(monkeypatch):
    monkeypatch.setitem(sys.modules, "onnx", None)
    monkeypatch.delitem(sys.modules, "nnrun.export.onnx.graph_builder", raising=False)
    with pytest.raises(OutputError, match=r'pip install "\.\[onnx\]"'):
        to_onnx(untrained([{"neurons": 1}], 2), "net")


def test_a_model_that_onnx_cannot_hold_is_sent_to_c(monkeypatch):
    pytest.importorskip("onnx")
    model = untrained([{"neurons": 10}], 100)
    model.members[0, 0] = 1e300
    with pytest.raises(OutputError, match=r"single precision.*to C"):
        to_onnx(model, "net")
    monkeypatch.setattr("nnrun.export.onnx.graph_builder.MAX_CONSTANT_BYTES", 1000)
    with pytest.raises(OutputError, match=r"2 GiB.*to C"):
        to_onnx(model, "net")
