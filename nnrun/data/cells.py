"""Finds a table's columns by name, and reads their cells as numbers or as categories."""

import re
from collections.abc import Iterable, Sequence
from typing import Any, Literal

import numpy as np

from nnrun.arrays import Array
from nnrun.config.references import Choices
from nnrun.data.formats.raw_table import QUOTED_MARK
from nnrun.data.table import Table, name_key
from nnrun.errors import ConfigError, DataError, counted, listing, nearest
from nnrun.text import quoted

Categories = list[str] | list[float]
UNSEEN = -1
_TICKS_PER_SECOND = {"s": 1, "ms": 1000, "us": 1_000_000}
MOST_SUGGESTED_FROM = 5000
# As programs write numbers: no zeros to spare but that of 2.0, and no more whole digits than a double holds.
_PLAIN_NUMBER = re.compile(r"-?(0|[1-9][0-9]{0,14})(\.0|\.[0-9]*[1-9])?(e-[0-9]+)?")


def locate(table: Table, names: Sequence[str]) -> list[int | None]:
    """Each name's column, whatever its letter case."""
    if table.names[: len(names)] == list(names):
        return list(range(len(names)))
    exact = {name: index for index, name in enumerate(table.names)}
    wanted = set(names)
    folded = {name_key(name): index for name, index in exact.items() if name not in wanted}
    return [exact.get(name, folded.get(name_key(name))) for name in names]


def missing_columns(table: Table, absent: Sequence[str], wanted: Sequence[str]) -> DataError:
    if not table.has_header:
        return DataError(
            f"{table.source}: found {counted(len(table.names), 'column')} and no header that names those needed "
            f"({len(wanted):,}): {listing(wanted)}. Give exactly these, or all the training file's columns, "
            "or add a header."
        )
    known = set(wanted)
    near = nearest(absent[0], [name for name in table.names if name not in known][:MOST_SUGGESTED_FROM])
    if near:
        advice = f"Is '{near}' meant to be '{absent[0]}'? Rename it."
    else:
        advice = f"Its columns are: {listing(table.names)}. Add what is missing."
    return DataError(f"{table.source}: there is no column {listing(map(repr, absent))}. {advice}")


def require(table: Table, names: Sequence[str]) -> list[int]:
    found = locate(table, names)
    if absent := [name for name, index in zip(names, found, strict=True) if index is None]:
        raise missing_columns(table, absent, names)
    return [index for index in found if index is not None]


def pick_columns(table: Table, words: Sequence[str], option: str) -> list[int]:
    """Names, positions and ranges from the command line. A number is a position, unless it is a column's name."""

    def complain(_: int, message: str) -> None:
        raise ConfigError(f"{option}: {message}")

    def reference(word: str) -> int | str:
        return int(word) if word.isdecimal() and len(word) < 18 and not choices.named(word) else word

    choices = Choices.of_columns(table.names, table.source)
    parts = [part.strip() for word in words for part in ([word] if choices.named(word) else word.split(","))]
    return list(choices.pick([reference(part) for part in parts if part], complain).tolist())


def names_among(words: Sequence[str]) -> tuple[str, ...]:
    """What may be column names in the words given to `pick_columns`, to look for in the header."""
    parts = (part.strip() for word in words for part in (word, *word.split(",")))
    return tuple(dict.fromkeys(part for part in parts if part and not part.replace("-", "").isdecimal()))


def category_text(category: str | float) -> str:
    return category if isinstance(category, str) else repr(float(category)).removesuffix(".0")


def are_plain_numbers(words: Iterable[str]) -> bool:
    """Whether distinct words lose nothing by becoming numbers, as `007`, or `1.1` beside `1.10`, would."""
    seen = set()
    for word in words:
        if not _PLAIN_NUMBER.fullmatch(word) or float(word) in seen:
            return False
        seen.add(float(word))
    return True


def _as_number(word: str) -> float:
    try:
        number = float(word)
    except ValueError:
        return np.nan
    return number if np.isfinite(number) else np.nan


def by_level(table: Table, column: int, values: Sequence[float]) -> Array:
    """For each row of a text column, its level's entry of `values`; NaN where it is empty."""
    codes = np.nan_to_num(table.cells[:, column], nan=len(values)).astype(np.int64)
    by_row: Array = np.array([*values, np.nan])[codes]
    return by_row


