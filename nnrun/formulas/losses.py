"""The loss of one output neuron. A row's loss is the sum over its outputs."""

from collections.abc import Callable
from dataclasses import dataclass

from nnrun.formulas.ops import Ops, Value
from nnrun.formulas.transfers import softplus


@dataclass(frozen=True)
class Loss:
    # Both take (ops, x, y, goal): the neuron's sum, its value and its target. Under softmax, x is log(y).
    function: Callable[[Ops, Value, Value, Value], Value]
    derivative: Callable[[Ops, Value, Value, Value], Value]
    # Cross-entropy is differentiated by x, not y, so that it stays exact where the neuron saturates.
    on_sum: bool = False


def _sign(ops: Ops, x: Value) -> Value:
    return ops.where(x > 0, 1.0, ops.where(x < 0, -1.0, 0.0))


def _clip(ops: Ops, x: Value) -> Value:
    return ops.where(x > 1, 1.0, ops.where(x < -1, -1.0, x))


LOSSES = {
    "squared": Loss(lambda ops, x, y, goal: 0.5 * (y - goal) * (y - goal), lambda ops, x, y, goal: y - goal),
    "absolute": Loss(lambda ops, x, y, goal: abs(y - goal), lambda ops, x, y, goal: _sign(ops, y - goal)),
    "huber": Loss(
        lambda ops, x, y, goal: _clip(ops, y - goal) * (y - goal - 0.5 * _clip(ops, y - goal)),
        lambda ops, x, y, goal: _clip(ops, y - goal),
    ),
    # Its derivatives are those of the outputs themselves, mixed by `goal`: for Jacobians and importance.
    "probe": Loss(lambda ops, x, y, goal: y * goal, lambda ops, x, y, goal: goal),
    "sigmoid_entropy": Loss(
        lambda ops, x, y, goal: goal * softplus(ops, -x) + (1 - goal) * softplus(ops, x),
        lambda ops, x, y, goal: y - goal,
        on_sum=True,
    ),
    "softmax_entropy": Loss(lambda ops, x, y, goal: -goal * x, lambda ops, x, y, goal: -goal, on_sum=True),
}

LOSS_CODES = {name: code for code, name in enumerate(LOSSES)}
