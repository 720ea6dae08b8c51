"""Turns each coded input into a curve from the caller's whole number to a value of the network."""

import math
from dataclasses import dataclass
from fractions import Fraction
from functools import lru_cache

import numpy as np

from nnrun.arrays import Array
from nnrun.data.inputs import InputEncoder
from nnrun.export.c.int16.curves import X_LIMIT, Curve, SampledFunction
from nnrun.export.c.int16.steps import VALUE_LIMIT, value_step
from nnrun.export.c.units import INT32_MAX, MISSING, Unit, Units
from nnrun.export.numpy_formulas import CODING_KINDS, known_values, missing_value
from nnrun.export.sample_rows import followed_range
from nnrun.formulas.codings import CodedInput

TURN = 2**64  # a wave's phase wraps around here, as a uint64_t does
PHASE_SHIFT = 34  # which leaves a phase within a curve's X_LIMIT
REACH_SAMPLES = 65  # across its range, to find how large a coded input gets


@dataclass(frozen=True)
class Wave:
    """`x * frequency + phase`, in TURNs. All waves then share the curve of one turn."""

    frequency: int
    phase: int

    def phases(self, x: Array) -> Array:
        turns = x.astype(np.uint64) * np.uint64(self.frequency) + np.uint64(self.phase)
        return (turns >> np.uint64(PHASE_SHIFT)).astype(np.int64)


@dataclass(frozen=True, eq=False)
class WholeInput:
    """Its value follows `function` where its column is from `low` to `high`, and else is `fill`."""

    column: int
    low: int
    high: int
    fill: int
    function: SampledFunction
    step: float  # what 1 in its value stands for
    wave: Wave | None = None

    def values(self, passed: Array, curve: Curve) -> Array:
        """As `encode` in C. `passed` is rows x columns of whole numbers, and `curve` is that of `function`."""
        x = passed[:, self.column]
        known = curve.follow(self.wave.phases(x) if self.wave else x)
        return np.where((x >= self.low) & (x <= self.high), known, self.fill)


def whole_rows(inputs: InputEncoder, units: Units, raw: Array) -> Array:
    """Raw rows as the codings in C see them: scaled and rounded, as the program of NNRUN_MAIN does it."""
    passed = np.column_stack([units.passed(inputs, column, values) for column, values in enumerate(raw.T)])
    whole = np.trunc(passed + np.copysign(0.5, passed)).clip(-INT32_MAX, INT32_MAX)
    is_category = np.array([unit.is_category for unit in units.inputs])
    whole[is_category & (whole != passed)] = INT32_MAX
    logs = list(inputs.logs)
    whole[:, logs] = np.maximum(whole[:, logs], 1)
    return np.where(np.isnan(raw), MISSING, whole).astype(np.int64)


def whole_input(inputs: InputEncoder, units: Units, coded: CodedInput, usual_values: Array) -> WholeInput:
    """`usual_values` are those of the coded input on the sample's rows."""
    column = coded.column
    known_ends = units.passed(inputs, column, np.array([coded.low, coded.high])).clip(-INT32_MAX, INT32_MAX)
    low, high = math.ceil(known_ends[0]), math.floor(known_ends[1])
    if column in inputs.lookups:  # a look-up's source must stay the exact number
        return WholeInput(column, low, high, int(coded.fill), SampledFunction(lambda x: x, low, high, size=1), step=1.0)

    unit = units.inputs[column]
    wave = None
    if CODING_KINDS[coded.kind] == "sine":
        wave = _wave(coded, unit)
        # From here on, x is the phase.
        coded = coded._replace(a=2 * math.pi / (TURN >> PHASE_SHIFT), b=0.0)
        unit, first, last = Unit(), 0, X_LIMIT
    elif unit.is_category:
        unit, first, last = Unit(), 0, 0  # the code is a constant
    else:
        first, last = np.rint(unit.passed(np.array(followed_range(inputs, column)))).clip(-X_LIMIT, X_LIMIT).tolist()
        if column in inputs.logs:
            low, first, last = max(low, 1), max(first, 1), max(last, 1)

    largest = np.abs(known_values(coded, unit.in_file(np.linspace(first, last, REACH_SAMPLES)))).max()
    reach = float(max(largest, abs(missing_value(coded)))) or 1.0
    step = value_step(reach, usual_values)
    formula = coded._replace(column=0, low=0.0, high=0.0)  # inputs that differ only in these share their function
    function = _sampled(formula, unit, int(first), int(last), step, size=min(reach, 1))  # 1, as if standardised
    return WholeInput(column, low, high, round(missing_value(coded) / step), function, step, wave)


@lru_cache
def _sampled(coded: CodedInput, unit: Unit, first: int, last: int, step: float, size: float) -> SampledFunction:
    def function(x: Array) -> Array:
        return (known_values(coded, unit.in_file(x)) / step).clip(-VALUE_LIMIT, VALUE_LIMIT)

    return SampledFunction(function, first, last, size / step)


def _wave(coded: CodedInput, unit: Unit) -> Wave:
    """For `sin(a * value + b)`."""
    turns_per_value = Fraction(coded.a / (2 * math.pi))
    frequency = turns_per_value / Fraction(unit.scale)
    phase = turns_per_value * Fraction(unit.origin) + Fraction(coded.b / (2 * math.pi))
    return Wave(round(frequency * TURN) % TURN, round(phase * TURN) % TURN)
