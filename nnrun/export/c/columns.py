"""The columns as a C export's caller sees them. With lags they are the file's own, since the state makes the lags."""

from typing import NamedTuple

import numpy as np

from nnrun.arrays import Array
from nnrun.data.cells import Categories
from nnrun.data.encoder import Encoder
from nnrun.data.targets import Target
from nnrun.export.c.units import Unit, Units, category_unit
from nnrun.export.choices import Precision
from nnrun.export.conventions import columns_by_source, target_of


class CallerColumn(NamedTuple):
    name: str
    categories: Categories
    unit: Unit
    is_date: bool = False
    is_log: bool = False  # so that 0 or less is refused

    @property
    def is_numbered(self) -> bool:
        """Whether its categories go by their numbers, and not by their values."""
        return bool(self.unit.numbered) or any(isinstance(category, str) for category in self.categories)

    def category_numbers(self) -> Array:
        """What the caller passes for each category."""
        return np.arange(1.0, len(self.categories) + 1) if self.is_numbered else np.array(self.categories, np.float64)


def model_columns(encoder: Encoder, units: Units) -> list[CallerColumn]:
    """One for each of the model's inputs."""
    inputs = encoder.inputs
    return [
        CallerColumn(
            name,
            inputs.categories.get(column, []),
            units.inputs[column],
            is_date=column in inputs.dates,
            is_log=column in inputs.logs and bool(inputs.is_used[column]),
        )
        for column, name in enumerate(inputs.names)
    ]


def target_columns(encoder: Encoder, units: Units) -> list[CallerColumn]:
    return [_target_column(target, unit) for target, unit in zip(encoder.targets, units.targets, strict=True)]


def _target_column(target: Target, unit: Unit) -> CallerColumn:
    return CallerColumn(target.name, target.classes, unit, target.date_format is not None, target.is_log)


def source_columns(encoder: Encoder, units: Units, precision: Precision) -> dict[str, CallerColumn]:
    """By each file column that gives inputs, in the file's order. A target's one-hot columns share theirs."""
    of_model = model_columns(encoder, units)
    of_targets = target_columns(encoder, units)
    by_source = columns_by_source(encoder)
    columns = {}
    for source in sorted(by_source, key=encoder.file_columns.index):
        if (target := target_of(encoder, source)) is not None:
            columns[source] = of_targets[target]
        else:
            columns[source] = _merged(source, [of_model[column] for column in by_source[source]], precision)
    return columns


def _merged(name: str, lags: list[CallerColumn], precision: Precision) -> CallerColumn:
    """Each lag saw other rows in training, so it may know other categories."""
    column = lags[0]._replace(name=name, is_log=any(lag.is_log for lag in lags))
    if all(lag.categories == column.categories for lag in lags):
        return column
    categories: Categories = np.unique(np.concatenate([np.array(lag.categories, object) for lag in lags])).tolist()
    return column._replace(categories=categories, unit=category_unit(categories, precision))
