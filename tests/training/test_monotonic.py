"""`data.monotonic` holds for all input values, even where the data says otherwise."""

import numpy as np
import pytest

import nnrun
from nnrun.errors import ConfigError
from nnrun.scaffold.default_layers import default_layers

RANDOM = np.random.default_rng(0)
X = RANDOM.normal(size=(240, 3))
WAVY = X[:, 0] + 1.5 * np.sin(3 * X[:, 0]) - X[:, 1] + X[:, 1] * X[:, 2] + RANDOM.normal(0, 0.1, len(X))
PROMISE = {"up": "increasing", "down": "decreasing"}
TANH = [{"neurons": 6, "transfer": "tanh"}, {"neurons": 4, "transfer": "tanh"}, {}]
FAR = 10.0 ** np.arange(1, 13)
SWEEP = np.concatenate([-FAR[::-1], np.linspace(-5, 5, 201), FAR])


def config(layers=TANH, y=WAVY, x=X, data=None, promise=PROMISE, **training):
    inputs = dict(zip(("up", "down", "free"), x.T, strict=True))
    settings = {"train": {"inputs": inputs, "targets": y}} | ({"monotonic": promise} if promise else {}) | (data or {})
    return {"data": settings, "layers": layers, "training": {"epochs": 40} | training}


def trained(*arguments, **keywords):
    return nnrun.train(config(*arguments, **keywords), jobs=1).model


def worst_fall(model, sweep=SWEEP):
    """The largest step against the promise, relative to the prediction's size. Rounding alone gives about 1e-7."""
    falls = []
    for column, trend in ((0, 1), (1, -1)):
        rows = np.repeat(np.random.default_rng(1).choice(sweep[5:-5], (30, 1, 3)), len(sweep), axis=1)
        rows[:, :, column] = sweep
        outputs = model.outputs(rows.reshape(-1, 3))[:, -1].reshape(30, -1)
        falls.append((-trend * np.diff(outputs) / (1 + np.abs(outputs[:, 1:]))).max())
    return max(falls)


def test_without_the_promise_the_data_breaks_the_trend():
    assert worst_fall(trained(promise=None, optimizer="lbfgs")) > 0.01


@pytest.mark.parametrize("optimizer", ["sgd", "adam", "adamw", "adam_l1", "lbfgs", "lm"])
def test_every_optimizer_keeps_it_and_still_learns(optimizer):
    model = trained(optimizer=optimizer, restarts=2, keep=2)
    assert worst_fall(model) < 1e-6
    assert np.std(model.predict(X) - WAVY) < 0.75 * WAVY.std()


@pytest.mark.parametrize("y", [WAVY, WAVY > 0, np.exp(WAVY / 3)], ids=["number", "classes", "logarithm"])
def test_the_default_model_keeps_it_after_saving(y, tmp_path):
    data = {"bins": 8} | ({"log": ["y"]} if y.dtype.kind == "f" and y.min() > 0 else {})
    nnrun.train(config(default_layers(1), {"y": y}, data=data, epochs=10), tmp_path / "run", jobs=1, plots=False)
    model = nnrun.load(tmp_path / "run")
    assert len(model.members) > 1
    assert worst_fall(model, SWEEP[10:-10]) < 1e-5


def test_of_two_output_neurons_the_later_class_rises():
    model = trained([TANH[0], {"neurons": 2}], np.where(WAVY > 0, "yes", "no"), optimizer="adam", learning_rate=0.02)
    assert worst_fall(model) < 1e-6
    assert model.predict([[3, -3, 0], [-3, 3, 0]]).tolist() == ["yes", "no"]


def test_gaps_and_a_wild_value_in_training_leave_no_hole_in_the_trend():
    x = X.copy()
    x[:30, 0] = np.nan
    x[40, 1] = 99999
    assert worst_fall(trained(x=x, optimizer="lbfgs")) < 1e-6


def test_a_logarithm_of_the_input_keeps_it():
    model = trained(x=np.exp(X), data={"log": ["up", "down"]}, optimizer="lm")
    assert worst_fall(model, np.geomspace(1e-9, 1e9, 200)) < 1e-9


@pytest.mark.parametrize(
    "layers",
    [
        [{"neurons": 4, "transfer": "relu", "name": "first"}, {"neurons": 4, "transfer": "prelu", "add": "first"}, {}],
        [{"neurons": 4, "transfer": "softplus", "aggregate": "max"}, {}],
        [{"groups": [{"neurons": 3, "transfer": "sin", "links": ["free"]}, {"neurons": 3, "transfer": "elu"}]}, {}],
    ],
    ids=["added", "max", "sine of a free input"],
)
def test_other_wirings_keep_it(layers):
    assert worst_fall(trained(layers, optimizer="adam", learning_rate=0.02), SWEEP[10:-10]) < 1e-5


