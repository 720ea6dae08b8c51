"""Stopping, the kept epoch, restarts, noise and the defaults."""

import numpy as np
import pytest

import nnrun
from tests.support.jobs import smooth_rows, train

HELD_OUT = {"validation": 0.3, "test": 0.2}
WIDE = [{"neurons": 40, "transfer": "tanh"}, {}]


@pytest.mark.parametrize("optimizer", ["adam", "lbfgs", "lm"])
def test_patience_stops_and_the_best_validation_epoch_is_kept(optimizer):
    run = train(smooth_rows(80, noise=0.5), WIDE, HELD_OUT, optimizer=optimizer, stop={"patience": 8, "improvement": 0})
    losses = [row["validation_loss"] for row in run.history]
    assert (run.summary["stopped"], run.summary["epochs"]) == ("patience", np.argmin(losses) + 8)
    assert run.metrics["validation"]["loss"] == pytest.approx(min(losses), rel=1e-5)


@pytest.mark.parametrize("optimizer", ["adam", "lm"])
@pytest.mark.parametrize(("rule", "goal"), [("loss", 0.02), ("correct_rate", 0.8)])
def test_a_goal_stops_at_the_first_epoch_that_meets_it(optimizer, rule, goal):
    run = train(smooth_rows(), optimizer=optimizer, tolerance=0.01, stop={rule: goal})
    met = [row[rule] <= goal if rule == "loss" else row[rule] >= goal for row in run.history]
    assert (run.summary["stopped"], met.index(True)) == (rule, len(met) - 1)
    assert run.metrics["train"][rule] == pytest.approx(run.history[-1][rule], rel=1e-5)


def test_seconds_end_a_run_that_would_go_on():
    run = train(smooth_rows(), optimizer="adam", epochs=10**9, restarts=1000, stop={"seconds": 0.2})
    assert run.summary["stopped"] == "seconds"
    assert len(run.restarts) < 1000


@pytest.mark.parametrize("optimizer", ["adam", "lbfgs", "lm"])
def test_restarts_rank_average_and_do_not_depend_on_jobs(optimizer):
    rows, settings = smooth_rows(), {"optimizer": optimizer, "epochs": 10, "restarts": 5, "keep": 3}
    one, two = (train(rows, data=HELD_OUT, jobs=jobs, **settings) for jobs in (1, 2))
    np.testing.assert_array_equal(one.model.members, two.model.members)
    losses = [row["validation_loss"] for row in one.restarts]
    assert losses == sorted(set(losses))
    assert [row["kept"] for row in one.restarts] == [1, 1, 1, 0, 0]
    each = one.model.member_outputs(rows[0])[:, :, 0]
    np.testing.assert_allclose(one.model.predict(rows[0]), each.mean(axis=1))


def test_a_batch_in_shards_gives_the_same_bits_on_any_number_of_threads():
    x, y = np.random.default_rng(0).normal(size=(600, 300)), smooth_rows(600)[1]
    layers = [{"neurons": 200, "transfer": "relu", "dropout": 0.2}, {}]
    one, two = (train((x, y), layers, jobs=jobs, optimizer="adam", batch=300, epochs=9) for jobs in (1, 2))
    np.testing.assert_array_equal(one.model.members, two.model.members)


def test_one_restart_that_diverges_does_not_end_the_run():
    layers = [{"neurons": 1, "transfer": "exp", "weights": {"normal": 12}}, {}]
    run = train(smooth_rows(), layers, optimizer="adam", epochs=2, restarts=20)
    assert {row["stopped"] for row in run.restarts} == {"epochs", "diverged"}
    assert run.restarts[-1]["stopped"] == "diverged"


def test_dropout_silences_the_same_neurons_both_ways_and_keeps_the_mean():
    layers = [{"neurons": 4000, "transfer": "tanh", "weights": 0.5, "bias": "none", "dropout": 0.25}]
    layers.append({"weights": 1e-3, "bias": "none"})
    settings = {"optimizer": "sgd", "learning_rate": 1e-4, "batch": 1, "batches_per_epoch": 1, "precision": "double"}
    run = train(([1.0, 1.0], [5.0, 5.0]), layers, {"scale": "none"}, epochs=1, **settings)
    net, hidden = run.model.networks[0], np.tanh(0.5)
    kept = net.weights(2)[0] != 1e-3
    assert kept.mean() == pytest.approx(0.75, abs=0.03)
    error = kept.sum() * 1e-3 * hidden / 0.75 - 5
    np.testing.assert_allclose(net.weights(2)[0], 1e-3 - 1e-4 * error * kept * hidden / 0.75)
    np.testing.assert_allclose(net.weights(1)[:, 0], 0.5 - 1e-4 * error * kept * 1e-3 / 0.75 * (1 - hidden**2))


def test_shift_moves_images_by_up_to_so_many_pixels():
    images = np.zeros((400, 7, 9, 2))
    images[:, 3, 4, 1] = 1
    layers = [{"weights": 0, "bias": "none"}]
    run = train((images, np.full(400, 2.0)), layers, {"scale": "none", "shift": 2}, optimizer="sgd", epochs=1)
    expected = np.zeros((7, 9, 2), bool)
    expected[1:6, 2:7, 1] = True
    np.testing.assert_array_equal(run.model.networks[0].weights(1).reshape(7, 9, 2) != 0, expected)


@pytest.mark.parametrize(
    ("training", "layers", "optimizer"),
    [
        ({}, [{"neurons": 4, "transfer": "tanh"}, {}], "lm"),
        ({}, [{"neurons": 90, "transfer": "tanh"}, {}], "adam"),
        ({}, [{"neurons": 4, "transfer": "tanh", "dropout": 0.1}, {}], "adam"),
        ({"batch": 8}, [{}], "adam"),
        ({"momentum": 0.5}, [{}], "sgd"),
    ],
)
def test_the_optimizer_is_chosen_and_announced(training, layers, optimizer):
    events = []
    train(smooth_rows(), layers, callbacks=[events.append], epochs=2, **training)
    assert events[0].training["optimizer"] == optimizer
    assert "optimizer" in events[0].chosen


@pytest.mark.parametrize("neurons", [5, 60])
def test_the_defaults_do_not_overfit_a_small_noisy_table(neurons):
    layers, (x, y) = [{"neurons": neurons, "transfer": "tanh"}, {}], smooth_rows(2000, seed=9)
    plain, automatic = (
        np.mean((train(smooth_rows(60, noise=0.7), layers, **training).model.predict(x) - y) ** 2)
        for training in ({"optimizer": "lbfgs"}, {})
    )
    assert automatic < 0.6 * y.var()
    assert automatic < plain / 2


def test_the_defaults_fit_the_sine_and_the_parabola_closely(configs):
    assert nnrun.train(configs / "sine.yaml").metrics["train"]["mse"] < 1e-4
    x = np.linspace(-1, 1, 300)
    assert np.mean((nnrun.train(configs / "parabola.yaml").model.predict(x) - (x**2 - 0.5)) ** 2) < 3e-4


@pytest.mark.parametrize("bits", [2, 3, 6])
def test_parity_is_learnt_perfectly(bits, configs):
    run = nnrun.train(configs / f"parity-{bits}.yaml", overrides=["training.restarts=60"])
    assert run.metrics["train"]["mcc"] == 1


def test_a_network_with_no_hidden_layer_fails_on_xor(configs):
    assert nnrun.train(configs / "parity-linear.yaml").metrics["train"]["loss"] == pytest.approx(np.log(2))
