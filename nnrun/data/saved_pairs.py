"""The Python data of `{inputs, targets}` as tables that pair the same rows again when they are saved as files."""

from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from nnrun.config.schema import DataConfig
from nnrun.data.dataset import pairing_options
from nnrun.data.formats.column_names import distinct_names
from nnrun.data.id_search import IdColumn
from nnrun.data.pairing import read_pair
from nnrun.data.python_copies import copy_hints
from nnrun.data.reading import as_table
from nnrun.data.roles import named_columns
from nnrun.data.rows import with_target_names
from nnrun.data.table import ReadHints, Table
from nnrun.data.transposition import is_transposed, with_index_of_names


def with_ids_in_columns(source: dict[str, Any], label: str, data: DataConfig) -> dict[str, Any]:
    """`source`, with any Python data that is joined by id as a table whose ids are a column of exact text."""
    in_memory = [side for side, value in source.items() if not isinstance(value, str | Path)]
    if not in_memory:
        return source
    hints = ReadHints(names=named_columns(data), sheet=data.sheet, transpose=data.transpose)
    ids = read_pair(source, label, hints, (), pairing_options(data)).ids
    saved = dict(source)
    for side in in_memory:
        column = ids and (ids.inputs if side == "inputs" else ids.targets)
        if side == "inputs" and (data.transpose or (column and is_transposed(column.raw))):
            saved[side] = with_index_of_names(source[side], ReadHints(transpose=True))
        elif column:
            table = as_table(source[side], label, replace(copy_hints(data, side == "targets"), keeps_rows=True))
            if side == "targets":
                table = with_target_names(table, column.position, data.targets or ())
            saved[side] = _with_ids(table, column)
    return saved


def _with_ids(table: Table, column: IdColumn) -> Table:
    """An index goes last, so that the other columns keep their positions."""
    position = len(table.names) if column.position is None else column.position
    before = slice(position)
    after = slice(position + 1, None)
    return replace(
        table,
        names=table.names if column.position is not None else distinct_names([*table.names, column.name]),
        kinds=[*table.kinds[before], "text", *table.kinds[after]],
        cells=np.column_stack([table.cells[:, before], np.arange(table.rows, dtype=float), table.cells[:, after]]),
        levels=table.levels | {position: column.ids},
        has_header=True,
    )
