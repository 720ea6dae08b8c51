import numpy as np
import pytest
from sklearn import datasets, linear_model
from sklearn import metrics as sk

import nnrun
from nnrun.scoring.linear_solvers import PrincipalAxes, fit_ridge, fit_softmax, softmax
from tests.data.tables import fit, shop

UNTRAINED = {"epochs": 0}


@pytest.mark.parametrize("shape", [(80, 6), (20, 50)], ids=["tall", "wide"])
def test_the_solvers_agree_with_scikit_learn(shape):
    random = np.random.default_rng(0)
    x = random.normal(2, 1, shape)
    y = x[:, :3] + random.normal(size=(len(x), 3))
    weights = random.uniform(0.2, 2, len(x))
    axes = PrincipalAxes(x, weights)
    penalty = np.array([0.1])

    ridge = fit_ridge(axes, y, penalty * 30)
    expected = linear_model.Ridge(3 * weights.sum()).fit(x, y, weights).predict(x)
    np.testing.assert_allclose(x @ ridge.weights + ridge.intercepts, expected, atol=1e-8)

    labels = y.argmax(axis=1)
    logistic = fit_softmax(axes, labels, 3, penalty)
    reference = linear_model.LogisticRegression(tol=1e-8, max_iter=1000).fit(x, labels, 10 * weights / weights.sum())
    found = softmax((x @ logistic.weights + logistic.intercepts).T).T
    np.testing.assert_allclose(found, reference.predict_proba(x), atol=0.005)


def linear_metrics(x, y, **data):
    is_test = np.arange(len(x)) % 3 == 0
    train = {"inputs": x[~is_test], "targets": y[~is_test]}
    run = fit(train, training=UNTRAINED, test={"inputs": x[is_test], "targets": y[is_test]}, **data)
    return run.metrics["test"]["linear"], is_test


def test_ridge_finds_its_penalty_among_noise_columns():
    random = np.random.default_rng(0)
    x = random.normal(size=(300, 150))
    y = 100 + x[:, :3].sum(axis=1) + random.normal(size=300)
    metrics, is_test = linear_metrics(x, y)
    reference = linear_model.RidgeCV(np.logspace(-2, 4, 30)).fit(x[~is_test], y[~is_test])
    expected = sk.mean_squared_error(y[is_test], reference.predict(x[is_test]))
    assert metrics["mse"] == pytest.approx(expected, rel=0.05)


@pytest.mark.parametrize("load", [datasets.load_breast_cancer, datasets.load_wine])
def test_logistic_regression_is_about_as_good_as_scikit_learns(load):
    x, y = load(return_X_y=True)
    x = (x - x.mean(axis=0)) / x.std(axis=0)
    metrics, is_test = linear_metrics(x, y, categorical=["target"])
    reference = linear_model.LogisticRegression().fit(x[~is_test], y[~is_test])
    assert metrics["log_loss"] < sk.log_loss(y[is_test], reference.predict_proba(x[is_test])) + 0.03


def test_it_is_a_straight_line():
    x = np.random.default_rng(0).uniform(-1, 1, (3000, 1))
    assert linear_metrics(x, x[:, 0] ** 2)[0]["r2"] < 0.02


@pytest.mark.parametrize(("shops", "effect", "least_r2"), [(300, 3, 0.97), (1000, 0, 0.98)])
def test_a_looked_up_category_helps_and_does_not_leak(shops, effect, least_r2):
    random = np.random.default_rng(0)
    x = random.normal(size=4000)
    which = random.integers(shops, size=4000)
    y = x + effect * random.normal(size=shops)[which] + random.normal(0, 0.1, 4000)
    rows = {"x": x, "shop": [f"shop {number}" for number in which], "y": y}
    run = fit(rows, ["y"], training=UNTRAINED, test=0.2, categorical=["shop"])
    assert run.model.encoder.inputs.lookups
    assert run.metrics["test"]["linear"]["r2"] > least_r2


def test_numbers_and_classes_together():
    linear = fit(shop(), ["price", "grade"], training=UNTRAINED, test=0.3).metrics["test"]["linear"]
    assert linear["r2"] > 0.999
    assert linear["accuracy"] > 0.85


def test_large_images_get_none():
    images = np.random.default_rng(0).random((20, 28, 28))
    config = {"data": {"train": {"inputs": images, "targets": np.arange(20) % 2}}, "layers": [{}]}
    assert "linear" not in nnrun.train(config | {"training": UNTRAINED | {"restarts": 1}}).metrics["train"]
