"""How a model's prediction follows its inputs, as plain data. `curves.py` computes it."""

from dataclasses import dataclass
from typing import Any, Literal

import numpy as np

from nnrun.arrays import Array
from nnrun.data.cells import as_dates, date_texts


@dataclass(frozen=True)
class ResponseOutput:
    """A predicted number, a date as seconds since 1970, or the probability or score of one class."""

    target: str
    kind: Literal["number", "date", "probability", "score"]
    class_name: str | None = None

    @property
    def name(self) -> str:
        return self.target if self.class_name is None else f"{self.target}={self.class_name}"


@dataclass(frozen=True, eq=False)
class ResponseCurve:
    """The outputs as one input column goes through a grid of values, while each row keeps its other values."""

    column: str
    kind: Literal["number", "logarithm", "date", "category"]
    # Ascending: numbers in the file's units, seconds since 1970, or indexes into `categories`. Empty with no values.
    grid: Array
    categories: list[str]
    omitted_categories: int  # the rarest
    mean: Array  # grid x outputs: the partial dependence
    single_rows: Array  # a few rows x grid x outputs: their individual conditional expectations
    # Where the rows lie, on the grid's scale: the fraction of all rows between each edge and the next.
    bin_edges: Array
    bin_fractions: Array
    missing_fraction: float
    mean_if_missing: Array | None  # by output, with the column empty in every row; None if no row has a gap


@dataclass(frozen=True, eq=False)
class ResponseCurves:
    outputs: list[ResponseOutput]
    curves: list[ResponseCurve]
    rows: int  # that each mean is over

    def to_json(self) -> list[dict[str, Any]]:
        """An entry for each column, with its predictions by output name. What is not finite becomes None."""
        return [self._curve_json(curve) for curve in self.curves]

    def _curve_json(self, curve: ResponseCurve) -> dict[str, Any]:
        return {
            "name": curve.column,
            "kind": curve.kind,
            "rows": self.rows,
            "grid": curve.categories if curve.kind == "category" else _plain(curve.grid, curve.kind),
            "omitted_categories": curve.omitted_categories,
            "mean": self._by_output(curve.mean),
            "single_rows": self._by_output(curve.single_rows),
            "bin_edges": None if curve.kind == "category" else _plain(curve.bin_edges, curve.kind),
            "bin_fractions": curve.bin_fractions.tolist(),
            "missing_fraction": curve.missing_fraction,
            "mean_if_missing": None if curve.mean_if_missing is None else self._by_output(curve.mean_if_missing),
        }

    def _by_output(self, values: Array) -> dict[str, Any]:
        """The outputs are along the last axis."""
        return {output.name: _plain(values[..., index], output.kind) for index, output in enumerate(self.outputs)}


def _plain(values: Array, kind: str) -> Any:
    """Nested lists of numbers, or of ISO texts for dates."""
    if kind == "date":
        return date_texts(as_dates(values.ravel(), "s")).reshape(values.shape).tolist()
    return np.where(np.isfinite(values), values.astype(object), np.array(None)).tolist()
