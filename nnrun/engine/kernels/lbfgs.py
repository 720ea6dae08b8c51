"""The entry point for L-BFGS: given the loss and the gradient at one point, it says which point to measure next.

The direction is that of Nocedal's two loops, among the parameters that no bound holds. A step is clipped to the bounds,
and accepted under the Wolfe conditions.
"""

import math
from typing import Any

from nnrun.engine.codegen.jit import kernel
from nnrun.engine.codegen.lanewise import Cell, lanewise, summed
from nnrun.engine.codegen.vector_math import VectorMath
from nnrun.engine.codegen.vectors import Vector
from nnrun.engine.kernels.elementwise import add_scaled, clipped, copy, dot, fill
from nnrun.engine.structs import ACCEPTED, ARRIVED, LBFGS_MEMORY, SEARCHING, STUCK, UNSTARTED, LbfgsArguments

# The Wolfe conditions, as fractions of the first slope: the mean slope of a step, and that at its end.
LEAST_FALL, MOST_SLOPE = 1e-3, 0.9
MOST_TRIES = 50  # along one direction
# Fractions of the objective: the least fall that a first step promises, and one that is lost in rounding.
FIRST_PROMISE, LEAST_PROMISE = 1e-5, 1e-14
STRETCH = 4.0  # of a step that is too short
LEAST_CUT, MOST_CUT = 0.1, 0.6  # to what fraction of the open range a step that is too long is cut
# It has converged below either, in units of the objective:
LEAST_GAIN, LEAST_GRADIENT = 1e-9, 1e-6


@summed
def _penalise(ops: VectorMath, gradient: Cell, weight: Cell, decay: Cell) -> Any:
    """Adds the penalty's gradient, and returns twice the penalty."""
    gradient.value += decay.value * weight.value
    return decay.value * weight.value * weight.value


@lanewise
def _subtract(ops: VectorMath, out: Cell, first: Cell, second: Cell) -> None:
    out.value = first.value - second.value


@lanewise
def _change_where_moved(ops: VectorMath, out: Cell, new: Cell, old: Cell, move: Cell) -> None:
    out.value = ops.where(abs(move.value) > 0, new.value - old.value, 0.0)


@lanewise
def _scale(ops: VectorMath, out: Cell, source: Cell, factor: Vector) -> None:
    out.value = source.value * factor


@lanewise
def _drop_held(ops: VectorMath, direction: Cell, gradient: Cell, weight: Cell, lowest: Cell, highest: Cell) -> None:
    """A parameter is held if the gradient presses it against a bound."""
    room = ops.where(gradient.value > 0, weight.value - lowest.value, highest.value - weight.value)
    direction.value = ops.where(room > 0, direction.value, 0.0)


@summed
def _count_over(ops: VectorMath, values: Cell, limit: Vector) -> Any:
    return ops.where(abs(values.value) > limit, 1.0, 0.0)


@lanewise
def _step(
    ops: VectorMath, out: Cell, start: Cell, direction: Cell, lowest: Cell, highest: Cell, length: Vector
) -> None:
    out.value = clipped(ops, start.value + direction.value * length, lowest.value, highest.value)


@kernel
def _remember(call: LbfgsArguments) -> None:
    """Store the move that was accepted, if the objective curves upwards along it. `direction` is free by now."""
    _change_where_moved(call.count, call.direction, call.gradient, call.accepted_gradient, call.move)
    curvature = dot(call.count, call.move, call.direction)
    if curvature > 0 and dot(call.count, call.direction, call.direction) > 0:
        slot = call.remembered % LBFGS_MEMORY
        copy(call.count, call.moves + slot * call.stride, call.move)
        copy(call.count, call.changes + slot * call.stride, call.direction)
        call.curvatures[slot] = curvature
        call.remembered += 1


