"""Gives every column its type: the one that the hints ask for, or that the source declares, or that its text shows."""

from dataclasses import replace
from functools import cached_property
from typing import TYPE_CHECKING, assert_never

import numpy as np

from nnrun.data.after_fork import require_polars
from nnrun.data.formats.raw_table import DeclaredType, RawTable
from nnrun.data.inference.totals_row import TotalsSearch
from nnrun.data.table import BOOLEAN_WORDS, Conventions, Kind, ReadHints, Table, name_key
from nnrun.errors import DataError, counted, listing
from nnrun.text import quoted

if TYPE_CHECKING:
    from nnrun.data.inference.text_columns import TextInference

_FRACTION_SAMPLE_CELLS = 20_000  # a table that has fractions nearly always has one among these


class TypeInference:
    """Makes the tables of one source. Later batches of rows are read in the light of earlier ones."""

    def __init__(self, hints: ReadHints) -> None:
        self._hints = hints
        self._totals = TotalsSearch()
        self._is_first_batch = True

    @cached_property
    def _text(self) -> "TextInference":
        from nnrun.data.inference.text_columns import TextInference  # it imports Polars, which arrays do without

        require_polars()
        return TextInference(self._hints)

    @np.errstate(over="ignore")  # a cell may hold 1e308
    def table(self, raw: RawTable) -> Table:
        hints = self._hints
        wanted = hints.wanted_kinds(raw.names)
        is_spreadsheet = raw.format not in ("arff", "idx") and (raw.has_header or raw.format != "array")
        may_leave_out = is_spreadsheet and not (hints.basic or hints.keeps_rows)
        if may_leave_out and self._is_first_batch:
            raw = _without_units_row(raw)
        self._is_first_batch = False
        table = self._typed(raw, wanted)
        if may_leave_out and (totals := self._totals.find(table)):
            raw = _without_totals(raw, table, totals)
            table = self._typed(raw, wanted)  # its label may have made text of a column of numbers or dates
        for column, message in table.faults.items():
            if wanted.get(column) in ("number", "date"):
                raise DataError(message)
        table.notes.extend(_unit_notes(table, hints))
        return table

    def _typed(self, raw: RawTable, wanted: dict[int, Kind]) -> Table:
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
            conventions=Conventions(basic=self._hints.basic),
            typed=(raw.texts or raw.typed) if self._hints.keeps_typed else None,
        )
        for column, declared in raw.declared.items():
            self._apply_declaration(table, column, declared, wanted.get(column))
        if raw.texts is not None:
            self._text.fill_columns(table, raw, raw.texts, wanted)
            table = replace(table, decimal_comma=self._text.numbers.decimal_mark == ",")
        if table.cells.dtype.kind == "f" and not table.decimal_comma:
            first_rows = table.cells[: 1 + _FRACTION_SAMPLE_CELLS // len(table.names)]
            has_fractions = bool((first_rows > np.floor(first_rows)).any())
            table = replace(table, conventions=replace(table.conventions, decimal_point=has_fractions))
        if raw.format != "text":  # in text, an infinity is a word among numbers
            _record_infinities(table, raw.first_row)
        return table

    def _apply_declaration(self, table: Table, column: int, declared: DeclaredType, wanted: Kind | None) -> None:
        match declared.kind:
            case "number":
                pass
            case "boolean":
                if wanted == "text":
                    table.kinds[column] = "text"
                    table.levels[column] = list(BOOLEAN_WORDS)
                elif not self._hints.basic:
                    table.booleans[column] = dict(enumerate(BOOLEAN_WORDS))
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


def _row_place(raw: RawTable, row: int) -> str:
    where = f"row {raw.first_row + row + 1}" if raw.lines is None else f"line {raw.lines[row]}"
    return f"{raw.source}, {where}"


def _without_units_row(raw: RawTable) -> RawTable:
    if raw.texts is None or not raw.has_header or not len(raw.numbers):
        return raw
    from nnrun.data.inference.units_row import units_in_first_row  # it imports Polars

    units = units_in_first_row(raw.texts, np.delete(raw.numbers[0], raw.texts.columns))
    if not units:
        return raw
    note = f"{_row_place(raw, 0)}: left out a row of units: {listing(map(quoted, units))}."
    return replace(raw.part(1, len(raw.numbers)), notes=[*raw.notes, note])


def _without_totals(raw: RawTable, table: Table, totals: range) -> RawTable:
    """`totals` is the first row, or else the last with any rows below it. Blank rows beside it go too."""
    below = f", and {counted(len(totals) - 1, 'row')} below it" if len(totals) > 1 else ""
    note = f"{_row_place(raw, totals.start)}: left out a row of totals, which holds the sums of the others{below}."
    filled = np.flatnonzero(~np.isnan(table.cells).all(axis=1))
    if totals.stop == table.rows:
        rest = raw.part(0, int(filled[filled < totals.start].max(initial=-1)) + 1)
    else:
        rest = raw.part(int(filled[1]), table.rows)
    return replace(rest, notes=[*raw.notes, note])


def _unit_notes(table: Table, hints: ReadHints) -> list[str]:
    """A note on the units that were taken off, but for those that training has already told of."""
    known = hints.trained.units if hints.trained else {}
    units = {key: unit for key, unit in table.conventions.units.items() if key not in known}
    if not units:
        return []
    columns = [f"{quoted(units[name_key(name)])} in '{name}'" for name in table.names if name_key(name) in units]
    return [f"{table.source}: read the numbers without their units: {listing(columns)}."]


def _record_infinities(table: Table, first_row: int) -> None:
    """Give a fault to each column that holds an infinite value."""
    if table.cells.dtype.kind != "f" or not (is_infinite := np.isinf(table.cells)).any():
        return
    for column in np.flatnonzero(is_infinite.any(axis=0)).tolist():
        place = table.place(first_row + int(is_infinite[:, column].argmax()), column)
        table.faults[column] = f"{place}: the value is infinite. Put a finite number, or leave it missing."
