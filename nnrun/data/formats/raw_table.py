"""What every format gives: named columns of text or of numbers, with any types that the source declares."""

import math
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Any, Literal

import numpy as np
from numpy.typing import NDArray

from nnrun import limits
from nnrun.data.table import Kind, SourceFormat
from nnrun.errors import DataError

if TYPE_CHECKING:
    import polars as pl

Floats = NDArray[np.float64]
Flags = NDArray[np.bool_]
Indexes = NDArray[np.intp]

# These are categories where the source or the config says so: NA may be North America.
WORD_MARKERS = frozenset({"NA", "N/A", "n/a", "NAN", "null", "NULL"})
QUOTED_MARK = "\x01"  # starts the cell of one of them that a file puts in quotes, though it leaves other cells bare
MISSING = frozenset(
    {"", "?", "#N/A", "<NA>", "NaN", "nan", "-nan", "NaT", "\\N"}
    | WORD_MARKERS
    | {QUOTED_MARK + marker for marker in WORD_MARKERS}
)
# These may be real categories, so they are missing only in a column of numbers or dates.
MISSING_AMONG_NUMBERS = frozenset(
    {"None", "Null", "Nan", "na", "N/a", "n.a.", "N.A.", "k.A.", "missing", "-", "--", ".", "\u2013", "\u2014"}
)


@dataclass(frozen=True)
class DeclaredType:
    """What the source says that a column of `RawTable.numbers` stands for.

    A boolean is 0 or 1, a date is seconds since 1970, and text or a nominal is an index into `levels`.
    """

    kind: Kind | Literal["boolean"]
    levels: tuple[str, ...] = ()
    date_format: str = ""  # as for strftime


@dataclass(frozen=True)
class TextColumns:
    """Columns of text as it was typed, but for outer spaces.

    They share one series, so that the number of calls to Polars does not grow with the table's width.
    """

    columns: Indexes  # their places in the table
    cells: "pl.Series"  # row by row, with no nulls


@dataclass(frozen=True)
class RawTable:
    """A source's rows, or one batch of them. The fields that `Table` also has mean the same there."""

    source: str
    names: list[str]
    format: SourceFormat
    # Rows x all columns, NaN where missing. It becomes `Table.cells` with no copy: the places of the columns in
    # `texts` are left unset, for inference to fill.
    numbers: NDArray[Any]
    texts: TextColumns | None = None
    declared: dict[int, DeclaredType] = field(default_factory=dict)  # by column index
    has_header: bool = True
    lines: NDArray[np.int64] | None = None
    first_row: int = 0  # the rows in earlier batches, where there are no `lines`
    separator: str = ","  # between the cells of a delimited file; it is a clue to the decimal mark
    shape: tuple[int, ...] | None = None
    row_weights: Floats | None = None
    notes: list[str] = field(default_factory=list)
    typed: TextColumns | None = None  # the text of columns that the format has already read as numbers
    string_columns: frozenset[int] = frozenset()  # of a sheet: those whose cells are all stored as text

    def part(self, start: int, stop: int) -> "RawTable":
        """The rows from `start` up to `stop`."""
        texts = self.texts
        if texts is not None:
            width = len(texts.columns)
            texts = replace(texts, cells=texts.cells[start * width : stop * width])
        return replace(
            self,
            numbers=self.numbers[start:stop],
            texts=texts,
            lines=None if self.lines is None else self.lines[start:stop],
            first_row=self.first_row + start,
            row_weights=None if self.row_weights is None else self.row_weights[start:stop],
        )


def check_size(source: str, rows: int, width: int, item_bytes: int = 8) -> None:
    """Refuse a table that is over a limit. Call it before taking the memory."""
    if width > limits.COLUMNS:
        raise DataError(f"{source}: has {width:,} columns, over the limit of {limits.COLUMNS:,}. Use fewer.")
    if rows * width * item_bytes > limits.TABLE_BYTES:
        raise DataError(
            f"{source}: {rows:,} rows of {width:,} columns take over the limit of "
            f"{limits.TABLE_BYTES:,} bytes. Use fewer rows or columns."
        )


def row_width(shape: tuple[int, ...], source: str) -> int:
    """How many columns an array of this shape gives."""
    width = math.prod(shape[1:])
    if not 1 <= len(shape) <= 4 or width == 0:
        raise DataError(
            f"{source}: an array of shape {shape} is not a table. "
            "Give a vector, rows x columns, or rows x height x width (x channels)."
        )
    return width
