import pickle

import numpy as np
import pandas as pd
import polars as pl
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


@pytest.fixture
def shops(x):
    """A frame with a column of each kind, under a shuffled index, and a target that needs the text and the category."""
    random = np.random.default_rng(1)
    frame = pd.DataFrame(
        {
            "size": x[:, 0],
            "town": random.choice(["Oslo", "Bern", "São Paulo"], len(x)),
            "grade": pd.Categorical(random.choice([3, 8, 13], len(x))),
            "open": pd.array(random.choice([True, False, None], len(x)), "boolean"),
        },
        index=random.permutation(len(x)),
    )
    return frame, frame["size"] + 2 * (frame["town"] == "Bern") - 3 * (frame["grade"] == 8)


def test_text_and_categories_are_learnt(shops):
    frame, y = shops
    regressor = Regressor([{}], **QUICK).fit(frame[:70], y[:70])
    assert regressor.feature_names_in_.tolist() == list(frame)
    np.testing.assert_allclose(regressor.predict(frame[70:]), y[70:], atol=0.05)
    np.testing.assert_array_equal(regressor.predict(frame[70:71]), regressor.predict(frame[70:])[:1])
    labels = np.where(y > 0, "up", "down")
    assert Classifier([{}], **QUICK).fit(frame, labels).score(frame, labels) > 0.95


@pytest.mark.parametrize(
    "convert",
    [lambda frame: pl.DataFrame(frame.to_dict("list")), pd.DataFrame.to_numpy, lambda frame: frame.to_numpy().tolist()],
    ids=["polars", "array", "lists"],
)
def test_text_may_come_in_other_tables(shops, convert):
    frame, y = shops[0][["size", "town"]], shops[1]
    expected = Regressor([{}], **QUICK).fit(frame, y).predict(frame)
    np.testing.assert_array_equal(Regressor([{}], **QUICK).fit(convert(frame), y).predict(convert(frame)), expected)


def test_every_row_of_a_frame_with_text_gets_a_prediction(shops, caplog):
    frame, y = shops
    frame = frame.assign(code=[f"shop {number}" for number in range(len(y))], day=pd.date_range("2020", periods=len(y)))
    regressor = Regressor(SMALL, **QUICK).fit(frame, y, sample_weight=np.arange(len(y)))
    for town in ("Lima", None):
        predictions = regressor.predict(frame.assign(town=town))
        assert predictions.shape == y.shape
        assert np.isfinite(predictions).all()
    assert "Lima" in caplog.text
    with pytest.raises(ValueError, match="feature names should match"):
        regressor.predict(frame.drop(columns="town"))
    with pytest.raises(ValueError, match="inconsistent numbers of samples"):
        regressor.fit(frame, y[1:])


@pytest.mark.parametrize("weight", [2.0, 3, np.float32(0.5)])
def test_one_weight_for_all_rows_changes_nothing(x, weight):
    expected = Regressor([{}], **QUICK).fit(x, x[:, 0] ** 3).predict(x)
    weighted = Regressor([{}], **QUICK).fit(x, x[:, 0] ** 3, sample_weight=weight)
    np.testing.assert_allclose(weighted.predict(x), expected, atol=1e-4)
