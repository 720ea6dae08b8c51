"""All that a model knows of its data's columns."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from nnrun.arrays import Array
from nnrun.data import cells
from nnrun.data.inputs import InputEncoder
from nnrun.data.series.lags import Lags
from nnrun.data.table import Conventions, ReadHints, Table, name_key
from nnrun.data.targets import Target


@dataclass(frozen=True, eq=False)
class Encoder:
    inputs: InputEncoder
    targets: list[Target]
    file_columns: list[str]  # all of the training file's, which name the columns of a file with no header
    # The input columns as `links` counts them: those of `inputs`, and those left out as ids or free text.
    link_columns: list[str]
    decimal_comma: bool = False  # in the training file
    finds_wild: bool = False  # whether labelled rows with a wild value are left out
    conventions: Conventions = field(default_factory=Conventions)  # of the training file
    lags: Lags | None = None  # how the inputs such as `y[-1]` are made from a file's columns
    is_autoencoder: bool = False  # whether the targets are the input columns themselves

    @cached_property
    def _used_inputs(self) -> list[str]:
        return [name for name, is_used in zip(self.inputs.names, self.inputs.is_used, strict=True) if is_used]

    @cached_property
    def used_lags(self) -> Lags | None:
        """Without the lags that have no effect, so that no row needs a past for them."""
        return self.lags.only(set(self._used_inputs)) if self.lags else None

    def future_inputs(self, steps: int) -> list[str]:
        """The file's columns whose values after the last known target are read by a forecast of so many steps."""
        if self.lags is None or not steps:
            return []
        lagged = self.lags.columns
        read = (name for name in self._used_inputs if name not in lagged or lagged[name].lag < steps)
        known = {*self.lags.key_columns, *self.target_columns}
        return [name for name in dict.fromkeys(map(self.lags.source_of, read)) if name not in known]

    @cached_property
    def output_scale(self) -> Array:
        return self._per_output([target.scale for target in self.targets])

    @cached_property
    def output_offset(self) -> Array:
        return self._per_output([target.offset for target in self.targets])

    @cached_property
    def output_is_class(self) -> list[bool]:
        return [bool(target.classes) for target in self.targets for _ in range(target.width)]

    @cached_property
    def _target_is_class(self) -> Array:
        return np.array([bool(target.classes) for target in self.targets])

    def _per_output(self, values: Sequence[float]) -> Array:
        return np.repeat(np.array(values, np.float64), [target.width for target in self.targets])

    @property
    def target_columns(self) -> list[str]:
        return [column for target in self.targets for column in target.columns]

    def output_names(self) -> list[str]:
        """A name per output neuron: the target's, or `target=class`."""
        return [
            f"{target.name}={label}" if target.classes else target.name
            for target in self.targets
            for label in target.class_names[-target.width :] or [""]
        ]

    @cached_property
    def layouts(self) -> dict[int, tuple[str, ...]]:
        """By width, the columns of rows that come with no header. Where widths tie, the training file's order wins."""
        if self.lags:
            needed = {*map(self.lags.source_of, self.inputs.names), *self.lags.key_columns}
            needed_columns = [name for name in self.file_columns if name in needed]
            return {len(names): tuple(names) for names in (needed_columns, self.file_columns)}
        return {len(names): tuple(names) for names in (self.inputs.names, self.link_columns, self.file_columns)}

    def hints(self, keep: Sequence[str] = ()) -> ReadHints:
        """How to read a file of new rows. `keep` are other columns that are wanted as typed."""
        inputs, names = self.inputs, self.inputs.names
        text = {names[at] for at in inputs.text_columns}
        dates = {names[at]: spelling for at, spelling in inputs.dates.items()}
        numbers = {name for name, is_used in zip(names, inputs.is_used, strict=True) if is_used} - text - dates.keys()
        for target in self.targets:
            if target.date_format is not None:
                dates[target.name] = target.date_format
            elif target.classes and isinstance(target.classes[0], str) and len(target.columns) == 1:
                text.add(target.name)
        file_names = [*map(self.lags.source_of, names), *self.lags.key_columns] if self.lags else names
        model_keys = set(map(name_key, (*file_names, *self.target_columns)))
        text |= {name for name in keep if name_key(name) not in model_keys}
        categories = [*inputs.categories.values(), *(target.classes or () for target in self.targets)]
        ranges = [*zip(names, inputs.low, inputs.high, strict=True)]
        ranges += [(target.name, target.low, target.high) for target in self.targets]
        fractions = {name_key(name) for name, low, high in ranges if low is not None and -1 <= low <= high <= 1}
        hints = ReadHints(
            names=(*names, *self.target_columns, *keep),
            headerless=tuple(self.layouts.values()),
            text=frozenset(text),
            words=frozenset(word for words in categories for word in words if isinstance(word, str)),
            numbers=frozenset(numbers),
            dates=dates,
            decimal_comma=self.decimal_comma,
            trained=self.conventions,
            fractions=frozenset(fractions),
            basic=self.conventions.basic,
        )
        return self.lags.file_hints(hints) if self.lags else hints

    def raw(self, table: Table) -> Array:
        """Rows x input columns. A table with no header must be as wide as the inputs or the training file."""
        if not (table.has_header or self.lags or len(table.names) in self.layouts):
            raise cells.missing_columns(table, self.inputs.names, self.inputs.names)
        return self.inputs.raw(table)

    def has_targets(self, table: Table) -> bool:
        """Whether a table of inputs holds the targets too. One from a file of its own may share an input's name."""
        may_hold = self.is_autoencoder or self._targets_are_distinct
        return may_hold and None not in cells.locate(table, self.target_columns)

    @cached_property
    def _targets_are_distinct(self) -> bool:
        return set(self.target_columns).isdisjoint(self.link_columns)

    def truth(self, table: Table) -> Array:
        """Rows x targets: numbers and class indexes, NaN where a row has none."""
        return np.array([target.truth(table) for target in self.targets]).T

    def of_unseen_class(self, truth: Array) -> Array:
        """Whether each row is of a class that the model does not know."""
        return np.asarray((truth[:, self._target_is_class] == cells.UNSEEN).any(axis=1))

    def neuron_targets(self, truth: Array) -> Array:
        """Rows x outputs: what the output neurons should give."""
        ideal = np.hstack([target.ideal(values) for target, values in zip(self.targets, truth.T, strict=True)])
        return self.as_neurons(ideal)

    def as_neurons(self, outputs: Array) -> Array:
        """The reverse of `from_neurons`, for rows x outputs."""
        if logs := [target.first for target in self.targets if target.is_log]:
            outputs = outputs.copy()
            outputs[:, logs] = np.log(outputs[:, logs])
        values: Array = (outputs - self.output_offset) / self.output_scale
        return values

    def from_neurons(self, values: Array) -> Array:
        """The output neurons' values, along the last axis, as numbers in the file's units and scores for classes."""
        outputs: Array = values * self.output_scale
        outputs += self.output_offset
        return self.finish(outputs)

    def finish(self, outputs: Array) -> Array:
        """The part of `from_neurons` that follows the scaling: logarithms and floors. It works in place."""
        for target in self._unfinished_targets:
            numbers = outputs[..., target.span]
            if target.is_log:
                with np.errstate(over="ignore"):
                    np.exp(numbers, out=numbers)
            if target.floor is not None:
                np.maximum(numbers, target.floor, out=numbers)
        return outputs

    @cached_property
    def _unfinished_targets(self) -> list[Target]:
        return [target for target in self.targets if target.is_log or target.floor is not None]

    def decide(self, outputs: Array) -> Array:
        """Rows x targets, from rows x outputs as numbers and scores."""
        if not any(self.output_is_class):
            return outputs
        return np.column_stack([target.decide(outputs) for target in self.targets]).astype(np.float64)

    def correct(self, outputs: Array, truth: Array, tolerance: float | None) -> Array | None:
        """Whether each row is correct; None if that is not defined."""
        if tolerance is None and not self._target_is_class.any():
            return None
        return self.are_correct(self.decide(outputs), truth, tolerance)

    def are_correct(self, decided: Array, truth: Array, tolerance: float | None) -> Array:
        """As `correct`, from the result of `decide`."""
        is_class = self._target_is_class
        errors = decided - truth
        correct: Array = np.all(errors[:, is_class] == 0, axis=1)
        if tolerance is not None and not is_class.all():
            correct &= (errors * errors) @ np.where(is_class, 0, 0.5) <= tolerance
        return correct
