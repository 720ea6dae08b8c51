"""Refusing a spreadsheet's last row of sums, which would pass for one more example."""

import re

import numpy as np

from nnrun.data.table import Table
from nnrun.errors import DataError
from nnrun.text import quoted

_LABEL = re.compile(r"(grand )?(totals?|sum):?", re.IGNORECASE)
_MIN_ROWS = 3  # two to add up, and their sum
_SUM_TOLERANCE = 1e-3  # relative; the cells may have been rounded after they were added


def refuse_totals_row(table: Table) -> None:
    """Raise if the last row has a label such as Total that no other row has, and some column's sum."""
    if table.rows < _MIN_ROWS:
        return
    above, last = table.cells[:-1], table.cells[-1]
    labels = {column: levels[int(last[column])] for column, levels in table.levels.items() if last[column] >= 0}
    for column, label in labels.items():
        if _LABEL.fullmatch(label) and last[column] not in above[:, column]:
            with np.errstate(all="ignore"):
                is_sum = np.isclose(np.nansum(above, axis=0), last, rtol=_SUM_TOLERANCE) & (last != 0)
            if any(table.kinds[index] == "number" for index in np.flatnonzero(is_sum)):
                place = table.place(table.rows - 1, column)
                raise DataError(f"{place}: {quoted(label)} marks a row of totals. Delete that row.")