@kernel
def _choose_direction(call: LbfgsArguments) -> bool:
    """From `accepted`. Returns False if the gradient is all but 0 there."""
    count, direction = call.count, call.direction
    _scale(count, direction, call.accepted_gradient, -1.0)
    _drop_held(count, direction, call.accepted_gradient, call.accepted, call.lowest, call.highest)
    if _count_over(count, direction, call.least_gradient) == 0:
        return False
    oldest = max(call.remembered - LBFGS_MEMORY, 0)
    for age in range(call.remembered - 1, oldest - 1, -1):
        slot = age % LBFGS_MEMORY
        call.factors[slot] = dot(count, call.moves + slot * call.stride, direction) / call.curvatures[slot]
        add_scaled(count, direction, call.changes + slot * call.stride, -call.factors[slot])
    if call.remembered:
        newest = (call.remembered - 1) % LBFGS_MEMORY
        change = call.changes + newest * call.stride
        _scale(count, direction, direction, call.curvatures[newest] / dot(count, change, change))
    else:  # with nothing known of the curvature, the step has length 1, or as much as makes a difference
        squares = dot(count, direction, direction)
        _scale(count, direction, direction, max(1 / math.sqrt(squares), FIRST_PROMISE * abs(call.objective) / squares))
    for age in range(oldest, call.remembered):
        slot = age % LBFGS_MEMORY
        correction = dot(count, call.changes + slot * call.stride, direction) / call.curvatures[slot]
        add_scaled(count, direction, call.moves + slot * call.stride, call.factors[slot] - correction)
    _drop_held(count, direction, call.accepted_gradient, call.accepted, call.lowest, call.highest)
    call.length, call.too_short, call.too_long, call.tries = 1.0, 0.0, math.inf, 0
    return True


@kernel
def _is_good_step(call: LbfgsArguments, objective: float) -> bool:
    """If not, it chooses another length."""
    _subtract(call.count, call.move, call.parameters, call.accepted)
    first_slope = dot(call.count, call.accepted_gradient, call.move)
    last_slope = dot(call.count, call.gradient, call.move)
    rise = objective - call.objective
    call.tries += 1
    if not (rise < 0 and rise <= LEAST_FALL * first_slope and abs(last_slope) < math.inf):  # NaN fails too
        if abs(first_slope) < LEAST_PROMISE * abs(call.objective) and rise < math.inf:
            call.tries = MOST_TRIES
        call.too_long = call.length
        cut = -first_slope / (2 * (rise - first_slope))  # to the lowest point of a parabola
        cut = min(cut, MOST_CUT) if cut > LEAST_CUT else LEAST_CUT
        call.length = call.too_short + cut * (call.too_long - call.too_short)
        return False
    if last_slope >= MOST_SLOPE * first_slope or call.tries > MOST_TRIES // 2:
        return True
    call.too_short = call.length
    call.length = min(call.length * STRETCH, (call.length + call.too_long) / 2)
    return False


@kernel
def _advance(call: LbfgsArguments, objective: float) -> int:
    """Returns the outcome."""
    has_gained = True
    if call.outcome == UNSTARTED:
        # A gradient is small beside a huge objective even at the start, where the weights have far to go.
        call.least_gradient = LEAST_GRADIENT * min(call.unit, math.sqrt(dot(call.count, call.gradient, call.gradient)))
    else:
        if not _is_good_step(call, objective):
            if call.tries < MOST_TRIES:
                return SEARCHING
            had_memory = call.remembered > 0
            call.remembered = 0  # it may have misled, so the plain gradient gets a turn
            return SEARCHING if had_memory and _choose_direction(call) else STUCK
        _remember(call)
        has_gained = call.objective - objective > LEAST_GAIN * max(abs(call.objective), call.unit)
    copy(call.count, call.accepted, call.parameters)
    copy(call.count, call.accepted_gradient, call.gradient)
    call.objective = objective
    return ACCEPTED if has_gained and _choose_direction(call) else ARRIVED


@kernel
def entry(call: LbfgsArguments, thread: int) -> None:
    """After ACCEPTED, the parameters stay as they are until a second call, so that the caller can record them."""
    if call.outcome == ACCEPTED:
        call.outcome = SEARCHING
    else:
        penalty = _penalise(call.count, call.gradient, call.parameters, call.decays) / 2
        call.outcome = _advance(call, call.loss + penalty)
        fill(call.count, call.gradient, 0.0)
    if call.outcome == SEARCHING:
        _step(call.count, call.parameters, call.accepted, call.direction, call.lowest, call.highest, call.length)
    elif call.outcome == STUCK:
        copy(call.count, call.parameters, call.accepted)
