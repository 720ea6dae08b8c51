"""`weight: balanced` and thresholds change which class is answered, and never the probabilities."""

import json

import numpy as np
import pytest
from sklearn import metrics as sk

import nnrun
from tests.data.tables import fit, read_csv, shop, write_csv
from tests.export.harness import both_exports, gcc, numbers_from

LOGISTIC = {"optimizer": "lbfgs", "epochs": 60, "l2": 0, "restarts": 1}


def rare(rows, classes=2, seed=0):
    """A softmax law. Of two classes, about 2.4% of the rows have the later."""
    random = np.random.default_rng(seed)
    x = random.normal(size=rows)
    logits = np.outer(x, [0, 1.5, -1.5]) + np.array([0, -4.7, -3])
    return {"x": x, "y": (logits + random.gumbel(size=logits.shape))[:, :classes].argmax(axis=1)}


def logistic(rows, neurons=1, out=None, training=None, **data):
    data |= {"train": rows, "targets": ["y"], "categorical": ["y"]}
    config = {"data": data, "layers": [{"neurons": neurons}], "training": LOGISTIC | (training or {})}
    return nnrun.train(config, out, jobs=1, plots=False).model


def probabilities(model, rows):
    return model.encoder.targets[0].scores(model.outputs(rows))


@pytest.mark.parametrize(("classes", "neurons"), [(2, 1), (2, 2), (3, 3)])
def test_balanced_keeps_the_probabilities_and_finds_the_rare_class(classes, neurons, tmp_path):
    rows, fresh = rare(4000, classes), rare(20_000, classes, seed=1)
    logistic(rows, neurons, tmp_path / "run", weight="balanced")
    model = nnrun.load(tmp_path / "run")
    found = probabilities(model, fresh)
    np.testing.assert_array_equal(found, probabilities(logistic(rows, neurons), fresh))
    assert found[:, 1].mean() == pytest.approx(np.mean(fresh["y"] == 1), abs=0.006)
    fractions = np.bincount(rows["y"]) / 4000
    np.testing.assert_array_equal(model.predict(fresh), (found / fractions).argmax(axis=1))
    assert sk.recall_score(fresh["y"] == 1, model.predict(fresh) == 1) > 0.7


def test_a_run_from_a_balanced_model_decides_by_its_config(tmp_path):
    rows = rare(1000)
    logistic(rows, out=tmp_path / "start", weight="balanced")
    model = logistic(rows, training={"start_from": tmp_path / "start"})
    np.testing.assert_array_equal(model.predict(rows), probabilities(model, rows).argmax(axis=1))


@pytest.mark.parametrize("neurons", [1, 2])
def test_the_threshold_itself_counts_as_the_later_class(neurons):
    rows = rare(500)
    model = logistic(rows, neurons, weight="balanced")
    before = model.predict(rows)
    later = probabilities(model, rows)[:, 1]
    for threshold in (0, np.sort(later)[400], 1):
        np.testing.assert_array_equal(model.predict(rows, threshold=threshold), later >= threshold)
        np.testing.assert_array_equal(model.with_threshold(threshold).predict(rows), later >= threshold)
    np.testing.assert_array_equal(model.predict(rows), before)


@both_exports
@pytest.mark.parametrize(
    ("classes", "neurons", "threshold"), [(2, 1, None), (2, 2, None), (3, 3, None), (2, 1, 0.1), (2, 2, 0.1)]
)
def test_exports_decide_alike(exported, classes, neurons, threshold, tmp_path):
    model = logistic(rare(1000, classes), neurons, weight="balanced").with_threshold(threshold)
    raw = np.linspace(-3, 3, 61)[:, None]
    expected = model.predict(raw)
    assert (expected != probabilities(model, raw).argmax(axis=1)).any()
    np.testing.assert_array_equal(exported(model, raw, tmp_path)[:, 0], expected)


def test_the_commands_take_a_threshold(cli, tmp_path):
    rows = rare(500)
    model = logistic(write_csv(tmp_path / "rows.csv", rows), out=tmp_path / "run")
    expected = probabilities(model, rows)[:, 1] >= 0.05
    predicted = read_csv(cli("predict", "run", "rows.csv", "--threshold", 0.05).stdout)["y_pred"]
    assert predicted == [str(int(answer)) for answer in expected]
    metrics = json.loads(cli("evaluate", "run", "rows.csv", "--threshold", 0.05, "--json").stdout)
    assert metrics["f1"] == pytest.approx(sk.f1_score(rows["y"], expected))
    cli("export", "run", "--to", "c", "--out", "net.c", "--threshold", 0.05)
    gcc("-DNNRUN_MAIN", tmp_path / "net.c", "-o", tmp_path / "net")
    np.testing.assert_array_equal(numbers_from(tmp_path / "net", rows["x"][:, None])[:, 0], expected)


@pytest.mark.parametrize(
    ("target", "threshold", "message"),
    [("price", 0.5, "'price' is a number"), ("grade", 0.5, "'grade' has 3"), ("grade", 30, "from 0 to 1")],
)
def test_a_threshold_that_cannot_apply_is_refused(target, threshold, message):
    with pytest.raises(nnrun.ConfigError, match=message):
        fit(shop(), [target]).model.predict(shop(), threshold=threshold)
