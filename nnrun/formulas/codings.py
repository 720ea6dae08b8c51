"""The plain arrays that turn raw columns into a network's inputs."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray


@dataclass(frozen=True, eq=False)
class Coding:
    """Each array has an entry per input.

    With `v = raw[column]`, the input is `(x - offset) * scale`, where `x` is `v == category` if the category is
    not NaN; else `fill` if `v` is NaN; else `v`.
    """

    columns: int
    column: NDArray[np.int32]
    category: NDArray[Any]
    fill: NDArray[Any]
    offset: NDArray[Any]
    scale: NDArray[Any]

    @classmethod
    def identity(cls, inputs: int) -> "Coding":
        nothing = np.full(inputs, np.nan)
        return cls(inputs, np.arange(inputs, dtype=np.int32), nothing, nothing, np.zeros(inputs), np.ones(inputs))
