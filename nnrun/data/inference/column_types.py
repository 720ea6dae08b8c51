"""Gives every column its type: the one that the hints ask for, or that the source declares, or that its text shows."""

from dataclasses import replace
from functools import cached_property
from typing import TYPE_CHECKING, assert_never

import numpy as np

from nnrun.data.formats.raw_table import DeclaredType, RawTable
from nnrun.data.inference.totals_row import refuse_totals_row
from nnrun.data.table import Kind, ReadHints, Table
from nnrun.errors import DataError

if TYPE_CHECKING:
    from nnrun.data.inference.text_columns import TextInference


class TypeInference:
    """Makes the tables of one source. Later batches of rows are read in the light of earlier ones."""

    def __init__(self, hints: ReadHints) -> None:
        self._hints = hints

    @cached_property
    def _text(self) -> "TextInference":
        from nnrun.data.inference.text_columns import TextInference  # it imports Polars, which arrays do without

        return TextInference(self._hints)

    def table(self, raw: RawTable) -> Table:
        table = Table(
            raw.source,
            raw.names,
            kinds=["number"] * len(raw.names),
            cells=raw.numbers,
            lines=raw.lines,
            has_header=raw.has_header,
            format=raw.format,
            shape=raw.shape,
            row_weights=raw.row_weights,
            notes=list(raw.notes),
        )
        wanted = self._hints.wanted_kinds(raw.names)
        for column, declared in raw.declared.items():
            self._apply_declaration(table, column, declared, wanted.get(column))
        if raw.texts is not None:
            self._text.fill_columns(table, raw.texts, wanted, raw.separator)
            table = replace(table, decimal_comma=self._text.decimal_mark == ",")
        if raw.format in ("text", "sheet"):
            refuse_totals_row(table)
        if raw.format != "text":  # in text, an infinity is a word among numbers
            _record_infinities(table, wanted, raw.first_row)
        return table

    def _apply_declaration(self, table: Table, column: int, declared: DeclaredType, wanted: Kind | None) -> None:
        match declared.kind:
            case "number":
                pass
            case "boolean":
                if wanted == "text":
                    values, table.cells[:, column] = np.unique(table.cells[:, column], return_inverse=True)
                    table.kinds[column] = "text"
                    table.levels[column] = [str(bool(value)) for value in values]
            case "date":
                table.kinds[column] = "date"
                table.date_formats[column] = declared.date_format
            case "text" | "nominal":
                if wanted in ("number", "date"):
                    self._text.fill_from_levels(table, column, declared.levels, wanted)
                else:
                    table.kinds[column] = declared.kind
                    table.levels[column] = list(declared.levels)
            case _:
                assert_never(declared.kind)


def _record_infinities(table: Table, wanted: dict[int, Kind], first_row: int) -> None:
    """Give a fault to each column that holds an infinite value, and raise it if the column must be numbers."""
    if table.cells.dtype.kind != "f" or not (is_infinite := np.isinf(table.cells)).any():
        return
    for column in np.flatnonzero(is_infinite.any(axis=0)).tolist():
        place = table.place(first_row + int(is_infinite[:, column].argmax()), column)
        table.faults[column] = f"{place}: the value is infinite. Put a finite number, or leave it missing."
        if wanted.get(column) == "number":
            raise DataError(table.faults[column])
