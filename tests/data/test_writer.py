import io

import numpy as np
import pytest
from numpy.testing import assert_array_equal

from nnrun.data.reading import stream_tables
from nnrun.data.table import ReadHints
from nnrun.data.writer import csv_bytes
from nnrun.text import decode, printable

FORMULAS = ["=1+1", "+cmd|x", "-2+3", "@SUM(A1)", "'=1", "''-x"]
HARMLESS = ["+", "-", "-1", "+1.5e3", "<=50K", "'tis", "a=b"]


def read(content, **hints):
    (table,) = stream_tables(io.BytesIO(content), ReadHints(**hints))
    return table


def test_cells():
    columns = {
        "single": np.array([0.1, np.nan], np.float32),
        "whole": np.array([1, -2]),
        "flag": np.array([True, False]),
        "mixed": [np.float64(0.5), None],
        "a,b": np.array(['say "x"', "é"]),
    }
    body = '0.1,1,true,0.5,"say ""x"""\n,-2,false,,é\n'.encode()
    assert csv_bytes(columns) == b'single,whole,flag,mixed,"a,b"\n' + body
    assert csv_bytes(columns, header=False) == body


def test_no_rows():
    assert csv_bytes({"a": np.zeros(0), "b": []}) == b"a,b\n"


@pytest.mark.parametrize("text", FORMULAS + HARMLESS)
def test_only_formulas_are_escaped(text):
    written = "'" + text if text in FORMULAS else text
    assert csv_bytes({text: [text]}).decode() == f"{written}\n{written}\n"


def test_text_reads_back():
    texts = [*FORMULAS, *HARMLESS, 'a "b",\nc']
    table = read(csv_bytes({"=name": texts, "n": np.arange(len(texts))}))
    assert table.names == ["=name", "n"]
    assert [table.levels[0][int(code)] for code in table.cells[:, 0]] == texts


def test_numbers_read_back():
    numbers = np.array([np.nan, 1 / 3, -1e-300, np.nan, 1e22, np.nan])
    assert_array_equal(read(csv_bytes({"x": numbers})).cells[:, 0], numbers)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_decode(encoding):
    assert decode("name: Zoë\n".encode(encoding)) == "name: Zoë\n"


def test_printable():
    assert printable("é 坑\x1b[0m\n\u202e") == r"é 坑\x1b[0m\n\u202e"


def test_text_that_is_not_valid_unicode_is_escaped():
    assert csv_bytes({"s\udce9": ["bl\udce9", None], "n": [1, 2]}) == b"s\\udce9,n\nbl\\udce9,1\n,2\n"
