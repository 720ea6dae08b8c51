import gzip
import io
import os
import sys
from datetime import UTC, datetime

import numpy as np
import pytest

from nnrun import limits
from nnrun.data.formats import byte_streams
from nnrun.data.formats.header_search import HeaderSearch, TableStart
from nnrun.data.reading import read_table, stream_tables
from nnrun.data.table import ReadHints
from nnrun.errors import DataError

NAMES = ["size", "count", "city"]
ROWS = [[1.5, 10, "Köln"], [-2.25, 2000, "New York"], [3, 30, "Köln"]]
PLAIN = "size,count,city\n1.5,10,Köln\n-2.25,2000,New York\n3,30,Köln\n"
BODY = PLAIN.split("\n", 1)[1]


def rows_of(table):
    def value(column, cell):
        return None if np.isnan(cell) else table.levels[column][int(cell)] if column in table.levels else cell

    return [[value(column, cell) for column, cell in enumerate(row)] for row in table.cells.tolist()]


@pytest.fixture
def read(tmp_path):
    def read(content, **hints):
        path = tmp_path / "data.csv"
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return read_table(path, ReadHints(**hints))

    return read


@pytest.mark.parametrize("names", [(), ("SIZE",), ("size", "city", "absent")])
@pytest.mark.parametrize(
    "content",
    [
        PLAIN,
        PLAIN.rstrip(),
        *(PLAIN.replace(",", separator) for separator in [";", "\t", "|", ", ", " ; "]),
        *(PLAIN.replace("\n", end) for end in ["\r\n", "\r", ",\n", "\n\n", "\n  \n"]),
        *(PLAIN.encode(encoding) for encoding in ["utf-8-sig", "utf-16", "utf-16-le", "utf-32"]),
        *(title + PLAIN for title in ["Sales, 2024\n\n", "Sales,,\n,,\n", "# a: 1\n# b\n", "sep=,\n", "# "]),
        PLAIN.replace(",", ";").replace(".", ",").replace("2000", "2.000"),
        PLAIN.replace(",", "  ").replace("New York", '"New York"').replace("\n", " \n\t"),
        PLAIN.replace("2000", '"2,000"').replace("-", "\u2212"),
        PLAIN.replace("New York", ' "New York" ').replace("ö", "o\u0308"),
        PLAIN + ",,\n,,\n",
        gzip.compress(PLAIN[:20].encode(), mtime=0) + gzip.compress(PLAIN[20:].encode(), mtime=0),
    ],
)
def test_spellings_of_one_table(read, content, names):
    table = read(content, names=names)
    assert (table.names, rows_of(table), table.faults) == (NAMES, ROWS, {})


@pytest.mark.parametrize(
    ("content", "hints", "names", "rows"),
    [
        (BODY, {}, ["c1", "c2", "c3"], ROWS),
        (BODY, {"headerless": (("a",), tuple(NAMES)), "names": tuple(NAMES)}, NAMES, ROWS),
        ("1,5;2\n3,5;4\n", {}, ["c1", "c2"], [[1.5, 2], [3.5, 4]]),
        ("1,5 2,5\n3,5 4,5\n", {}, ["c1", "c2"], [[1.5, 2.5], [3.5, 4.5]]),
        ('1  2\t"a b"\n3  ?\t"c"\n', {}, ["c1", "c2", "c3"], [[1, 2, "a b"], [3, None, "c"]]),
        ("1,,\n2,3,4\n5,6,7\n", {}, ["c1", "c2", "c3"], [[1, None, None], [2, 3, 4], [5, 6, 7]]),
        ("y,n\nn,n\ny,y\n", {}, ["c1", "c2"], [["y", "n"], ["n", "n"], ["y", "y"]]),
        ("red,big", {"headerless": (("a", "b"),)}, ["a", "b"], [["red", "big"]]),
        ("1,", {"headerless": (("a", "b"),)}, ["a", "b"], [[1, None]]),
        (",", {"headerless": (("a", "b"),)}, ["a", "b"], [[None, None]]),
        ("0,1", {"headerless": (("0", "1"),), "names": ("0", "1")}, ["0", "1"], [[0, 1]]),
        ("400,410\n1,2\n", {"names": ("410",)}, ["400", "410"], [[1, 2]]),
        ("# of rooms,b\n1,2\n", {}, ["# of rooms", "b"], [[1, 2]]),
        ("#N/A,1\n2,3\n4,5\n", {}, ["c1", "c2"], [[None, 1], [2, 3], [4, 5]]),
        ("a,b\n", {}, ["a", "b"], []),
        ("a,A,,a_2\n1,2,3,4\n", {}, ["a", "A_3", "c3", "a_2"], [[1, 2, 3, 4]]),
        (",a,b\n0,x,y\n1,x,z\n", {}, ["c1", "a", "b"], [[0, "x", "y"], [1, "x", "z"]]),
        ('"a" "b"\n"1" 5 6\n"2" 7 8\n', {}, ["c1", "a", "b"], [[1, 5, 6], [2, 7, 8]]),
        ("city\nNew York\nLos Angeles\n", {}, ["city"], [["New York"], ["Los Angeles"]]),
        ("x\n1,5\n2,5\n", {"names": ("x",)}, ["x"], [[1.5], [2.5]]),
        ('a,b\n5\'10",1\n"x ""y""\nz",2\n', {}, ["a", "b"], [["5'10\"", 1], ['x "y"\nz', 2]]),
        ("a,b\n1,2\n,\nNA,?\n3,4\n,\n", {}, ["a", "b"], [[1, 2], [None, None], [None, None], [3, 4]]),
        ("a,b\nNone,1\nnone,None\nNA,-\n", {}, ["a", "b"], [["None", 1], ["none", None], [None, None]]),
        ("a,b\n007,1\n1.0,2\n", {"text": frozenset({"A"})}, ["a", "b"], [["007", 1], ["1.0", 2]]),
    ],
)
def test_headers_and_cells(read, content, hints, names, rows):
    table = read(content, **hints)
    assert (table.names, rows_of(table)) == (names, rows)


