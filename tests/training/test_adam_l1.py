"""`adam_l1` against a plain NumPy version of it, and against the lasso."""

import numpy as np

import nnrun
from tests.support.jobs import smooth_rows, train

SETTINGS = {"optimizer": "adam_l1", "batch": 200, "precision": "double"}


def test_steps_follow_the_formula():
    x, y = smooth_rows(200)
    layers = [{"neurons": 20, "transfer": "prelu"}, {"neurons": 1}]
    run = train((x, y), layers, {"scale": "none"}, epochs=40, learning_rate=0.01, l2=0.02, **SETTINGS)
    net = nnrun.build(layers, 3)
    mean = square = 0
    for step in range(1, 41):
        rounded_sign = net.parameters / (np.abs(net.parameters) + 0.01)
        gradient = net.loss_and_gradient(x, y)[1] + 0.02 * rounded_sign * net.topology.penalised
        mean = 0.9 * mean + 0.1 * gradient
        square = 0.999 * square + 0.001 * gradient**2
        net.parameters -= 0.01 * mean / (1 - 0.9**step) / (np.sqrt(square / (1 - 0.999**step)) + 1e-8)
    np.testing.assert_allclose(run.model.members[0], net.parameters, atol=1e-9)


def test_on_orthogonal_inputs_it_shrinks_each_weight_by_the_penalty():
    """There the lasso has a closed form. The bias is not penalised."""
    normal = np.random.default_rng(0).normal(size=(200, 4))
    x = np.linalg.qr(normal - normal.mean(axis=0))[0] * np.sqrt(200)
    y = x @ [2, -1, 0.1, 0] + 0.2
    training = {"epochs": 600, "learning_rate": 0.03, "schedule": "linear", "l2": 0.3}
    run = train((x, y), [{"neurons": 1}], {"scale": "none"}, **training, **SETTINGS)
    np.testing.assert_allclose(run.model.members[0], [1.7, -0.7, 0, 0, 0.2], atol=0.01)
