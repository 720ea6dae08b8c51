import numpy as np
import pytest

import nnrun
from nnrun.errors import DataError
from nnrun.explaining.ranking import rows_explained

X = np.random.default_rng(0).normal(size=(150, 4)) * [1, 10, 0.1, 1] + [0, 50, 0, 0]
Y = 100 * np.sin(X[:, 0]) + X[:, 1]
NAMES = ["a", "b", "c", "d"]


def trained(layers, y=Y, columns=None, **training):
    columns = dict(zip(NAMES, X.T, strict=True)) | (columns or {})
    config = {"data": {"train": {"inputs": columns, "targets": y}}, "layers": layers}
    model = nnrun.train(config | {"training": {"optimizer": "lbfgs", "epochs": 30} | training}, jobs=1).model
    return model, columns


def by_name(entries, key="importance"):
    return {entry["name"]: entry[key] for entry in entries}


def integrated_gradients(function, rows, steps=200):
    """Rows x columns, from predictions alone: the path is walked a column at a time, in small steps."""
    points = np.tile(rows.mean(axis=0), (len(rows), 1))
    stride, total, before = (rows - points) / steps, np.zeros(rows.shape), function(points)
    for step in range(steps):
        for column in range(rows.shape[1])[:: 1 if step % 2 else -1]:
            points[:, column] += stride[:, column]
            after = function(points)
            total[:, column] += after - before
            before = after
    return total


def test_a_linear_model_gives_each_coefficient_times_its_columns_deviation():
    coefficients = np.array([3, -0.2, 5, 0])
    ranking = nnrun.explain(*trained([{}], X @ coefficients))
    expected = np.abs(coefficients * (X - X.mean(axis=0))).mean(axis=0)
    assert by_name(ranking["inputs"]) == pytest.approx(dict(zip(NAMES, expected, strict=True)), abs=1e-3)
    assert [entry["name"] for entry in ranking["inputs"]] == NAMES
    assert ranking["nodes"] == []


@pytest.mark.parametrize("transfer", ["tanh", "relu"])
@pytest.mark.parametrize(
    "y", [Y, (Y > 50).astype(int), np.digitize(Y, [0, 100]).astype(str)], ids=["number", "two", "three"]
)
def test_inputs_agree_with_a_slow_reference(transfer, y):
    output = {"neurons": 1} if y.dtype.kind == "i" else {}
    model, rows = trained([{"neurons": 5, "transfer": transfer}, output], y, l2=1e-3)
    chosen = np.arange(len(X)), model.outputs(X).argmax(axis=1)
    expected = np.abs(integrated_gradients(lambda rows: model.outputs(rows)[chosen], X)).mean(axis=0)
    found = by_name(nnrun.explain(model, rows)["inputs"])
    np.testing.assert_allclose([found[name] for name in NAMES], expected, atol=0.02 * expected.max())


def test_a_whole_layer_carries_the_whole_change_and_a_group_its_part():
    groups = [{"name": name, "neurons": 3, "transfer": "tanh", "links": [name[0]]} for name in ("alpha", "beta")]
    model, rows = trained([{"name": "hidden", "groups": groups}, {}])
    ranking, mean = nnrun.explain(model, rows), X.mean(axis=0)

    def change(columns):
        return np.abs(model.predict(np.where(columns, X, mean)) - model.predict(mean)).mean()

    expected = {"hidden": change([1, 1, 1, 1]), "alpha": change([1, 0, 0, 0]), "beta": change([0, 1, 0, 0])}
    assert by_name(ranking["nodes"]) == pytest.approx(expected, rel=0.01)
    assert by_name(ranking["inputs"])["c"] == 0


