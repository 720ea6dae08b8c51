"""What all formats share about columns: their names, their number and the marks of a missing value."""

from collections.abc import Iterable, Sequence
from typing import Literal

from nnrun import limits
from nnrun.data.table import ReadHints, name_key
from nnrun.errors import DataError

Wanted = Literal["text", "number", "date"]

MISSING = frozenset(
    {"", "?", "NA", "N/A", "n/a", "#N/A", "<NA>", "NaN", "nan", "NAN", "-nan", "NaT", "null", "NULL", "\\N"}
)
# These may be real categories, so they are missing only in a column of numbers or dates.
MISSING_AMONG_NUMBERS = frozenset(
    {"None", "Null", "Nan", "na", "N/a", "n.a.", "N.A.", "k.A.", "missing", "-", "--", ".", "\u2013", "\u2014"}
)


def check_size(source: str, rows: int, width: int, item_bytes: int = 8) -> None:
    if width > limits.COLUMNS:
        raise DataError(f"{source}: has {width:,} columns, over the limit of {limits.COLUMNS:,}. Use fewer.")
    if rows * width * item_bytes > limits.TABLE_BYTES:
        raise DataError(
            f"{source}: {rows:,} rows of {width:,} columns take over the limit of "
            f"{limits.TABLE_BYTES:,} bytes. Use fewer rows or columns."
        )


def headerless_names(width: int, hints: ReadHints) -> list[str]:
    for names in hints.headerless:
        if len(names) == width:
            return list(names)
    return [f"c{position}" for position in range(1, width + 1)]


def distinct_names(header: Iterable[str]) -> list[str]:
    """An empty name becomes cN, and a repeated one NAME_2, NAME_3, ..."""
    given = [name.strip() for name in header]
    reserved = set(map(name_key, given))
    uses: dict[str, int] = {}
    names = []
    for position, name in enumerate(given, 1):
        stem = name or f"c{position}"
        key = name_key(stem)
        if key in uses or (not name and key in reserved):
            number = uses.get(key, 1) + 1
            while f"{key}_{number}" in reserved:
                number += 1
            uses[key] = number
            stem = f"{stem}_{number}"
        else:
            uses[key] = 1
        reserved.add(name_key(stem))
        names.append(stem)
    return names


def wanted_kinds(names: Sequence[str], hints: ReadHints) -> dict[int, Wanted]:
    """The kind that the hints ask for, by column index."""
    by_key: dict[str, Wanted] = dict.fromkeys(map(name_key, hints.text), "text")
    by_key.update(dict.fromkeys(map(name_key, hints.numbers), "number"))
    by_key.update(dict.fromkeys(map(name_key, hints.dates), "date"))
    if not by_key:
        return {}
    return {column: by_key[key] for column, key in enumerate(map(name_key, names)) if key in by_key}
