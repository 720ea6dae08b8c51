"""ARFF files to tables."""

import re
from collections.abc import Iterator
from itertools import chain

import numpy as np
import polars as pl

from nnrun.data.formats.arff_header import Attribute, read_header, unquote
from nnrun.data.formats.arff_rows import Entries, join_entries, split_entries
from nnrun.data.formats.arrays import mark_infinities
from nnrun.data.formats.cells import CellReader
from nnrun.data.formats.columns import check_size, distinct_names, wanted_kinds
from nnrun.data.formats.dates import formatted_dates
from nnrun.data.formats.numbers import Floats, plain_numbers
from nnrun.data.formats.words import Codes, Words, encode
from nnrun.data.table import ReadHints, Table
from nnrun.errors import DataError, listing
from nnrun.text import quoted

_COMMENTS = rb"(?:\s|%[^\n]*+)*+"
_STREAMED_CELLS = 2_000_000  # a few bytes of sparse rows can fill a great many cells


def is_all_comments(head: bytes) -> bool:
    return len(head) < 2**20 and re.fullmatch(_COMMENTS, head) is not None


def is_arff(head: bytes, name: str) -> bool:
    if re.match(_COMMENTS + rb"@(relation|attribute)\s", head, re.IGNORECASE):
        return True
    return name.lower().removesuffix(".gz").endswith(".arff") and re.search(rb"(?m)^[@%]", head) is not None


def tables(blocks: Iterator[bytes], source: str, hints: ReadHints, whole: bool) -> Iterator[Table]:
    attributes, rest, line = read_header(blocks, source)
    builder = _Builder(attributes, source, hints)
    parts = _parts(chain([rest], blocks), line, len(attributes), source, whole)
    first = next(parts, None) or split_entries([], line, len(attributes), source)
    for entries in [join_entries([first, *parts])] if whole else chain([first], parts):
        yield builder.table(entries)


def _parts(blocks: Iterator[bytes], line: int, width: int, source: str, whole: bool) -> Iterator[Entries]:
    rows = 0
    for block in blocks:
        texts = block.decode().split("\n")[:-1]
        step = max(1, len(texts) if whole else _STREAMED_CELLS // width)
        for start in range(0, len(texts), step):
            entries = split_entries(texts[start : start + step], line + start, width, source)
            rows = len(entries.lines) + (rows if whole else 0)
            check_size(source, rows, width)
            if len(entries.lines):
                yield entries
        line += len(texts)


class _Builder:
    def __init__(self, attributes: list[Attribute], source: str, hints: ReadHints) -> None:
        self.attributes, self.source, self.hints = attributes, source, hints
        self.names = distinct_names(attribute.name for attribute in attributes)
        self.wanted = wanted_kinds(self.names, hints)
        self.cell_reader = CellReader(source, self.names, hints)
        self.kinds = [
            "text" if self.wanted.get(column) == "text" and attribute.kind != "nominal" else attribute.kind
            for column, attribute in enumerate(attributes)
        ]
        self.kind_array = np.array(self.kinds)
        self.level_codes = [{level: code for code, level in enumerate(each.levels)} for each in attributes]

    def table(self, entries: Entries) -> Table:
        has_weights = not np.isnan(entries.weights).all()
        # What a sparse row leaves out is zero, which for a nominal is its first level.
        cells = np.zeros((len(entries.lines), len(self.names)))
        table = Table(
            self.source,
            self.names,
            list(self.kinds),
            cells,
            {column: list(each.levels) for column, each in enumerate(self.attributes) if each.kind == "nominal"},
            lines=entries.lines,
            format="arff",
            row_weights=np.nan_to_num(entries.weights, nan=1.0) if has_weights else None,
        )
        self._fill(table, entries)
        self._obey_hints(table)
        return table

    def _fill(self, table: Table, entries: Entries) -> None:
        is_given = (entries.tokens != "?").to_numpy()
        values = np.full(len(is_given), np.nan)
        numbers = np.flatnonzero((self.kind_array == "number")[entries.columns] & is_given)
        values[numbers] = plain_numbers(entries.tokens.gather(numbers).str.strip_chars("'\""))
        nominals = np.flatnonzero((self.kind_array == "nominal")[entries.columns] & is_given)
        values[nominals] = self._nominal_codes(entries.tokens.gather(nominals), entries.columns[nominals])
        is_other = np.isin(self.kind_array, ["text", "date"])
        others = np.flatnonzero(is_other[entries.columns] & is_given)
        others = others[np.argsort(entries.columns[others], kind="stable")]
        bounds = np.searchsorted(entries.columns[others], np.arange(len(self.names) + 1))
        for column in np.flatnonzero(is_other).tolist():
            own = others[bounds[column] : bounds[column + 1]]
            values[own] = self._text_or_dates(table, column, entries.tokens.gather(own))
        if (is_unread := np.isnan(values) & is_given).any():
            raise self._unreadable(table, entries, int(is_unread.argmax()))
        table.cells[entries.rows, entries.columns] = values
        if np.isinf(values).any():
            mark_infinities(table, self.hints)

    def _nominal_codes(self, tokens: pl.Series, columns: Codes) -> Floats:
        distinct, codes = encode(tokens)
        texts = [unquote(token) for token in distinct]
        pairs, inverse = np.unique(columns * len(texts) + codes, return_inverse=True)
        places = (divmod(pair, len(texts)) for pair in pairs.tolist())
        found = [self.level_codes[column].get(texts[code], np.nan) for column, code in places]
        return np.array(found, np.float64)[inverse]

    def _text_or_dates(self, table: Table, column: int, tokens: pl.Series) -> Floats:
        attribute = self.attributes[column]
        distinct, codes = encode(tokens)
        texts = [unquote(token) for token in distinct]
        if self.kinds[column] == "date":
            table.date_formats[column] = attribute.date_format
            return formatted_dates(pl.Series(texts, dtype=pl.String), attribute.date_format)[codes]
        is_sparse = len(tokens) < table.rows and attribute.kind == "number"
        levels = {text: code for code, text in enumerate(dict.fromkeys(["0"] * is_sparse + texts))}
        table.levels[column] = list(levels)
        if not is_sparse:
            table.cells[:, column] = np.nan  # a string has no zero
        return np.array([levels[text] for text in texts], np.float64)[codes]

    def _unreadable(self, table: Table, entries: Entries, entry: int) -> DataError:
        column = int(entries.columns[entry])
        attribute = self.attributes[column]
        expected = {
            "number": "a number",
            "date": f"a date in the declared format, {quoted(attribute.date_format)}",
            "nominal": f"among the declared values: {listing(map(quoted, attribute.levels))}",
        }[attribute.kind]
        return DataError(
            f"{table.place(int(entries.rows[entry]), column)}: {quoted(unquote(entries.tokens[entry]))} "
            f"is not {expected}. Correct it, or write ? for a missing value."
        )

    def _obey_hints(self, table: Table) -> None:
        """Read again, as any text file's cells, the words that should be numbers or dates."""
        for column, kind in self.wanted.items():
            if kind != "text" and column in table.levels:
                levels = [*table.levels[column], ""]
                codes = np.nan_to_num(table.cells[:, column], nan=len(levels) - 1).astype(np.intp)
                self.cell_reader.fill(table, column, Words(pl.Series(levels).str.strip_chars()), codes)
