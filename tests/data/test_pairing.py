import numpy as np
import pandas as pd
import polars as pl
import pytest

import nnrun
from nnrun.analysis.evaluation import evaluate
from nnrun.config.loading import read_config
from nnrun.data.dataset import load_dataset
from nnrun.errors import ConfigError, DataError

COUNT = 60
RANDOM = np.random.default_rng(41)
DOSE = RANDOM.normal(size=COUNT).round(3)
NOISE = RANDOM.normal(size=COUNT).round(3)
SHUFFLE = RANDOM.permutation(COUNT)
TUBES = [f"T-{number}" for number in range(COUNT)]
LONG = [9_007_199_254_740_992_000 + number for number in range(COUNT)]


def frames(ids=TUBES, name="tube", target_name=None):
    """The response is twice the dose, and its rows are in another order."""
    inputs = pd.DataFrame({name: ids, "dose": DOSE, "noise": NOISE})
    targets = pd.DataFrame({target_name or name: ids, "response": 2 * DOSE})
    return inputs, targets.iloc[SHUFFLE].reset_index(drop=True)


@pytest.fixture
def files(tmp_path):
    def write(inputs, targets, stem="", **options):
        paths = {"inputs": str(tmp_path / f"{stem}x.csv"), "targets": str(tmp_path / f"{stem}y.csv")}
        inputs.to_csv(paths["inputs"], **{"index": False} | options)
        targets.to_csv(paths["targets"], **{"index": False} | options)
        return paths

    return write


def config(train, **data):
    return {"data": {"train": train} | data, "layers": [{}], "training": {"restarts": 1}}


def load(train, **data):
    loaded = read_config(config(train, **data))
    dataset = load_dataset(loaded.settings, loaded.mistakes)
    loaded.mistakes.raise_any()
    return dataset


def column(table, name):
    return table.cells[:, table.names.index(name)]


def is_paired(rows):
    return np.allclose(2 * column(rows.features, "dose"), column(rows.labels, "response"))


def role_names(dataset):
    inputs = [dataset.rows.features.names[position] for position in dataset.roles.inputs]
    return inputs, [dataset.rows.labels.names[position] for position in dataset.roles.targets]


