"""Each optimizer against a plain NumPy version of it, or a closed form."""

from types import SimpleNamespace

import numpy as np
import pytest

import nnrun
from nnrun.engine.runtime.stepper import _slice_count
from nnrun.training.batches import plan_at
from tests.support.jobs import TANH, smooth_rows, train
from tests.support.topologies import structured

UNSCALED = {"scale": "none"}
OPTIMIZERS = ["sgd", "adam", "adamw", "rmsprop", "lbfgs", "lm"]


def reference_steps(net, x, y, optimizer, batch, steps, rate, momentum=0.0, l2=0.0, schedule="constant"):
    velocity, square, starts = np.zeros_like(net.parameters), np.zeros_like(net.parameters), range(0, len(x), batch)
    for step in range(steps):
        rows = slice(starts[step % len(starts)], starts[step % len(starts)] + batch)
        gradient = net.loss_and_gradient(x[rows], y[rows])[1]
        decay = l2 * net.parameters * net.topology.penalised
        gradient += 0 if optimizer == "adamw" else decay
        done = step / steps
        now = rate * {"constant": 1, "linear": 1 - done, "cosine": np.cos(np.pi * done / 2) ** 2}[schedule]
        if optimizer == "sgd":
            change = velocity = momentum * velocity + gradient
        elif optimizer == "rmsprop":
            square = 0.99 * square + 0.01 * gradient**2
            change = gradient / (np.sqrt(square) + 1e-8)
        else:
            velocity, square = 0.9 * velocity + 0.1 * gradient, 0.999 * square + 0.001 * gradient**2
            change = velocity / (1 - 0.9 ** (step + 1)) / (np.sqrt(square / (1 - 0.999 ** (step + 1))) + 1e-8)
        net.parameters -= now * (change + decay if optimizer == "adamw" else change)


@pytest.mark.parametrize("batch", [1, 7, 200])
@pytest.mark.parametrize(
    ("optimizer", "extra"),
    [
        ("sgd", {}),
        ("sgd", {"momentum": 0.8, "l2": 0.1, "schedule": "linear"}),
        ("adam", {"l2": 0.01, "schedule": "cosine"}),
        ("adamw", {"l2": 0.5, "schedule": "linear"}),
        ("rmsprop", {}),
    ],
)
def test_steps_follow_the_textbook(optimizer, extra, batch):
    x, y = smooth_rows()
    layers = [{"neurons": 40, "transfer": "tanh"}, {"neurons": 4, "transfer": "prelu"}, {"neurons": 1}]
    settings = {"optimizer": optimizer, "batch": batch, "learning_rate": 0.003, "sampling": "ordered", **extra}
    run = train((x, y), layers, UNSCALED, epochs=4, batches_per_epoch=11, precision="double", **settings)
    net = nnrun.build(layers, 3)
    reference_steps(net, x, y, optimizer, batch, 44, 0.003, **extra)
    np.testing.assert_allclose(run.model.members[0], net.parameters, atol=1e-9)


