import datetime
import pickle
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd
import polars as pl
import pytest

from nnrun.errors import DataError
from tests.data.tables import fit, only, shop, write_csv

ROWS = only(shop(), "size", "age", "town", "price")
FRAME = pd.DataFrame(ROWS)
INPUTS = FRAME.drop(columns="price")
TABLES = {
    "frame": FRAME,
    "polars": pl.DataFrame({name: column.tolist() for name, column in ROWS.items()}),
    "dicts": FRAME.to_dict("records"),
    "lists": FRAME.to_dict("list"),
}


@pytest.fixture(scope="module")
def model():
    return fit(ROWS, ["price"]).model


@pytest.fixture(scope="module")
def numeric():
    return fit(only(ROWS, "size", "age", "price"), ["price"]).model


@pytest.mark.parametrize("form", TABLES)
def test_every_form_of_table_trains_the_same_model(model, form):
    assert (fit(TABLES[form], ["price"]).model.members == model.members).all()


@pytest.mark.parametrize(
    "rows",
    [*TABLES.values(), FRAME.iloc[:, ::-1].rename(columns=str.upper), INPUTS.to_numpy(), FRAME.to_numpy().tolist()],
)
def test_every_form_of_table_predicts_the_same(model, rows):
    assert (model.predict(rows) == model.predict(ROWS)).all()


@pytest.mark.parametrize(
    "row",
    [INPUTS.iloc[0], FRAME.iloc[0, ::-1], INPUTS.iloc[0].to_dict(), INPUTS.iloc[0].tolist(), INPUTS.to_numpy()[0]],
)
def test_one_row(model, row):
    assert model.predict(row) == pytest.approx(model.predict(ROWS)[:1])


def test_one_row_with_a_gap_or_a_date(model):
    assert model.predict([None, 40, "Ulm"]) == model.predict({"size": np.nan, "age": 40, "town": "Ulm"})
    dated = fit({"day": ["2024-01-01", "2024-01-09"], "x": [1, 2], "y": [2, 3]}, ["y"]).model
    assert dated.predict({"day": datetime.date(2024, 1, 5), "x": 1}) == dated.predict(["2024-01-05", 1])


def test_one_image():
    images = np.random.default_rng(0).random((5, 3, 2))
    model = fit({"inputs": images, "targets": np.arange(5.0)}).model
    assert model.predict(images[2]) == pytest.approx(model.predict(images)[2:3])


def test_a_file(model, tmp_path):
    assert (model.predict(write_csv(tmp_path / "a.csv", ROWS)) == model.predict(ROWS)).all()


def test_an_array_like_the_training_array_keeps_its_order():
    x = np.random.default_rng(0).normal(size=(20, 2))
    run = fit({"inputs": x, "targets": x[:, 0]}, inputs=[2, 1])
    assert (run.model.predict(x) == run.scored["train"].outputs[:, 0]).all()


def test_no_rows(numeric):
    assert numeric.predict(np.zeros((0, 2))).shape == numeric.predict(FRAME[:0]).shape == (0,)


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        (np.zeros((2, 5)), "found 5 columns"),
        (np.array([[1, np.inf]]), "Row 1, column 'age'.*infinite"),
        ([[1, 2], [1, "old"]], "row 2, column 'age'"),
        ({"size": [1], "ages": [2]}, "Is 'ages' meant to be 'age'"),
        ([[1, 2], [1]], "equal length"),
        (None, "not a table"),
    ],
)
def test_bad_rows(numeric, rows, message):
    with pytest.raises(DataError, match=message):
        numeric.predict(rows)


def test_many_threads(numeric):
    fresh = pickle.loads(pickle.dumps(numeric))
    rows = np.random.default_rng(0).normal(5, 3, (300, 2))
    jobs = [rows[at : at + size] for at in range(250) for size in (1, 37)] + [FRAME] * 20
    with ThreadPoolExecutor(8) as pool:
        together = list(pool.map(fresh.predict, jobs))
    assert all((result == numeric.predict(job)).all() for result, job in zip(together, jobs, strict=True))


def test_twenty_thousand_columns(tmp_path):
    values = np.random.default_rng(0).integers(0, 99, (6, 20_001))
    path = write_csv(tmp_path / "wide.csv", {f"g{at}": column for at, column in enumerate(values.T)})
    model = fit(path, ["g20000"], training={"epochs": 1, "learning_rate": 1e-5}).model
    assert (model.predict(path) == model.predict(values[:, :-1])).all()
