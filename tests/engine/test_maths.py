"""Outputs against the NumPy oracle, and gradients against finite differences."""

import math

import numpy as np
import pytest

import nnrun
from nnrun.formulas.aggregates import AGGREGATES
from nnrun.formulas.transfers import TRANSFERS
from tests.support import oracle
from tests.support.rich_table import rich_config
from tests.support.topologies import random_groups, structured

FORMS = [
    "conv same", "conv even strided", "conv valid", "conv mean", "conv max", "sequence", "pools", "skips", "shared",
    "residual", "residual images", "graph", "wide graph",
]  # fmt: skip


def check(layers, inputs, seed=0, loss="squared", rows=(1, 7, 70)):
    net, single = (nnrun.build(layers, inputs, seed, precision) for precision in ("double", "single"))
    random = np.random.default_rng(seed)
    for count in rows:
        x = random.normal(size=(count, net.topology.inputs))
        expected = oracle.forward(net.topology, net.parameters, x)
        y = random.random(expected.shape) * (1 if loss == "cross_entropy" else 3)
        np.testing.assert_allclose(net.forward(x), expected, rtol=1e-11, atol=1e-12)
        np.testing.assert_allclose(single.forward(x), expected, rtol=1e-4, atol=1e-5)
        value, gradient = net.loss_and_gradient(x, y, loss)
        assert value == pytest.approx(oracle.loss(loss, expected, y, net.topology.output_transfers[0]), rel=1e-11)
        slopes = oracle.finite_differences(lambda x=x, y=y: net.loss_and_gradient(x, y, loss)[0], net.parameters, 1e-7)
        np.testing.assert_allclose(gradient, slopes, rtol=1e-4, atol=1e-6 * max(value, 1))
        np.testing.assert_allclose(
            single.loss_and_gradient(x, y, loss)[1], gradient, rtol=2e-3, atol=1e-4 * max(value, 1)
        )
    slopes = oracle.finite_differences(lambda: net.forward(x[:3]), net.parameters, 1e-7)
    np.testing.assert_allclose(net.jacobian(x[:3]), slopes, rtol=1e-4, atol=1e-6)


@pytest.mark.parametrize("aggregate", AGGREGATES)
@pytest.mark.parametrize("transfer", TRANSFERS)
def test_every_transfer_and_aggregate(transfer, aggregate):
    seed = len(transfer) + len(aggregate)
    check(
        [*random_groups(seed, 5, [transfer], [aggregate])[: 1 if transfer == "exp" else 2], {"neurons": 2}],
        5,
        seed,
    )


@pytest.mark.parametrize("seed", range(12))
def test_random_topologies(seed):
    check(random_groups(seed, 1 + 3 * seed), 1 + 3 * seed, seed)


@pytest.mark.parametrize("transfer", ["sigmoid", "softmax"])
@pytest.mark.parametrize("loss", ["squared", "absolute", "huber", "cross_entropy"])
def test_every_loss(loss, transfer):
    check([*random_groups(3, 4), {"neurons": 3, "transfer": transfer}], 4, loss=loss)


@pytest.mark.parametrize("form", FORMS)
def test_every_form(form, tmp_path):
    forms = structured(tmp_path / "edges.csv")
    assert list(forms) == FORMS
    inputs, layers = forms[form]
    check(layers, inputs)


@pytest.mark.parametrize("seed", range(8))
def test_outputs_are_the_masked_matrix_product(seed):
    layers = random_groups(seed, 6, ["tanh"], ["sum"])
    net = nnrun.build(layers, 6, seed)
    x = values = np.random.default_rng(seed).normal(size=(9, 6))
    for number, layer in enumerate(layers, 1):
        mask = np.zeros((0, values.shape[1]), bool)
        for group in layer["groups"]:
            row = np.isin(np.arange(values.shape[1]) + 1, group["links"])
            mask = np.vstack([mask, np.tile(row, (group["neurons"], 1))])
        np.testing.assert_array_equal(net.mask(number), mask)
        values = np.tanh(((net.weights(number) * mask) @ values.T).T + net.biases(number))
    np.testing.assert_allclose(net.forward(x), values, atol=1e-13)