def test_a_graph_keeps_it(tmp_path):
    (tmp_path / "edges.csv").write_text("up,P\nfree,P\ndown,Q\nfree,Q\nP,Top\nQ,Top\n")
    graph = {"edges": [{"file": str(tmp_path / "edges.csv")}], "neurons": 3}
    assert worst_fall(trained([{"graph": graph, "transfer": "tanh"}, {}], optimizer="lbfgs")) < 1e-9


def test_training_on_from_a_stored_model_keeps_it(tmp_path):
    nnrun.train(config(optimizer="lbfgs"), tmp_path / "first", plots=False)
    model = trained(y=-WAVY, optimizer="lbfgs", start_from=str(tmp_path / "first"))
    assert worst_fall(model) < 1e-9


def test_a_free_model_cannot_take_on_the_promise(tmp_path):
    nnrun.train(config(promise=None, optimizer="lbfgs"), tmp_path / "free", plots=False)
    with pytest.raises(ConfigError, match="monotonic"):
        trained(optimizer="lbfgs", start_from=str(tmp_path / "free"))


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"layers": [{"neurons": 3, "transfer": "silu"}, {}]}, "layer 1 uses `silu`, which can fall"),
        ({"layers": [{"neurons": 3, "transfer": "leaky_relu", "slope": -0.1}, {}]}, "negative slope"),
        ({"y": np.digitize(WAVY, [-1, 1]).astype(str)}, "more than two classes"),
        ({"data": {"categorical": ["up"]}, "x": X.round()}, "not an input of numbers"),
        ({"data": {"monotonic": {"upp": "increasing"}}}, "Did you mean 'up'"),
        ({"data": {"monotonic": {"up": "rising"}}}, "increasing"),
    ],
)
def test_a_promise_that_cannot_be_kept_is_a_mistake(changes, message):
    with pytest.raises(ConfigError, match=message):
        trained(**changes)


def test_an_automatic_transfer_is_one_that_can_keep_the_promise():
    layers = [{"neurons": 3, "transfer": "auto"}, {"transfer": "auto"}]
    for promise, hidden in ((None, "silu"), (PROMISE, "relu")):
        model = trained(layers, promise=promise, optimizer="adam", epochs=1)
        assert [block.transfer for block in model.topology.blocks] == [hidden, "linear"]


def lagged(promise, lags):
    table = {"up": X[:, 0], "kind": np.where(X[:, 1] > 0, "a", "b"), "y": -np.roll(X[:, 0], 1) - np.roll(X[:, 0], 2)}
    data = {"train": table, "targets": ["y"], "lags": lags, "monotonic": promise}
    return nnrun.train({"data": data, "layers": [{}], "training": {"optimizer": "lbfgs", "epochs": 20}}, jobs=1).model


@pytest.mark.parametrize(
    ("promise", "slopes"), [({"up": "increasing"}, [0, 0]), ({"up[-2]": "decreasing", "up": "increasing"}, [0, -1])]
)
def test_a_trend_holds_for_each_lag_that_has_none_of_its_own(promise, slopes):
    model = lagged(promise, {"up": [1, 2]})
    assert model.inputs[:2] == ["up[-1]", "up[-2]"]
    at_zero, *moved = model.mean_outputs(np.array([[0.0, 0, 1], [1, 0, 1], [0, 1, 1]]))[:, 0]
    np.testing.assert_allclose(moved - at_zero, slopes, atol=0.15)


def test_the_lag_of_a_category_has_no_trend():
    with pytest.raises(ConfigError, match="not an input of numbers"):
        lagged({"kind[-1]": "increasing"}, {"kind": [1]})


def test_a_column_cannot_have_both_trends():
    with pytest.raises(ConfigError, match="both trends"):
        trained(promise={"up": "increasing", "UP": "decreasing"})


def test_the_class_that_rises_is_named(caplog):
    trained(y=np.where(WAVY > 0, "high", "low"), optimizer="adam", epochs=1)
    assert "more likely to be 'low'" in caplog.text


@pytest.mark.parametrize("neurons", [1, 4])
def test_given_frozen_weights_stay_as_they_are_in_every_restart(neurons):
    layers = [{"neurons": neurons, "transfer": "tanh"}, {"weights": 1.0, "frozen": True}]
    model = trained(layers, optimizer="adam", epochs=2, restarts=8, keep=8)
    assert all((network.weights(2) == 1).all() for network in model.networks)
    assert worst_fall(model) < 1e-6
