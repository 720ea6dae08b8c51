import io
from datetime import UTC, datetime

import numpy as np
import pytest
from numpy.testing import assert_array_equal

from nnrun import limits
from nnrun.data.formats import arff
from nnrun.data.reading import read_table, stream_tables
from nnrun.data.table import ReadHints
from nnrun.errors import DataError

HEADER = r"""% a comment
@RELATION 'a test'
@attribute 'the size' REAL % another
@attribute kind{z, ' a', 'it\'s, ok', '?'}
@attribute note string
@attribute day date "dd.MM.yyyy HH:mm"
@data
"""
DAY = datetime(2024, 2, 1, 10, 30, tzinfo=UTC).timestamp()


def read(content, **hints):
    (table,) = stream_tables(io.BytesIO(content.encode() + b"\n"), ReadHints(**hints))
    return table


def test_dense_and_sparse_rows():
    rows = [
        "1.5, ' a', NA, '01.02.2024 10:30' % why",
        "",
        "?,'?','{%}',?, {2.5}",
        r"{1 'it\'s, ok'}",
        "{} {3}",
    ]
    table = read(HEADER + "\n".join(rows))
    assert table.names == ["the size", "kind", "note", "day"]
    assert table.kinds == ["number", "nominal", "text", "date"]
    assert table.levels == {1: ["z", " a", "it's, ok", "?"], 2: ["NA", "{%}"]}
    nan = np.nan
    assert_array_equal(table.cells, [[1.5, 1, 0, DAY], [nan, 3, 1, nan], [0, 2, nan, 0], [0, 0, nan, 0]])
    assert table.lines.tolist() == [8, 10, 11, 12]
    assert table.row_weights.tolist() == [1, 2.5, 1, 3]


def test_no_rows():
    assert read(HEADER).cells.shape == (0, 4)


def test_hints_change_kinds():
    text = "@relation r\n@attribute a {5,7}\n@attribute b real\n@data\n7,01\n{}\n"
    table = read(text, numbers=frozenset("a"), text=frozenset("b"))
    assert (table.cells.tolist(), table.levels) == ([[7, 1], [5, 0]], {1: ["0", "01"]})


def test_infinity_is_a_fault():
    assert "line 8, column 'the size'" in read(HEADER + "inf,z,x,?").faults[0]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (HEADER + "x,z,x,?", "line 8, column 'the size': 'x' is not a number"),
        (HEADER + "1,a,x,?", "'a' is not among the declared"),
        (HEADER + "1,z,x,2024", "'2024' is not a date"),
        (HEADER + "1,z,x", "line 8: .* 4 attributes"),
        (HEADER + "1,z,'x,?", "line 8: a quote"),
        (HEADER + "1,z,x,?,{-1}", "weight"),
        (HEADER + "{4 1}", "index is faulty"),
        (HEADER + "{0 1, 0 2}", "repeated"),
        (HEADER + "{0}", "no value"),
        (HEADER + "{0 1", "brace"),
        ("@relation r\n@attribute a relational\n", "line 2: .* no type"),
        ("@relation r\n@attribute a real\n", "no @data"),
    ],
)
def test_refusals(text, message):
    with pytest.raises(DataError, match=message):
        read(text)


def test_sparse_rows_are_bounded(tmp_path, monkeypatch):
    path = tmp_path / "sparse.txt"
    path.write_text(HEADER + "{}\n" * 100)
    monkeypatch.setattr(limits, "TABLE_BYTES", 2000)
    monkeypatch.setattr(arff, "STREAMED_CELLS", 200)
    assert [table.lines[0] for table in stream_tables(path, ReadHints())] == [8, 58]
    with pytest.raises(DataError, match="limit"):
        read_table(path)


def read_date(pattern, text):
    return read(f'@relation r\n@attribute t date "{pattern}"\n@data\n"{text}"').cells[0, 0]


@pytest.mark.parametrize(
    ("pattern", "text", "moment"),  # as Java 17's SimpleDateFormat reads them, not lenient and in UTC
    [
        ("yyyy-MM-dd HH:mm z", "2020-07-01 10:00 PST", "2020-07-01T18:00"),
        ("yyyy-MM-dd HH:mm Z", "2020-07-01 10:00 PDT", "2020-07-01T17:00"),
        ("yyyy-MM-dd HH:mm z", "2020-07-01 10:00 GMT+02:00", "2020-07-01T08:00"),
        ("yyyy-MM-dd HH:mmZ", "2020-07-01 10:00-0330", "2020-07-01T13:30"),
        ("yyyy-MM-dd'T'HH:mm:ssXXX", "2020-01-02T03:04:05Z", "2020-01-02T03:04:05"),
        ("EEE MMM dd HH:mm:ss zzz yyyy", "Tue Mar 03 04:05:06 CET 2020", "2020-03-03T03:05:06"),
        ("yy-MM-dd", "67-01-02", "1967-01-02"),
        ("yy-MM-dd", "31-01-02", "2031-01-02"),
        ("yy-MM-dd", "1915-01-02", "1915-01-02"),
        ("yyMMddHHmm", "9901021314", "1999-01-02T13:14"),
        ("ddMMMyyyy", "3feb2021", "2021-02-03"),
        ("MM-dd", "03-04", "1970-03-04"),
        ("yyyy", "1988", "1988-01-01"),
        ("yyyy-DDD", "2020-100", "2020-04-09"),
        ("hh:mm", "12:30", "1970-01-01T00:30"),
        ("kk:mm", "24:00", "1970-01-01T00:00"),
        ("h a", "3 PM", "1970-01-01T15:00"),
        ("h 'o''clock' a", "12 o'clock am", "1970-01-01T00:00"),
        ("ss.S", "01.5", "1970-01-01T00:00:01.005"),
        ("ss.S", "01.250", "1970-01-01T00:00:01.250"),
        ("MMM yyyy", "October 2020", "2020-10-01"),
        ("d MMMM yyyy", "7 Sep 2020", "2020-09-07"),
    ],
)
def test_dates_as_weka_reads_them(pattern, text, moment):
    assert read_date(pattern, text) == datetime.fromisoformat(moment).replace(tzinfo=UTC).timestamp()


@pytest.mark.parametrize(
    ("pattern", "text", "message"),
    [
        ("HH:mm z", "10:00 IST", "with a zone such as"),
        ("yyyy-MM-dd", "55-01-02", "is not a date"),
        ("yyyy-MM-dd", "2020-02-30", "is not a date"),
        ("yyyy-MM-dd", "2020-02-03 10:00", "is not a date"),
        ("hh:mm", "13:30", "is not a date"),
        ("MMM", "Marsh", "is not a date"),
        ("yyyy-ww", "2020-03", "line 2: nnrun does not read 'ww'"),
    ],
)
def test_dates_that_are_refused(pattern, text, message):
    with pytest.raises(DataError, match=message):
        read_date(pattern, text)


def test_tokens_as_weka_reads_them():
    header = "@relation r\n@attribute k {no,東\u3000京,a\xa0b} {0.5}\n@attribute s string {2}\n@attribute n real%x\n"
    rows = ["no,up,3%a,b", "東\u3000京,'\\102\\f\\7',7% a note", "a\xa0b,NaN,NaN"]
    table = read(header + "@data\n" + "\n".join(rows))
    assert table.levels == {0: ["no", "東\u3000京", "a b"], 1: ["up", "B\f\a", "NaN"]}
    assert_array_equal(table.cells, [[0, 0, 3], [1, 1, 7], [2, 2, np.nan]])
    assert read("@relation r\n@attribute k {on,off}\n@data\noff%why").cells.tolist() == [[1]]
