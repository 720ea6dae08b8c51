"""Runs the formulas of transfer functions and codings on NumPy arrays, to sample and to check an export."""

from types import SimpleNamespace
from typing import Any

import numpy as np
from scipy import special

from nnrun.arrays import Array
from nnrun.formulas.codings import CODINGS, CodedInput
from nnrun.formulas.transfers import TRANSFERS

CODING_KINDS = list(CODINGS)  # by `CodedInput.kind`
_IN_NUMPY = ("where", "exp", "expm1", "log", "log1p", "tanh", "sin", "cos")
_OPS: Any = SimpleNamespace(sigmoid=special.expit, erf=special.erf, **{name: getattr(np, name) for name in _IN_NUMPY})


def transfer_values(transfer: str, x: Array, slope: float) -> Array:
    with np.errstate(all="ignore"):
        return np.asarray(TRANSFERS[transfer].function(_OPS, x, slope))


def known_values(coded: CodedInput, x: Array) -> Array:
    """The network's input for each cell of `x`, as if all were within `low` and `high`. It has the type of `x`."""
    with np.errstate(all="ignore"):
        values = np.full_like(x, CODINGS[CODING_KINDS[coded.kind]](_OPS, x, coded.a, coded.b))
        return (values - coded.offset) * coded.scale


def missing_value(coded: CodedInput) -> float:
    """The network's input for a cell that is missing, or not within `low` and `high`."""
    return (coded.fill - coded.offset) * coded.scale


def coded_values(coded: CodedInput, x: Array) -> Array:
    """The network's input for each cell of `x`."""
    is_known = (x >= coded.low) & (x <= coded.high)
    return np.where(is_known, known_values(coded, x), missing_value(coded))
