import struct

import numpy as np
import pytest

from nnrun.analysis.evaluation import evaluate
from nnrun.errors import ConfigError, DataError
from tests.data.tables import HIDDEN, fit, only, shop, write_csv

FROZEN = [HIDDEN | {"frozen": True}, {"name": "out"}]


@pytest.fixture(scope="module")
def start(tmp_path_factory):
    return fit(shop(), ["grade"], out=tmp_path_factory.mktemp("start") / "run")


def test_start_from_keeps_the_encoder_and_the_parameters(start):
    rows = {name.upper(): column for name, column in reversed(shop(40, seed=1).items())}
    model = fit(rows, ["GRADE"], layers=FROZEN, training={"start_from": str(start.directory)}).model
    assert (model.encoder.inputs.offset == start.model.encoder.inputs.offset).all()
    (after,), (before,) = model.networks, start.model.networks
    assert (after.weights(1) == before.weights(1)).all()
    assert (after.weights(2) != before.weights(2)).any()


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"layers": [HIDDEN | {"transfer": "relu"}, {"neurons": 3}]}, "wired differently"),
        ({"targets": ["price"]}, "targets are grade, but `data` gives price"),
        ({"ignore": ["age"]}, "inputs are size, age"),
    ],
)
def test_start_from_refuses_another_problem(start, change, message):
    with pytest.raises(ConfigError, match=message):
        fit(shop(), training={"start_from": str(start.directory)}, **{"targets": ["grade"]} | change)


def test_start_from_refuses_a_new_class(start):
    with pytest.raises(DataError, match="a class that the `start_from` model lacks"):
        fit(shop() | {"grade": ["low", "new"] * 60}, ["grade"], training={"start_from": str(start.directory)})


def test_links_count_the_columns_before_any_is_left_out():
    rows = {"id": [f"r{at}x" for at in range(120)]} | only(shop(), "town", "size", "age", "price")
    (network,) = fit(rows, ["price"], layers=[{"links": [2, 4]}], training={"epochs": 1}).model.networks
    assert network.mask(1).tolist() == [[1, 1, 1, 0, 1]]


def write_array(path, values, form):
    if form == "npy":
        with path.open("wb") as stream:
            np.save(stream, values)
    elif form == "idx":
        header = struct.pack(f">4B{values.ndim}I", 0, 0, 8, values.ndim, *values.shape)
        path.write_bytes(header + values.astype(np.uint8).tobytes())
    else:
        columns = values.reshape(len(values), -1).T
        write_csv(path, {f"{path.name}{at}": column for at, column in enumerate(columns)}, header=form == "header")
    return str(path)


@pytest.mark.parametrize("form", ["npy", "idx", "header", "bare"])
@pytest.mark.parametrize("width", [1, 2])
def test_targets_in_a_file_of_their_own(tmp_path, form, width):
    x = np.random.default_rng(0).integers(0, 200, (60, 3))
    y = x[:, :width].squeeze() // 70
    files = {"inputs": write_array(tmp_path / "x", x, form), "targets": write_array(tmp_path / "y", y, form)}
    run = fit(files, test=files, out=tmp_path / "run")
    metrics, notes = evaluate(run.model, tmp_path / "x", tmp_path / "y", run.directory)
    assert ("accuracy" in metrics) == (form == "idx" and width == 1)
    assert metrics["rmse"] == run.metrics["train"]["rmse"] == run.metrics["test"]["rmse"] < metrics["baseline"]["rmse"]
    assert notes == ["60 of 60 rows repeat rows that trained this model, which flatters the score."]


@pytest.mark.parametrize(
    "data", [{"targets": ["c2"]}, {"targets": [2], "inputs": ["c1", "c2"]}, {"targets": ["target2"]}]
)
def test_two_files_with_no_header_are_not_confused(tmp_path, data):
    x = np.random.default_rng(0).normal(size=(30, 2))
    files = {"inputs": write_array(tmp_path / "x", x, "bare"), "targets": write_array(tmp_path / "y", x * 9, "bare")}
    run = fit(files, **data)
    assert run.scored["train"].truth[:, 0] == pytest.approx(x[:, 1] * 9)
    assert evaluate(run.model, tmp_path / "x", tmp_path / "y", tmp_path)[0]["rmse"] == run.metrics["train"]["rmse"]
    with pytest.raises(DataError, match="--targets"):
        evaluate(run.model, tmp_path / "x", None, tmp_path)


def test_files_of_unequal_length():
    with pytest.raises(DataError, match=r"has 3 rows, but .* has 2"):
        fit({"inputs": np.eye(3), "targets": np.ones(2)})
