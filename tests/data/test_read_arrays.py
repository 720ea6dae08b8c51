import io
import struct
import subprocess
import sys
from datetime import date

import numpy as np
import pandas as pd
import polars as pl
import pytest
import scipy.sparse
from numpy.testing import assert_array_equal

from nnrun.data.formats import idx_npy
from nnrun.data.reading import as_table, stream_tables
from nnrun.data.table import ReadHints
from nnrun.errors import DataError

IMAGES = np.arange(24).reshape(4, 2, 3)
COLUMNS = {"n": [1, None, 3], "word": ["a", None, " b"], "day": [date(1970, 1, 2), None, date(1970, 1, 3)]}


def idx(array, code):
    return struct.pack(f">HBB{array.ndim}I", 0, code, array.ndim, *array.shape) + array.tobytes()


def npy(array):
    stream = io.BytesIO()
    np.save(stream, array)
    return stream.getvalue()


def tables(content):
    return list(stream_tables(io.BytesIO(content), ReadHints()))


@pytest.mark.parametrize(("code", "kind"), [(8, "u1"), (9, "i1"), (11, "i2"), (12, "i4"), (13, "f4"), (14, "f8")])
def test_idx_keeps_its_element_type(code, kind):
    (table,) = tables(idx(IMAGES.astype(">" + kind), code))
    assert (table.cells.dtype, table.shape, table.format) == (np.dtype(kind), (2, 3), "idx")
    assert_array_equal(table.cells, IMAGES.reshape(4, 6))


@pytest.mark.parametrize("array", [IMAGES, np.asfortranarray(IMAGES), IMAGES[:, 0, 0], IMAGES > 5])
def test_npy_in_slices(array, monkeypatch):
    monkeypatch.setattr(idx_npy, "CHUNK_BYTES", 16)
    assert_array_equal(np.concatenate([table.cells for table in tables(npy(array))]), array.reshape(4, -1))


def test_npy_from_python_2():
    (table,) = tables(npy(np.array([[1], [2]])).replace(b"(2, 1), }  ", b"(2L, 1L), }"))
    assert table.cells.tolist() == [[1], [2]]


def test_npy_text_vector():
    (table,) = tables(npy(np.array(["b", "a ", "", "b"])))
    assert table.levels == {0: ["a", "b"]}
    assert_array_equal(table.cells[:, 0], [1, 0, np.nan, 1])


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (npy(np.array([{}])), "never loaded"),
        (npy(IMAGES)[:-1], "shorter"),
        (npy(IMAGES) + b"0", "longer"),
        (npy(IMAGES).replace(b"shape", b"shap("), "damaged"),
        (npy(np.float64(1)), "not a table"),
        (struct.pack(">HBB2I", 0, 8, 2, 2**31, 4), "shorter"),
        (struct.pack(">HBB3I", 0, 8, 3, 1, 2**31, 2**31), "limit"),
    ],
)
def test_binary_refusals(content, message):
    with pytest.raises(DataError, match=message):
        tables(content)


def test_arrays_do_not_load_polars(tmp_path):
    np.save(tmp_path / "x.npy", IMAGES)
    script = (
        "import sys, pathlib; from nnrun.data.reading import as_table, read_table;"
        "read_table(pathlib.Path(sys.argv[1])); as_table([[1, None]], 'x'); print('polars' in sys.modules)"
    )
    assert subprocess.check_output([sys.executable, "-c", script, tmp_path / "x.npy"]).strip() == b"False"


def test_an_array_is_not_copied():
    table = as_table(IMAGES, "x")
    assert np.shares_memory(table.cells, IMAGES)
    assert (table.shape, table.has_header, table.names[0]) == ((2, 3), False, "c1")


@pytest.mark.parametrize(
    "data",
    [
        COLUMNS,
        [dict(zip(COLUMNS, row, strict=True)) for row in zip(*COLUMNS.values(), strict=True)],
        list(zip(*COLUMNS.values(), strict=True)),
        pl.DataFrame(COLUMNS),
        pd.DataFrame(COLUMNS),
        pd.DataFrame(COLUMNS).astype({"n": "Int64", "word": "category", "day": "datetime64[ns]"}),
        pd.DataFrame(COLUMNS).convert_dtypes().assign(day=pd.to_datetime(COLUMNS["day"], utc=True)),
    ],
)
def test_mixed_python_values(data):
    table = as_table(data, "x", ReadHints(headerless=(tuple(COLUMNS),)))
    assert (table.names, table.kinds) == (list(COLUMNS), ["number", "text", "date"])
    assert table.levels == {1: ["a", "b"]}
    assert_array_equal(table.cells, [[1, 0, 86400], [np.nan] * 3, [3, 1, 172800]])


@pytest.mark.parametrize(
    ("data", "name"),
    [
        (pd.Series([0, 2], name="y"), "y"),
        (pl.Series("y", [0, 2]), "y"),
        *((pd.DataFrame({name: [0, 2]}), name) for name in ["toarray", "to_frame", "get_columns"]),
        (pd.Series([0, 2]), "c1"),
        (pl.Series([0, 2]), "c1"),
        (pd.DataFrame([[0], [2]]), "c1"),
        (scipy.sparse.csr_matrix([[0], [2]]), "c1"),
    ],
)
def test_one_column(data, name):
    table = as_table(data, "x")
    assert (table.names, table.cells.tolist()) == ([name], [[0], [2]])


def test_booleans_are_numbers_unless_text_is_wanted():
    table = as_table({"a": [True, False], "b": [True, False]}, "x", ReadHints(text=frozenset("b")))
    assert (table.kinds, table.levels) == (["number", "text"], {1: ["False", "True"]})
    assert table.cells.tolist() == [[1, 1], [0, 0]]


def test_infinity_in_an_array():
    assert "x, row 2, column 'c1'" in as_table(np.array([1, np.inf]), "x").faults[0]
    with pytest.raises(DataError, match="row 2"):
        as_table([1, np.inf], "x", ReadHints(numbers=frozenset({"c1"})))


@pytest.mark.parametrize(
    "data",
    [
        None,
        "text",
        {},
        [[1, 2], [3]],
        {"a": [1], "b": [1, 2]},
        [1j],
        [10**400],
        [[1, {}]],
        scipy.sparse.coo_matrix((10**6, 10**6)),
    ],
)
def test_values_that_are_no_table(data):
    with pytest.raises(DataError, match=r"^x"):
        as_table(data, "x")
