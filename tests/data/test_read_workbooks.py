"""Excel workbooks and Parquet files."""

import datetime
import gzip
import io

import numpy as np
import openpyxl
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_array_equal

from nnrun import limits
from nnrun.data.formats import parquet, sheet_spans
from nnrun.data.reading import read_table, stream_tables
from nnrun.data.table import ReadHints
from nnrun.errors import DataError
from tests.data.tables import fit

ROWS = [["town", "size"], ["Bonn", 1.234], ["Ulm", 950], ["Bonn", 3]]


@pytest.fixture
def book(tmp_path):
    def book(merged=(), **sheets):
        workbook = openpyxl.Workbook()
        workbook.remove(workbook.active)
        for title, rows in sheets.items():
            sheet = workbook.create_sheet(title)
            for row in rows:
                sheet.append(row)
            for cells in merged:
                sheet.merge_cells(cells)
        workbook.save(tmp_path / "book.xlsx")
        return tmp_path / "book.xlsx"

    return book


def column(table, index):
    levels = table.levels.get(index)
    return [None if np.isnan(cell) else levels[int(cell)] if levels else cell for cell in table.cells[:, index]]


@pytest.mark.parametrize("names", [(), ("SIZE",)])
@pytest.mark.parametrize("indent", [0, 3])
@pytest.mark.parametrize("above", [[], [[], []], [["Flats"]], [["Flats"], ["Year", 2031], []]])
def test_a_table_anywhere_on_its_sheet(book, above, indent, names):
    path = book(Data=above + [[None] * indent + row for row in ROWS], merged=["A1:E1"] if any(above) else [])
    table = read_table(path, ReadHints(names=names))
    assert table.names == ["town", "size"]
    assert (column(table, 0), column(table, 1)) == (["Bonn", "Ulm", "Bonn"], [1.234, 950, 3])
    assert table.place(1, 1) == f"{path}, sheet 'Data', row {len(above) + 3}, column 'size'"


def test_kinds_of_cells(book):
    rows = [
        ["code", "day", "ratio", "shop", 2030],
        ["007", datetime.date(1955, 2, 1), 0.5, "north", 1],
        ["012", datetime.datetime(2031, 2, 1, 6, 30), "#DIV/0!", None, 2],
        ["007", None, 2, "south", 3],
    ]
    hints = ReadHints(names=("code", "day"))
    table = read_table(book(S=rows, merged=["D2:D3"]), hints)
    assert table.names == ["code", "day", "ratio", "shop", "2030"]
    assert column(table, 0) == ["007", "012", "007"]
    moments = [datetime.datetime(*at, tzinfo=datetime.UTC).timestamp() for at in [(1955, 2, 1), (2031, 2, 1, 6, 30)]]
    assert (table.kinds[1], column(table, 1)) == ("date", [*moments, None])
    assert column(table, 2) == [0.5, None, 2]
    assert column(table, 3) == ["north", "north", "south"]
    assert "row 3, column 'ratio': #DIV/0! is read as missing" in table.notes[0]


def test_choosing_a_sheet(book):
    assert read_table(book(About=[["Notes"], ["By us"]], Empty=[], Flats=ROWS)).source.endswith("'Flats'")
    path = book(Costs=[["item", "cost"], ["tea", 2]], Flats=ROWS)
    assert read_table(path, ReadHints(names=("size",))).names == ["town", "size"]
    assert read_table(path, ReadHints(sheet="COSTS")).names == ["item", "cost"]
    with pytest.raises(DataError, match=r"any of the sheets 'Costs', 'Flats'.*data\.sheet"):
        read_table(path)
    with pytest.raises(DataError, match=r"no sheet 'Rents'\. Choose from: 'Costs', 'Flats'"):
        read_table(path, ReadHints(sheet="Rents"))
    with pytest.raises(DataError, match="has no cells"):
        read_table(book(Empty=[]))


def test_parquet_is_streamed_and_piped(tmp_path, monkeypatch):
    path = tmp_path / "rows[1].parquet"
    frame = pl.DataFrame({"n": range(25), "cost": ["0.10"] * 25, "tags": [[1]] * 25, "__index_level_0__": range(25)})
    frame.cast({"cost": pl.Decimal(5, 2)}).write_parquet(path)
    whole = read_table(path)
    assert (whole.names, whole.cells[3].tolist()) == (["n", "cost"], [3, 0.1])
    assert "'tags'" in whole.notes[0]
    monkeypatch.setattr(parquet, "STREAMED_CELLS", 20)
    for source in [path, io.BytesIO(gzip.compress(path.read_bytes()))]:
        tables = list(stream_tables(source, ReadHints()))
        assert [table.rows for table in tables] == [10, 10, 5]
        assert_array_equal(np.vstack([table.cells for table in tables]), whole.cells)


@pytest.mark.parametrize("kind", ["workbook", "parquet"])
def test_damaged_and_oversized_files(book, tmp_path, monkeypatch, kind):
    path = book(Data=ROWS)
    if kind == "parquet":
        pl.DataFrame({"n": range(50)}).write_parquet(path)
    content = path.read_bytes()
    for damaged in [content[:-30], content[:40], content[:10] + bytes(len(content) - 10)]:
        with pytest.raises(DataError, match="damaged"):
            list(stream_tables(io.BytesIO(damaged), ReadHints()))
    monkeypatch.setattr(limits, "TABLE_BYTES", 100)
    monkeypatch.setattr(limits, "WORKBOOK_CELLS", 7)
    with pytest.raises(DataError, match="over the limit"):
        read_table(path)


