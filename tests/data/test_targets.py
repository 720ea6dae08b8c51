import datetime

import numpy as np
import pytest

import nnrun
from nnrun.errors import ConfigError, DataError
from tests.data.tables import fit, only, read_csv, shop, write_csv

ONE_EPOCH = {"epochs": 1}


def goals(run):
    return run.model.encoder.neuron_targets(run.scored["train"].truth)


def test_numbers_and_classes_together():
    rows = shop()
    run = fit(rows, ["grade", "price"])
    assert run.model.topology.output_transfers == ["softmax"] * 3 + ["linear"]
    grades, prices = run.model.predict(rows).T
    assert (grades == rows["grade"]).mean() > 0.9
    assert prices.astype(float) == pytest.approx(rows["price"], abs=100)


def test_one_hot_columns_under_softmax_are_one_class():
    rows = shop()
    codes = {f"is_{grade}": rows["grade"] == grade for grade in ("top", "low", "mid")}
    run = fit(only(rows, "size") | codes, list(codes), {"transfer": "softmax"})
    assert run.metrics["train"]["classes"] == list(codes)
    assert (run.model.predict(rows) == "is_" + rows["grade"]).mean() > 0.9


def test_labels_take_a_neuron_each_even_if_one_never_occurs():
    rows = shop()
    labels = {"big": rows["size"] > 5, "old": rows["age"] > 40, "never": np.zeros(120)}
    model = fit(only(rows, "size", "age") | labels, list(labels)).model
    assert model.topology.output_transfers == ["sigmoid"] * 3
    assert (model.predict(rows) == np.column_stack(list(labels.values()))).mean() > 0.95


def test_classes_that_are_numbers_sort_by_value():
    rows = {"x": [1, 2, 3, 4], "y": ["10", "2", "1.0", "1"]}
    assert fit(rows, ["y"], {"transfer": "softmax"}, ONE_EPOCH).metrics["train"]["classes"] == ["1", "2", "10"]


def test_arff_classes_keep_their_order(tmp_path):
    path = tmp_path / "a.arff"
    path.write_text("@relation r\n@attribute x real\n@attribute y {yes,no}\n@data\n1,no\n2,yes\n")
    assert goals(fit(str(path), None, {"neurons": 1}, ONE_EPOCH)).tolist() == [[1], [0]]


@pytest.mark.parametrize(("transfer", "codes"), [("tanh", [-1, 1]), ("sigmoid", [0, 1]), ("linear", [0, 1])])
def test_class_codes_fit_the_output(transfer, codes):
    run = fit({"x": [1, 2], "y": ["a", "b"]}, ["y"], {"neurons": 1, "transfer": transfer}, ONE_EPOCH)
    assert goals(run).ravel().tolist() == codes


@pytest.mark.parametrize(("transfer", "ends"), [("tanh", [-1, 1]), ("sigmoid", [0, 1])])
def test_numbers_fit_a_bounded_output(transfer, ends):
    scaled = goals(fit(shop(), ["price"], {"transfer": transfer}, ONE_EPOCH))
    assert [scaled.min(), scaled.max()] == pytest.approx(ends)


@pytest.mark.parametrize("transfer", ["relu", "softplus", "exp"])
def test_numbers_are_not_centred_under_a_positive_output(transfer):
    assert fit(shop(), ["price"], {"transfer": transfer}, ONE_EPOCH).model.encoder.targets[0].offset == 0


@pytest.mark.parametrize(
    ("target", "output", "scale", "message"),
    [
        ([-1, 2, 3], {"transfer": "relu"}, "standard", "`relu` reaches only 0"),
        ([0.5, 2, 3], {"transfer": "tanh"}, "none", "remove `scale: none`"),
        ([1, 2, 3], {"neurons": 2}, "none", "has 2 neurons, but the targets need 1"),
        (["a", "b", "c"], {"neurons": 2}, "none", r"need 3: 'y' \(3 classes\)"),
        (["a", "b", "a"], {"neurons": 1, "transfer": "softmax"}, "none", "softmax"),
    ],
)
def test_targets_that_the_output_cannot_give(target, output, scale, message):
    with pytest.raises(ConfigError, match=message):
        fit({"x": [1, 2, 3], "y": target}, ["y"], output, scale=scale)


def test_one_class_is_refused():
    with pytest.raises(DataError, match="only one class"):
        fit({"x": [1, 2], "y": ["a", "a"]}, ["y"])


def test_a_date_comes_back_as_a_date(tmp_path):
    days = np.arange(60)
    dates = np.datetime64("2024-01-01") + days
    rows = {"day": days, "due": [date.strftime("%d/%m/%Y") for date in dates.tolist()]}
    fit(write_csv(tmp_path / "a.csv", rows), ["due"], out=tmp_path / "run", test=0.2)
    predicted = nnrun.load(tmp_path / "run").predict(days)
    assert np.abs(predicted - dates).max() < np.timedelta64(6, "D")
    written = read_csv((tmp_path / "run" / "predictions.csv").read_text())
    at = np.array(written["row"], int) - 1
    assert written["due"] == dates[at].astype(str).tolist()
    assert (np.array(written["due_pred"], "datetime64[s]") == predicted[at]).all()


def test_a_date_beside_a_number():
    rows = {"x": [1, 2], "due": ["2024-01-01", "2024-02-01"], "y": [3, 4]}
    ((due, y),) = fit(rows, ["due", "y"], training=ONE_EPOCH).model.predict([1])
    assert (type(due), type(y)) == (datetime.datetime, float)
