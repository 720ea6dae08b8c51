"""A distinct name for every column, whether the source has a header or not."""

from collections.abc import Iterable

from nnrun.data.table import ReadHints, name_key


def headerless_names(width: int, hints: ReadHints) -> list[str]:
    """The hinted names for this many columns, or else c1, c2, ..."""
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
