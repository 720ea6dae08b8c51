import numpy as np
import pytest
from sklearn import calibration
from sklearn import metrics as sk

from nnrun.report.class_curves import ranking_curves, reliability
from nnrun.report.palette import CLASS_COLOURS
from nnrun.report.pictures import RunPictures
from nnrun.report.plots import probabilities_plot
from tests.report.runs import HOSTILE, made_up_run, pixels_near


def test_the_curves_agree_with_scikit_learn():
    random = np.random.default_rng(0)
    scores = np.append(random.integers(0, 97, 999) / 97, 1)
    positive = random.random(1000) < scores
    curves = ranking_curves(scores, positive)
    false_positive_rate, recall, _ = sk.roc_curve(positive, scores, drop_intermediate=False)
    np.testing.assert_allclose(curves[:2], [false_positive_rate[1:], recall[1:]])
    np.testing.assert_allclose(curves.precision, sk.precision_recall_curve(positive, scores)[0][-2::-1])
    bins = reliability(scores, positive)
    np.testing.assert_allclose(
        [bins.observed, bins.predicted], calibration.calibration_curve(positive, scores, n_bins=10, strategy="uniform")
    )


def test_small_bins_are_joined():
    bins = reliability(np.linspace(0, 1, 20), np.arange(20) < 5)
    assert (*bins.predicted, *bins.observed) == pytest.approx((0.5, 0.25))
    assert (*bins.low, *bins.high) == pytest.approx((0.1119, 0.4687), abs=1e-4)  # as scipy.stats.binomtest gives


@pytest.mark.parametrize("rows", [1, 40])
def test_any_classes_are_drawn(rows):
    run = made_up_run("ab", {"two": "ny", HOSTILE[1]: HOSTILE, "many": "abcdefghijkl", "number": ""}, rows)
    assert pixels_near(probabilities_plot(run).png(), CLASS_COLOURS[0]) > 100


def test_only_classes_get_the_picture():
    assert "probabilities.png" not in RunPictures(made_up_run("ab", {"y": ""})).finish()
    assert b'id="plot-probabilities"' in RunPictures(made_up_run("ab", {"y": "ny"})).finish()["report.html"]