@pytest.mark.parametrize("form", ["shared", "conv even strided", "conv max", "residual", "wide graph", "pools"])
@pytest.mark.parametrize("batch", [1, 5])
def test_plain_sgd_is_exact_on_every_form(form, batch, tmp_path):
    inputs, layers = structured(tmp_path / "edges.csv")[form]
    net = nnrun.build(layers, inputs)
    random = np.random.default_rng(0)
    x, y = random.normal(size=(20, net.topology.inputs)), random.normal(size=(20, len(net.topology.outputs)))
    table = dict(zip(inputs, x.T, strict=True)) if isinstance(inputs, list) else x.reshape(20, *np.atleast_1d(inputs))
    settings = {"optimizer": "sgd", "learning_rate": 0.01, "sampling": "ordered", "precision": "double"}
    run = train((table, y), layers, UNSCALED, batch=batch, epochs=1, **settings)
    reference_steps(net, x, y, "sgd", batch, 20 // batch, 0.01)
    np.testing.assert_allclose(run.model.members[0], net.parameters, atol=1e-12)


@pytest.mark.parametrize(("width", "extra"), [(33, {}), (117, {"bias": "none", "transfer": "prelu"})])
def test_looking_ahead_on_single_rows_changes_no_bit(width, extra):
    def every_step(event):
        pass

    every_step.every = 1  # a step that ends its call cannot look ahead
    x, y = np.random.default_rng(0).normal(size=(40, 301)), smooth_rows(40)[1]
    layers = [{"neurons": width, "transfer": "tanh"} | extra, {"neurons": 1}]
    settings = {"optimizer": "sgd", "learning_rate": 1e-3, "batch": 1, "sampling": "ordered", "precision": "double"}
    ahead, apart = (train((x, y), layers, UNSCALED, callbacks=own, epochs=2, **settings) for own in ([], [every_step]))
    np.testing.assert_array_equal(ahead.model.members, apart.model.members)
    net = nnrun.build(layers, 301)
    reference_steps(net, x, y, "sgd", 1, 80, 1e-3)
    np.testing.assert_allclose(ahead.model.members[0], net.parameters, atol=1e-12)


@pytest.mark.parametrize(("inputs", "rows"), [(611, 65), (1501, 90)], ids=["a last batch of one row", "four slices"])
@pytest.mark.parametrize(
    ("optimizer", "extra", "first"),
    [("sgd", {}, {}), ("adam", {"l2": 0.01}, {}), ("sgd", {"momentum": 0.5}, {"bias": "none", "transfer": "prelu"})],
)
def test_a_first_layer_that_threads_share_follows_the_textbook(inputs, rows, optimizer, extra, first):
    x, y = np.random.default_rng(0).normal(size=(rows, inputs)), smooth_rows(rows)[1]
    layers = [{"neurons": 83, "transfer": "tanh"} | first, {"neurons": 5, "transfer": "tanh"}, {"neurons": 1}]
    net = nnrun.build(layers, inputs)
    assert _slice_count(net.topology, batch=32) > 1
    settings = {"optimizer": optimizer, "batch": 32, "learning_rate": 1e-3, "sampling": "ordered", **extra}
    one, two = (train((x, y), layers, UNSCALED, jobs=jobs, epochs=2, precision="double", **settings) for jobs in (1, 2))
    np.testing.assert_array_equal(one.model.members, two.model.members)
    reference_steps(net, x, y, optimizer, 32, 6, 1e-3, **extra)
    np.testing.assert_allclose(one.model.members[0], net.parameters, atol=1e-9)


def test_the_online_sine_follows_a_numpy_loop_step_by_step(configs):
    class EveryStep(list):
        every = 1

        def __call__(self, event):
            if event.kind == "progress":
                self.append(event.parameters)

    seen, config = EveryStep(), configs / "sine-published.yaml"
    run = nnrun.train(config, callbacks=[seen], overrides=["training.precision=double"])
    start = nnrun.train(config, overrides=["training.precision=double", "training.epochs=0"]).model.networks[0]
    w1, b1, w2, b2 = start.weights(1)[:, 0], start.biases(1), start.weights(2)[0], start.biases(2)
    losses, weights = [], []
    for x, y in np.loadtxt(configs.parent / "datasets/sine.csv", delimiter=",", skiprows=1):
        hidden = 1 / (1 + np.exp(-(w1 * x + b1)))
        error = w2 @ hidden + b2[0] - y
        back = error * w2 * hidden * (1 - hidden)
        w1, b1, w2, b2 = w1 - 0.02 * back * x, b1 - 0.02 * back, w2 - 0.02 * error * hidden, b2 - 0.02 * error
        losses.append(error**2 / 2)
        weights.append(np.concatenate([w1, b1, w2, b2]))
    np.testing.assert_allclose(run.curves.step_losses, losses, atol=1e-9)
    np.testing.assert_allclose(seen, weights, atol=1e-9)
    assert run.summary["recoveries"] == 0


@pytest.mark.parametrize("optimizer", ["lbfgs", "lm"])
@pytest.mark.parametrize("size", [1, 1e-3])
def test_second_order_finds_weighted_ridge_regression(optimizer, size):
    x, y = smooth_rows(700)
    weights = np.random.default_rng(1).random(700)
    table = dict(zip("abcw", [*x.T, weights], strict=True))
    run = train((table, y * size), [{}], UNSCALED | {"weight": "w"}, optimizer=optimizer, l2=0.3)
    spec, share = np.column_stack([x, np.ones(700)]), weights / weights.sum()
    expected = np.linalg.solve(spec.T * share @ spec + np.diag([0.3, 0.3, 0.3, 0]), spec.T * share @ y * size)
    np.testing.assert_allclose(run.model.members[0], expected, atol=1e-4 * size)


@pytest.mark.parametrize("optimizer", ["lbfgs", "lm"])
def test_second_order_finds_logistic_regression(optimizer):
    from sklearn.linear_model import LogisticRegression

    x, y = smooth_rows(300, noise=0.5)
    labels = np.array(["a", "b", "c"])[np.digitize(y, [-0.5, 0.5])]
    run = train((x, labels), [{}], UNSCALED, optimizer=optimizer, l2=0.01)
    # The weights stand in for its parameter `C`, whose name changes between versions.
    expected = LogisticRegression(tol=1e-10).fit(x, labels, np.full(300, 1 / (0.01 * 300))).predict_proba(x)
    np.testing.assert_allclose(run.model.outputs(x), expected, atol=1e-3)


def test_the_bayesian_penalty_of_a_linear_model_is_that_of_bayesian_ridge():
    from sklearn.linear_model import BayesianRidge

    random = np.random.default_rng(0)
    x = random.normal(size=(80, 12))
    y = x @ random.normal(0, 0.3, 12) + random.normal(size=80)
    ridge = BayesianRidge(tol=1e-9).fit(x, y)
    run = train((x, y), [{}], UNSCALED, optimizer="lm", l2="auto")
    assert run.summary["l2"] == pytest.approx(ridge.lambda_ / ridge.alpha_ / 80, rel=0.05)


@pytest.mark.parametrize("loss", ["absolute", "huber"])
@pytest.mark.parametrize("optimizer", ["adam", "lbfgs", "lm"])
def test_robust_losses_ignore_an_outlier(optimizer, loss):
    x = np.linspace(-1, 1, 101)
    run = train((x, np.where(x == x[-1], 500, 2 * x)), [{}], UNSCALED, optimizer=optimizer, loss=loss)
    np.testing.assert_allclose(run.model.members[0], [2, 0], atol=0.05)


@pytest.mark.parametrize("precision", ["single", "double"])
@pytest.mark.parametrize(("slope", "level"), [(0, 3), (1e-11, 0), (1e8, 0)])
def test_lbfgs_fits_targets_of_any_size(slope, level, precision):
    x, _ = smooth_rows(100)
    y = slope * x.sum(axis=1) + level
    run = train((x, y), [{}], UNSCALED, optimizer="lbfgs", precision=precision)
    assert run.metrics["train"]["rmse"] < 1e-3 * np.abs(y).max()


def test_lbfgs_backs_off_from_a_step_that_overflows():
    x = np.linspace(0, 900, 50)
    layers = [{"transfer": "exp", "weights": 0, "bias": 0}]
    run = train((x, np.exp(x / 300)), layers, UNSCALED, optimizer="lbfgs")
    assert run.metrics["train"]["r2"] > 0.999


def test_lm_refuses_a_large_network_and_names_the_alternative():
    with pytest.raises(nnrun.ConfigError, match=r"5,000 parameters.*`lbfgs`"):
        train(smooth_rows(), [{"neurons": 2000, "transfer": "tanh"}, {}], optimizer="lm")


@pytest.mark.parametrize("optimizer", OPTIMIZERS)
def test_absent_links_and_frozen_weights_never_change(optimizer):
    groups = [
        {"neurons": 3, "transfer": "prelu", "links": [1, 3], "frozen": True},
        {"neurons": 2, "transfer": "tanh", "links": [2]},
    ]
    layers = [{"neurons": 3, "transfer": "tanh"}, {"groups": groups}, {"neurons": 1}]
    before, after = (
        train(smooth_rows(), layers, optimizer=optimizer, epochs=epochs, l2=0.01).model.networks[0] for epochs in (0, 9)
    )
    assert not after.weights(2)[~after.mask(2)].any()
    np.testing.assert_array_equal(after.parameters != before.parameters, after.topology.free)
    assert (~after.topology.free).sum() == 10


@pytest.mark.parametrize("optimizer", OPTIMIZERS)
def test_a_saved_model_predicts_the_same_bits(optimizer, tmp_path):
    x, y = smooth_rows()
    config = {"data": {"train": {"inputs": x, "targets": y}}, "layers": TANH}
    run = nnrun.train(config | {"training": {"optimizer": optimizer, "epochs": 3}}, tmp_path / "run", plots=False)
    np.testing.assert_array_equal(nnrun.load(tmp_path / "run").predict(x), run.model.predict(x))


@pytest.mark.parametrize("sampling", ["shuffle", "random", "ordered"])
def test_samplings(sampling):
    settings = SimpleNamespace(seed=0, batch=4, sampling=sampling, schedule="constant", planned_steps=3)
    window = plan_at(0, 10, settings, 1, rate=0.1)
    sizes, (first, second) = np.diff(window.bounds[:7]).tolist(), window.order[:20].reshape(2, 10).tolist()
    assert sizes == ([4] * 6 if sampling == "random" else [4, 4, 2] * 2)
    assert (sorted(first) == sorted(second) == list(range(10))) == (sampling != "random")
    assert (first == second) == (sampling == "ordered")
