"""Resolves lists of 1-based positions, ranges and names: links, and columns."""

import re
from collections.abc import Callable, Mapping, Sequence
from functools import cached_property
from itertools import islice, pairwise
from typing import Any

import numpy as np
from numpy.typing import NDArray

from nnrun.config.mistakes import MOST_MISTAKES
from nnrun.errors import suggest

_RANGE = re.compile(r"(\d{1,18}) *[-\u2013] *(\d{1,18})", re.ASCII)
_MISSPELT_RANGE = re.compile(r"(\d+) *(?::|\.\.+|to) *(\d+)", re.ASCII)
# A suggestion compares the word with each name. This covers a table with a column for each human gene.
MOST_SUGGESTED_FROM = 25_000
LONGEST_NAME = 80  # characters that a message quotes


class Choices:
    """Looks up references among `count` numbered things: a table's columns, or a layer's sources.

    `names` has the 0-based positions that each name stands for. Messages call one thing `noun`, and all `owner`.
    """

    def __init__(self, count: int, names: Mapping[str, range], noun: str, owner: str) -> None:
        self.count = count
        self.names = names
        self.noun = noun
        self.owner = owner

    @classmethod
    def of_columns(cls, names: Sequence[str], owner: str) -> "Choices":
        spans = {name: range(column, column + 1) for column, name in enumerate(names)}
        return cls(len(names), spans, noun="column", owner=owner)

    @cached_property
    def _spans_by_folded_name(self) -> dict[str, range]:
        """Of names that differ only in case or outer spaces, the first wins."""
        return {name.strip().casefold(): span for name, span in reversed(list(self.names.items()))}

    def named(self, name: str) -> range | None:
        """The positions of a name: spelt exactly so, or else in any case."""
        return self.names.get(name) or self._spans_by_folded_name.get(name.strip().casefold())

    def _span(self, reference: int | str) -> range:
        """The 0-based positions of one reference. Raises ValueError, with advice, for a bad one."""
        if isinstance(reference, int):
            low = high = reference
        elif span := self.named(reference):
            return span
        elif match := _RANGE.fullmatch(reference):
            low, high = map(int, match.groups())
        elif reference == "all":
            return range(self.count)
        else:
            raise ValueError(self._unknown_name_message(reference))
        if low > high:
            raise ValueError(f"the range {reference} runs backwards. Write {high}-{low}.")
        if low < 1:
            raise ValueError(f"there is no {self.noun} {low}: numbers count from 1. Use 1 to {self.count:,}.")
        if high > self.count:
            quote = f" Quote it if you mean the name '{high}'." if str(high) in self.names else ""
            raise ValueError(
                f"{self.noun} {high} is past the end: {self.owner} has {self.count:,}. Use 1 to {self.count:,}.{quote}"
            )
        return range(low - 1, high)

    def _unknown_name_message(self, name: str) -> str:
        if match := _MISSPELT_RANGE.fullmatch(name):
            return f"'{name}' is not a name or a range. Write {match[1]}-{match[2]}."
        if name.isdecimal():
            return f"{self.owner} has nothing named '{name}'. For a position, write {name.lstrip('0') or 1} unquoted."
        known = list(islice(self.names, MOST_SUGGESTED_FROM))
        advice = suggest(name[:LONGEST_NAME], known) if known else f"Use numbers from 1 to {self.count:,}."
        return f"{self.owner} has nothing named '{name[:LONGEST_NAME]}'. {advice}"

    def pick(self, references: Sequence[int | str], complain: Callable[[int, str], None]) -> NDArray[Any]:
        """The 0-based picks, in order. Each bad reference goes to `complain`, with its index."""
        taken = np.zeros(self.count, bool)
        picks = []
        complaints = 0
        for index, reference in enumerate(references):
            try:
                picks.append(self._take(self._span(reference), taken))
            except ValueError as error:
                complain(index, str(error))
                complaints += 1
                if complaints > MOST_MISTAKES:
                    break
        return np.concatenate(picks) if picks else np.zeros(0, int)

    def _take(self, span: range, taken: NDArray[Any]) -> NDArray[Any]:
        """Mark the span's positions in `taken`, and return them. Raises ValueError if one is marked already."""
        repeated = taken[span.start : span.stop]
        if repeated.any():
            raise ValueError(f"{self.noun} {span.start + int(repeated.argmax()) + 1} is repeated. List it once.")
        taken[span.start : span.stop] = True
        return np.arange(span.start, span.stop)


def as_ranges(picks: NDArray[Any]) -> list[int | str]:
    """0-based picks as a config writes them: `[1, 3, "5-9"]`."""
    if not len(picks):
        return []
    gaps = np.flatnonzero(np.diff(picks) != 1) + 1
    written: list[int | str] = []
    for start, stop in pairwise([0, *gaps.tolist(), len(picks)]):
        low = int(picks[start]) + 1
        high = int(picks[stop - 1]) + 1
        written += [f"{low}-{high}"] if high - low > 1 else range(low, high + 1)
    return written


def ranges_text(picks: NDArray[Any], most: int = 40) -> str:
    """0-based picks as `1, 3, 5-9`, cut short after `most` items."""
    written = as_ranges(picks)
    shown = ", ".join(map(str, written[:most]))
    return shown if len(written) <= most else f"{shown}, ... ({len(picks):,} in all)"
