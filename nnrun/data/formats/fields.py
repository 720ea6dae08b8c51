"""Cutting delimited text into fields. It works on whole blocks, so its cost does not depend on the width."""

import re
from dataclasses import dataclass
from itertools import pairwise

import numpy as np
import polars as pl
from numpy.typing import NDArray

SPACES = " "  # as a separator: any run of spaces and tabs
_QUOTE, _NEWLINE, _SPACE, _TAB = b'"\n \t'
_END = 0  # marks the end of a field; text blocks hold no NUL
_UNUSED = b"\x1f"

Positions = NDArray[np.intp]


@dataclass(frozen=True)
class Fields:
    """The complete records at the start of a block."""

    marked: bytes  # the fields, with no quotes, each ended by a NUL
    widths: Positions  # the fields in each record
    lines: Positions  # the line on which each record starts, from 0
    line_count: int
    rest: bytes  # the record whose quote is still open, and all after it

    def records(self) -> list[list[str]]:
        cells = [cell.strip() for cell in self.marked.decode().split("\0")]
        return [cells[start:end] for start, end in pairwise([0, *np.cumsum(self.widths).tolist()])]

    def cells(self) -> pl.Series:
        """All fields in reading order, with any spaces around them."""
        # The first field is a dummy, so that Polars cannot take the text for a compressed file.
        return pl.read_csv(
            b"-\0" + self.marked.replace(_UNUSED, b" "),
            has_header=False,
            separator=_UNUSED.decode(),
            eol_char="\0",
            quote_char=None,
            schema={"cell": pl.String},
        )["cell"][1:].fill_null("")


def split_fields(block: bytes, separator: str) -> Fields:
    if separator == SPACES:
        block = re.sub(rb"\n[ \t]+", b"\n", block).lstrip(b" \t")
    text = np.frombuffer(block, np.uint8)
    ends = _delimiters(text, separator)
    is_line_end = text[ends] == _NEWLINE
    line_ends = ends[is_line_end]
    marked = text.copy()
    doubled = ends[:0]
    if b'"' in block:
        bounds, doubled = _quotes(block, text, separator)
        outside = np.searchsorted(bounds, ends) % 2 == 0
        ends, is_line_end = ends[outside], is_line_end[outside]
        marked[bounds] = _SPACE  # fields are stripped later
    last_fields = np.flatnonzero(is_line_end)
    starts = np.concatenate([[0], ends[last_fields] + 1])
    lines, size = np.searchsorted(line_ends, starts), starts[-1]
    marked[ends] = _END
    kept = np.delete(marked[:size], doubled[doubled < size]) if len(doubled) else marked[:size]
    return Fields(kept.tobytes(), np.diff(last_fields, prepend=-1), lines[:-1], int(lines[-1]), block[size:])


def _delimiters(text: NDArray[np.uint8], separator: str) -> Positions:
    found = text == _NEWLINE
    if separator == SPACES:
        blank = (text == _SPACE) | (text == _TAB)
        found[:-1] |= blank[:-1] & ~blank[1:] & ~found[1:]
    else:
        found |= text == ord(separator)
    return np.flatnonzero(found)


def _quotes(block: bytes, text: NDArray[np.uint8], separator: str) -> tuple[Positions, Positions]:
    """Where quoted fields open and close, in turn, and one of each doubled quote inside them."""
    edges = b" \t\n" if separator == SPACES else separator.encode() + b"\n"
    quotes = np.flatnonzero(text == _QUOTE)
    may_touch = np.zeros(256, bool)
    may_touch[[*edges, _QUOTE]] = True
    # Before the first byte comes the last, which is a line end.
    before, after = text[quotes[::2] - 1], text[quotes[1::2] + 1]
    if may_touch[before].all() and may_touch[after].all():
        is_bound = np.empty(len(quotes), bool)
        is_bound[::2], is_bound[1::2] = before != _QUOTE, after != _QUOTE
        return quotes[is_bound], quotes[~is_bound][::2]
    bounds = _loose_bounds(block, re.escape(edges))
    inner = np.setdiff1d(quotes, bounds, assume_unique=True)
    return bounds, inner[np.searchsorted(bounds, inner) % 2 == 1][::2]


def _loose_bounds(block: bytes, edges: bytes) -> Positions:
    """The slow way, for spaces beside quotes and for quotes that are plain characters, as in 5'10"."""
    field = re.compile(rb'(?<![^%b]) *+(")(?:[^"]++|"")*+(" *(?=[%b]))?' % (edges, edges))
    bounds: list[int] = []
    for match in field.finditer(block):
        if match[2]:
            bounds += match.start(1), match.start(2)
        elif b"\n" in match[0]:
            bounds.append(match.start(1))
            break
    return np.array(bounds, np.intp)
