"""Resolves lists of 1-based positions, ranges and names: links, and columns."""

import re
from collections.abc import Callable, Mapping, Sequence
from functools import cached_property
from itertools import islice, pairwise
from typing import Any

import numpy as np
from numpy.typing import NDArray

from nnrun.config.mistakes import MOST_SHOWN
from nnrun.errors import suggest

_RANGE = re.compile(r"(\d{1,18}) *[-\u2013] *(\d{1,18})", re.ASCII)
_OTHER_RANGE = re.compile(r"(\d+) *(?::|\.\.+|to) *(\d+)", re.ASCII)
MOST_SUGGESTED_FROM = 25_000


class Choices:
    """Things to pick from, some of which have names. A name may stand for several."""

    def __init__(self, count: int, names: Mapping[str, range], noun: str, owner: str) -> None:
        self.count, self.names, self.noun, self.owner = count, names, noun, owner

    @classmethod
    def of_columns(cls, names: Sequence[str], owner: str) -> "Choices":
        return cls(len(names), {name: range(at, at + 1) for at, name in enumerate(names)}, "column", owner)

    @cached_property
    def _folded(self) -> dict[str, range]:
        return {name.strip().casefold(): span for name, span in reversed(list(self.names.items()))}

    def named(self, name: str) -> range | None:
        return self.names.get(name) or self._folded.get(name.strip().casefold())

    def _span(self, reference: int | str) -> range:
        if isinstance(reference, int):
            low = high = reference
        elif span := self.named(reference):
            return span
        elif match := _RANGE.fullmatch(reference):
            low, high = int(match[1]), int(match[2])
        elif reference == "all":
            return range(self.count)
        else:
            raise ValueError(self._unknown(reference))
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

    def _unknown(self, name: str) -> str:
        if match := _OTHER_RANGE.fullmatch(name):
            return f"'{name}' is not a name or a range. Write {match[1]}-{match[2]}."
        if name.isdecimal():
            return f"{self.owner} has nothing named '{name}'. For a position, write {name.lstrip('0') or 1} unquoted."
        known = list(islice(self.names, MOST_SUGGESTED_FROM))
        advice = suggest(name[:80], known) if known else f"Use numbers from 1 to {self.count:,}."
        return f"{self.owner} has nothing named '{name[:80]}'. {advice}"

    def pick(self, references: Sequence[int | str], complain: Callable[[int, str], None]) -> NDArray[Any]:
        """The 0-based picks, in order. Each bad reference goes to `complain`, with its index."""
        taken, picks, complaints = np.zeros(self.count, bool), [], 0
        for index, reference in enumerate(references):
            try:
                picks.append(self._take(self._span(reference), taken))
            except ValueError as error:
                complain(index, str(error))
                if (complaints := complaints + 1) > MOST_SHOWN:
                    break
        return np.concatenate(picks) if picks else np.zeros(0, int)

    def _take(self, span: range, taken: NDArray[Any]) -> NDArray[Any]:
        window = taken[span.start : span.stop]
        if window.any():
            raise ValueError(f"{self.noun} {span.start + int(window.argmax()) + 1} is repeated. List it once.")
        window[:] = True
        return np.arange(span.start, span.stop)


def as_ranges(picks: NDArray[Any]) -> list[int | str]:
    """0-based picks as a config writes them: `[1, 3, "5-9"]`."""
    edges = [0, *(np.flatnonzero(np.diff(picks) != 1) + 1).tolist(), len(picks)] if len(picks) else []
    written: list[int | str] = []
    for start, stop in pairwise(edges):
        low, high = int(picks[start]) + 1, int(picks[stop - 1]) + 1
        written += [f"{low}-{high}"] if high - low > 1 else range(low, high + 1)
    return written


def ranges_text(picks: NDArray[Any], most: int = 40) -> str:
    written = as_ranges(picks)
    return ", ".join(map(str, written[:most])) + (f", ... ({len(picks):,} in all)" if len(written) > most else "")