def test_a_large_batch_in_shards_sums_to_the_gradient_of_its_parts():
    net = nnrun.build([{"neurons": 133, "transfer": "tanh"}, {"neurons": 70, "transfer": "relu"}, {"neurons": 3}], 301)
    random = np.random.default_rng(0)
    x, y = random.normal(size=(900, 301)), random.normal(size=(900, 3))
    np.testing.assert_allclose(net.forward(x), oracle.forward(net.topology, net.parameters, x[:, :]), atol=1e-12)
    parts = [net.loss_and_gradient(x[at : at + 1], y[at : at + 1])[1] for at in range(900)]
    np.testing.assert_allclose(net.loss_and_gradient(x, y)[1], np.mean(parts, axis=0), atol=1e-12)


def test_a_convolution_equals_shared_groups_written_by_hand():
    weights, bias = np.random.default_rng(0).normal(size=(2, 6)).tolist(), [0.1, -0.2]
    start = {"transfer": "tanh", "weights": weights, "bias": bias}
    conv = nnrun.build([{"conv": {"filters": 2, "size": [2, 3], "padding": "valid"}, **start}], (4, 5))
    windows = [[5 * (y + dy) + x + dx + 1 for dy in range(2) for dx in range(3)] for y in range(3) for x in range(3)]
    by_hand = nnrun.build([{"groups": [{"neurons": 2, "links": w, "share": "k", **start} for w in windows]}], 20)
    x = np.random.default_rng(1).normal(size=(5, 20))
    assert len(by_hand.parameters) == len(conv.parameters) == 14
    np.testing.assert_allclose(conv.forward(x), by_hand.forward(x), atol=1e-14)


@pytest.mark.parametrize("precision", ["single", "double"])
@pytest.mark.parametrize("transfer", [name for name in TRANSFERS if name != "softmax"])
def test_transfer_functions_are_accurate_over_the_whole_range(transfer, precision):
    net = nnrun.build([{"neurons": 1, "transfer": transfer, "weights": 1, "bias": "none"}], 1, precision=precision)
    sizes = np.concatenate([np.geomspace(1e-12, 1e4, 3000), np.linspace(0, 12, 3000)])
    x = np.concatenate([sizes, -sizes]).astype(net.parameters.dtype)
    x = x[x < 80] if transfer == "exp" else x
    expected = oracle.TRANSFERS[transfer](x.astype(float), TRANSFERS[transfer].slope)
    epsilon = np.finfo(x.dtype).eps
    np.testing.assert_allclose(net.forward(x)[:, 0], expected, rtol=8 * epsilon, atol=8 * epsilon)
    assert math.isnan(net.forward([np.nan])[0, 0])


@pytest.mark.parametrize("precision", ["single", "double"])
def test_a_row_gets_the_same_bits_in_any_batch(precision):
    net = nnrun.build([*random_groups(5, 200), {"neurons": 4, "transfer": "softmax"}], 200, precision=precision)
    x = np.random.default_rng(0).normal(size=(100, 200))
    np.testing.assert_array_equal(net.forward(x), np.vstack([net.forward(row) for row in x]))


def test_cross_entropy_stays_exact_where_the_output_saturates():
    net = nnrun.build([{"neurons": 1, "transfer": "sigmoid", "weights": 500, "bias": "none"}], 1, precision="single")
    loss, gradient = net.loss_and_gradient([[1]], [[0]], "cross_entropy")
    assert (loss, gradient[0]) == (500, 1)


@pytest.mark.parametrize("rows", [1, 7, 70])
def test_a_look_up_is_a_group_on_one_hot_codes(rows):
    config = rich_config() | {"training": {"optimizer": "adam", "epochs": 2, "precision": "double"}}
    net, random = nnrun.train(config).model.networks[0], np.random.default_rng(rows)
    x, y = random.normal(size=(rows, net.topology.inputs)), random.random((rows, len(net.topology.outputs)))
    x[:, 0] = random.choice([1, 2, 2, 91, 0, -3, 92, 1e30, np.nan], rows) if rows > 1 else 91
    np.testing.assert_allclose(net.forward(x), oracle.forward(net.topology, net.parameters, x), atol=1e-12)
    slopes = oracle.finite_differences(lambda: net.loss_and_gradient(x, y)[0], net.parameters)
    np.testing.assert_allclose(net.loss_and_gradient(x, y)[1], slopes, atol=1e-7)
    assert np.abs(slopes[: net.topology.lookups[0].parameter_count]).max() > 1e-4
