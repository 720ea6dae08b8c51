"""The simplest loops over buffers. A kernel calls each with the number of items first: `fill(count, out, 0.0)`."""

from typing import Any

from nnrun.engine.codegen.lanewise import Cell, lanewise, summed
from nnrun.engine.codegen.vector_math import VectorMath
from nnrun.engine.codegen.vectors import Vector


def clipped(ops: VectorMath, value: Vector, lowest: Vector, highest: Vector) -> Any:
    """For use inside a formula. NaN stays NaN."""
    raised = ops.where(value < lowest, lowest, value)
    return ops.where(raised > highest, highest, raised)


@lanewise
def fill(ops: VectorMath, out: Cell, value: Vector) -> None:
    out.value = value


@lanewise
def copy(ops: VectorMath, out: Cell, source: Cell) -> None:
    out.value = source.value


@lanewise
def add_scaled(ops: VectorMath, out: Cell, source: Cell, scale: Vector) -> None:
    out.value += source.value * scale


@lanewise
def prefetch(ops: VectorMath, needed_soon: Cell) -> None:
    needed_soon.prefetch()


@summed
def dot(ops: VectorMath, first: Cell, second: Cell) -> Any:
    return first.value * second.value


@summed
def add_up(ops: VectorMath, terms: Cell) -> Any:
    return terms.value
