"""Every wiring, aggregate and transfer function gives the same numbers outside Python."""

import tempfile
from pathlib import Path

import numpy as np
import pytest

from nnrun.export.c import to_c
from nnrun.export.onnx import to_onnx
from nnrun.formulas.aggregates import AGGREGATES
from nnrun.formulas.transfers import TRANSFERS, Transfer
from tests.export.harness import assert_close, both_exports, c_predictions, untrained
from tests.support import oracle
from tests.support.topologies import random_groups, structured

with tempfile.TemporaryDirectory() as scratch:
    FORMS = list(structured(Path(scratch) / "edges.csv"))


def rows_for(model, spread=2.0):
    return np.random.default_rng(1).normal(0, spread, (40, len(model.inputs)))


def check(exported, model, folder, spread=2.0, fraction=1e-4):
    raw = rows_for(model, spread)
    assert_close(exported(model, raw, folder), model.outputs(raw), fraction)


def random_graph(folder, inputs, nodes, edges):
    """Edges from the inputs and from earlier nodes. Returns the layer's `graph` and the inputs' names."""
    random = np.random.default_rng(2)
    fed = random.integers(inputs, inputs + nodes, edges)
    pairs = zip(random.integers(0, fed).tolist(), fed.tolist(), strict=True)
    (folder / "edges.csv").write_text("from,to\n" + "".join(f"n{a},n{b}\n" for a, b in pairs))
    graph = {"edges": [{"file": str(folder / "edges.csv"), "from": "from", "to": "to"}]}
    return graph, [f"n{at}" for at in range(inputs)]


@both_exports
@pytest.mark.parametrize("seed", range(8))
def test_random_topologies(exported, seed, tmp_path):
    model = untrained(random_groups(seed, 6), 6, ["single", "double"][seed % 2], members=1 + seed % 3)
    check(exported, model, tmp_path)


@both_exports
@pytest.mark.parametrize("form", FORMS)
def test_every_layer_form(exported, form, tmp_path):
    inputs, layers = structured(tmp_path / "edges.csv")[form]
    check(exported, untrained(layers, inputs, "single", members=2), tmp_path)


@both_exports
@pytest.mark.parametrize("aggregate", AGGREGATES)
def test_every_aggregate_in_windows_and_graphs(exported, aggregate, tmp_path):
    own = {"aggregate": aggregate, "transfer": "softsign"}
    conv = {"conv": {"filters": 3, "size": [3, 4], "stride": 2}, **own}
    check(exported, untrained([conv, {"pool": {"size": 2, "aggregate": aggregate}}], (8, 9, 2)), tmp_path)
    graph, names = random_graph(tmp_path, 10, 30, 120)
    check(exported, untrained([{"graph": graph | {"neurons": 2}, **own}], names), tmp_path)


@both_exports
@pytest.mark.parametrize("precision", ["single", "double"])
@pytest.mark.parametrize("spread", [2, 400])
def test_every_transfer_function(exported, precision, spread, tmp_path):
    names = [name for name in TRANSFERS if spread < 10 or name not in ("exp", "gaussian", "sin")]
    groups = [{"neurons": 3, "transfer": name} for name in names]
    check(exported, untrained([{"groups": groups}], 3, precision), tmp_path, spread)


@both_exports
def test_a_new_transfer_function_needs_no_export_code(exported, tmp_path, monkeypatch):
    def bent(ops, x, slope):
        return 1 - (x - (ops.cos(x) - -2)) / (3 * (2 + ops.sin(x))) * -ops.where(x < -1, -x, x + 1)

    model = untrained([{"neurons": 3, "transfer": "softsign"}], 2)
    monkeypatch.setitem(TRANSFERS, "softsign", Transfer("", bent, None))
    monkeypatch.setitem(oracle.TRANSFERS, "softsign", lambda x, slope: bent(np, x, slope))
    raw = rows_for(model)
    expected = oracle.forward(model.topology, model.members[0], (raw - 0.25) * 0.5) * 2 + 3
    assert_close(exported(model, raw, tmp_path), expected)


@both_exports
def test_a_network_with_no_parameters(exported, tmp_path):
    check(exported, untrained([{"pool": {"size": 2}}], 6), tmp_path)


def test_c_keeps_double_precision(tmp_path):
    check(c_predictions, untrained(random_groups(3, 6), 6), tmp_path, fraction=1e-11)


@pytest.mark.parametrize(("export", "bytes_each"), [(to_c, 17), (to_onnx, 4)])
def test_shared_parameters_are_stored_once(export, bytes_each):
    pytest.importorskip("onnx")
    layer = {"neurons": 100, "transfer": "tanh", "share": "w"}
    once, often = (len(export(untrained([layer] * count, 100, "single"), "net")) for count in (1, 5))
    assert often - once < 100 * 100 * bytes_each / 10


@pytest.mark.parametrize(("export", "bytes_each"), [(to_c, 40), (to_onnx, 20)])
def test_a_graph_stores_only_its_links(export, bytes_each, tmp_path):
    pytest.importorskip("onnx")
    graph, names = random_graph(tmp_path, 1000, 1000, 20_000)
    model = untrained([{"graph": graph, "transfer": "tanh"}, {"neurons": 1}], names, "single")
    assert len(export(model, "net")) < 20_000 * bytes_each
