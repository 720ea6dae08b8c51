import io

import numpy as np
import pandas as pd
import pytest

import nnrun
from nnrun.analysis.evaluation import evaluate
from nnrun.errors import DataError

COUNT = 40
RANDOM = np.random.default_rng(17)
PEAKS = pd.DataFrame(
    RANDOM.normal(size=(COUNT, 4)).round(3),
    index=[f"run{number}" for number in range(COUNT)],
    columns=["iron", "zinc", "lead", "tin"],
)
SITE = np.array(["north", "south"])[RANDOM.integers(2, size=COUNT)]
YIELD = PEAKS.iron - 2 * PEAKS.tin


def train(source, **data):
    config = {"data": {"train": source} | data, "layers": [{}], "training": {"restarts": 1}}
    return nnrun.train(config, jobs=1).model


def write_pair(folder, samples, corner="metal"):
    samples.T.rename_axis(corner).to_csv(folder / "matrix.csv")
    design = pd.DataFrame({"specimen": samples.index, "yield": YIELD.to_numpy()})
    design[::-1].to_csv(folder / "design.tsv", sep="\t", index=False)
    return {"inputs": str(folder / "matrix.csv"), "targets": str(folder / "design.tsv")}


@pytest.mark.parametrize("data", [{}, {"transpose": True}, {"id": "specimen"}, {"targets": ["yield"]}])
@pytest.mark.parametrize("corner", ["metal", None])
@pytest.mark.parametrize("ids", [PEAKS.index, RANDOM.permutation(COUNT) + 700])
@pytest.mark.parametrize("site_row", [None, 0, 4])
def test_a_header_of_the_targets_ids_is_transposed(tmp_path, data, corner, ids, site_row):
    samples = PEAKS.set_axis(ids)
    if site_row is not None:
        samples.insert(site_row, "site", SITE)
    model = train(write_pair(tmp_path, samples, corner), **data)
    assert list(model.inputs) == list(samples.columns)
    assert np.allclose(model.predict(samples), YIELD, atol=0.05)
    assert np.allclose(model.predict(tmp_path / "matrix.csv"), model.predict(samples))


@pytest.mark.parametrize("label_row", [0, 2, 4])
@pytest.mark.parametrize("header", [True, False])
def test_a_row_of_labels_gives_the_model_of_the_plain_file(tmp_path, label_row, header):
    samples = PEAKS.copy()
    samples.insert(label_row, "grade", np.where(YIELD > 0, "rich", "poor"))
    samples.T.rename_axis("run").to_csv(tmp_path / "wide.csv", header=header)
    model = train(str(tmp_path / "wide.csv"), transpose=True, targets=["grade"])
    expected = train(samples, targets=["grade"]).outputs(samples)
    assert np.allclose(model.outputs(samples), expected)
    assert np.allclose(model.outputs(tmp_path / "wide.csv"), expected)


def test_the_targets_may_have_their_samples_in_columns_too(tmp_path):
    pair = write_pair(tmp_path, PEAKS)
    YIELD[::-1].to_frame("yield").T.rename_axis("trait").to_csv(pair["targets"], sep="\t")
    assert np.allclose(train(pair, transpose=True).predict(PEAKS), YIELD, atol=0.05)


def test_a_frame_keeps_its_names_in_the_index():
    model = train({"inputs": PEAKS.T, "targets": YIELD.rename("yield")[::-1]})
    assert list(model.inputs) == list(PEAKS.columns)
    assert np.allclose(model.predict(PEAKS.T), YIELD, atol=0.05)


def test_an_array_is_transposed_on_request():
    model = train({"inputs": PEAKS.to_numpy().T, "targets": YIELD.to_numpy()}, transpose=True)
    assert np.allclose(model.predict(PEAKS.to_numpy()), YIELD, atol=0.05)


def test_a_column_of_descriptions_is_no_sample(tmp_path):
    pair = write_pair(tmp_path, PEAKS)
    matrix = PEAKS.T
    matrix.insert(0, "description", ["grey", "pale", "soft", "white"])
    matrix.to_csv(pair["inputs"])
    assert np.allclose(train(pair).predict(pair["inputs"]), YIELD, atol=0.05)


def test_a_repeated_sample_is_an_error(tmp_path):
    pair = write_pair(tmp_path, PEAKS)
    PEAKS.rename(index={"run9": "run3"}).T.to_csv(pair["inputs"])
    with pytest.raises(DataError, match="'run3' is repeated"):
        train(pair)


def test_samples_that_are_not_in_the_targets_are_an_error(tmp_path):
    pair = write_pair(tmp_path, PEAKS)
    PEAKS.rename(index=lambda name: f"other-{name}").T.to_csv(pair["inputs"])
    with pytest.raises(DataError, match="none of its ids"):
        train(pair, transpose=True)


def test_transpose_false_is_believed(tmp_path):
    with pytest.raises(DataError, match="has 4 rows"):
        train(write_pair(tmp_path, PEAKS), transpose=False)


def test_the_commands_take_the_layout_of_the_training_file(tmp_path, cli):
    pair = write_pair(tmp_path, PEAKS)
    config = {"data": {"train": pair, "test": pair}, "layers": [{}], "training": {"restarts": 1}}
    model = nnrun.train(config, out=tmp_path / "run", jobs=1, plots=False).model
    from_file = cli("predict", "run", "matrix.csv", "--keep", "1").stdout
    predictions = pd.read_csv(io.StringIO(from_file), index_col=0)
    assert list(predictions.index) == list(PEAKS.index)
    assert np.allclose(predictions.yield_pred, YIELD, atol=0.05)
    assert cli("predict", "run", "--keep", "1", stdin=(tmp_path / "matrix.csv").read_text()).stdout == from_file
    assert "tin" in cli("explain", "run", "matrix.csv").stdout
    metrics, _ = evaluate(model, tmp_path / "matrix.csv", tmp_path / "design.tsv", tmp_path)
    assert metrics["r2"] > 0.999


@pytest.mark.parametrize("has_graph", [False, True])
def test_the_proteomics_matrix_trains_beside_its_design(public_data, has_graph):
    folder = public_data / "pathways"
    edges = [
        {"file": str(folder / "translation.tsv"), "from": "input", "to": "translation"},
        {"file": str(folder / "pathways.tsv"), "from": "child", "to": "parent"},
    ]
    layers = [{"graph": {"edges": edges}, "transfer": "tanh"}, {}] if has_graph else [{}]
    training = {"optimizer": "adam", "restarts": 1, "epochs": 20}
    matrix = folder / "sample_datamatrix.csv"
    pair = {"inputs": str(matrix), "targets": str(folder / "sample_design_matrix.tsv")}
    joined, plain = (
        nnrun.train({"data": data, "layers": layers, "training": training}, jobs=1).model
        for data in (
            {"train": pair, "categorical": ["group"]},
            {"train": str(folder / "samples.csv"), "targets": ["group"]},
        )
    )
    assert joined.inputs == plain.inputs
    assert np.allclose(joined.outputs(matrix), plain.outputs(folder / "samples.csv"), atol=0.01)


def test_an_array_of_no_rows_has_no_columns_to_give():
    with pytest.raises(DataError, match="has no rows"):
        train(np.zeros((0, 2)), transpose=True, targets=[1])
