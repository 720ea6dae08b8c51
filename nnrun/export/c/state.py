"""The tables by which `state.c.jinja` keeps a series' past, and makes the model's lagged inputs from it.

It follows `forecasting.prepare_rows`. The past is one ring, in which each lagged column has a stretch as long as its
longest lag.
"""

import math

import numpy as np

from nnrun.arrays import Array
from nnrun.data.cells import category_text
from nnrun.data.encoder import Encoder
from nnrun.data.series.feedback import fed_inputs, feedback_limits
from nnrun.data.series.lags import LaggedColumn, Lags
from nnrun.export.c.columns import CallerColumn, model_columns, source_columns
from nnrun.export.c.tables import Column, Processor, StructTable, Table
from nnrun.export.c.units import INT32_MAX, Units
from nnrun.export.choices import Precision
from nnrun.export.conventions import target_of

UNUSED = -1  # as the lag of an input that has no effect
FLOAT = np.finfo(np.float32)


class State:
    """`lags` are those that have an effect. `scalar` is the C type of the caller's numbers."""

    def __init__(self, encoder: Encoder, lags: Lags, units: Units, precision: Precision, scalar: str) -> None:
        self._encoder = encoder
        self._lags = lags
        self._units = units
        self._scalar = scalar
        by_source = source_columns(encoder, units, precision)
        self.columns = list({column.name: column for column in by_source.values()}.values())
        self._index_of = {source: self.columns.index(column) for source, column in by_source.items()}

        lengths = np.zeros(len(self.columns), np.int64)
        for source, source_lags in lags.by_column.items():
            index = self._index_of[source]
            lengths[index] = max(lengths[index], *source_lags)
        self._starts = np.cumsum(lengths) - lengths
        self.length = int(lengths.sum())
        self.longest = lags.longest
        used = {name for name, is_used in zip(encoder.inputs.names, encoder.inputs.is_used, strict=True) if is_used}
        self.present_names = [source for source in by_source if source in used]  # those read at lag 0
        self.count_type = Column.of_whole([self.length]).c_type
        self.tables: dict[str, Table] = {"stretches": self._stretch_table(), **self._reading_tables()}

    def size_on(self, processor: Processor) -> int:
        """Of the caller's struct: the ring and two counts."""
        scalar_bytes = processor.size_of(self._scalar)
        count_bytes = 2 * processor.size_of(self.count_type)
        if processor.is_padded:
            count_bytes = math.ceil(count_bytes / scalar_bytes) * scalar_bytes
        return self.length * scalar_bytes + count_bytes

    def _stretch_table(self) -> StructTable:
        sources = {self._index_of[source]: source for source in self._lags.by_column}
        targets = [target_of(self._encoder, source) for source in sources.values()]
        limits = np.array([self._limits(target) for target in targets])
        fields = {
            name: Column.typed(self._scalar, values)
            for name, values in zip(("low", "high", "least", "most"), limits.T, strict=True)
        }
        fields["column"] = Column.of_whole(list(sources))
        fields["start"] = Column.of_whole(self._starts[list(sources)])
        fields["target"] = Column.of_whole([0 if target is None else target + 1 for target in targets])
        notes = dict(enumerate(self.columns[index].name for index in sources))
        return StructTable("stretch", "stretches", fields, notes)

    def _limits(self, target_index: int | None) -> Array:
        """In the caller's units: the fences of a measured value, then the range of an answer that is fed back."""
        limits = np.array([-np.inf, np.inf, -np.inf, np.inf])
        is_log = False
        if target_index is not None and not (target := self._encoder.targets[target_index]).classes:
            least, most = feedback_limits(self._encoder)
            in_file = np.array([*target.fences, least[target_index], most[target_index]])
            limits, is_log = self._units.targets[target_index].passed(in_file), target.is_log
        smallest, largest = (1, INT32_MAX) if self._scalar == "int32_t" else (FLOAT.tiny, FLOAT.max)
        if is_log:  # rounding must not feed back a 0
            limits[2] = max(limits[2], smallest)
        return limits if self._scalar == "double" else limits.clip(-largest, largest)

    def _reading_tables(self) -> dict[str, Table]:
        """A row for each of the model's inputs, and the pairs of numbers that any of them is recoded by."""
        encoder = self._encoder
        assert encoder.lags is not None
        names = encoder.inputs.names
        lagged = [encoder.lags.columns.get(name, LaggedColumn(name, 0)) for name in names]
        indexes = [self._index_of[source] for source, _ in lagged]
        lags = np.where(encoder.inputs.is_used, [lag for _, lag in lagged], UNUSED)
        fields = {
            "column": Column.of_whole(indexes),
            "lag": Column.of_whole(lags),
            "place": Column.of_whole(np.where(lags > 0, self._starts[indexes] + lags - 1, 0)),
        }

        tables: dict[str, Table] = {}
        of_model = model_columns(encoder, self._units)
        class_cells = {fed.column: fed.class_cells for fed in fed_inputs(encoder)}
        pairs = [
            self._code_pairs(column, self.columns[index], class_cells.get(column))
            for column, index in enumerate(indexes)
        ]
        counts = np.array(list(map(len, pairs)))
        if counts.any():
            fields["first_code"] = Column.of_whole(np.cumsum(counts) - counts)
            fields["codes"] = Column.of_whole(counts)
            fields["is_numbered"] = Column.of_whole([column.is_numbered for column in of_model])
            given, wanted = (Column.typed(self._scalar, numbers) for numbers in np.vstack(pairs).T)
            tables["codes"] = StructTable("code", "codes", {"given": given, "wanted": wanted})
        return tables | {"readings": StructTable("reading", "readings", fields, dict(enumerate(names)))}

    def _code_pairs(self, column: int, source: CallerColumn, class_cells: Array | None) -> Array:
        """Categories x 2: the caller's number, and that of the model's input. It is empty where they are the same."""
        inputs = self._encoder.inputs
        none = np.empty((0, 2))
        if not (source.categories and inputs.is_used[column]):
            return none
        if column in inputs.text_columns:
            numbers = {label: number for number, label in enumerate(map(category_text, inputs.categories[column]), 1)}
            wanted = np.array([numbers.get(label, 0) for label in map(category_text, source.categories)])
        else:
            is_by_value = class_cells is None or column in inputs.lookups
            values = np.array(source.categories if is_by_value else class_cells, np.float64)
            wanted = self._units.inputs[column].passed(values)
        given = source.category_numbers()
        return none if np.array_equal(given, wanted) else np.column_stack([given, wanted])
