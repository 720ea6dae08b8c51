"""The errors that nnrun raises, and helpers to word them. A message names the file, the place and the remedy."""

import difflib
from collections.abc import Iterable

MOST_CHOICES = 16  # that `suggest` lists: about two lines


class NnrunError(Exception):
    """Anything that nnrun refuses or fails to do."""

    exit_status = 2  # as for a wrong option: the input must change


class ConfigError(NnrunError, ValueError):
    """Mistakes in a config or in an option."""


class DataError(NnrunError, ValueError):
    """Data that cannot be read, or that does not suit the config or the model."""


class ModelError(NnrunError, ValueError):
    """A stored model or checkpoint that cannot be used."""


class OutputError(NnrunError):
    """A file that cannot or must not be written."""


class TrainingError(NnrunError):
    """Training that gave no usable model."""

    exit_status = 1


def nearest(word: str, known: Iterable[str]) -> str | None:
    """The known word that `word` most likely misspells."""
    by_folded = {name.casefold(): name for name in known}
    matches = difflib.get_close_matches(word.casefold(), by_folded, n=1)
    return by_folded[matches[0]] if matches else None


def listing(words: Iterable[str], most: int = 8) -> str:
    """`a, b, c and 4 more`."""
    names = list(words)
    shown = ", ".join(names[:most])
    return shown if len(names) <= most else f"{shown} and {len(names) - most:,} more"


def suggest(word: str, known: Iterable[str]) -> str:
    """A sentence that offers the nearest known word, or else lists them."""
    names = list(known)
    if match := nearest(word, names):
        return f"Did you mean '{match}'?"
    return f"Choose from: {listing(names, MOST_CHOICES)}." if names else "There is none to choose from."


def counted(number: int, noun: str) -> str:
    """`1 row`, `2,000 rows`."""
    return f"{number:,} {noun}{'' if number == 1 else 's'}"
