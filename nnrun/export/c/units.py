"""How a C export's caller writes each input, and reads each prediction, where the type cannot hold the file's units."""

import math
from dataclasses import dataclass
from typing import assert_never

import numpy as np

from nnrun.arrays import Array
from nnrun.data.cells import Categories
from nnrun.data.date_cycles import DAY
from nnrun.data.encoder import Encoder
from nnrun.data.inputs import InputEncoder
from nnrun.data.targets import Target
from nnrun.export.choices import Precision
from nnrun.export.conventions import columns_by_source, target_of

FAR_WIDTHS = 1000  # a range this many times its width from 0 would lose digits, so it gets an origin
FLOAT_WHOLE_LIMIT = 2**24  # past this, a float cannot tell whole numbers apart

INT32_MAX = 2**31 - 1
MISSING = -(2**31)
INPUT_LIMIT = 2**30 - 1  # of an input that is followed, so that the difference of two fits in 32 bits
OUTPUT_LIMIT = 2**29 - 1
RANGE_STEPS = 2**20  # the fewest whole numbers across a training range, of which a skewed column uses a sliver
DETAIL_STEPS = 2**13  # the fewest across a bin, or from 0 to the least value of a logarithm's column
LEAST_MARGIN_WIDTHS = 1  # an input is followed at least this many times its training range past each end
OUTPUT_WIDTHS = 16  # a prediction may be this many times its training range before it saturates
SCORE_SCALE = 1e6  # a class's score of 1


@dataclass(frozen=True)
class Unit:
    """The C function's number is `(value - origin) * scale`, or else the value's place in `numbered`, from 1."""

    origin: float = 0.0
    scale: float = 1.0
    is_category: bool = False
    numbered: tuple[float, ...] = ()  # numeric categories that the type cannot hold

    def passed(self, values: Array) -> Array:
        """Values in the file's units as the function's numbers, before rounding. NaN is kept."""
        if not self.numbered:
            return (values - self.origin) * self.scale
        numbers = {value: number for number, value in enumerate(self.numbered, 1)}
        return np.where(np.isnan(values), np.nan, [numbers.get(value, 0) for value in values.tolist()])

    def in_file(self, numbers: Array) -> Array:
        """The reverse of `passed`, for all but `numbered` categories."""
        return numbers / self.scale + self.origin

    def formula(self, value: str) -> str:
        """Such as `(weight - 1000) * 100`, for `value` "weight"."""
        if self.origin:
            value = f"{value} {'-' if self.origin > 0 else '+'} {abs(self.origin):.15g}"
        if self.scale == 1:
            return value
        if self.origin:
            value = f"({value})"
        return f"{value} * {self.scale:.15g}" if self.scale > 1 else f"{value} / {1 / self.scale:.15g}"


@dataclass(frozen=True)
class Units:
    inputs: list[Unit]  # by column
    targets: list[Unit]
    class_score: Unit = Unit()

    def of_scores(self, targets: list[Target]) -> list[Unit]:
        """By output neuron."""
        by_target = zip(targets, self.targets, strict=True)
        return [self.class_score if target.classes else unit for target, unit in by_target for _ in range(target.width)]

    def passed(self, inputs: InputEncoder, column: int, raw: Array) -> Array:
        """A column's raw values as the codings in C see them. A look-up's are numbers already."""
        return raw if column in inputs.numbered_columns else self.inputs[column].passed(raw)


def column_units(encoder: Encoder, precision: Precision) -> Units:
    """Each origin is a round number, and each scale a power of ten.

    The lags of a column of numbers share one unit, and a target's lags have the target's, so a state converts nothing.
    """
    inputs = encoder.inputs
    targets = [_target_unit(target, precision) for target in encoder.targets]
    units = {column: category_unit(categories, precision) for column, categories in inputs.categories.items()}
    for source, columns in columns_by_source(encoder).items():
        if numbers := [column for column in columns if column not in units]:
            target = target_of(encoder, source)
            if target is None or encoder.targets[target].classes:
                units |= dict.fromkeys(numbers, _number_unit(inputs, numbers, precision))
            else:
                units |= dict.fromkeys(numbers, targets[target])
    return Units(
        inputs=[units[column] for column in range(len(inputs.names))],
        targets=targets,
        class_score=Unit(scale=SCORE_SCALE if precision is Precision.INT16 else 1.0),
    )


