"""Saves data that came from Python as a file that reads back as the same table: NPY, CSV or else Parquet."""

from collections.abc import Callable
from dataclasses import replace
from typing import IO, Any

import numpy as np

from nnrun.config.schema import DataConfig
from nnrun.data.after_fork import require_polars
from nnrun.data.cells import as_dates, as_typed, texts_at
from nnrun.data.inference.column_types import TypeInference
from nnrun.data.reading import as_table
from nnrun.data.table import ReadHints, Table
from nnrun.data.transposition import with_index_of_names
from nnrun.errors import DataError

Writer = Callable[[IO[bytes]], object]


def copy_hints(config: DataConfig, is_targets: bool) -> ReadHints:
    """How to read Python data that is to be saved. Positions under `categorical` count the inputs only."""
    return ReadHints(
        categorical=tuple(name for name in config.categorical or () if isinstance(name, str) or not is_targets),
        basic=config.encoding == "basic",
        keeps_typed=True,
    )


def plan_copy(data: Any, stem: str, config: DataConfig) -> tuple[str, Writer]:
    """The file's suffix, and what writes it. `stem` is its name, such as `train` or `train-targets`."""
    is_targets = stem.endswith("-targets")
    hints = copy_hints(config, is_targets)
    if is_targets and "c1" not in (config.targets or ()):
        hints = replace(hints, headerless=(("target",),))
    table = as_table(
        with_index_of_names(data, ReadHints(transpose=config.transpose)), stem, replace(hints, transpose=False)
    )
    if not table.has_header and set(table.kinds) == {"number"} and table.typed is None and not table.booleans:
        array = table.cells.reshape(table.rows, *table.shape) if table.shape else table.cells
        return ".npy", lambda stream: np.save(stream, array)
    if not table.levels or _reads_back(table, hints):
        return ".csv", lambda stream: stream.write(_as_csv(table))
    return ".parquet", lambda stream: _write_parquet(table, stream)


def _as_csv(table: Table) -> bytes:
    from nnrun.data.writer import csv_bytes  # it imports Polars, which arrays do without

    return csv_bytes({name: as_typed(table, column) for column, name in enumerate(table.names)})


def _reads_back(table: Table, hints: ReadHints) -> bool:
    """Whether CSV holds the table's categories. It cannot declare them, as a frame can with 3, 8 and 13."""
    from nnrun.data.formats.delimited import read_delimited

    require_polars()
    text = _as_csv(table)
    hints = replace(hints, names=tuple(table.names))
    try:
        (raw,) = read_delimited(text, iter(()), table.source, hints, whole=True, notes=[])
        copy = TypeInference(hints).table(raw)
    except DataError:
        return False
    return copy.kinds == table.kinds and all(
        set(copy.levels[column]) == set(levels) for column, levels in table.levels.items()
    )


def _write_parquet(table: Table, stream: IO[bytes]) -> None:
    import polars as pl

    columns = []
    for column, name in enumerate(table.names):
        values = table.cells[:, column]
        if column in table.levels:
            levels = table.levels[column]
            dtype = pl.Enum(levels) if table.kinds[column] == "nominal" else pl.Categorical()
            columns.append(pl.Series(name, texts_at(levels, values).tolist(), dtype))
        elif column in table.booleans or (table.typed is not None and column in table.typed.columns):
            # As text, it keeps its words, its unit, or its order of date.
            columns.append(pl.Series(name, as_typed(table, column).tolist(), pl.String))
        else:
            columns.append(pl.Series(name, as_dates(values, "us") if table.kinds[column] == "date" else values))
    pl.DataFrame(columns).write_parquet(stream)
