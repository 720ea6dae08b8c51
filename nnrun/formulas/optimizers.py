"""The optimizers. The schema, the defaults, the update kernel and the manual's table all follow from this table."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple, Protocol

from nnrun import limits
from nnrun.formulas.ops import Ops, Value

# The usual values, as in PyTorch.
ADAM_BETA1, ADAM_BETA2 = 0.9, 0.999
RMSPROP_DECAY = 0.99
EPSILON = 1e-8
L1_ROUNDING = 0.01  # about a step of Adam, so that a weight near 0 settles there


class UpdateOps(Ops, Protocol):
    def sqrt(self, x: Value, /) -> Value: ...

    def multiply_add(self, a: Value, b: Value, c: Value, /) -> Value:
        """`a * b + c`. Given a sum of two products, LLVM would choose by chance which one to leave unrounded."""

    def flushed(self, x: Value, /) -> Value:
        """0 in place of numbers that are nearly denormal, on which some processors are 100 times slower."""


class ParameterState(NamedTuple):
    """One parameter, with what an optimizer may remember of it. The moments start at 0."""

    weight: Value
    velocity: Value  # the first moment of its gradients
    square: Value  # the second moment


class Hyperparameters(NamedTuple):
    """Those of one step, after the schedule and any bias correction."""

    rate: Value
    momentum: Value
    epsilon: Value


Update = Callable[[UpdateOps, ParameterState, Value, Hyperparameters], ParameterState]  # the Value is the gradient
# (weight, gradient, the L2 penalty's gradient, the scheduled rate) to the weight and gradient that the update gets
WeightDecay = Callable[[Value, Value, Value, Value], tuple[Value, Value]]


def _coupled_decay(weight: Value, gradient: Value, penalty: Value, rate: Value) -> tuple[Value, Value]:
    return weight, gradient + penalty


@dataclass(frozen=True, kw_only=True)
class _Optimizer:
    method: str  # this and `suits` are for the manual
    suits: str
    default_l2: float = 0.0
    # The `l2` at which `l2: auto` tries a strength from 0.003 to 30, given the number of training rows
    l2_at_strength: Callable[[float, int], float] = lambda strength, rows: strength / rows


@dataclass(frozen=True, kw_only=True)
class StepOptimizer(_Optimizer):
    """Takes a step per batch, inside the kernel."""

    update: Update
    weight_decay: WeightDecay = _coupled_decay
    momentum: float | None = 0.0  # None takes it from the config
    # If given, the decay rate of `square`; the rate and epsilon are then corrected for the moments' start at 0.
    corrected_decay: float | None = None
    rate_factor: float = 1.0  # its default learning rate, as a multiple of Adam's
    is_plain_without_momentum: bool = False  # then a step is `weight -= rate * gradient`, which has a faster path


class ProblemSize(NamedTuple):
    """Costs are in the nominal seconds of `training.costs`."""

    rows: int
    outputs: int
    parameters: int
    gradient_cost: float  # of the gradient over all rows
    row_cost: float  # of the gradient of one row
    epoch_cost: float  # of the training loop's own work at the end of an epoch


@dataclass(frozen=True, kw_only=True)
class FullBatchOptimizer(_Optimizer):
    """Iterates on all rows at once, in Python. It holds the GIL, and may use BLAS."""

    solver: str  # `module:class` in `training.optimizers`; imported only when used, since SciPy is slow to import
    default_iterations: int
    iteration_cost: Callable[[ProblemSize], float]
    entries: tuple[str, ...] = ()  # its own kernels in `engine.kernels`, which work in double precision
    most_parameters: int | None = None
    tunes_l2: bool = False  # whether it settles `l2: auto` by itself, with no trial runs
    resumes: bool = True  # whether a checkpoint holds all that it knows; if not, a restart begins again


Optimizer = StepOptimizer | FullBatchOptimizer


def _sgd(ops: UpdateOps, state: ParameterState, gradient: Value, hyper: Hyperparameters) -> ParameterState:
    velocity = ops.flushed(hyper.momentum * state.velocity + gradient)
    return state._replace(weight=state.weight - hyper.rate * velocity, velocity=velocity)


def _adam(ops: UpdateOps, state: ParameterState, gradient: Value, hyper: Hyperparameters) -> ParameterState:
    velocity = ops.flushed(ops.multiply_add(1 - hyper.momentum, gradient, hyper.momentum * state.velocity))
    square = ops.flushed(ops.multiply_add((1 - ADAM_BETA2) * gradient, gradient, ADAM_BETA2 * state.square))
    weight = state.weight - hyper.rate * velocity / (ops.sqrt(square) + hyper.epsilon)
    return ParameterState(weight, velocity, square)


def _rmsprop(ops: UpdateOps, state: ParameterState, gradient: Value, hyper: Hyperparameters) -> ParameterState:
    square = ops.flushed(ops.multiply_add(RMSPROP_DECAY, state.square, (1 - RMSPROP_DECAY) * gradient * gradient))
    weight = state.weight - hyper.rate * gradient / (ops.sqrt(square) + hyper.epsilon)
    return state._replace(weight=weight, square=square)


def _lbfgs_cost(size: ProblemSize) -> float:
    line_search = 2.5 * size.gradient_cost  # the usual number of evaluations
    direction = size.parameters * 5e-8
    return line_search + direction + 2 * size.epoch_cost


def _lm_cost(size: ProblemSize) -> float:
    """Each target value adds a row to the Jacobian J and a term to J' J, which is then factorised."""
    jacobian_row = 4 * size.row_cost + 2e-7 + size.parameters * 3e-9
    per_value = jacobian_row + size.parameters**2 * 2.5e-11
    cholesky = size.parameters**3 * 3e-11
    return size.rows * size.outputs * per_value + cholesky + 8 * size.epoch_cost


