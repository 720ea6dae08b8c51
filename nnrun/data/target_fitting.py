"""Fits a `Target` to the training rows, and to the range of its output neurons."""

import math
from collections.abc import Sequence
from dataclasses import replace
from itertools import takewhile

import numpy as np

from nnrun.arrays import Array
from nnrun.data import cells
from nnrun.data.cells import Categories
from nnrun.data.logarithms import positive_numbers
from nnrun.data.scaling import EncodingOptions, centre_and_spread
from nnrun.data.table import Table
from nnrun.data.targets import Target
from nnrun.data.wild_values import NO_FENCES, find_fences
from nnrun.errors import DataError
from nnrun.formulas.transfers import TRANSFERS

MOST_CLASSES = 10_000
# A column of more values than this, nearly all of them different, is an id or a quantity.
FEW_CLASSES, MOST_CLASSES_PER_ROW = 64, 0.9
LEAST_SKEW = 0.5  # beyond its sampling error; at less, a straight line seldom crosses 0 within the data


def is_class_column(table: Table, column: int) -> bool:
    """Whether it holds classes whatever the config and the network say."""
    is_idx_labels = table.format == "idx" and table.cells.dtype.kind in "iu" and len(table.names) == 1
    if column in table.levels or is_idx_labels:
        return True
    values = table.cells[:, column]
    is_zero, is_one = values == 0, values == 1
    return bool(is_zero.any() and is_one.any() and (is_zero | is_one | np.isnan(values)).all())


def classes_of(table: Table, column: int) -> Categories:
    classes = cells.categories_in(table, column, declared=True)
    place = f"{table.source}, column '{table.names[column]}'"
    if len(classes) < 2:
        raise DataError(f"{place}: the training rows hold only one class. Add rows of another, or hold out fewer.")
    is_declared = table.kinds[column] == "nominal"
    are_all_different = len(classes) > max(MOST_CLASSES_PER_ROW * table.rows, FEW_CLASSES)
    if len(classes) > MOST_CLASSES or (are_all_different and not is_declared):
        raise DataError(f"{place}: {len(classes):,} different values are too many classes. Choose another target.")
    return classes


def fit_class_target(
    table: Table, columns: Sequence[int], classes: Categories, first: int, transfers: list[str]
) -> Target:
    """`transfers` are those of its neurons, the first of which is output number `first`."""
    names = [table.names[column] for column in columns]
    shared_letters = takewhile(lambda letters: len(set(letters)) == 1, zip(*names, strict=False))
    shared_start = "".join(letters[0] for letters in shared_letters).rstrip("_-.=: ")
    # The two ends of the neurons' range stand for "no" and "yes".
    low = max(TRANSFERS[transfer].low for transfer in transfers)
    high = min(TRANSFERS[transfer].high for transfer in transfers)
    no, yes = (low, high) if math.isfinite(high) else (0, 1)
    target = Target(
        name=names[0] if len(names) == 1 else shared_start or "class",
        columns=names,
        first=first,
        width=len(transfers),
        classes=classes,
        offset=-no / (yes - no),
        scale=1 / (yes - no),
        baseline=0.0,
        gives_probabilities=set(transfers) <= {"softmax", "sigmoid"},
    )
    fractions = _class_fractions(target, table)
    return replace(target, baseline=float(np.argmax(fractions)), class_fractions=fractions)


def _class_fractions(target: Target, table: Table) -> tuple[float, ...]:
    truth = target.truth(table)
    counts = np.bincount(truth[truth >= 0].astype(int), minlength=len(target.classes))
    return tuple((counts / max(counts.sum(), 1)).tolist())


def fit_decision(target: Target, table: Table, is_balanced: bool) -> Target:
    """The target with this run's way of choosing a class, whatever a `start_from` model's was."""
    if not target.classes:
        return target
    fractions = target.class_fractions or _class_fractions(target, table)
    return replace(target, class_fractions=fractions, is_balanced=is_balanced, threshold=None)


def fit_number_target(
    table: Table, column: int, first: int, transfer: str, is_log: bool, options: EncodingOptions
) -> Target:
    """Raises ValueError, with advice, if `transfer` cannot reach its values."""
    name = table.names[column]
    values = positive_numbers(table, column) if is_log else cells.numbers(table, column)
    modelled = np.log(values) if is_log else values
    found = {} if options.keeps_wild else find_fences(modelled[:, None], is_target=True)
    fences = found.get(0, NO_FENCES)
    is_tame = ~fences.exclude(modelled)
    values, modelled = values[is_tame], modelled[is_tame]

    offset, scale = _number_scaling(name, modelled, transfer, options.scale)
    is_date = table.kinds[column] == "date"
    can_go_negative = TRANSFERS[transfer].low == -math.inf and not is_log
    needs_floor = can_go_negative and not (options.is_basic or options.scale == "none") and _is_skewed_up(values)
    return Target(
        name=name,
        columns=[name],
        first=first,
        width=1,
        classes=[],
        offset=float(offset),
        scale=float(scale),
        baseline=float(values.mean()),
        gives_probabilities=False,
        date_format=table.date_formats.get(column, "") if is_date else None,
        is_log=is_log,
        floor=float(values.min()) / 2 if needs_floor else None,
        fences=fences.exp() if is_log else fences,
        low=float(values.min()),
        high=float(values.max()),
    )


def _is_skewed_up(values: Array) -> bool:
    """Whether they are never negative, and have a long tail upwards, as prices and counts do."""
    if values.min() < 0 or values.min() == values.max():
        return False
    deviations = (values - values.mean()) / values.max()
    skew = np.mean(deviations**3) / np.mean(deviations**2) ** 1.5
    sampling_error = math.sqrt(6 / len(values))
    return bool(skew > LEAST_SKEW + sampling_error)


def _number_scaling(name: str, values: Array, transfer: str, scale: str) -> tuple[float, float]:
    """The offset and scale that bring the values within the reach of `transfer`."""
    least, most = values.min(), values.max()
    low, high = TRANSFERS[transfer].low, TRANSFERS[transfer].high
    is_never_shifted = low == 0 and math.isinf(high)  # so that 0 stays the least that it can predict
    if (scale == "none" or is_never_shifted) and not low <= least <= most <= high:
        remedy = "`transfer: linear`" if is_never_shifted else "`transfer: linear`, or remove `scale: none`"
        raise ValueError(
            f"'{name}' runs from {least:g} to {most:g}, but `{transfer}` reaches only {low:g} to {high:g}. "
            f"Use {remedy}."
        )
    if scale == "none":
        return 0, 1
    with np.errstate(over="ignore"):
        centre, spread = centre_and_spread(values, least, most, scale)
    if not np.isfinite(spread):
        raise ValueError(f"the values of '{name}' are too large to scale. Change its unit.")
    if is_never_shifted:
        size = np.sqrt(np.mean(values**2)) if scale == "standard" else most
        return 0, size or 1
    if math.isfinite(high):
        factor = (most - least) / (high - low) or 1
        return least - low * factor, factor
    return float(least if math.isfinite(low) else centre), float(spread) or 1
