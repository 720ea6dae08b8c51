"""Rows of totals and of units are left out, and no others."""

import io

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal

from nnrun.data.formats import byte_streams
from nnrun.data.reading import as_table, read_table, stream_tables
from nnrun.data.table import ReadHints
from tests.data.tables import csv_text, fit, shop

COLUMNS = shop(60)
HEADER, BODY = csv_text(COLUMNS).split("\n", 1)
SIZE, AGE, PRICE = (COLUMNS[name].sum() for name in ("size", "age", "price"))


@pytest.mark.parametrize(
    ("above", "below", "what"),
    [
        ("", f"{SIZE},{AGE},,{PRICE},\n", "totals"),
        ("", f"{SIZE:.1f},{AGE / 60:.1f},Gesamt,{PRICE:.0f},", "totals"),
        ("", f"Alle,,,{PRICE:.2f},\n", "totals"),
        ("", f",,,,\n{SIZE},{AGE},,{PRICE},\n", "totals"),
        ("", f"{SIZE},{AGE},\u5408\u8a08,{PRICE},\n\nSource: the till\n", "totals"),
        (f"{SIZE},{AGE},Everywhere,{PRICE},\n", "", "totals"),
        ("", f"{SIZE},{AGE},Sum,{PRICE},\n{SIZE / 60},{AGE / 60},Mean,{PRICE / 60},\n", "totals"),
        ("1,10^3 h,,kg m-3,\n", "", "units"),
        ("m2,years,,EUR,\n", "", "units"),
        ("[m],-,-,-,-\n", "", "units"),
        ("m,a,name,$,level\n", f"{SIZE},{AGE},,{PRICE},\n", "units"),
    ],
)
def test_the_result_is_the_clean_files(tmp_path, above, below, what):
    path = tmp_path / "rows.csv"
    path.write_text(f"{HEADER}\n{above}{BODY}{below}", encoding="utf-8")
    clean = fit(COLUMNS, "price").model
    assert_array_equal(fit(str(path), "price").model.members, clean.members)
    assert_array_equal(fit(pd.read_csv(path), "price").model.members, clean.members)
    assert_array_equal(clean.predict(path), clean.predict(COLUMNS))
    assert any(f"left out a row of {what}" in note for note in read_table(path).notes)


def test_totals_are_known_across_batches(monkeypatch):
    monkeypatch.setattr(byte_streams, "CHUNK_BYTES", 200)
    content = f"{HEADER}\n{BODY}{SIZE},{AGE},,{PRICE},".encode()
    assert sum(table.rows for table in stream_tables(io.BytesIO(content), ReadHints())) == 60


def test_rows_from_python_each_get_a_prediction():
    frame = pd.read_csv(io.StringIO(f"{HEADER}\n{BODY}{SIZE},{AGE},,{PRICE},"))
    assert len(fit(COLUMNS, "price").model.predict(frame)) == 61


@pytest.mark.parametrize(
    "draw",
    [
        lambda random, shape: random.normal(size=shape).round(2),
        lambda random, shape: random.lognormal(0, 3, shape).round(),
        lambda random, shape: random.poisson(0.3, shape),
        lambda random, shape: np.outer(2.0 ** np.arange(shape[0]), np.ones(shape[1])),
    ],
)
def test_ordinary_rows_stay(draw):
    random = np.random.default_rng(0)
    for _ in range(300):
        values = draw(random, (random.integers(3, 40), random.integers(1, 6)))
        assert as_table({f"x{index}": column for index, column in enumerate(values.T)}, "x").rows == len(values)


def test_a_typo_in_the_first_row_is_no_unit(tmp_path):
    (tmp_path / "rows.csv").write_text(f"{HEADER}\noops,41,Ulm,300,low\n{BODY}")
    assert "'oops'" in read_table(tmp_path / "rows.csv").faults[0]
