"""Finds the row of totals at either end of a table, which would pass for one more example."""

from collections.abc import Sequence
from decimal import Decimal

import numpy as np

from nnrun.data.formats.raw_table import Floats
from nnrun.data.table import Table

_SAMPLE_ROWS = 1000  # enough to know what an ordinary row is like
_MAX_FOOTER_ROWS = 20
_MAX_SUMMARY_ROWS = 4  # the totals, and below them such as the mean, the least and the greatest
_MIN_ADDENDS = 2
_MIN_UNLABELLED_ADDENDS = 4  # or else rows of 1, 2 and 3 would end in a total
_TOLERANCE = 0.01  # relative; the cells may have been rounded after they were added
_MAX_CHANCE = 1e-4  # that an ordinary row fits the sums as well as this one does
_MISFIT_FACTOR = 10  # what a cell that is neither a sum nor a mean does to that chance; it may be a ratio


class TotalsSearch:
    """Knows a row of totals by its sums. It is given the batches of one source in order."""

    def __init__(self) -> None:
        self._rows = 0
        self._sums: Floats | float = 0.0
        self._sample: Floats | None = None  # the latest rows of the earlier batches

    def find(self, table: Table) -> range | None:
        """The row of totals and any other summaries or lines of text below it, or None."""
        is_number = np.array([kind == "number" for kind in table.kinds])
        if not table.rows or not is_number.any():
            return None
        tail = table.cells[-_MAX_FOOTER_ROWS:, is_number]
        end = table.rows - int((~np.isnan(tail)).any(axis=1)[::-1].argmax())
        with np.errstate(all="ignore"):
            sums = self._sums + np.where(is_number, _column_sums(table.cells), 0)
            sums_so_far = sums
            for row in range(end - 1, max(end - 1 - _MAX_SUMMARY_ROWS, -1), -1):
                others = self._neighbours(table, row, end)
                if _is_total(table, row, sums_so_far, others, addends=self._rows + row):
                    return range(row, table.rows)
                if row == 0 or not _is_labelled(table, row, others):
                    break
                sums_so_far = sums_so_far - np.nan_to_num(table.cells[row])  # it may be a row of means
            if not self._rows and _is_total(table, 0, sums, self._neighbours(table, 0, end), addends=end - 1):
                return range(1)
        self._sample = self._neighbours(table, end, end)[::-1]
        self._sums = sums
        self._rows += end
        return None

    def _neighbours(self, table: Table, row: int, end: int) -> Floats:
        """The rows below the source's first row, or above any other; the nearest comes first."""
        if row == 0 and self._sample is None:
            return table.cells[1:end][:_SAMPLE_ROWS]
        above = table.cells[:row][-_SAMPLE_ROWS:]
        if self._sample is not None:
            above = np.vstack([self._sample, above])
        return above[::-1][:_SAMPLE_ROWS]


def _column_sums(cells: Floats) -> Floats:
    sums: Floats = np.einsum("ij->j", cells)  # several times as fast as `sum` on a narrow table
    has_gaps = np.isnan(sums)
    if has_gaps.any() and len(cells):
        sums[has_gaps] = np.nansum(cells[:, has_gaps], axis=0)
    return sums


def _is_total(table: Table, row: int, sums: Floats, others: Floats, addends: int) -> bool:
    """Whether `row` is too like the sums of the other rows for chance. `sums` include it."""
    if addends < _MIN_ADDENDS:
        return False
    values = table.cells[row]
    expected = sums - values
    is_filled = np.array([kind == "number" for kind in table.kinds]) & ~np.isnan(values)
    errors = np.abs(values - expected)
    largest = np.fmax.reduce(np.abs(others))
    sizes = np.fmax(np.abs(values), largest)
    is_sum = is_filled & (errors <= _TOLERANCE * sizes)
    is_doubling = np.isclose(values, 2 * others[0], rtol=_TOLERANCE)  # 1, 2, 4, 8 nearly add up to 16
    is_telling = is_sum & (values != 0) & ~is_doubling & ((np.abs(others) > 0).sum(axis=0) >= _MIN_ADDENDS)
    if not is_telling.any():
        return False

    resolutions = _resolutions(values[is_telling].tolist())
    chances = np.maximum(errors[is_telling], resolutions) / sizes[is_telling]
    is_record = np.abs(values) > largest
    records = int((is_telling & is_record).sum())
    means = expected / (addends * (~np.isnan(others)).mean(axis=0))
    misfits = int((is_filled & ~is_sum & ~np.isclose(values, means, rtol=2 * _TOLERANCE)).sum())
    is_labelled = _is_labelled(table, row, others)
    # An ordinary row is the largest in a column, or the odd one out, once in as many times as there are rows.
    log_chance = np.log(chances).sum() - (records + is_labelled) * np.log(len(others) + 1)
    log_chance += misfits * np.log(_MISFIT_FACTOR)
    return bool(log_chance < np.log(_MAX_CHANCE)) and (is_labelled or addends >= _MIN_UNLABELLED_ADDENDS)


def _resolutions(values: Sequence[float]) -> Floats:
    """The place of each value's last digit: 0.01 for 12.25, and 1 for 1200."""
    exponents = [int(Decimal(repr(value)).normalize().as_tuple().exponent) for value in values]
    return np.asarray(10.0 ** np.clip(exponents, -12, 0))  # a sum of doubles is good to about 12 places


def _is_labelled(table: Table, row: int, others: Floats) -> bool:
    """Whether the row has a gap in a full column, or a text of its own in a column of values or of few categories."""
    values = table.cells[row]
    if (np.isnan(values) & ~np.isnan(others).any(axis=0)).any():
        return True
    return any(
        (column in table.faults or 2 * len(levels) <= table.rows)
        and (table.cells[:, column] == values[column]).sum() == 1
        for column, levels in table.levels.items()
    )