def _number_unit(inputs: InputEncoder, columns: list[int], precision: Precision) -> Unit:
    """For columns that come from one of the file's."""
    if precision is Precision.DOUBLE:
        return Unit()
    is_log, is_date = columns[0] in inputs.logs, columns[0] in inputs.dates
    low, high = float(inputs.low[columns].min()), float(inputs.high[columns].max())
    origin = 0.0 if is_log else _origin(low, high, is_date)
    if precision is Precision.SINGLE:
        return Unit(origin)

    steps = [(high - low or abs(high - origin) or 1.0) / RANGE_STEPS]
    steps += [float(np.diff(inputs.bins[column].edges).min()) / DETAIL_STEPS for column in inputs.bins.keys() & columns]
    if is_date:
        steps.append(1.0)  # a second
    if is_log:
        steps.append(low / DETAIL_STEPS)
    # Where 32 bits cannot hold both, the margins give way to the detail.
    reach = max(abs(low - origin), abs(high - origin)) + LEAST_MARGIN_WIDTHS * (high - low)
    return Unit(origin, _decimal_scale(min(steps), reach, INPUT_LIMIT))


def _target_unit(target: Target, precision: Precision) -> Unit:
    if target.classes:
        return category_unit(target.classes, precision)
    if precision is Precision.DOUBLE:
        return Unit()
    low, high = target_range(target)
    origin = 0.0 if target.is_log else _origin(low, high, is_date=target.date_format is not None)
    if precision is Precision.SINGLE:
        return Unit(origin)
    width = high - low or abs(high - origin) or 1.0
    step = min(width / RANGE_STEPS, low / DETAIL_STEPS if target.is_log else math.inf)
    reach = max(abs(low - origin), abs(high - origin)) + OUTPUT_WIDTHS * width
    return Unit(origin, _decimal_scale(step, reach, OUTPUT_LIMIT))


def target_range(target: Target) -> tuple[float, float]:
    """That of the training rows. Format 1 did not store it, so there it is three spreads to each side."""
    if target.low is None or target.high is None:
        return target.offset - 3 * target.scale, target.offset + 3 * target.scale
    return target.low, target.high


def category_unit(categories: Categories, precision: Precision) -> Unit:
    values = [float(value) for value in categories if not isinstance(value, str)]
    is_held = all(_holds(value, precision) for value in values)
    return Unit(is_category=True, numbered=() if is_held else tuple(values))


def _holds(value: float, precision: Precision) -> bool:
    """Whether the type tells this category from its neighbours, and prints it as it was typed."""
    match precision:
        case Precision.DOUBLE:
            return True
        case Precision.SINGLE:
            return abs(value) < FLOAT_WHOLE_LIMIT and float(f"{np.float32(value):.7g}") == value
        case Precision.INT16:
            return abs(value) <= INPUT_LIMIT and value.is_integer()
        case _:
            assert_never(precision)


def _origin(low: float, high: float, is_date: bool) -> float:
    """A round number near the range; 0 where that is near enough. A date's is a midnight."""
    centre = low / 2 + high / 2
    if is_date:
        return float(round(centre / DAY) * DAY)
    if not 0 < FAR_WIDTHS * (high - low) < abs(centre):
        return 0.0
    return round(centre, -math.ceil(math.log10(high - low)))


def _decimal_scale(step: float, reach: float, limit: int) -> float:
    """The least power of ten that tells values `step` apart, unless it would take `reach` past `limit`."""
    wanted = math.ceil(-math.log10(step))
    allowed = math.floor(math.log10(limit / max(reach, step)))
    return 10.0 ** min(wanted, allowed)
