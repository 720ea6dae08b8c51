"""Finds a row of units under the header."""

import numpy as np

from nnrun.data.formats.raw_table import MISSING, MISSING_AMONG_NUMBERS, Floats, TextColumns
from nnrun.data.inference.amounts import AMOUNT
from nnrun.data.inference.date_spellings import DATE_LIKE

_SAMPLE_CELLS = 20_000
_SAMPLE_ROWS = 200
_MIN_SAMPLE_ROWS = 3  # the units, and two rows to show which columns hold values
_UNIT_ALONE = r"^([(\[].*[)\]]|.*[%°/\p{Sc}²³].*)$"  # not to be taken for a mistyped value


def units_in_first_row(texts: TextColumns, first_numbers: Floats) -> list[str]:
    """The units, if the first row has words above columns of values, and no value at all. Otherwise none.

    `first_numbers` are that row's cells in the columns that are not text.
    """
    width = len(texts.columns)
    rows = min(len(texts.cells) // width, _SAMPLE_ROWS, max(_SAMPLE_CELLS // width, _MIN_SAMPLE_ROWS))
    first_row = texts.cells.head(width)
    is_one = (first_row == "1").to_numpy()  # the unit of a pure number
    if rows < _MIN_SAMPLE_ROWS or not (np.isnan(first_numbers) | (first_numbers == 1)).all():
        return []
    if first_row.filter(~is_one).str.contains(AMOUNT).any():
        return []
    sample = texts.cells.head(rows * width)
    is_value = (sample.str.contains(AMOUNT) | sample.str.contains(DATE_LIKE)).to_numpy().reshape(rows, width)
    is_gap = sample.is_in(MISSING | MISSING_AMONG_NUMBERS).to_numpy().reshape(rows, width)
    cells = sample.to_numpy().reshape(rows, width)
    is_word = ~is_gap[0] & ~is_one
    if (is_value[0] & is_word).any() or (is_word & (cells[1:] == cells[0]).any(axis=0)).any():
        return []
    is_unit = is_word & is_value[1:].any(axis=0) & (is_value | is_gap)[1:].all(axis=0)
    is_clear = is_unit.sum() > 1 or first_row.filter(is_unit).str.contains(_UNIT_ALONE).any()
    is_all_there_is = (
        np.array_equal(is_unit, is_word) and width > 1 and not is_one.any() and np.isnan(first_numbers).all()
    )
    return cells[0, is_unit].tolist() if is_clear or is_all_there_is else []
