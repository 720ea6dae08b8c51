"""The result of reading any source, a `Table`, and the `ReadHints` that guide the reading."""

import unicodedata
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Any, Literal

import numpy as np
from numpy.typing import NDArray

from nnrun.config.references import Choices

if TYPE_CHECKING:
    from nnrun.data.formats.raw_table import TextColumns

Kind = Literal["number", "date", "text", "nominal"]
SourceFormat = Literal["text", "sheet", "arff", "idx", "array"]
BOOLEAN_WORDS = ("False", "True")  # for 0 and 1, as a data frame writes them to CSV


def normal_text(text: str) -> str:
    """One spelling for texts that look the same: accents are composed, and spaces are plain and only inside."""
    if not text.isascii():
        text = unicodedata.normalize("NFC", text).replace("\ufeff", "").replace("\xa0", " ")
    return text.strip()


def name_key(name: str) -> str:
    """The form in which column names are compared: letter case and outer spaces do not count."""
    return normal_text(name).casefold()


@dataclass(frozen=True)
class Conventions:
    """How a table's cells were written, so that other files can be read as it was. Columns go by `name_key`."""

    basic: bool = False  # it was read under `ReadHints.basic`
    decimal_point: bool = False  # it had fractions, and no decimal comma
    units: dict[str, str] = field(default_factory=dict)  # the unit, currency or percent sign that was taken off
    markers: dict[str, list[str]] = field(default_factory=dict)  # the texts such as NA that were categories

    def merged(self, other: "Conventions") -> "Conventions":
        """With those of a second table, such as one of targets."""
        return replace(self, units=other.units | self.units, markers=other.markers | self.markers)


@dataclass(frozen=True)
class ReadHints:
    """What the config or the model already knows of a file. Names are compared by `name_key`."""

    # Columns that the header should hold. They tell which row is the header and which separator is right.
    names: tuple[str, ...] = ()
    # The names to give a file with no header, by its width. Other widths get c1, c2, ...
    headerless: tuple[tuple[str, ...], ...] = ()
    # Columns to keep as typed, even where they look like numbers or dates.
    text: frozenset[str] = frozenset()
    # Columns that must hold numbers: any other word in one is an error that names the cell.
    numbers: frozenset[str] = frozenset()
    # Columns that must hold dates, each with the format seen in training, which settles 01/02/2024.
    dates: Mapping[str, str] = field(default_factory=dict)
    # The training file had decimal commas, so 1.234 may well be 1234.
    decimal_comma: bool = False
    trained: Conventions | None = None  # of the training file, where this is another
    # Columns, by `name_key`, whose training values had no unit and lay within -1 to 1. There 12% is 0.12.
    fractions: frozenset[str] = frozenset()
    # Take no units off, leave no rows out, and read true, false and the digits under `categorical` as format 1 did.
    basic: bool = False
    keeps_rows: bool = False  # the caller counts on a row for each of its own, so none may be left out
    keeps_typed: bool = False  # fill `Table.typed`

    def categorical_columns(self, names: Sequence[str]) -> set[int]:
        """The columns that `categorical` picks. A reference that fits none is reported when the roles are given."""
        if self.basic or not self.categorical:
            return set()
        choices = Choices.of_columns(names, owner="")
        known = [name for name in self.categorical if isinstance(name, str) and choices.named(name)]
        others = [name for name in self.categorical if name not in known]
        picks = [choices.pick(references, complain=lambda *_: None) for references in (known, others)]
        return set(np.concatenate(picks).tolist())

    def wanted_kinds(self, names: Sequence[str]) -> dict[int, Kind]:
        """The kind that `text`, `numbers` or `dates` asks for, by index into `names`."""
        by_key: dict[str, Kind] = dict.fromkeys(map(name_key, self.text), "text")
        by_key.update(dict.fromkeys(map(name_key, self.numbers), "number"))
        by_key.update(dict.fromkeys(map(name_key, self.dates), "date"))
        if not by_key:
            return {}
        return {column: by_key[key] for column, key in enumerate(map(name_key, names)) if key in by_key}

    # The config's `categorical`: names, positions from 1 and ranges. Their cells are categories, as typed.
    categorical: tuple[int | str, ...] = ()
    # Categories and classes that the file may hold. With `names`, they tell its encoding.
    words: frozenset[str] = frozenset()
    sheet: str | None = None  # of a workbook
    transpose: bool | None = None  # whether the samples are columns; None if the config does not say


@dataclass(frozen=True)
class Table:
    """One matrix of cells, with the names and kinds of its columns."""

    source: str  # the file's name, for messages
    names: list[str]
    kinds: list[Kind]  # `nominal` is text whose levels the file declares, in order
    # Rows x columns, NaN where missing. A date is seconds since 1970; text is an index into `levels`.
    # IDX, NPY and arrays keep their own element type; all else is float64.
    cells: NDArray[Any]
    levels: dict[int, list[str]] = field(default_factory=dict)  # by column index
    date_formats: dict[int, str] = field(default_factory=dict)  # by column index
    # Text columns that are nearly all numbers or dates, each with the message that names the cell at fault.
    # It is raised only if the column is used.
    faults: dict[int, str] = field(default_factory=dict)
    lines: NDArray[np.int64] | None = None  # each row's 1-based line in a text file
    has_header: bool = True
    decimal_comma: bool = False
    format: SourceFormat = "text"
    shape: tuple[int, ...] | None = None  # height, width and maybe channels, where the rows are images
    row_weights: NDArray[np.float64] | None = None  # from an ARFF file
    notes: list[str] = field(default_factory=list)  # what the reading left out or took off, for the user to see
    conventions: Conventions = field(default_factory=Conventions)
    booleans: dict[int, dict[float, str]] = field(default_factory=dict)  # the words for 0 and 1, by column index
    typed: "TextColumns | None" = None  # the source's text, if `ReadHints.keeps_typed`

    @property
    def rows(self) -> int:
        return len(self.cells)

    def take(self, rows: NDArray[Any] | slice) -> "Table":
        return replace(
            self,
            cells=self.cells[rows],
            typed=None,
            lines=None if self.lines is None else self.lines[rows],
            row_weights=None if self.row_weights is None else self.row_weights[rows],
        )

    def place(self, row: int, column: int) -> str:
        """Where a cell is, as a message says it."""
        number = row + 1 if self.lines is None else self.lines[row]
        unit = "row" if self.lines is None or self.format == "sheet" else "line"
        return f"{self.source}, {unit} {number}, column '{self.names[column]}'"
