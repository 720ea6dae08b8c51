"""The columns of `data.log`, which must be above 0."""

from nnrun.arrays import Array
from nnrun.data import cells
from nnrun.data.table import Table
from nnrun.errors import DataError


def positive_numbers(table: Table, column: int) -> Array:
    """The column's numbers. One of 0 or less is an error that names the cell."""
    values = cells.numbers(table, column)
    is_wrong = values <= 0
    if is_wrong.any():
        row = int(is_wrong.argmax())
        count = f" The column has {int(is_wrong.sum()):,} such values." if is_wrong.sum() > 1 else ""
        raise DataError(
            f"{table.place(row, column)}: {values[row]:g} has no logarithm, and `data.log` lists this column.{count} "
            "Correct or empty the cell, or train without the column in `data.log`."
        )
    return values
