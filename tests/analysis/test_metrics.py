import numpy as np
import pytest
from sklearn import metrics as sk

from nnrun.scoring.class_metrics import Ranking, average_precision
from nnrun.scoring.row_hashes import row_hashes
from tests.data.tables import fit, only, shop


def held_out(rows, targets, output=None, **training):
    """Half-trained, so that there are errors to count."""
    run = fit(rows, targets, output, {"epochs": 2} | training, test=0.4)
    test_rows = run.scored["test"].numbers - 1
    test = {name: column[test_rows] for name, column in rows.items()}
    return run.model, test, run.metrics["test"]


def assert_agree(metrics, **expected):
    assert {key: metrics[key] for key in expected} == pytest.approx(expected, rel=1e-5)


@pytest.mark.parametrize("targets", [["price"], ["price", "age"]])
def test_numbers(targets):
    model, test, metrics = held_out(shop(), targets, tolerance=5000)
    truth = np.column_stack([test[name] for name in targets])
    predicted = model.predict(test).reshape(truth.shape)
    mse = sk.mean_squared_error(truth, predicted)
    mae, r2 = sk.mean_absolute_error(truth, predicted), sk.r2_score(truth, predicted)
    correct_rate = (((truth - predicted) ** 2).sum(axis=1) / 2 <= 5000).mean()
    assert_agree(metrics, rows=48, mse=mse, rmse=mse**0.5, mae=mae, r2=r2, correct_rate=correct_rate)


def test_classes():
    model, test, metrics = held_out(only(shop(), "age", "size", "grade"), ["grade"])
    truth, predicted, chances = test["grade"], model.predict(test), model.outputs(test)
    chances /= chances.sum(axis=1, keepdims=True)
    assert metrics["confusion"] == sk.confusion_matrix(truth, predicted).tolist()
    assert_agree(
        metrics,
        accuracy=sk.accuracy_score(truth, predicted),
        misclassified=(truth != predicted).sum(),
        mcc=sk.matthews_corrcoef(truth, predicted),
        auc=sk.roc_auc_score(truth, chances, multi_class="ovr"),
        loss=sk.log_loss(truth, chances),
        log_loss=sk.log_loss(truth, chances),
        balanced_accuracy=sk.balanced_accuracy_score(truth, predicted),
        precision=sk.precision_score(truth, predicted, average="macro", zero_division=0),
        recall=sk.recall_score(truth, predicted, average="macro"),
        f1=sk.f1_score(truth, predicted, average="macro"),
        average_precision=sk.average_precision_score(truth[:, None] == ["low", "mid", "top"], chances),
        rmse=sk.mean_squared_error((truth[:, None] == ["low", "mid", "top"]) * 1, chances) ** 0.5,
    )


@pytest.mark.parametrize("targets", [["big"], ["big", "old"]])
def test_labels(targets):
    rows = shop()
    rows = only(rows, "town", "price") | {"big": (rows["size"] > 6) * 1, "old": (rows["age"] > 40) * 1}
    model, test, metrics = held_out(rows, targets, {"transfer": "sigmoid"})
    truth, chances = np.column_stack([test[name] for name in targets]), model.outputs(test)
    average = "binary" if len(targets) == 1 else "macro"
    assert_agree(
        metrics,
        accuracy=sk.accuracy_score(truth, chances > 0.5),
        auc=sk.roc_auc_score(truth, chances),
        loss=sum(map(sk.log_loss, truth.T, chances.T)),
        log_loss=np.mean(list(map(sk.log_loss, truth.T, chances.T))),
        balanced_accuracy=np.mean(list(map(sk.balanced_accuracy_score, truth.T, chances.T > 0.5))),
        precision=sk.precision_score(truth, chances > 0.5, average=average, zero_division=0),
        recall=sk.recall_score(truth, chances > 0.5, average=average),
        f1=sk.f1_score(truth, chances > 0.5, average=average),
        average_precision=sk.average_precision_score(truth, chances),
        mcc=np.mean(list(map(sk.matthews_corrcoef, truth.T, chances.T > 0.5))),
    )


def test_ties_count_half():
    scores, positive = np.random.default_rng(0).integers(0, [[4], [2]], (2, 50))
    ranking = Ranking(scores[positive == 1]).add(scores[:7]).add(scores[7:])
    assert ranking.area_under_curve() == pytest.approx(sk.roc_auc_score(positive, scores))
    assert average_precision(scores, positive == 1) == pytest.approx(sk.average_precision_score(positive, scores))


def test_scores_that_are_no_probabilities_are_clipped_for_the_log_loss():
    model, test, metrics = held_out(only(shop(), "age", "size", "grade"), ["grade"], {"transfer": "linear"})
    scores = model.outputs(test).clip(0.001, 1)
    assert_agree(metrics, log_loss=sk.log_loss(test["grade"], scores / scores.sum(axis=1, keepdims=True)))


def test_the_baseline_comes_from_the_training_rows():
    numbers = fit({"x": [1, 2], "y": [2, 4]}, ["y"], test={"x": [1, 5, 9], "y": [0.1] * 3}).metrics["test"]
    assert (numbers["baseline"]["mae"], numbers["r2"]) == (pytest.approx(2.9), None)
    classes = fit({"x": [1, 2, 3], "y": list("abb")}, ["y"], test={"x": [1] * 4, "y": list("aaab")}).metrics["test"]
    assert (classes["baseline"]["accuracy"], classes["repeats_training_rows"]) == (0.25, 3)
    assert classes["baseline"]["log_loss"] == pytest.approx(sk.log_loss(list("aaab"), [2 / 3] * 4))


def test_an_unseen_class_is_wrong_and_does_not_lower_the_loss():
    rows = {"x": [1, 2], "y": ["a", "b"]}
    metrics = fit(rows, ["y"], test={"x": [1, 2, 2], "y": ["a", "b", "c"]}).metrics
    assert metrics["test"]["confusion"] == [[1, 0, 0], [0, 1, 0], [0, 1, 0]]
    assert metrics["test"]["loss"] == pytest.approx(metrics["train"]["loss"])


def test_hashes_tell_rows_apart_whatever_their_type():
    grid = np.indices((8, 8, 8)).reshape(3, -1).T
    hashes = row_hashes(grid[:, :2].astype(np.uint8), grid[:, 2:] * 1.0)
    assert len(set(hashes)) == 512
    assert (row_hashes(np.where(grid == 0, -0.0, grid)[:, :2], grid[:, 2:] * 1.0) == hashes).all()
