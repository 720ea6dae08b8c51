"""Public files, against other libraries' readers."""

import gzip
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal
from scipy.io.arff import loadarff

from nnrun.data.reading import read_table

DATA = Path(__file__).parents[3] / "shared" / "data"
pytestmark = pytest.mark.skipif(not DATA.is_dir(), reason="the public data is absent")


def assert_same(table, frame):
    assert (table.cells.shape, table.faults) == (frame.shape, {})
    for column, (_, expected) in enumerate(frame.items()):
        cells = table.cells[:, column]
        if column in table.levels:
            texts = [table.levels[column][int(code)] if code >= 0 else "?" for code in cells.tolist()]
            assert texts == [text.strip() for text in expected.fillna("?")]
        else:
            assert_array_equal(cells, expected.to_numpy(float))


@pytest.mark.parametrize(
    ("name", "options"),
    [
        *((f"tables/{stem}.csv", {}) for stem in ["penguins", "titanic", "california-housing", "concrete"]),
        ("tables/ENB2012_data.csv", {}),
        ("tables/winequality-red.csv", {"sep": ";"}),
        ("tables/auto-mpg.data", {"sep": r"\s+", "header": None, "na_values": "?"}),
        ("tables/adult-train.csv", {"header": None}),
        ("pathways/samples.csv", {}),
        ("pathways/pathways.tsv", {"sep": "\t"}),
        ("pathways/translation.tsv", {"sep": "\t"}),
    ],
)
def test_tables(name, options):
    assert_same(read_table(DATA / name), pd.read_csv(DATA / name, **options))


@pytest.mark.parametrize("stem", ["cpu.with.vendor", "credit-g", "iris", "labor", "vote", "weather.numeric"])
def test_arff(stem):
    path = DATA / "arff" / f"{stem}.arff"
    frame = pd.DataFrame(loadarff(path)[0]).map(lambda cell: cell.decode() if isinstance(cell, bytes) else cell)
    assert_same(read_table(path), frame)


def test_arff_oddities():
    def read(stem):
        return read_table(DATA / "arff" / f"{stem}.arff")

    assert read("scipy-quoted_nominal_spaces").levels == {1: ["  yes", "no  "]}
    assert read("liac-issue69").levels[1][0] == r"\"mean\""
    assert np.flatnonzero(read("medical").cells[0]).tolist() == [80, 199, 392, 571, 866, 1234, 1416, 1453]
    assert np.isnan(read("soybean").cells).sum() == 2337
    assert read("airline").cells[0].tolist() == [112, np.datetime64("1949-01-01", "s").astype(int)]
    moments = np.array(["1631", "1631-10", "1631-10-15", "1631-10-15T20:04", "1631-10-15T20:04"], "M8[s]")
    assert_array_equal(read("scipy-test7").cells[-1], moments.astype(np.int64))


def test_mnist():
    path = DATA / "mnist" / "t10k-images-idx3-ubyte.gz"
    table = read_table(path)
    assert (table.rows, table.shape) == (10_000, (28, 28))
    assert table.cells.tobytes() == gzip.decompress(path.read_bytes())[16:]