def numbers(table: Table, column: int) -> Array:
    """The column as float64. A word in it is an error that names the cell."""
    if column in table.faults:
        raise DataError(table.faults[column])
    cells = table.cells[:, column].astype(np.float64)
    if column not in table.levels:
        return cells
    values = by_level(table, column, [_as_number(word) for word in table.levels[column]])
    if (wrong := np.isnan(values) & ~np.isnan(cells)).any():
        row = int(wrong.argmax())
        word = table.levels[column][int(cells[row])]
        raise DataError(f"{table.place(row, column)}: {quoted(word)} is not a number. Correct it, or empty the cell.")
    return values


def categories_in(table: Table, column: int, declared: bool = False) -> Categories:
    """Those that occur, or with `declared` all that the file lists: in the file's order if it has one, else sorted."""
    cells = table.cells[:, column]
    present = np.unique(cells[~np.isnan(cells)]).astype(np.float64)
    if column in table.booleans:
        return [table.booleans[column][value] for value in present.tolist()]
    if column not in table.levels:
        return list((present + 0.0).tolist())
    levels = table.levels[column]
    words = [levels[int(code)] for code in present]
    if table.kinds[column] == "nominal":
        return list(levels) if declared else words
    if not (table.conventions.basic or are_plain_numbers(levels)):
        return sorted(words)
    values = [_as_number(word) for word in words]
    return sorted(words) if np.isnan(values).any() else sorted(set(values))


def category_indexes(table: Table, column: int, categories: Categories) -> Array:
    """Each row's index into `categories`: NaN where the cell is empty, UNSEEN where it holds another."""
    exact: dict[Any, int] = {category: index for index, category in enumerate(categories)}
    loose: dict[Any, int] = {}
    for index, category in enumerate(categories):
        if isinstance(category, str):
            loose.setdefault(name_key(category), index)
            number = {"true": 1.0, "false": 0.0}.get(name_key(category), _as_number(category))
            if not np.isnan(number):  # as a key, NaN would match every other word
                loose.setdefault(number, index)

    def index_of(value: str | float) -> int:
        keys = (value, name_key(value), _as_number(value)) if isinstance(value, str) else (value,)
        return next((known[key] for known in (exact, loose) for key in keys if key in known), UNSEEN)

    if column in table.levels:
        return by_level(table, column, [index_of(word) for word in table.levels[column]])
    values, positions = np.unique(table.cells[:, column].astype(np.float64), return_inverse=True)
    indexes: Array = np.array([np.nan if np.isnan(value) else index_of(value) for value in values.tolist()])
    return indexes[positions].astype(np.float64)


def as_dates(seconds: Array, unit: Literal["s", "ms", "us"]) -> Array:
    """Seconds since 1970 as NumPy dates, rounded to `unit`. What is not a time is NaT."""
    ticks = np.round(seconds * _TICKS_PER_SECOND[unit])
    known = np.abs(ticks) < 2**62
    dates = np.where(known, ticks, 0).astype(np.int64).astype(f"datetime64[{unit}]")
    dates[~known] = np.datetime64("NaT", unit)
    return dates


def date_texts(dates: Array) -> Array:
    """In ISO form, each with no more digits than it needs; None for NaT."""
    texts = np.datetime_as_string(dates, "auto").astype(object)
    texts[np.isnat(dates)] = None
    return texts


def as_typed(table: Table, column: int) -> Array:
    """The column's cells for writing out again.

    Where the table has not kept its text, dates are in ISO form, and whole numbers have no point.
    """
    typed = table.typed
    if typed is not None and column in typed.columns:
        from nnrun.data.formats.spreadsheet_escapes import restore_formulas  # it imports Polars

        texts = typed.cells.gather_every(len(typed.columns), int(np.searchsorted(typed.columns, column)))
        return restore_formulas(texts.str.strip_prefix(QUOTED_MARK)).replace("", None).to_numpy()
    cells = table.cells[:, column].astype(np.float64)
    if column in table.levels:
        return texts_at(table.levels[column], cells)
    if column in table.booleans:
        return texts_at([table.booleans[column].get(value, "") for value in (0, 1)], cells)
    if table.kinds[column] == "date":
        return date_texts(as_dates(cells, "us"))
    return cells.astype(np.int64) if are_whole(cells) else cells


def texts_at(texts: Sequence[str], indexes: Array) -> Array:
    """None where the index is NaN or UNSEEN."""
    found: Array = np.array([*texts, None], object)[np.nan_to_num(indexes, nan=UNSEEN).astype(np.int64)]
    return found


def are_whole(values: Array) -> bool:
    return bool(((values == values.round()) & (np.abs(values) < 2**53)).all())