OPTIMIZERS: dict[str, Optimizer] = {
    "sgd": StepOptimizer(
        method="`v = momentum * v + gradient; w -= learning_rate * v`",
        suits="following a published recipe",
        update=_sgd,
        momentum=None,
        rate_factor=10,
        is_plain_without_momentum=True,
    ),
    "adam": StepOptimizer(
        method="decay rates 0.9 and 0.999, epsilon 1e-8",
        suits="large networks, many rows, dropout",
        update=_adam,
        momentum=ADAM_BETA1,
        corrected_decay=ADAM_BETA2,
    ),
    "adamw": StepOptimizer(
        method="`adam`, but `l2` shrinks the weights directly: `w -= learning_rate * l2 * w`. `l2` defaults to 0.01",
        suits="the same, with a penalty that is equally strong on every weight",
        update=_adam,
        weight_decay=lambda weight, gradient, penalty, rate: (weight - rate * penalty, gradient),
        momentum=ADAM_BETA1,
        corrected_decay=ADAM_BETA2,
        default_l2=0.01,
        # Adam's steps have size 1 whatever the gradient, so a decay of `l2` holds the weights under 1 / l2.
        l2_at_strength=lambda strength, rows: strength / 3,
    ),
    "adam_l1": StepOptimizer(
        method="`adam`, but the penalty is `l2 * sum(abs(w))`, as in the lasso, rounded off within 0.01 of 0",
        suits="many inputs, of which few matter",
        update=_adam,
        weight_decay=lambda weight, gradient, penalty, rate: (weight, gradient + penalty / (abs(weight) + L1_ROUNDING)),
        momentum=ADAM_BETA1,
        corrected_decay=ADAM_BETA2,
        # The noise in a gradient falls with the root of the rows, and the penalty has to outweigh it.
        l2_at_strength=lambda strength, rows: strength / (100 * math.sqrt(rows)),
    ),
    "rmsprop": StepOptimizer(
        method="decay rate 0.99, epsilon 1e-8",
        suits="the same as `adam`",
        update=_rmsprop,
        rate_factor=0.5,
    ),
    "lbfgs": FullBatchOptimizer(
        method="L-BFGS on all rows, with a memory of ten steps",
        suits="smooth networks, many restarts",
        solver="lbfgs:Lbfgs",
        entries=("lbfgs",),
        default_iterations=1000,
        iteration_cost=_lbfgs_cost,
        resumes=False,
    ),
    "lm": FullBatchOptimizer(
        method=f"Levenberg-Marquardt, on all rows; up to {limits.LM_PARAMETERS:,} parameters",
        suits="small, smooth networks and close fits",
        solver="lm:LevenbergMarquardt",
        default_iterations=200,
        iteration_cost=_lm_cost,
        most_parameters=limits.LM_PARAMETERS,
        tunes_l2=True,
    ),
}
STEP_OPTIMIZERS = {name: each for name, each in OPTIMIZERS.items() if isinstance(each, StepOptimizer)}
FULL_BATCH_OPTIMIZERS = {name: each for name, each in OPTIMIZERS.items() if isinstance(each, FullBatchOptimizer)}
