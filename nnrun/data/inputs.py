"""How a model's input columns become its network's inputs. `input_fitting` fits this to the training rows."""

import sys
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from itertools import pairwise

import numpy as np

from nnrun.arrays import Array
from nnrun.data import cells
from nnrun.data.bins import RAMP_SCALE, Bins
from nnrun.data.cells import Categories
from nnrun.data.date_cycles import waves
from nnrun.data.logarithms import positive_numbers
from nnrun.data.table import Table
from nnrun.data.wild_values import NO_FENCES, Fences
from nnrun.formulas.codings import CODING_CODES, CodedInput, Coding

NamedInput = tuple[str, CodedInput]  # the text is what follows the column's name in the input's


@dataclass(frozen=True, eq=False)
class InputEncoder:
    """Each array has an entry per column. The dicts and sets are by a column's index.

    A *raw* row has a number for each column: a text or looked-up category's is its place in `categories`, from 1, and
    0 if it is unseen. A date's is seconds since 1970. A missing cell is NaN.
    """

    names: list[str]
    # A number's input is `(value - offset) * scale`, where `value` is its logarithm if it is among `logs`, and `fill`
    # if it is missing. The scale is 0 where the training rows were all alike.
    fill: Array
    offset: Array
    scale: Array
    low: Array  # the range of the training rows, in the file's units
    high: Array
    categories: dict[int, Categories]
    dates: dict[int, str]  # the format seen in training
    logs: frozenset[int] = frozenset()
    fences: dict[int, Fences] = field(default_factory=dict)  # a value outside them is wild
    complete: frozenset[int] = frozenset()  # the columns in which no training row had a gap
    flagged: frozenset[int] = frozenset()  # those whose gaps the network is told of
    cycles: dict[int, list[str]] = field(default_factory=dict)  # of dates, by their names in `date_cycles`
    lookups: frozenset[int] = frozenset()  # categories that the network looks up by their number
    bins: dict[int, Bins] = field(default_factory=dict)
    monotonic: dict[int, int] = field(default_factory=dict)  # 1 if the outputs never fall with it; -1 for never rise

    @cached_property
    def gap_fences(self) -> dict[int, Fences]:
        """Those outside which a value counts as missing. In a monotonic column none may: its trend would break."""
        return {column: fences for column, fences in self.fences.items() if column not in self.monotonic}

    @cached_property
    def text_columns(self) -> list[int]:
        return [column for column, categories in self.categories.items() if isinstance(categories[0], str)]

    @cached_property
    def numeric_lookups(self) -> dict[int, Array]:
        """By column, the ascending values of each looked-up category of numbers."""
        columns = sorted(self.lookups.difference(self.text_columns))
        return {column: np.array(self.categories[column], np.float64) for column in columns}

    @cached_property
    def numbered_columns(self) -> frozenset[int]:
        """Those for which a raw row holds a category's place, and not its value."""
        return self.lookups.union(self.text_columns)

    @cached_property
    def is_used(self) -> Array:
        """By column, whether it has any effect."""
        is_used: Array = self.scale != 0
        is_used[[*self.flagged, *self.cycles]] = True
        return is_used

    def lookup_rows(self, column: int) -> int:
        """How many vectors a looked-up column has: one for each category, then one for a gap if it is flagged."""
        return len(self.categories[column]) + (column in self.flagged)

    @cached_property
    def _named_inputs(self) -> list[NamedInput]:
        return [
            named
            for column in range(len(self.names))
            for named in (self._category_inputs if column in self.categories else self._number_inputs)(column)
        ]

    def _category_inputs(self, column: int) -> Iterator[NamedInput]:
        categories, scale = self.categories[column], self.scale[column]
        if column in self.lookups:
            gap_row = self.lookup_rows(column) if column in self.flagged else 0
            yield "", CodedInput(column, low=0, high=len(categories), fill=gap_row)
            return
        values: Sequence[str | float] = categories
        for number, category in enumerate(values, 1):
            code = number if isinstance(category, str) else category
            one_hot = CodedInput(column, CODING_CODES["constant"], a=1, low=code, high=code, scale=scale)
            yield f"={cells.category_text(category)}", one_hot

    def _number_inputs(self, column: int) -> Iterator[NamedInput]:
        low, high = self.gap_fences.get(column, NO_FENCES)
        kind = "identity"
        if column in self.logs:
            kind, low = "log", max(low, sys.float_info.min)
        known = CodedInput(column, low=low, high=high)
        scaling = {"fill": self.fill[column], "offset": self.offset[column], "scale": self.scale[column]}
        yield "", known._replace(kind=CODING_CODES[kind], **scaling)
        if bins := self.bins.get(column):
            for (lower, upper), mean in zip(pairwise(bins.edges), bins.means, strict=True):
                ramp = known._replace(kind=CODING_CODES["ramp"], a=1 / (upper - lower), b=lower)
                yield f" ({lower:.4g} to {upper:.4g})", ramp._replace(fill=mean, offset=mean, scale=RAMP_SCALE)
        for cycle in self.cycles.get(column, ()):
            for wave in waves(cycle):
                yield f" ({wave.name})", known._replace(kind=CODING_CODES["sine"], a=wave.frequency, b=wave.phase)
        if column in self.flagged:
            yield " (missing)", known._replace(kind=CODING_CODES["constant"], a=0, fill=1)

    @cached_property
    def coding(self) -> Coding:
        return Coding.of(len(self.names), [coded for _, coded in self._named_inputs])

    @cached_property
    def widths(self) -> Array:
        """How many inputs each column makes."""
        return np.bincount(self.coding.column, minlength=len(self.names))

    def input_names(self) -> list[str]:
        """A name per input, such as `age`, `age (missing)` or `colour=red`."""
        return [self.names[coded.column] + suffix for suffix, coded in self._named_inputs]

    def raw(self, table: Table) -> Array:
        """Rows x columns. It is a view of the table's cells if nothing has to be changed."""
        found = cells.locate(table, self.names)
        if absent := [
            name for name, index, used in zip(self.names, found, self.is_used, strict=True) if index is None and used
        ]:
            raise cells.missing_columns(table, absent, self.names)
        not_plain = {*table.levels, *table.faults, None}
        to_read = {column for column, index in enumerate(found) if index in not_plain}.union(
            self.numbered_columns, self.logs
        )
        if found == list(range(len(found))) and not to_read:
            return table.cells[:, : len(found)]
        raw = np.take(table.cells, [index or 0 for index in found], axis=1).astype(np.float64, copy=False)
        for column in sorted(to_read):
            raw[:, column] = self._raw_column(table, column, found[column])
        return raw

    def _raw_column(self, table: Table, column: int, index: int | None) -> Array | float:
        if index is None or not self.is_used[column]:
            return np.nan
        if column in self.text_columns:
            return cells.category_indexes(table, index, self.categories[column]) + 1
        if column in self.numeric_lookups:
            return _category_numbers(cells.numbers(table, index), self.numeric_lookups[column])
        return positive_numbers(table, index) if column in self.logs else cells.numbers(table, index)


def _category_numbers(values: Array, categories: Array) -> Array:
    """Each value's place in the ascending `categories`, from 1, or 0 if it is not there. NaN and infinity are kept."""
    indexes = np.searchsorted(categories, values)
    is_seen = categories.take(indexes, mode="clip") == values
    numbers = np.where(is_seen, indexes + 1, 0)
    return np.where(np.isfinite(values), numbers, values)
