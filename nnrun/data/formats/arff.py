"""ARFF files to raw tables, in which every column has a declared type."""

import re
from collections.abc import Iterator
from dataclasses import replace
from itertools import chain

import numpy as np
import polars as pl

from nnrun.data.formats.arff_dates import read_java_dates, strftime_format
from nnrun.data.formats.arff_header import read_header, unquote
from nnrun.data.formats.arff_rows import Entries, split_entries
from nnrun.data.formats.byte_streams import STREAMED_CELLS
from nnrun.data.formats.column_names import distinct_names
from nnrun.data.formats.raw_table import DeclaredType, Floats, Indexes, RawTable, TextColumns, check_size
from nnrun.data.formats.text_series import factorize, parse_floats
from nnrun.data.table import ReadHints
from nnrun.errors import DataError, listing
from nnrun.text import quoted

_COMMENTS = rb"(?:\s|%[^\n]*+)*+"
_MAX_COMMENT_BYTES = 2**20  # how long to wait for the first declaration before taking a file for CSV
_NOT_A_NUMBER = ["NaN", "nan"]  # which Weka takes for a missing number


def is_all_comments(head: bytes) -> bool:
    return len(head) < _MAX_COMMENT_BYTES and re.fullmatch(_COMMENTS, head) is not None


def is_arff(head: bytes, name: str) -> bool:
    if re.match(_COMMENTS + rb"@(relation|attribute)\s", head, re.IGNORECASE):
        return True
    return name.lower().removesuffix(".gz").endswith(".arff") and re.search(rb"(?m)^[@%]", head) is not None


def read_arff(blocks: Iterator[bytes], source: str, hints: ReadHints, whole: bool) -> Iterator[RawTable]:
    attributes, rest, line = read_header(blocks, source)
    names = distinct_names(name for name, _ in attributes)
    types = [declared for _, declared in attributes]
    as_typed = [column for column, kind in hints.wanted_kinds(names).items() if kind == "text"]
    for texts in _batches(chain([rest], blocks), len(names), source, whole):
        entries = split_entries(texts, line, len(names), source)
        line += len(texts)
        yield _raw_table(entries, source, names, _with_text_columns(types, as_typed, entries))


def _batches(blocks: Iterator[bytes], width: int, source: str, whole: bool) -> Iterator[list[str]]:
    """The lines of data: in one batch if `whole`, or else as they arrive. There is one batch at least."""
    step = max(1, STREAMED_CELLS // width)
    held: list[str] = []
    is_first = True
    for block in blocks:
        held += block.decode().split("\n")[:-1]
        if whole:
            check_size(source, len(held), width)
        elif held:
            yield from (held[start : start + step] for start in range(0, len(held), step))
            held = []
            is_first = False
    if is_first:
        yield held


def _with_text_columns(types: list[DeclaredType], columns: list[int], entries: Entries) -> list[DeclaredType]:
    """`types`, with the numbers and dates of `columns` kept as typed. A number that a sparse row leaves out is "0"."""
    is_sparse = np.bincount(entries.columns, minlength=len(types)) < len(entries.lines)
    types = types.copy()
    for column in columns:
        if types[column].kind == "number" and is_sparse[column]:
            types[column] = DeclaredType("text", ("0",))
        elif types[column].kind != "nominal":
            types[column] = DeclaredType("text")
    return types


def _raw_table(entries: Entries, source: str, names: list[str], types: list[DeclaredType]) -> RawTable:
    is_number = np.array([declared.kind == "number" for declared in types])[entries.columns]
    is_missing = (entries.tokens == "?").to_numpy() | (is_number & entries.tokens.is_in(_NOT_A_NUMBER).to_numpy())
    is_given = ~is_missing
    numeric = np.flatnonzero(is_given & is_number)
    words = np.flatnonzero(is_given & ~is_number)
    values = np.full(len(is_given), np.nan)
    values[numeric] = parse_floats(entries.tokens.gather(numeric).str.strip_chars("'\" "))
    values[words], levels = _read_words(entries.tokens.gather(words), entries.columns[words], types)
    if (is_unread := np.isnan(values) & is_given).any():
        raise _unreadable(entries, int(is_unread.argmax()), source, names, types)

    # What a sparse row leaves out is zero, which for a nominal is its first level. A string has no zero.
    numbers = np.zeros((len(entries.lines), len(names)))
    declared = {
        column: replace(kind, date_format=strftime_format(kind.date_format)) for column, kind in enumerate(types)
    }
    for column, texts in levels.items():
        if not types[column].levels:
            numbers[:, column] = np.nan
        declared[column] = DeclaredType("text", texts)
    numbers[entries.rows, entries.columns] = values
    weights = None if np.isnan(entries.weights).all() else np.nan_to_num(entries.weights, nan=1.0)
    raw = RawTable(source, names, "arff", numbers, declared=declared, lines=entries.lines, row_weights=weights)
    if len(entries.tokens) == numbers.size:  # no row is sparse
        typed = TextColumns(np.flatnonzero(is_number[: len(names)]), entries.tokens.filter(is_number))
        raw = replace(raw, typed=typed)
    return raw


def _read_words(
    tokens: pl.Series, columns: Indexes, types: list[DeclaredType]
) -> tuple[Floats, dict[int, tuple[str, ...]]]:
    """Each token's seconds or level index, NaN if its column's type forbids it; and the levels of text columns."""
    distinct, codes = factorize(tokens)
    texts = np.array([unquote(token) for token in distinct], dtype=object)
    pairs, pair_of_token = np.unique(columns * len(texts) + codes, return_inverse=True)
    bounds = np.searchsorted(pairs, np.arange(len(types) + 1) * len(texts))
    values = np.full(len(pairs), np.nan)
    levels = {}
    for column, declared in enumerate(types):
        if declared.kind == "number":
            continue
        span = slice(bounds[column], bounds[column + 1])
        found = texts[pairs[span] - column * len(texts)].tolist()
        if declared.kind == "date":
            values[span] = read_java_dates(found, declared.date_format)
            continue
        if declared.kind == "text":
            levels[column] = tuple(dict.fromkeys([*declared.levels, *found]))
        indexes = {level: index for index, level in enumerate(levels.get(column, declared.levels))}
        values[span] = [indexes.get(text, np.nan) for text in found]
    return values[pair_of_token], levels


def _unreadable(entries: Entries, entry: int, source: str, names: list[str], types: list[DeclaredType]) -> DataError:
    column = int(entries.columns[entry])
    declared = types[column]
    zones = ", with a zone such as UTC, PST or +05:30" if "z" in declared.date_format.lower() else ""
    expected = {
        "number": "a number",
        "date": f"a date in the declared format, {quoted(declared.date_format)}{zones}",
        "nominal": f"among the declared values: {listing(map(quoted, declared.levels))}",
    }[declared.kind]
    return DataError(
        f"{source}, line {entries.lines[entries.rows[entry]]}, column '{names[column]}': "
        f"{quoted(unquote(entries.tokens[entry]))} is not {expected}. Correct it, or write ? for a missing value."
    )
