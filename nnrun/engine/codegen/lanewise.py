"""Turns a formula on vectors into a loop over buffers that a kernel can call."""

import functools
from collections.abc import Callable, Sequence
from typing import Any

from numba.core import types

from nnrun.engine.codegen.pointers import Code, CursorType, Emitter, primitive
from nnrun.engine.codegen.vector_math import VectorMath
from nnrun.engine.codegen.vectors import Vector

Formula = Callable[..., Any]


class Cell:
    """The vector of a buffer that the loop has reached. Reading `value` loads it, and assigning stores it."""

    def __init__(self, ops: VectorMath, cursor: Code, offset: Code, remaining: Code) -> None:
        self._ops = ops
        self._cursor = cursor
        self._offset = offset
        self._remaining = remaining

    @property
    def value(self) -> Any:
        return self._ops.load(self._cursor, self._offset, self._remaining)

    @value.setter
    def value(self, value: Any) -> None:
        self._ops.store(value, self._cursor, self._offset, self._remaining)

    def prefetch(self) -> None:
        self._ops.prefetch(self._cursor, self._offset)


def _emit_loop(formula: Formula, emitter: Emitter, count: Code, *arguments: Code) -> Code:
    """Emit `formula` for each vector of `count` items. Return the sum of its results, if it has any."""
    ops = VectorMath(emitter)
    total = ops.accumulator()
    kinds = emitter.argument_types[-len(arguments) :]
    operands = [
        argument if isinstance(kind, CursorType) else ops.splat(argument, kind)
        for kind, argument in zip(kinds, arguments, strict=True)
    ]
    with ops.each_vector(count) as offset:
        remaining = emitter.builder.sub(count, offset)
        cells = [item if isinstance(item, Vector) else Cell(ops, item, offset, remaining) for item in operands]
        term = formula(ops, *cells)
        if term is not None:
            total.set(total.get() + ops.where(ops.mask(remaining), term, 0.0))
    return None if term is None else ops.as_double(ops.totals([total.get()])[0])


def lanewise(formula: Formula) -> Formula:
    """`result(count, *arguments)` runs `formula(ops, *arguments)` over `count` items.

    A cursor reaches the formula as a `Cell`, and a number as a vector.
    """
    return primitive()(functools.partial(_emit_loop, formula))


def summed(formula: Formula) -> Formula:
    """As `lanewise`, and returns the sum of what the formula returns."""
    return primitive(types.float64)(functools.partial(_emit_loop, formula))


def lanewise_choice(formula: Formula, choices: Sequence[Any]) -> Formula:
    """`result(index, count, *arguments)` runs `formula(choices[index], ops, *arguments)`."""

    def emit(emitter: Emitter, index: Code, count: Code, *arguments: Code) -> None:
        for case in emitter.cases(index, range(len(choices))):
            _emit_loop(functools.partial(formula, choices[case]), emitter, count, *arguments)

    return primitive()(emit)


def scalar_choice(formulas: Sequence[Formula]) -> Formula:
    """`result(index, *doubles)` returns the double `formulas[index](ops, *doubles)`."""

    def emit(emitter: Emitter, index: Code, *arguments: Code) -> Code:
        ops = VectorMath(emitter, is_scalar=True)
        result = ops.accumulator()
        operands = [ops.splat(argument, types.float64) for argument in arguments]
        for case in emitter.cases(index, range(len(formulas))):
            result.set(formulas[case](ops, *operands))
        return ops.totals([result.get()])[0]

    return primitive(types.float64)(emit)
