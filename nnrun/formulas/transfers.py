"""The transfer functions. The schema, the kernels, the exports and the tests all follow from this table."""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace

from nnrun.formulas.ops import Ops, Value

INF = math.inf


@dataclass(frozen=True)
class Transfer:
    formula: str  # as the docs show it
    function: Callable[[Ops, Value, Value], Value]  # (ops, x, slope)
    derivative: Callable[[Ops, Value, Value, Value], Value]  # (ops, x, y, slope), where y = function(x)
    low: float = -INF
    high: float = INF
    gain: float = 1.0  # automatic start weights have variance gain / fan-in
    slope: float | None = None  # the default of a function that takes one
    never_falls: bool = True  # given a slope of 0 or more; `data.monotonic` needs it


def softplus(ops: Ops, x: Value) -> Value:
    return ops.where(x < 0, 0.0, x) + ops.log1p(ops.exp(-abs(x)))


def _normal_share(ops: Ops, x: Value) -> Value:
    return 0.5 + 0.5 * ops.erf(x * math.sqrt(0.5))


def _leaky(formula: str, slope: float) -> Transfer:
    return Transfer(
        formula,
        lambda ops, x, slope: ops.where(x > 0, x, slope * x),
        lambda ops, x, y, slope: ops.where(x > 0, 1.0, slope),
        gain=2,
        slope=slope,
    )


def _exponential(formula: str, high: float) -> Transfer:
    return Transfer(formula, lambda ops, x, slope: ops.exp(x), lambda ops, x, y, slope: y, 0, high)


TRANSFERS = {
    "linear": Transfer("x", lambda ops, x, slope: x, lambda ops, x, y, slope: 1.0),
    "sigmoid": Transfer(
        "1 / (1 + exp(-x))", lambda ops, x, slope: ops.sigmoid(x), lambda ops, x, y, slope: y * (1 - y), 0, 1
    ),
    "tanh": Transfer("tanh(x)", lambda ops, x, slope: ops.tanh(x), lambda ops, x, y, slope: 1 - y * y, -1, 1),
    "relu": Transfer(
        "max(x, 0)",
        lambda ops, x, slope: ops.where(x < 0, 0.0, x),  # this way round, NaN stays NaN
        lambda ops, x, y, slope: ops.where(x > 0, 1.0, 0.0),
        low=0,
        gain=2,
    ),
    "leaky_relu": _leaky("x if x > 0, else slope * x, with a fixed slope", 0.01),
    "prelu": _leaky("x if x > 0, else slope * x, with one learnt slope per group", 0.25),
    "elu": Transfer(
        "x if x > 0, else exp(x) - 1",
        lambda ops, x, slope: ops.where(x > 0, x, ops.expm1(x)),
        lambda ops, x, y, slope: ops.where(x > 0, 1.0, y + 1),
        low=-1,
        gain=1.5,
    ),
    "gelu": Transfer(
        "x * (1 + erf(x / sqrt(2))) / 2",
        lambda ops, x, slope: x * _normal_share(ops, x),
        lambda ops, x, y, slope: _normal_share(ops, x) + x * ops.exp(-0.5 * x * x) * (2 * math.pi) ** -0.5,
        low=-0.17,
        gain=2,
        never_falls=False,
    ),
    "silu": Transfer(
        "x / (1 + exp(-x))",
        lambda ops, x, slope: x * ops.sigmoid(x),
        lambda ops, x, y, slope: y + ops.sigmoid(x) * (1 - y),
        low=-0.279,
        gain=2,
        never_falls=False,
    ),
    "softplus": Transfer(
        "log(1 + exp(x))",
        lambda ops, x, slope: softplus(ops, x),
        lambda ops, x, y, slope: ops.sigmoid(x),
        low=0,
        gain=4,
    ),
    "softsign": Transfer(
        "x / (1 + abs(x))",
        lambda ops, x, slope: x / (1 + abs(x)),
        lambda ops, x, y, slope: 1 / ((1 + abs(x)) * (1 + abs(x))),
        -1,
        1,
    ),
    "sin": Transfer(
        "sin(x)", lambda ops, x, slope: ops.sin(x), lambda ops, x, y, slope: ops.cos(x), -1, 1, never_falls=False
    ),
    "gaussian": Transfer(
        "exp(-x * x)",
        lambda ops, x, slope: ops.exp(-x * x),
        lambda ops, x, y, slope: -2 * x * y,
        0,
        1,
        never_falls=False,
    ),
    "exp": _exponential("exp(x)", INF),
    # The group's log(sum(exp(x))) is taken off x before this function sees it.
    "softmax": replace(_exponential("exp(x) / sum(exp(x)), over the group", 1), never_falls=False),
}

TRANSFER_CODES = {name: code for code, name in enumerate(TRANSFERS)}