def test_a_stray_cell_in_the_far_corner(tmp_path):
    workbook = openpyxl.Workbook()
    workbook.active["A1"] = workbook.active["XFD1000000"] = 1
    workbook.save(tmp_path / "far.xlsx")
    with pytest.raises(DataError, match="stray cells"):
        read_table(tmp_path / "far.xlsx")


@pytest.mark.parametrize("chunk_bytes", [50, 2**22])
@pytest.mark.parametrize("stray", ["Z1000000", "XFD900"])
def test_a_stray_cell_is_refused_before_its_sheet_is_read(book, monkeypatch, stray, chunk_bytes):
    monkeypatch.setattr(sheet_spans, "_CHUNK_BYTES", chunk_bytes)
    path = book(Clean=ROWS, Stretched=ROWS)
    workbook = openpyxl.load_workbook(path)
    workbook["Stretched"][stray] = "note"
    workbook["Clean"][stray].number_format = "0.00"  # a format alone fills no cell
    workbook.save(path)
    with pytest.raises(DataError, match=f"'Stretched': its 9 cells are spread over A1:{stray}"):
        read_table(path)
    assert read_table(path, ReadHints(sheet="Clean")).rows == 3


def test_a_workbook_is_not_unpacked_past_the_limit(book, monkeypatch):
    monkeypatch.setattr(limits, "WORKBOOK_BYTES", 1000)
    with pytest.raises(DataError, match="unpacks to over"):
        read_table(book(Data=ROWS))


@pytest.mark.parametrize("footer", [[["Source: the census"]], [[], [None, "Sizes are rounded"]]])
def test_footnotes_under_a_sheet_s_table(book, footer):
    table = read_table(book(Data=[[None, *row] for row in ROWS] + footer))
    assert (table.names, column(table, 1)) == (["town", "size"], [1.234, 950, 3])
    assert "under the table" in table.notes[0]


def test_a_frame_and_its_saved_files_give_one_model(tmp_path):
    random = np.random.default_rng(5)
    rows = 60
    frame = pd.DataFrame(
        {
            "weight": random.normal(size=rows).round(6),
            "count": random.integers(0, 900, rows),
            "sold": random.random(rows) < 0.5,
            "gappy": np.where(random.random(rows) < 0.2, np.nan, random.random(rows).round(3)),
            "day": pd.Timestamp("2019-03-01") + pd.to_timedelta(random.integers(0, 9000, rows), unit="h"),
            "grade": pd.Categorical(random.choice(["a", "b", "c"], rows)),
            "town": random.choice(np.array(["Köln", "New York", None]), rows),
        }
    )
    frame["price"] = (frame["weight"] + frame["sold"]).round(4)
    paths = [tmp_path / f"rows.{suffix}" for suffix in ("csv", "xlsx", "parquet")]
    frame.to_csv(paths[0], index=False)
    frame.to_excel(paths[1], index=False, engine="openpyxl")
    columns = {name: values.astype(object).where(values.notna(), None).tolist() for name, values in frame.items()}
    pl.DataFrame(columns, schema_overrides={"grade": pl.Categorical}).write_parquet(paths[2])

    def train(source):
        return fit(source, ["price"], training={"epochs": 3}).model

    model = train(frame)
    expected = model.predict(frame)
    for path in paths:
        assert_array_equal(model.predict(path), expected)
        assert_array_equal(train(str(path)).members, model.members)


def test_a_report_s_sheet_gives_the_clean_table(book):
    rows = [[f"shop {number % 3}", 1.125 * number, 7 * number + 2, f"{number}%"] for number in range(1, 13)]
    totals = ["All", sum(row[1] for row in rows), sum(row[2] for row in rows)]
    header = ["shop", "mass", "cost", "rate"]
    clean = read_table(book(S=[header, *rows]))
    report = [["Sales"], [], header, [None, "kg", "EUR"], *rows, totals, [], ["Source: the tills"]]
    table = read_table(book(S=report))
    assert (table.names, table.kinds, table.levels) == (header, ["text", "number", "number", "number"], clean.levels)
    assert_array_equal(table.cells, clean.cells)


def test_a_pandas_category_of_numbers_stays_one_in_parquet(tmp_path):
    saved_by_pandas = '{"columns": [{"field_name": "k", "pandas_type": "categorical"}]}'
    pl.DataFrame({"k": [4, 9, 4], "n": [4, 9, 4]}).write_parquet(tmp_path / "a", metadata={"pandas": saved_by_pandas})
    table = read_table(tmp_path / "a")
    assert (table.levels, column(table, 0)) == ({0: ["4", "9"]}, ["4", "9", "4"])


@pytest.mark.parametrize("days", [2**31, -1e30])
@pytest.mark.parametrize("row", [2, 300])
def test_a_number_too_large_for_its_format(tmp_path, days, row):
    workbook = openpyxl.Workbook()
    workbook.active.append(["wait"])
    workbook.active.cell(row, 1, days).number_format = "[h]:mm"
    workbook.save(tmp_path / "book.xlsx")
    with pytest.raises(DataError, match="sheet 'Sheet': a number is too large"):
        read_table(tmp_path / "book.xlsx")
