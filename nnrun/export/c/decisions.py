"""The tables by which a C export turns scores into predictions, as `Target.decide` does."""

import math
from fractions import Fraction

import numpy as np

from nnrun.data.targets import Target
from nnrun.export.c.tables import POINTER, Column, StructTable, Table, TextTable
from nnrun.export.c.units import Unit, Units
from nnrun.export.conventions import class_values

WHOLE_FACTOR = 2**30  # in integers, what the rarest class's score is multiplied by


def decision_tables(targets: list[Target], units: Units, scalar: str) -> dict[str, Table]:
    """By C name. There are none if all targets are numbers."""
    if not any(target.classes for target in targets):
        return {}
    class_names = [name for target in targets for name in target.class_names]
    names = [TextTable(f"class_{number}", name) for number, name in enumerate(class_names, 1)]
    values = [value for target, unit in zip(targets, units.targets, strict=True) for value in _values(target, unit)]
    label_fields = {"name": Column(POINTER, [name.name for name in names]), "value": Column.typed(scalar, values)}
    if any(target.is_balanced for target in targets):
        label_fields |= _balancing_field(targets, scalar)

    spans = [target.deciding_span for target in targets]
    class_counts = [len(target.classes) for target in targets]
    target_fields = {
        "cutoff": Column(scalar, [_cutoff(target, units.class_score, scalar) for target in targets]),
        "first": Column.of_whole([span.start for span in spans]),
        "width": Column.of_whole([span.stop - span.start for span in spans]),
        "first_label": Column.of_whole(np.cumsum(class_counts) - class_counts),
        "has_labels": Column.of_whole([count > 0 for count in class_counts]),
    }
    notes = dict(enumerate(target.name for target in targets))
    return {name.name: name for name in names} | {
        "labels": StructTable("label", "labels", label_fields),
        "targets": StructTable("target", "targets", target_fields, notes),
    }


def _values(target: Target, unit: Unit) -> list[float]:
    values: list[float] = unit.passed(np.array(class_values(target))).tolist()
    return values


def _balancing_field(targets: list[Target], scalar: str) -> dict[str, Column]:
    if scalar != "int32_t":
        return {"divisor": Column(scalar, [divisor for target in targets for divisor in target.divisors])}
    factors = [WHOLE_FACTOR * min(target.divisors) / divisor for target in targets for divisor in target.divisors]
    return {"factor": Column.typed(scalar, factors)}


def _cutoff(target: Target, score_unit: Unit, scalar: str) -> float:
    """Rounded down to the type, so that a score is above it just when it is above the model's cutoff."""
    if len(target.classes) != 2:
        return 0
    if scalar == "int32_t":
        return math.floor(Fraction(target.cutoff) * Fraction(score_unit.scale))
    cutoff = min(target.cutoff, -float(np.finfo(np.float32).tiny)) if target.cutoff < 0 else target.cutoff
    if scalar == "float" and float(np.float32(cutoff)) > cutoff:
        return float(np.nextafter(np.float32(cutoff), np.float32(-np.inf)))
    return cutoff
