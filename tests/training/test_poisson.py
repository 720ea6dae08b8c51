"""The Poisson loss against scikit-learn's deviance and its generalised linear model."""

import numpy as np
import pytest
from sklearn.linear_model import PoissonRegressor
from sklearn.metrics import mean_poisson_deviance

import nnrun
from tests.support import oracle
from tests.support.jobs import train


def counts(rows=400, level=0.3):
    random = np.random.default_rng(0)
    x = random.normal(size=(rows, 3))
    return x, random.poisson(np.exp(level + x @ [0.8, -0.5, 0])).astype(float)


def test_its_value_and_gradient():
    x, y = counts(50)
    net = nnrun.build([{"neurons": 4, "transfer": "tanh"}, {"neurons": 1, "transfer": "exp"}], 3)
    loss, gradient = net.loss_and_gradient(x, y / 3, "poisson")
    assert loss == pytest.approx(mean_poisson_deviance(y / 3, net.forward(x)) / 2, rel=1e-11)
    expected = oracle.finite_differences(lambda: net.loss_and_gradient(x, y / 3, "poisson")[0], net.parameters)
    np.testing.assert_allclose(gradient, expected, atol=1e-7)


@pytest.mark.parametrize(("optimizer", "tolerance"), [("lm", 1e-4), ("lbfgs", 1e-3), ("adam", 3e-2)])
def test_one_neuron_is_poisson_regression(optimizer, tolerance):
    x, y = counts()
    run = train((x, y), [{"neurons": 1}], loss="poisson", optimizer=optimizer)
    expected = PoissonRegressor(alpha=0, tol=1e-10).fit(x, y).predict(x)
    np.testing.assert_allclose(run.model.predict(x), expected, rtol=tolerance)
    assert run.metrics["train"]["loss"] == pytest.approx(run.history[-1]["loss"], rel=1e-4)


def test_counts_of_0_and_1_are_numbers_and_a_negative_count_is_refused():
    x, y = counts(level=-3)
    predicted = train((x, np.minimum(y, 1)), [{"neurons": 1}], loss="poisson").model.predict(x)
    assert predicted.mean() == pytest.approx(np.minimum(y, 1).mean(), rel=0.01)
    with pytest.raises(nnrun.ConfigError, match="runs from -1"):
        train((x, y - 1), [{"neurons": 1}], loss="poisson")
