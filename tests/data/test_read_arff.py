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
    monkeypatch.setattr(arff, "_STREAMED_CELLS", 200)
    assert [table.lines[0] for table in stream_tables(path, ReadHints())] == [8, 58]
    with pytest.raises(DataError, match="limit"):
        read_table(path)
