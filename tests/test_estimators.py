import pickle

import numpy as np
import pandas as pd
import pytest
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import parametrize_with_checks

from nnrun.errors import ConfigError, DataError
from nnrun.estimators import Classifier, Regressor

SMALL = [{"neurons": 8, "transfer": "tanh"}, {}]
QUICK = {"optimizer": "lbfgs", "epochs": 40, "n_jobs": 1}
EXPECTED_FAILURES = {
    "check_sample_weight_equivalence_on_dense_data": "scales count each row once, whatever its weight",
}


@pytest.fixture
def x():
    return np.random.default_rng(0).normal(size=(90, 3))


@parametrize_with_checks(
    [Regressor(SMALL, **QUICK), Classifier(SMALL, **QUICK)], expected_failed_checks=lambda _: EXPECTED_FAILURES
)
def test_scikit_learn_checks(estimator, check):
    check(estimator)


def test_a_grid_search_over_a_pipeline_finds_the_hidden_layer(x):
    y = x[:, 0] ** 2
    grid = {
        "regressor__layers": [[{}], SMALL],
        "regressor__l2": np.array([1e-4, 10.0]),
        "regressor__epochs": np.array([60]),
    }
    search = GridSearchCV(make_pipeline(StandardScaler(), Regressor(**QUICK)), grid, cv=3, error_score="raise")
    search.fit(x, y)
    assert search.best_params_ == {"regressor__layers": SMALL, "regressor__l2": 1e-4, "regressor__epochs": 60}
    assert search.best_score_ > 0.8


def test_the_default_classifier_learns_named_classes(x):
    y = np.array(["low", "middle", "high"])[np.digitize(x[:, 0], [-0.5, 0.5])]
    classifier = Classifier(n_jobs=1).fit(x, y)
    assert classifier.classes_.tolist() == ["high", "low", "middle"]
    assert classifier.score(x, y) > 0.9
    np.testing.assert_allclose(classifier.predict_proba(x).sum(axis=1), 1)


@pytest.mark.parametrize("layers", [None, SMALL])
def test_a_regressor_takes_zeros_and_ones_as_numbers(x, layers):
    y = (x[:, 0] > 0).astype(float)
    assert Regressor(layers, **QUICK).fit(x, y).score(x, y) > 0.8


def test_links_may_name_the_columns_of_a_frame(x):
    frame = pd.DataFrame(x, columns=["target", "age", "dose"])
    classifier = Classifier([{"links": ["dose"]}], **QUICK).fit(frame, x[:, 2] > 0, sample_weight=np.ones(len(x)))
    assert classifier.score(frame, x[:, 2] > 0) > 0.95
    np.testing.assert_array_equal(classifier.predict_proba(frame), classifier.predict_proba(frame.assign(age=9.0)))


def test_rows_with_no_weight_are_not_learnt(x):
    y, weights = 2 * x[:, 0], np.arange(len(x)) % 2
    regressor = Regressor([{}], **QUICK).fit(x, np.where(weights, y, 50), sample_weight=weights)
    np.testing.assert_allclose(regressor.predict(x), y, atol=0.01)


def test_the_seed_sets_the_model_and_the_jobs_do_not(x):
    def predictions(**options):
        regressor = Regressor(SMALL, optimizer="adam", epochs=3, restarts=3, **options).fit(x, x[:, 0])
        return pickle.loads(pickle.dumps(regressor)).predict(x).tolist()

    assert predictions(n_jobs=1) == predictions(n_jobs=-1) == predictions(n_jobs=-9) != predictions(random_state=1)


def test_mistakes_are_named(x):
    with pytest.raises(ConfigError, match="Did you mean 'tanh'"):
        Regressor([{"neurons": 2, "transfer": "tanhh"}, {}]).fit(x, x[:, 0])
    with pytest.raises(DataError, match="a weight for each row"):
        Regressor().fit(x, x[:, 0], sample_weight=[1, 2])
