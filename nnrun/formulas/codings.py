"""How a raw cell becomes one of a network's inputs. The kernel, C and ONNX all follow from this table.

With `x` the cell and `f` the function of the input's kind, the input is `(value - offset) * scale`, where `value` is
`f(x, a, b)` if `low <= x <= high`, and else `fill`. A missing cell is NaN, and so is never in that range.
"""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from nnrun.arrays import Array
from nnrun.formulas.ops import Ops, Value


def _ramp(ops: Ops, x: Value, a: Value, b: Value) -> Value:
    """From 0 where x is b, up to 1 where x is b + 1 / a."""
    height = (x - b) * a
    return ops.where(height > 1, 1.0, ops.where(height < 0, 0.0, height))


CODINGS: dict[str, Callable[[Ops, Value, Value, Value], Value]] = {
    "identity": lambda ops, x, a, b: x,
    "constant": lambda ops, x, a, b: a,  # with the range, it tests for one category or for a missing cell
    "log": lambda ops, x, a, b: ops.log(x),
    "sine": lambda ops, x, a, b: ops.sin(a * x + b),
    "ramp": _ramp,
}
CODING_CODES = {name: code for code, name in enumerate(CODINGS)}


class CodedInput(NamedTuple):
    column: int
    kind: int = CODING_CODES["identity"]
    a: float = 0.0
    b: float = 0.0
    low: float = -math.inf
    high: float = math.inf
    fill: float = 0.0
    offset: float = 0.0
    scale: float = 1.0


@dataclass(frozen=True, eq=False)
class Coding:
    """All of a network's `CodedInput`s, as an array for each field. `columns` counts the raw columns."""

    columns: int
    column: Array
    kind: Array
    a: Array
    b: Array
    low: Array
    high: Array
    fill: Array
    offset: Array
    scale: Array

    @classmethod
    def of(cls, columns: int, inputs: Sequence[CodedInput]) -> "Coding":
        column, kind, *numbers = np.array(inputs, np.float64).T.copy()
        return cls(columns, column.astype(np.int32), kind.astype(np.int32), *numbers)

    def inputs(self) -> list[CodedInput]:
        """The reverse of `of`."""
        return list(map(CodedInput, *(getattr(self, name).tolist() for name in CodedInput._fields)))

    @classmethod
    def identity(cls, inputs: int) -> "Coding":
        """Each column as it is, NaN included."""
        values = np.array(CodedInput(column=0, fill=math.nan)[2:])
        numbers = np.repeat(values[:, None], inputs, axis=1)
        return cls(inputs, np.arange(inputs, dtype=np.int32), np.zeros(inputs, np.int32), *numbers)