def test_a_graph_node_carries_what_flows_through_it(tmp_path):
    (tmp_path / "edges.csv").write_text("a,P\nb,Q\nc,Q\nP,Top\nQ,Top\n")
    graph = {"edges": [{"file": str(tmp_path / "edges.csv")}], "neurons": 2}
    model, rows = trained([{"graph": graph, "transfer": "tanh"}, {}], optimizer="adam")
    ranking = nnrun.explain(model, rows)
    nodes, whole = by_name(ranking["nodes"]), np.abs(model.predict(X) - model.predict(X.mean(axis=0))).mean()
    assert nodes["P"] == pytest.approx(by_name(ranking["inputs"])["a"], rel=0.01)
    assert nodes["Top"] == pytest.approx(whole, rel=0.01)
    assert by_name(ranking["nodes"], "level") == {"P": 1, "Q": 1, "Top": 2}


def test_a_category_counts_as_one_column():
    effects = np.tile([0.0, 3.0, 12.0], 50)
    ranking = nnrun.explain(*trained([{}], effects, {"kind": ["x", "y", "z"] * 50}))
    assert len(ranking["inputs"]) == 5
    assert by_name(ranking["inputs"])["kind"] == pytest.approx(np.abs(effects - effects.mean()).mean(), rel=1e-3)


def test_several_targets_count_alike_whatever_their_units():
    found = by_name(nnrun.explain(*trained([{}], np.column_stack([1000 * X[:, 0], X[:, 3]])))["inputs"])
    assert found["a"] == pytest.approx(found["d"], rel=0.15)


def test_the_spread_is_over_the_kept_networks():
    model, rows = trained([{"neurons": 3, "transfer": "tanh"}, {}], restarts=3, keep=3, epochs=3)
    singles = [
        nnrun.Model("one", model.encoder, model.topology, member[None], model.losses, None) for member in model.members
    ]
    per_network = [by_name(nnrun.explain(single, rows)["inputs"])["a"] for single in singles]
    entries = nnrun.explain(model, rows)["inputs"]
    assert by_name(entries)["a"] == pytest.approx(np.mean(per_network))
    assert by_name(entries, "std")["a"] == pytest.approx(np.std(per_network, ddof=1))


def test_many_rows_are_sampled_and_one_row_is_refused():
    model, rows = trained([{}])
    many = np.tile(X, (40, 1))
    assert rows_explained(model, len(many)) < len(many)
    sampled, whole = (nnrun.explain(model, table)["inputs"] for table in (many, rows))
    assert sampled == nnrun.explain(model, many)["inputs"]
    assert by_name(sampled) == pytest.approx(by_name(whole), rel=0.1)
    with pytest.raises(DataError, match="2 rows or more"):
        nnrun.explain(model, X[:1])


def with_sentinels(columns):
    return columns | {"c": np.where(np.arange(len(X)) < 3, -999, columns["c"])}


def test_sentinels_in_new_rows_are_named_and_left_out_of_the_ranking_and_the_curves(caplog):
    model, columns = trained([{}], X @ [3, 0.1, 2, 0])
    result = nnrun.explain(model, with_sentinels(columns), rows=True, curves=True)
    assert "3 values are far outside the training range: 3 in 'c'" in caplog.text
    assert "leaves out 3 rows with a wild value in 'c'" in caplog.text
    others = nnrun.explain(model, {name: values[3:] for name, values in columns.items()}, curves=True)
    assert (result["inputs"], result["curves"]) == (others["inputs"], others["curves"])
    np.testing.assert_allclose(result["rows"]["prediction"], model.predict(with_sentinels(columns)), atol=1e-2)


def test_rows_that_have_all_left_the_training_range_are_still_explained():
    model, columns = trained([{}], X @ [3, 0.1, 2, 0])
    moved = nnrun.explain(model, columns | {"a": columns["a"] + 100})
    assert by_name(moved["inputs"]) == pytest.approx(by_name(nnrun.explain(model, columns)["inputs"]), abs=1e-3)


def test_sentinels_that_count_as_gaps_do_not_hide_a_direction():
    model, columns = trained([{}], X @ [3, 0.1, 20, 0], with_sentinels({"c": X[:, 2]}))
    assert by_name(nnrun.explain(model, columns)["inputs"], "direction")["c"] > 0.95