@pytest.mark.parametrize(
    ("text", "moment"),
    [
        *((text, ()) for text in ["2024-01-31", "2024/1/31", "31.01.2024", "1/31/24", "31-Jan-24"]),
        ("January 31, 2024", ()),
        ("2024-01-31T13:05:09", (13, 5, 9)),
        ("2024-01-31 14:05:09.5+01:00", (13, 5, 9, 500_000)),
        ("1/31/2024 12:05 AM", (0, 5)),
        ("1/31/2024 0:05 AM", (0, 5)),
        ("1/31/2024 13:05 PM", (13, 5)),
        ("1/30/2024 24:00", ()),
        ("31 Jan 2024 1:05:09,5 pm -0130", (14, 35, 9, 500_000)),
    ],
)
def test_dates(read, text, moment):
    table = read(f"when;n\n{text};1\n;2\n")
    assert table.kinds[0] == "date"
    assert rows_of(table) == [[datetime(2024, 1, 31, *moment, tzinfo=UTC).timestamp(), 1], [None, 2]]


def test_the_header_is_found_in_rows_that_come_from_no_text():
    rows = [["Sales", "", ""], ["", "", ""], NAMES, *([str(cell) for cell in row] for row in ROWS)]
    assert HeaderSearch(rows, ReadHints()).table_start() == TableStart(NAMES, width=3, first_data_row=3)


def test_a_long_cell_beside_irregular_quotes(read):
    long = "x" * 200_000
    assert rows_of(read(f"a,b\n5'10\",1\n{long},2\n")) == [["5'10\"", 1], [long, 2]]


def test_the_training_format_settles_a_date(read):
    formats = read("when\n01/13/2024\n").date_formats
    table = read("when\n01/02/2024\n", dates={"when": formats[0]})
    assert rows_of(table) == [[datetime(2024, 1, 2, tzinfo=UTC).timestamp()]]


@pytest.mark.parametrize(
    ("cells", "culprit", "hints"),
    [
        (["1", "oops", "3"], "oops", {"numbers": frozenset("x")}),
        (["1", "inf", "3"], "inf", {"numbers": frozenset("x")}),
        (["1", "1,234", "3"], "1,234", {"numbers": frozenset("x")}),
        (["", "5 g", *(f"{mass} kg" for mass in range(9))], "5 g", {"numbers": frozenset("x")}),
        (["2024-01-01", "2024-02-30", "2024-03-01"], "2024-02-30", {"dates": {"x": "%Y-%m-%d"}}),
        (["01/01/2024", "01/02/2024"], "01/02/2024", {"dates": {"x": "%Y-%m-%d"}}),
    ],
)
def test_a_fault_names_its_cell(read, cells, culprit, hints):
    content = "x;y\n" + "".join(f"{cell};1\n" for cell in cells)
    place = f"data.csv, line 3, column 'x': '{culprit}'"
    table = read(content)
    assert table.kinds == ["text", "number"]
    assert place in table.faults[0]
    with pytest.raises(DataError, match=place):
        read(content, **hints)


