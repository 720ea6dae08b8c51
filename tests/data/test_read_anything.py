"""Any input gives a sound table or a DataError."""

import gzip
import io
import struct

import numpy as np
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from nnrun.data.reading import stream_tables
from nnrun.data.table import ReadHints
from nnrun.errors import DataError


def npy(array):
    stream = io.BytesIO()
    np.save(stream, array)
    return stream.getvalue()


SEEDS = {
    "csv": b'a,b,c\n1.5,"x, y",2024-01-31\n2,z,2024-02-01 10:00\nNA,z,\n',
    "semicolons": b"Title\n\na;b;c\n1,5;1.234;01/02/2024\n2;7;13/02/2024\n",
    "spaces": b'1 2.5 "a b"\n3  ? c\n',
    "arff": b"@relation r\n@attribute a real\n@attribute b {x,'y z'}\n@attribute c date yyyy-MM-dd\n"
    b"@attribute d string\n@data\n1,x,2024-01-31,s,{2}\n{0 2,1 'y z'}\n",
    "idx": struct.pack(">HBB3I4f", 0, 13, 3, 2, 1, 2, 1, 2, 3, 4),
    "npy": npy(np.eye(2)),
    "npy text": npy(np.array(["a", "bc"])),
    "gzip": gzip.compress(b"a,b\n1,2\n", mtime=0),
}
PIECES = [bytes([byte]) for byte in b",;\t |\n\r\"'{}%?#\\-.09eHZ\0\xff"] + [b"", b"inf", "é\u2028٣".encode()]
HINTS = [
    ReadHints(),
    ReadHints(names=("a", "b"), numbers=frozenset("a"), text=frozenset("b"), dates={"c": "%d/%m/%Y"}),
    ReadHints(names=("a",), headerless=(("a", "b", "c"),), numbers=frozenset("bd"), dates={"a": "%Y"}),
]
EDITS = st.lists(
    st.tuples(st.integers(0, 200), st.integers(0, 6), st.sampled_from(PIECES) | st.binary(max_size=3)),
    max_size=5,
)


def check(content, hints):
    try:
        tables = list(stream_tables(io.BytesIO(content), hints, "input"))
    except DataError as error:
        assert str(error).startswith("input")
        return
    assert tables
    for table in tables:
        assert table.cells.shape[1] == len(table.kinds) == len({name.casefold() for name in table.names})
        assert table.lines is None or len(table.lines) == table.rows
        for column, levels in table.levels.items():
            assert not (table.cells[:, column] >= len(levels)).any()


@pytest.mark.parametrize("seed", SEEDS)
@settings(derandomize=True, database=None, deadline=None, max_examples=80, suppress_health_check=list(HealthCheck))
@given(edits=EDITS, hints=st.sampled_from(HINTS))
def test_damaged_files(seed, edits, hints):
    content = SEEDS[seed]
    for position, removed, inserted in edits:
        start = position % (len(content) + 1)
        content = content[:start] + inserted + content[start + removed :]
    check(content, hints)
