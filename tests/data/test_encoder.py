import json

import numpy as np
import pytest

from nnrun.engine.runtime.predictor import encode
from nnrun.errors import ConfigError, DataError
from tests.data.tables import fit, only, shop, write_csv

ONE_EPOCH = {"epochs": 1}


def encoded(model, rows):
    encoder = model.encoder
    return encode(encoder.inputs.coding, encoder.raw(model.table(rows)), np.dtype(np.float64))


@pytest.mark.parametrize(
    ("scale", "expected"),
    [
        ("standard", np.array([-3, -1, 1, 3]) / 5**0.5),
        ("minmax", [-1, -1 / 3, 1 / 3, 1]),
        ("unit", [0, 1 / 3, 2 / 3, 1]),
        ("none", [2, 4, 6, 8]),
    ],
)
def test_scales(scale, expected):
    rows = {"x": [2, 4, 6, 8], "y": [1, 2, 3, 5]}
    assert encoded(fit(rows, ["y"], training=ONE_EPOCH, scale=scale).model, rows)[:, 0] == pytest.approx(expected)


@pytest.mark.parametrize(("missing", "fill"), [("mean", 4), ("median", 2), ("min", 1), (-7, -7)])
def test_fills(missing, fill):
    rows = {"x": [1, 2, None, 9], "y": [1, 2, 3, 5]}
    model = fit(rows, ["y"], training=ONE_EPOCH, scale="none", missing=missing).model
    assert encoded(model, rows)[:, 0].tolist() == [1, 2, fill, 9]


def test_a_missing_or_unseen_category_has_no_code():
    rows = {"word": ["b", "a", "b"], "code": [10, 0, 2], "y": [1, 2, 4]}
    model = fit(rows, ["y"], training=ONE_EPOCH, categorical=["code"]).model
    assert model.encoder.inputs.input_names() == ["word=a", "word=b", "code=0", "code=2", "code=10"]
    new = {"word": ["A", None, "z"], "code": [10.0, None, 3]}
    assert encoded(model, new).tolist() == [[1, 0, 0, 0, 1], [0] * 5, [0] * 5]


def test_constant_and_empty_columns_have_no_effect():
    rows = {"x": [1, 2, 3], "same": [0.1] * 3, "empty": [None] * 3, "y": [1, 2, 4]}
    run = fit(rows, ["y"], training=ONE_EPOCH)
    assert "without effect: same, empty" in " ".join(run.summary["notes"])
    assert run.model.predict({"x": 2, "same": 99, "empty": "word"}) == run.model.predict({"x": 2})


def test_ids_are_left_out_unless_listed():
    rows = only(shop(), "size", "price") | {"id": [f"r{at}x" for at in range(120)]}
    assert fit(rows, ["price"], training=ONE_EPOCH).model.inputs == ["size"]
    assert fit(rows, ["price"], training=ONE_EPOCH, inputs=["size", "id"]).model.inputs == ["size", "id"]


def test_a_stray_word_is_named(tmp_path):
    rows = only(shop(), "size", "price")
    good = write_csv(tmp_path / "good.csv", rows)
    rows["size"] = [*rows["size"][:5], "oops", *rows["size"][6:]]
    bad = write_csv(tmp_path / "bad.csv", rows)
    for files in ({"train": bad}, {"train": good, "test": bad}):
        with pytest.raises(DataError, match=r"bad.csv, line 7, column 'size': 'oops'"):
            fit(targets=["price"], **files)


def test_dates_in_a_test_file_do_not_pass_for_numbers(tmp_path):
    test = write_csv(tmp_path / "test.csv", {"size": ["2024-01-31", "2024-02-01"], "price": [1, 2]})
    with pytest.raises(DataError, match="line 2, column 'size'"):
        fit(only(shop(), "size", "price"), ["price"], test=test)


def test_rows_with_no_target_are_counted():
    run = fit({"x": [1, 2, 3, 4], "y": [1, None, 3, None]}, ["y"], training=ONE_EPOCH)
    assert run.metrics["train"]["rows"] == 2
    assert "Left out 2 rows with no target" in run.summary["notes"][0]


def test_a_large_offset_loses_nothing():
    x = np.random.default_rng(0).normal(size=200).round(3)
    near = fit({"x": x, "y": 2 * x}, ["y"], training={"precision": "single"}).model.predict(x)
    far = fit({"x": x + 1e9, "y": 2 * x + 1e9}, ["y"], training={"precision": "single"}).model.predict(x + 1e9)
    assert far - 1e9 == pytest.approx(near, abs=1e-3)


def test_an_image_has_one_scale():
    images = np.zeros((4, 2, 2), np.uint8)
    images[0, 0, 0], images[1, 1, 1] = 200, 50
    model = fit({"inputs": images, "targets": np.array([1.0, 2, 3, 5])}, training=ONE_EPOCH).model
    assert encoded(model, images)[:2].tolist() == [[1, 0, 0, 0], [0, 0, 0, 0.25]]


@pytest.mark.parametrize("held_out", ["file", "random", "ordered"])
@pytest.mark.parametrize("target", ["price", "grade"])
def test_test_rows_change_nothing_in_the_model(tmp_path, held_out, target):
    def trained(name, rows, test_rows):
        train = write_csv(tmp_path / "train.csv", rows)
        data = {"test": 0.25, "split": held_out}
        if held_out == "file":
            data = {"test": write_csv(tmp_path / "test.csv", test_rows)}
        run = fit(train, [target], out=tmp_path / name, validation=0.2, training={"restarts": 2, "epochs": 5}, **data)
        return run, (tmp_path / name / "model.json").read_bytes()

    rows, test_rows = shop(), shop(30, seed=1)
    first, before = trained("first", rows, test_rows)
    changed, at = test_rows if held_out == "file" else rows, first.scored["test"].numbers - 1
    changed["size"][at] *= 50
    changed["age"][at] = np.nan
    changed["town"][at] = "Aachen"
    changed["price"][at] += 1e6
    second, after = trained("second", rows, test_rows)
    assert json.loads(after) == json.loads(before)
    assert second.metrics["test"]["loss"] != first.metrics["test"]["loss"]


@pytest.mark.parametrize(
    ("data", "message"),
    [
        ({"targets": None}, "say which column to predict"),
        ({"targets": ["prize"]}, "Did you mean 'price'"),
        ({"inputs": ["size", "price"]}, "is a target too"),
        ({"ignore": ["price"]}, "also listed"),
        ({"ignore": ["1-3", 5]}, "no column left"),
        ({"weight": "balanced"}, "needs a class target"),
        ({"shape": [3, 3]}, "makes 9 values"),
    ],
)
def test_mistakes_in_the_roles_of_columns(data, message):
    with pytest.raises(ConfigError, match=message):
        fit(shop(), **{"targets": ["price"]} | data)