def test_categories_that_are_partly_numbers_are_no_fault(read):
    table = read("doors\n" + "2\n3\n4\n5more\n" * 10)
    assert (table.kinds, table.faults) == (["text"], {})


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "is empty"),
        ("a,b\n1,2\n3,4,5\n6,7\n", "line 3: .* 3 cells"),
        ("a,b,c\n1,2,3\n4,5,6\n7,8", "line 4: .* 2 cells"),
        ("a,b\n1,2,3\n4,5,6\n", "line 2: .* 3 cells"),
        ("1,2\n3,4,5\n6,7,8\n9,1,2\n", "line [12]: "),
        ('a,b\n1,2\n"x,3\n"y",4\n', "line 3: a quote"),
        ('[{"a": 1}]', "JSON"),
        (b"PK\x03\x04rest", "Excel"),
        (bytes(range(256)) * 4, "not text"),
        (gzip.compress(PLAIN.encode(), mtime=0)[:-9], "cut short"),
        (b"\x1f\x8bnot gzip at all", "damaged"),
    ],
)
def test_refusals(read, content, message):
    with pytest.raises(DataError, match=message):
        read(content)


def test_paths_that_are_not_files(tmp_path):
    with pytest.raises(DataError, match="directory"):
        read_table(tmp_path)
    with pytest.raises(DataError, match=r"absent\.csv"):
        read_table(tmp_path / "absent.csv")


def test_gzip_stops_at_the_limit(read, monkeypatch):
    monkeypatch.setattr(limits, "TABLE_BYTES", 1000)
    with pytest.raises(DataError, match="unpacks to over"):
        read(gzip.compress(b"1,2\n" * 1000))


@pytest.mark.parametrize("size", [16, 37, 100])
def test_chunks_give_the_rows_and_lines_of_the_whole(read, monkeypatch, size):
    content = ("a;b\r\n" + '1,5;"é\r\nx"\r\n\r\n;\r\n2;y\r\n' * 20 + ";\r\n" * 30).encode()
    whole = read(content)
    monkeypatch.setattr(byte_streams, "CHUNK_BYTES", size)
    tables = list(stream_tables(io.BytesIO(content), ReadHints(names=("a", "b"))))
    assert len(tables) > 1
    assert [row for table in tables for row in rows_of(table)] == rows_of(whole)
    assert np.concatenate([table.lines for table in tables]).tolist() == whole.lines.tolist()
    assert whole.lines[:4].tolist() == [2, 5, 6, 7]


@pytest.mark.skipif(sys.platform == "win32", reason="Windows cannot poll a pipe")
def test_a_slow_pipe_yields_what_has_arrived():
    reading, writing = os.pipe()
    with os.fdopen(reading, "rb") as pipe, os.fdopen(writing, "wb", buffering=0) as feed:
        tables = stream_tables(pipe, ReadHints())
        feed.write(b"a,b\n1,2\n3,")
        assert rows_of(next(tables)) == [[1, 2]]
        feed.write(b"4\n")
        assert rows_of(next(tables)) == [[3, 4]]


@pytest.mark.parametrize("names", [(), ("size",)])
@pytest.mark.parametrize(
    "footer",
    [
        "Source: the census\n",
        "Quelle: Amt,,\n,,\n",
        "\nData as of May, revised\nAll rights reserved",
        "Source: ONS, 2031\n* estimated\n",
        ',,\n"Counts, in thousands",,\n',
        "Exported by the sales system\n",
        "Note: a, b, c, d and e\n",
    ],
)
def test_footnotes_are_left_out_and_noted(read, footer, names):
    table = read(PLAIN + footer, names=names)
    assert (table.names, rows_of(table), table.faults) == (NAMES, ROWS, {})
    assert "under the table" in table.notes[0]
    tables = list(stream_tables(io.BytesIO((PLAIN + footer).encode()), ReadHints(names=names)))
    assert [row for table in tables for row in rows_of(table)] == ROWS
    assert len([note for table in tables for note in table.notes]) == 1


def test_last_rows_that_are_no_footnotes(read):
    assert rows_of(read("city,n\nUlm,1\nBonn,2\nNew York City,\n"))[-1] == ["New York City", None]
    assert rows_of(read('n,text\n1,a\n2,"b\nNote: c"\n'))[-1] == [2, "b\nNote: c"]
    with pytest.raises(DataError, match=r"line 4: .* 2 cells"):
        read("city,n,m\nUlm,1,2\nBonn,2,3\nNew York,3")
    with pytest.raises(DataError, match=r"line 3: .* 1 cell"):
        read("a,b\n1,2\nSource: us\n3,4\n")
