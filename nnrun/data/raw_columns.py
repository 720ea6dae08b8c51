"""A raw table's cells as text, for the decisions that come before its columns have types."""

import math
import re
from typing import assert_never

import numpy as np

from nnrun.data import cells
from nnrun.data.formats.raw_table import MISSING, DeclaredType, RawTable

_NUMBER = re.compile(r"[-+]?[.,]?\d[\d.,]*([eE][-+]?\d+)?")


def is_number(text: str) -> bool:
    """With either decimal mark."""
    return _NUMBER.fullmatch(text) is not None


def are_mostly_numbers(texts: list[str]) -> bool:
    """Whether over half of the texts that are not missing are numbers."""
    present = [text for text in texts if text not in MISSING]
    return 2 * sum(map(is_number, present)) > len(present)


def column_texts(raw: RawTable, column: int, rows: int | None = None) -> list[str]:
    """The column as a CSV file would hold it: all of it, or its first `rows` cells."""
    if raw.texts is not None and (places := np.flatnonzero(raw.texts.columns == column)).size:
        width = len(raw.texts.columns)
        texts = raw.texts.cells if rows is None else raw.texts.cells.head(rows * width)
        return texts.gather_every(width, int(places[0])).to_list()
    values = raw.numbers[:rows, column].astype(np.float64)
    declared = raw.declared.get(column, DeclaredType("number"))
    match declared.kind:
        case "number" | "boolean":
            return ["" if math.isnan(value) else cells.category_text(value) for value in values.tolist()]
        case "date":
            return [text or "" for text in cells.date_texts(cells.as_dates(values, "ms"))]
        case "text" | "nominal":
            return [text or "" for text in cells.texts_at(declared.levels, values)]
        case _:
            assert_never(declared.kind)