IDS = {
    "text": TUBES,
    "row numbers": list(range(1, COUNT + 1)),
    "numbers": list(range(5000, 5000 + 7 * COUNT, 7)),
    "19 digits": LONG,
    "zeros in front": ["0" * (number % 3) + str(number // 3 + 1) for number in range(COUNT)],
    "dates": list(pd.date_range("2021-03-01", periods=COUNT)),
    "times": [number / 4 for number in range(COUNT)],
}


@pytest.mark.parametrize("kind", IDS)
@pytest.mark.parametrize("as_files", [True, False])
def test_rows_are_joined_by_a_column_that_both_have(files, kind, as_files):
    inputs, targets = frames(IDS[kind])
    dataset = load(files(inputs, targets) if as_files else {"inputs": inputs, "targets": targets})
    assert is_paired(dataset.rows)
    assert len(dataset.rows) == COUNT
    assert role_names(dataset) == (["dose", "noise"], ["response"])
    assert any("by 'tube'" in note for note in dataset.notes)


@pytest.mark.parametrize("kind", ["text", "numbers", "19 digits"])
@pytest.mark.parametrize("data", [{}, {"id": "vial"}, {"id": "tube"}, {"id": 1}])
def test_the_same_ids_are_found_under_different_names(files, kind, data):
    assert is_paired(load(files(*frames(IDS[kind], target_name="vial")), **data).rows)


@pytest.mark.parametrize("kind", ["text", "19 digits"])
@pytest.mark.parametrize("as_index", [False, True])
def test_parquet_files_are_joined(tmp_path, kind, as_index):
    paths = {"inputs": str(tmp_path / "x.parquet"), "targets": str(tmp_path / "y.parquet")}
    for frame, path in zip(
        frames(IDS[kind], name="__index_level_0__" if as_index else "tube"), paths.values(), strict=True
    ):
        pl.DataFrame(frame.to_dict("list")).write_parquet(path)
    dataset = load(paths)
    assert is_paired(dataset.rows)
    assert role_names(dataset) == (["dose", "noise"], ["response"])


def test_files_with_no_header_are_joined(files):
    dataset = load(files(*frames(), header=False))
    assert role_names(dataset) == (["c2", "c3"], ["target"])
    assert np.allclose(column(dataset.rows.labels, "target"), 2 * DOSE)


def test_saved_row_numbers_give_way_to_the_ids(files):
    assert is_paired(load(files(*frames(), index=True), targets=["response"]).rows)


def test_unmatched_ids_are_left_out_and_counted(files):
    inputs, targets = frames()
    dataset = load(files(inputs[2:], targets[~targets.tube.isin(TUBES[10:15])]))
    assert is_paired(dataset.rows)
    assert dataset.rows.numbers.tolist() == [*range(1, 9), *range(14, COUNT - 1)]
    notes = " ".join(dataset.notes)
    assert "Left out 5 rows" in notes
    assert "'T-10', 'T-11', 'T-12', ..." in notes
    assert "Left out 2 rows" in notes


@pytest.mark.parametrize(
    ("ours", "theirs", "message"),
    [
        ([f"{number:04}" for number in range(COUNT)], list(range(COUNT)), "none of its ids.*'0000'"),
        (TUBES, [name.lower() for name in TUBES], "none of its ids.*'t-0'"),
        (TUBES, [f"T-{number + 55}" for number in range(COUNT)], "only 5 of its 60 ids"),
        (TUBES, [*TUBES[:-1], "T-8"], "y.csv, line 61, column 'tube': the id 'T-8' is repeated from line 10"),
        ([*range(100, 159), 104], list(range(100, 160)), "x.csv, line 61.*'104' is repeated"),
        (list(range(300, 360)), list(range(355, 415)), "only 5 of its 60 ids"),
        (list(range(300, 360)), [*range(300, 330)] * 2, "'300' is repeated"),
        (["", *TUBES[1:]], TUBES, "x.csv, line 2, column 'tube': this row has no id"),
    ],
)
def test_faulty_ids_are_an_error(files, ours, theirs, message):
    inputs, targets = frames(ours)
    with pytest.raises(DataError, match=message):
        load(files(inputs, targets.assign(tube=theirs)))


def test_a_file_with_no_rows_is_an_error(files):
    inputs, targets = frames()
    with pytest.raises(DataError, match=r"y\.csv: has no rows"):
        load(files(inputs, targets[:0]))


def test_two_ids_that_disagree_are_an_error(files):
    inputs, targets = frames()
    wells = [f"W{number}" for number in range(COUNT)]
    paths = files(inputs.assign(well=wells), targets.assign(well=wells))
    with pytest.raises(DataError, match="'tube', 'well' could each be the id"):
        load(paths)
    assert is_paired(load(paths, id="tube").rows)


def test_an_id_that_no_file_has_is_an_error(files):
    inputs, targets = frames()
    with pytest.raises(DataError, match="no column 'flask'"):
        load(files(inputs, targets), id="flask")


@pytest.mark.parametrize("decimals", [0, 3])
def test_measurements_that_share_a_name_are_no_ids(files, decimals):
    before, after = np.random.default_rng(5).uniform(0, 5000, (2, COUNT)).round(decimals)
    inputs = pd.DataFrame({"mass": before, "dose": DOSE})
    dataset = load(files(inputs, pd.DataFrame({"mass": after, "response": 2 * DOSE})))
    assert is_paired(dataset.rows)
    assert role_names(dataset) == (["mass", "dose"], ["mass", "response"])


def test_an_autoencoder_keeps_all_its_columns(files):
    table = pd.DataFrame({"count": SHUFFLE * 3, "dose": DOSE})
    assert role_names(load(files(table, table))) == (["count", "dose"], ["count", "dose"])


@pytest.mark.parametrize("ids", [TUBES, LONG])
@pytest.mark.parametrize("name", ["tube", None])
def test_a_pandas_index_pairs_frames(ids, name):
    inputs, targets = (frame.set_index("tube").rename_axis(name) for frame in frames(ids))
    dataset = load({"inputs": inputs, "targets": targets.response[3:]})
    assert is_paired(dataset.rows)
    assert role_names(dataset) == (["dose", "noise"], ["response"])


def test_an_index_pairs_with_a_column():
    inputs, targets = frames()
    assert is_paired(load({"inputs": inputs.set_index("tube"), "targets": targets}, id="tube").rows)


def test_a_shuffled_default_index_is_joined_and_left_over_positions_are_not():
    inputs = pd.DataFrame({"dose": DOSE, "noise": NOISE})
    response = pd.Series(2 * DOSE, name="response")
    assert is_paired(load({"inputs": inputs, "targets": response.iloc[SHUFFLE]}).rows)
    kept = SHUFFLE[:50]
    assert is_paired(load({"inputs": inputs.iloc[kept], "targets": response[kept].reset_index(drop=True)}).rows)


def test_held_out_pairs_are_joined(files):
    inputs, targets = frames()
    held_out = files(inputs[:20], targets, stem="held")
    dataset = load(files(inputs, targets), validation=held_out, test=held_out)
    assert [is_paired(rows) for rows in dataset.splits().values()] == [True, True, True]


def test_evaluate_joins_its_targets(files, tmp_path):
    inputs, targets = frames()
    model = nnrun.train(config(files(inputs, targets)), jobs=1).model
    files(inputs[4:], targets, stem="new")
    metrics, notes = evaluate(model, tmp_path / "newx.csv", tmp_path / "newy.csv", tmp_path)
    assert metrics["r2"] > 0.999
    assert any("Left out 4 rows" in note for note in notes)


def test_the_id_keeps_its_number_in_links(files):
    paths = files(*frames())
    assert load(paths).roles.link_columns == [0, 1, 2]
    assert load(paths, ignore=["tube"]).roles.link_columns == [1, 2]


def test_basic_encoding_pairs_in_order_unless_it_has_an_id(files):
    paths = files(*frames())
    in_order = load(paths, encoding="basic", targets=["response"])
    assert np.allclose(column(in_order.rows.labels, "response"), 2 * DOSE[SHUFFLE])
    assert is_paired(load(paths, encoding="basic", id="tube").rows)


def test_keys_with_no_effect_are_mistakes():
    inputs, _ = frames()
    with pytest.raises(ConfigError, match=r"data\.id.*no effect"):
        load(inputs, targets=["dose"], id="tube")
    with pytest.raises(ConfigError, match=r"data\.transpose.*no effect"):
        load({"inputs": np.ones((4, 2, 2)), "targets": np.arange(4.0)}, transpose=True)
