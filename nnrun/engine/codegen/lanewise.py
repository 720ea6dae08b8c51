"""Turns a formula on vectors into a loop over buffers that a kernel can call."""

from collections.abc import Callable, Iterator, Sequence
from typing import Any

from numba.core import types

from nnrun.engine.codegen.pointers import I64, CursorType, Emitter, primitive
from nnrun.engine.codegen.vector_math import VectorMath
from nnrun.engine.codegen.vectors import Vector

Formula = Callable[..., Any]


class Cell:
    """The vector of a buffer that the loop has reached."""

    def __init__(self, ops: VectorMath, cursor: Any, offset: Any, left: Any) -> None:
        self._ops, self._place = ops, (cursor, offset, left)

    @property
    def value(self) -> Any:
        return self._ops.load(*self._place)

    @value.setter
    def value(self, value: Any) -> None:
        self._ops.store(value, *self._place)

    def prefetch(self) -> None:
        self._ops.prefetch(*self._place[:2])


def cases(builder: Any, code: Any, keys: Sequence[int]) -> Iterator[int]:
    """Emit a switch: the code emitted while a key is yielded runs when `code` equals it."""
    after = builder.append_basic_block()
    switch = builder.switch(code, after)
    for key in keys:
        block = builder.append_basic_block()
        switch.add_case(I64(key), block)
        builder.position_at_end(block)
        yield key
        builder.branch(after)
    builder.position_at_end(after)


def _emit_loop(emitter: Emitter, formula: Formula, kinds: Sequence[Any], values: Sequence[Any]) -> Any:
    ops = VectorMath(emitter, next(kind.item for kind in kinds if isinstance(kind, CursorType)))
    count, total = values[0], ops.variable()
    arguments = [
        value if isinstance(kind, CursorType) else ops.splat(value, kind)
        for kind, value in zip(kinds[1:], values[1:], strict=True)
    ]
    with ops.steps(count) as (offset, _):
        left = emitter.builder.sub(count, offset)
        term = formula(ops, *(a if isinstance(a, Vector) else Cell(ops, a, offset, left) for a in arguments))
        if term is not None:
            total.set(total.get() + ops.where(ops.mask(left), term, 0.0))
    return None if term is None else ops.as_double(ops.totals([total.get()])[0])


def lanewise(formula: Formula) -> Formula:
    """`result(count, *arguments)` runs `formula(ops, *arguments)` over `count` items.

    A cursor reaches the formula as a `Cell`, and a number as a vector.
    """
    return primitive()(lambda emitter, kinds, values: _emit_loop(emitter, formula, kinds, values))


def summed(formula: Formula) -> Formula:
    """As `lanewise`, and returns the sum of what the formula returns."""
    return primitive(types.float64)(lambda emitter, kinds, values: _emit_loop(emitter, formula, kinds, values))


def lanewise_choice(formula: Formula, choices: Sequence[Any]) -> Formula:
    """`result(code, count, *arguments)` runs `formula(choices[code], ops, *arguments)`."""

    def emit(emitter: Emitter, kinds: tuple[Any, ...], values: list[Any]) -> None:
        for code in cases(emitter.builder, values[0], range(len(choices))):
            chosen = choices[code]
            _emit_loop(emitter, lambda *given, chosen=chosen: formula(chosen, *given), kinds[1:], values[1:])

    return primitive()(emit)


@lanewise
def fill(ops: VectorMath, target: Cell, value: Vector) -> None:
    target.value = value


@lanewise
def copy(ops: VectorMath, target: Cell, source: Cell) -> None:
    target.value = source.value


@lanewise
def add_scaled(ops: VectorMath, target: Cell, source: Cell, scale: Vector) -> None:
    target.value += source.value * scale


@lanewise
def prefetch(ops: VectorMath, soon: Cell) -> None:
    soon.prefetch()
