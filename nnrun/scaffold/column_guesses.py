"""Guesses what a column is from its name and values: the target, classes written as numbers, or an id."""

import re
from collections.abc import Sequence

import numpy as np

from nnrun.arrays import Array
from nnrun.data.cells import are_whole
from nnrun.data.input_fitting import why_left_out
from nnrun.data.table import Table, name_key
from nnrun.data.target_fitting import is_class_column

CLASS_NAMES = ("class", "label", "category", "digit", "species")
TARGET_NAMES = ("target", "y", "outcome", "response", *CLASS_NAMES)
# Numbers with more distinct values than this, or that recur less often, are more likely a quantity than classes.
MOST_CODED_CLASSES = 50
LEAST_ROWS_PER_CLASS = 4
LEAST_ROWS_FOR_ID = 10  # fewer values may all differ by chance
ID_DISTINCT_FRACTION = 0.9  # an id may repeat in a few rows
_ID_NAME = re.compile(r"(?i:(^|[\W_])(id|index|idx|key|row|no|nr|unnamed: \d+))$|[a-z]I[dD]$")


def guess_target(table: Table, ignored: Sequence[int]) -> int:
    """A column that is named like a target, else the last that could be an input."""
    columns = [column for column in range(len(table.names)) if column not in ignored] or [0]
    keys = [name_key(name) for name in table.names]
    named = [column for column in columns if keys[column] in TARGET_NAMES]
    if "x" in keys:  # then a `y` is a coordinate, unless it comes last
        named = [column for column in named if keys[column] != "y"]
    if named and table.format != "arff":
        return named[-1]
    return next((column for column in reversed(columns) if not reason_to_leave_out(table, column)), columns[-1])


def is_coded_class(table: Table, column: int) -> bool:
    """A number column whose name and values say that it holds classes."""
    values = np.unique(table.cells[:, column])
    is_whole = np.array_equal(values, values.round(), equal_nan=True)
    has_few_values = 2 <= len(values) <= min(MOST_CODED_CLASSES, table.rows / LEAST_ROWS_PER_CLASS)
    has_class_name = name_key(table.names[column]) in CLASS_NAMES
    return has_class_name and is_whole and has_few_values and not is_class_column(table, column)


def reason_to_leave_out(table: Table, column: int) -> str | None:
    """Why the column is no use as an input, in words for the user; None if it is of use."""
    values = table.cells[:, column]
    known = values[~np.isnan(values)]
    if not len(known):
        return "empty"
    if known.min() == known.max() and len(known) == len(values):  # with gaps, it still tells rows apart
        return "the same in every row"
    if _is_id(table, column, known):
        return "a different whole number in each row: an id"
    return why_left_out(table, column)


def _is_id(table: Table, column: int, known: Array) -> bool:
    """Whole numbers that are named like an id and mostly differ, or that have no name and count the rows."""
    if table.kinds[column] != "number" or len(known) < LEAST_ROWS_FOR_ID or not are_whole(known):
        return False
    if _ID_NAME.search(table.names[column].strip()):
        return len(np.unique(known)) > ID_DISTINCT_FRACTION * len(known)
    is_unnamed = table.names[column] == f"c{column + 1}"
    has_other_inputs = len(table.names) > 2
    return is_unnamed and has_other_inputs and known[0] in (0, 1) and bool((np.diff(known) == 1).all())
