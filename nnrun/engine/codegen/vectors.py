"""Vectors as wide as the processor's registers. Arithmetic on one emits LLVM code."""

import contextlib
from collections.abc import Iterator
from typing import Any

from llvmlite import ir
from numba.core import cgutils, types

from nnrun.engine.codegen.machine import VECTOR_BYTES
from nnrun.engine.codegen.pointers import I32, I64, POINTER, Code, Emitter

ALIGNMENT = 4  # a vector may start at any number of a buffer
PREFETCH_HINTS = (I32(0), I32(3), I32(1))  # to be read; into every level of the cache; data, not instructions


def _arithmetic(instruction: str, swapped: bool = False) -> Any:
    def method(self: "Vector", other: Any) -> "Vector":
        operands = [self.code, self.lanes.of(other).code]
        if swapped:
            operands.reverse()
        emit = getattr(self.lanes.builder, instruction)
        # Fused multiply-adds are the only liberty taken: NaN and infinity must survive, for recovery.
        return Vector(self.lanes, emit(*operands, flags=("contract",)))

    return method


class Vector:
    """The numbers in all lanes. A comparison gives a mask, for `Lanes.where`."""

    def __init__(self, lanes: "Lanes", code: Code) -> None:
        self.lanes = lanes
        self.code = code

    __add__, __radd__ = _arithmetic("fadd"), _arithmetic("fadd", swapped=True)
    __sub__, __rsub__ = _arithmetic("fsub"), _arithmetic("fsub", swapped=True)
    __mul__, __rmul__ = _arithmetic("fmul"), _arithmetic("fmul", swapped=True)
    __truediv__, __rtruediv__ = _arithmetic("fdiv"), _arithmetic("fdiv", swapped=True)

    def __neg__(self) -> "Vector":
        return Vector(self.lanes, self.lanes.builder.fneg(self.code))

    def __abs__(self) -> "Vector":
        return self.lanes.call("fabs", self)

    def __lt__(self, other: Any) -> Any:
        return self.lanes.builder.fcmp_ordered("<", self.code, self.lanes.of(other).code)

    def __gt__(self, other: Any) -> Any:
        return self.lanes.builder.fcmp_ordered(">", self.code, self.lanes.of(other).code)

    def is_nan(self) -> Any:
        return self.lanes.builder.fcmp_unordered("uno", self.code, self.code)


