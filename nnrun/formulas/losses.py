"""The losses. The schema, the kernels, Levenberg-Marquardt and the metrics all follow from this table.

Each is the loss of one output neuron, in terms of its sum `x`, its value `y` and its `target`. A row's loss is the
sum over its outputs. No loss of a config is ever negative.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from nnrun.arrays import Array
from nnrun.errors import ConfigError
from nnrun.formulas.ops import Ops, Value
from nnrun.formulas.transfers import softplus

LossFormula = Callable[[Ops, Value, Value, Value], Value]  # (ops, x, y, target). Under softmax, x is log(y).

LEAST_VARIANCE = 1e-12  # keeps the curvature of a saturated neuron finite


@dataclass(frozen=True)
class Loss:
    option: str | None  # the value of `training.loss` that picks it; None if it is for nnrun's own use
    formula: str  # as the manual shows it, with the error `e = y - target`
    function: LossFormula
    derivative: LossFormula  # by y; but by x where there is a `sum_of`
    # (y, target) to the weight w of each value in the Gauss-Newton matrix, the sum of w * J' J
    curvature: Callable[[Array, Array], Array]
    transfer: str | None = None  # the output transfer function that it needs, if any
    # x from y, for a loss that is differentiated by x so that it stays exact where its neuron saturates
    sum_of: Callable[[Array, np.finfo[Any]], Array] | None = None
    for_classes: bool = False  # a class's log likelihood: `auto` picks it, and it has no noise level to estimate
    is_smooth: bool = True  # if not, `optimizer: auto` avoids second-order methods

    @property
    def on_sum(self) -> bool:
        return self.sum_of is not None


def _sign(ops: Ops, x: Value) -> Value:
    return ops.where(x > 0, 1.0, ops.where(x < 0, -1.0, 0.0))


def _clip(ops: Ops, x: Value) -> Value:
    return ops.where(x > 1, 1.0, ops.where(x < -1, -1.0, x))


def _flat_curvature(y: Array, target: Array) -> Array:
    return np.ones_like(y)


def _absolute_curvature(y: Array, target: Array) -> Array:
    """As in iteratively reweighted least squares, with a floor so that a perfect row does not take all the weight."""
    errors = np.abs(y - target)
    weights: Array = 1 / np.maximum(errors, 1e-2 * errors.mean() + 1e-30)
    return weights


def _inverse(variances: Array) -> Array:
    weights: Array = 1 / np.maximum(variances, LEAST_VARIANCE)
    return weights


def _inside_0_and_1(y: Array, limits: np.finfo[Any]) -> Array:
    return np.clip(y, float(limits.tiny), 1 - float(limits.epsneg))


def _logit(y: Array, limits: np.finfo[Any]) -> Array:
    probabilities = _inside_0_and_1(y, limits)
    logits: Array = np.log(probabilities) - np.log1p(-probabilities)
    return logits


# model.json stores these names.
LOSSES = {
    "squared": Loss(
        option="squared",
        formula="`e^2 / 2`",
        function=lambda ops, x, y, target: 0.5 * (y - target) * (y - target),
        derivative=lambda ops, x, y, target: y - target,
        curvature=_flat_curvature,
    ),
    "sigmoid_entropy": Loss(
        option="cross_entropy",
        formula="`-log(y)` for the later class, and `-log(1 - y)` for the earlier",
        function=lambda ops, x, y, target: target * softplus(ops, -x) + (1 - target) * softplus(ops, x),
        derivative=lambda ops, x, y, target: y - target,
        curvature=lambda y, target: _inverse(y * (1 - y)),
        transfer="sigmoid",
        sum_of=_logit,
        for_classes=True,
    ),
    "softmax_entropy": Loss(
        option="cross_entropy",
        formula="`-log(y)` for the neuron of the true class",
        function=lambda ops, x, y, target: -target * x,
        derivative=lambda ops, x, y, target: -target,
        curvature=lambda y, target: _inverse(y),
        transfer="softmax",
        sum_of=lambda y, limits: np.log(_inside_0_and_1(y, limits)),
        for_classes=True,
    ),
    "absolute": Loss(
        option="absolute",
        formula="`abs(e)`",
        function=lambda ops, x, y, target: abs(y - target),
        derivative=lambda ops, x, y, target: _sign(ops, y - target),
        curvature=_absolute_curvature,
        is_smooth=False,
    ),
    "huber": Loss(
        option="huber",
        formula="`e^2 / 2` up to an error of 1, then `abs(e) - 1/2`",
        function=lambda ops, x, y, target: _clip(ops, y - target) * (y - target - 0.5 * _clip(ops, y - target)),
        derivative=lambda ops, x, y, target: _clip(ops, y - target),
        curvature=lambda y, target: 1 / np.maximum(np.abs(y - target), 1.0),
    ),
    "poisson": Loss(
        option="poisson",
        formula="`e - target * log(y / target)`: half the Poisson deviance, for counts",
        function=lambda ops, x, y, target: y - target - target * (x - ops.log(ops.where(target > 0, target, 1.0))),
        derivative=lambda ops, x, y, target: y - target,
        curvature=lambda y, target: _inverse(y),
        transfer="exp",
        sum_of=lambda y, limits: np.log(np.maximum(y, float(limits.tiny))),
    ),
    # Its gradient is that of the outputs themselves, mixed by `target`: for Jacobians and attributions.
    "probe": Loss(
        option=None,
        formula="`y * target`",
        function=lambda ops, x, y, target: y * target,
        derivative=lambda ops, x, y, target: target,
        curvature=_flat_curvature,
    ),
}
LOSS_CODES = {name: code for code, name in enumerate(LOSSES)}
LOSS_OPTIONS = tuple(dict.fromkeys(loss.option for loss in LOSSES.values() if loss.option))


def losses_of_option(option: str) -> dict[str, Loss]:
    """The losses that a value of `training.loss` stands for: one, or one for each transfer function that it takes."""
    return {name: loss for name, loss in LOSSES.items() if loss.option == option}


def number_transfer(option: str) -> str | None:
    """The transfer function that this value of `training.loss` needs for a number target, if it needs one."""
    return next((loss.transfer for loss in losses_of_option(option).values() if not loss.for_classes), None)


def output_losses(option: str, transfers: Sequence[str], is_class: Sequence[bool] | None = None) -> list[str]:
    """The name in `LOSSES` for each output neuron. Without `is_class`, the neurons under softmax are the classes."""
    if option == "auto":
        likelihoods = {loss.transfer: name for name, loss in LOSSES.items() if loss.for_classes}
        is_class = is_class or [transfer == "softmax" for transfer in transfers]
        return [
            likelihoods.get(transfer, "squared") if of_class else "squared"
            for transfer, of_class in zip(transfers, is_class, strict=True)
        ]
    by_transfer = {loss.transfer: name for name, loss in losses_of_option(option).items()}
    if not by_transfer:
        raise ConfigError(f"There is no loss '{option}'. Choose from: {', '.join(LOSS_OPTIONS)}.")
    if None in by_transfer:
        return [by_transfer[None]] * len(transfers)
    for transfer in transfers:
        if transfer not in by_transfer:
            needed = " or ".join(f"`{each}`" for each in reversed(by_transfer))
            raise ConfigError(f"`{option}` needs {needed} outputs, not `{transfer}`. Change one.")
    return [by_transfer[transfer] for transfer in transfers]