class Lanes:
    """Makes, loads and stores the vectors of one precision."""

    def __init__(self, emitter: Emitter, is_scalar: bool = False) -> None:
        """A scalar is a vector of one double, whatever the precision of the kernel."""
        self.emitter = emitter
        self.builder = emitter.builder
        self.real = types.float64 if is_scalar else emitter.real
        self.bits: int = self.real.bitwidth
        self.count = 1 if is_scalar else VECTOR_BYTES * 8 // self.bits
        self.type = ir.VectorType(emitter.context.get_value_type(self.real), self.count)
        self._suffix = f"v{self.count}f{self.bits}"

    def of(self, value: Any) -> Vector:
        """A vector as it is, or a Python number in every lane."""
        return value if isinstance(value, Vector) else Vector(self, self.type([float(value)] * self.count))

    def repeated(self, scalar: Code) -> Any:
        empty = ir.VectorType(scalar.type, self.count)(None)
        single = self.builder.insert_element(empty, scalar, I32(0))
        return self.builder.shuffle_vector(single, empty, ir.VectorType(I32, self.count)(None))

    def splat(self, scalar: Code, kind: Any = None) -> Vector:
        """A number of the Numba type `kind`, by default the working one, in every lane."""
        scalar = self.emitter.context.cast(self.builder, scalar, kind or self.real, self.real)
        return Vector(self, self.repeated(scalar))

    def call(self, name: str, *values: Any) -> Vector:
        """Apply LLVM's intrinsic `name`, such as `sqrt`, to each lane."""
        arguments = [self.of(value).code for value in values]
        return Vector(self, self.emitter.call(f"llvm.{name}.{self._suffix}", self.type, arguments))

    def where(self, condition: Any, if_true: Any, if_false: Any) -> Vector:
        return Vector(self, self.builder.select(condition, self.of(if_true).code, self.of(if_false).code))

    def either(self, first: Code, second: Code) -> Code:
        """The mask of the lanes in which one of two conditions holds."""
        return self.builder.or_(first, second)

    def shuffle(self, first: Vector, second: Vector, picks: list[int]) -> Vector:
        """Lane i is item `picks[i]` of the two vectors laid end to end."""
        order = ir.VectorType(I32, self.count)(picks)
        return Vector(self, self.builder.shuffle_vector(first.code, second.code, order))

    def mask(self, count: Code) -> Any:
        """True in the first `count` lanes."""
        positions = ir.VectorType(I32, self.count)(list(range(self.count)))
        return self.builder.icmp_signed("<", positions, self.repeated(self.builder.trunc(count, I32)))

    def _pointer(self, cursor: Code, offset: Code, count: Code) -> Any:
        return self.builder.bitcast(self.emitter.address(cursor, offset, count), self.type.as_pointer())

    def _is_whole(self, count: Code) -> Any:
        return self.builder.icmp_signed(">=", count, I64(self.count))

    def load(self, cursor: Code, offset: Code, count: Code = None) -> Vector:
        """A vector; of which, if `count` is given, only so many lanes are read and the rest are 0."""
        builder = self.builder
        if count is None:
            return Vector(self, builder.load(self._pointer(cursor, offset, I64(self.count)), align=ALIGNMENT))
        with builder.if_else(self._is_whole(count)) as (whole, partial):
            with whole:
                whole_vector = self.load(cursor, offset).code
                whole_branch = builder.block
            with partial:
                arguments = [self._pointer(cursor, offset, count), I32(ALIGNMENT), self.mask(count), self.type(None)]
                partial_vector = self.emitter.call(f"llvm.masked.load.{self._suffix}.p0", self.type, arguments)
                partial_branch = builder.block
        merged = builder.phi(self.type)
        merged.add_incoming(whole_vector, whole_branch)
        merged.add_incoming(partial_vector, partial_branch)
        return Vector(self, merged)

    def store(self, value: Any, cursor: Code, offset: Code, count: Code = None) -> None:
        """Write a vector; or, if `count` is given, at most so many of its lanes."""
        code = self.of(value).code
        if count is None:
            self.builder.store(code, self._pointer(cursor, offset, I64(self.count)), align=ALIGNMENT)
            return
        with self.builder.if_else(self._is_whole(count)) as (whole, partial):
            with whole:
                self.store(value, cursor, offset)
            with partial:
                arguments = [code, self._pointer(cursor, offset, count), I32(ALIGNMENT), self.mask(count)]
                self.emitter.call(f"llvm.masked.store.{self._suffix}.p0", ir.VoidType(), arguments)

    def prefetch(self, cursor: Code, offset: Code) -> None:
        """Only a hint, so it may point anywhere."""
        pointer = self.builder.extract_value(self.emitter.moved(cursor, offset), POINTER)
        self.emitter.call("llvm.prefetch.p0", ir.VoidType(), [pointer, *PREFETCH_HINTS])

    def totals(self, vectors: list[Vector]) -> list[Any]:
        """Each vector's sum, as a scalar. Pairs are folded together, which shares the shuffles."""
        wanted = len(vectors)
        if wanted > self.count:
            return self.totals(vectors[: self.count]) + self.totals(vectors[self.count :])
        run = self.count  # how many neighbouring lanes belong to one sum
        while run > 1:
            run //= 2
            lows = [lane for lane in range(2 * self.count) if lane // run % 2 == 0]
            highs = [lane + run for lane in lows]
            pairs = zip(vectors[::2], [*vectors[1::2], vectors[-1]], strict=False)  # an odd one pairs with itself
            vectors = [self.shuffle(*pair, lows) + self.shuffle(*pair, highs) for pair in pairs]
        return [self.builder.extract_element(vectors[0].code, I32(lane)) for lane in range(wanted)]

    def accumulator(self) -> "Accumulator":
        return Accumulator(self)

    @contextlib.contextmanager
    def each_vector(self, count: Code) -> Iterator[Code]:
        """A loop that gives the offsets 0, lanes, 2 * lanes, ... below `count`."""
        with cgutils.for_range_slice(self.builder, I64(0), count, I64(self.count)) as (offset, _):
            yield offset

    def as_double(self, scalar: Code) -> Any:
        return self.emitter.context.cast(self.builder, scalar, self.real, types.float64)


class Accumulator:
    """A vector that a loop carries along. It starts at 0."""

    def __init__(self, lanes: Lanes) -> None:
        self._lanes = lanes
        self._slot = cgutils.alloca_once_value(lanes.builder, lanes.type(None))

    def get(self) -> Vector:
        return Vector(self._lanes, self._lanes.builder.load(self._slot))

    def set(self, value: Vector) -> None:
        self._lanes.builder.store(value.code, self._slot)
