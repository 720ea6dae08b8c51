"""Vectors of 64 bytes. Arithmetic on one emits LLVM code, which LLVM fits to the processor's registers."""

from typing import Any

from llvmlite import ir
from numba.core import cgutils, types

from nnrun.engine.codegen.pointers import I32, I64, Emitter
from nnrun.engine.memory import VECTOR_BYTES


def _arithmetic(instruction: str, swapped: bool = False) -> Any:
    def method(self: "Vector", other: Any) -> "Vector":
        pair = (self.code, self.lanes.of(other).code)
        emit = getattr(self.lanes.builder, instruction)
        # Fused multiply-adds are the only liberty taken: NaN and infinity must survive, for recovery.
        return Vector(self.lanes, emit(*(pair[::-1] if swapped else pair), flags=("contract",)))

    return method


class Vector:
    def __init__(self, lanes: "Lanes", code: Any) -> None:
        self.lanes, self.code = lanes, code

    __add__, __radd__ = _arithmetic("fadd"), _arithmetic("fadd", True)
    __sub__, __rsub__ = _arithmetic("fsub"), _arithmetic("fsub", True)
    __mul__, __rmul__ = _arithmetic("fmul"), _arithmetic("fmul", True)
    __truediv__, __rtruediv__ = _arithmetic("fdiv"), _arithmetic("fdiv", True)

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

    def __init__(self, emitter: Emitter, real: Any) -> None:
        self.emitter, self.builder, self.real = emitter, emitter.builder, real
        self.bits: int = real.bitwidth
        self.count = VECTOR_BYTES * 8 // self.bits
        self.type = ir.VectorType(emitter.context.get_value_type(real), self.count)
        self._suffix = f"v{self.count}f{self.bits}"

    def of(self, value: Any) -> Vector:
        return value if isinstance(value, Vector) else Vector(self, self.type([float(value)] * self.count))

    def _splat(self, scalar: Any) -> Any:
        empty = ir.VectorType(scalar.type, self.count)(None)
        single = self.builder.insert_element(empty, scalar, I32(0))
        return self.builder.shuffle_vector(single, empty, ir.VectorType(I32, self.count)(None))

    def splat(self, scalar: Any, kind: Any = None) -> Vector:
        scalar = self.emitter.context.cast(self.builder, scalar, kind or self.real, self.real)
        return Vector(self, self._splat(scalar))

    def _intrinsic(self, name: str, result: Any, arguments: list[Any]) -> Any:
        signature = ir.FunctionType(result, [argument.type for argument in arguments])
        return self.builder.call(cgutils.get_or_insert_function(self.builder.module, signature, name), arguments)

    def call(self, name: str, *values: Any) -> Vector:
        arguments = [self.of(value).code for value in values]
        return Vector(self, self._intrinsic(f"llvm.{name}.{self._suffix}", self.type, arguments))

    def where(self, condition: Any, if_true: Any, if_false: Any) -> Vector:
        return Vector(self, self.builder.select(condition, self.of(if_true).code, self.of(if_false).code))

    def shuffle(self, first: Vector, second: Vector, picks: list[int]) -> Vector:
        order = ir.VectorType(I32, self.count)(picks)
        return Vector(self, self.builder.shuffle_vector(first.code, second.code, order))

    def mask(self, count: Any) -> Any:
        """True in the first `count` lanes."""
        positions = ir.VectorType(I32, self.count)(list(range(self.count)))
        return self.builder.icmp_signed("<", positions, self._splat(self.builder.trunc(count, I32)))

    def _pointer(self, cursor: Any, offset: Any, count: Any) -> Any:
        return self.builder.bitcast(self.emitter.address(cursor, offset, count), self.type.as_pointer())

    def _is_whole(self, count: Any) -> Any:
        return self.builder.icmp_signed(">=", count, I64(self.count))

    def load(self, cursor: Any, offset: Any, count: Any = None) -> Vector:
        """A vector; of which, if `count` is given, only so many lanes are read and the rest are 0."""
        builder = self.builder
        if count is None:
            return Vector(self, builder.load(self._pointer(cursor, offset, I64(self.count)), align=4))
        with builder.if_else(self._is_whole(count)) as (whole, partial):
            with whole:
                full = (self.load(cursor, offset).code, builder.block)
            with partial:
                arguments = [self._pointer(cursor, offset, count), I32(4), self.mask(count), self.type(None)]
                part = (
                    self._intrinsic(f"llvm.masked.load.{self._suffix}.p0", self.type, arguments),
                    builder.block,
                )
        merged = builder.phi(self.type)
        merged.add_incoming(*full)
        merged.add_incoming(*part)
        return Vector(self, merged)

    def store(self, value: Any, cursor: Any, offset: Any, count: Any = None) -> None:
        code = self.of(value).code
        if count is None:
            self.builder.store(code, self._pointer(cursor, offset, I64(self.count)), align=4)
            return
        with self.builder.if_else(self._is_whole(count)) as (whole, partial):
            with whole:
                self.store(value, cursor, offset)
            with partial:
                arguments = [code, self._pointer(cursor, offset, count), I32(4), self.mask(count)]
                self._intrinsic(f"llvm.masked.store.{self._suffix}.p0", ir.VoidType(), arguments)

    def prefetch(self, cursor: Any, offset: Any) -> None:
        """Only a hint, so it may point anywhere."""
        pointer = self.builder.extract_value(self.emitter.moved(cursor, offset), 0)
        self._intrinsic("llvm.prefetch.p0", ir.VoidType(), [pointer, I32(0), I32(3), I32(1)])

    def totals(self, vectors: list[Vector]) -> list[Any]:
        """Each vector's sum, as a scalar. Pairs are folded together, which shares the shuffles."""
        run, wanted = self.count, len(vectors)
        while run > 1:
            run //= 2
            lows = [lane for lane in range(2 * self.count) if lane // run % 2 == 0]
            highs = [lane + run for lane in lows]
            pairs = zip(vectors[::2], vectors[1::2] or vectors, strict=True)
            vectors = [self.shuffle(*pair, lows) + self.shuffle(*pair, highs) for pair in pairs]
        return [self.builder.extract_element(vectors[0].code, I32(lane)) for lane in range(wanted)]

    def variable(self) -> "Variable":
        return Variable(self)

    def steps(self, count: Any) -> Any:
        """A loop over 0, lanes, 2 * lanes, ... below `count`."""
        return cgutils.for_range_slice(self.builder, I64(0), count, I64(self.count))

    def as_double(self, scalar: Any) -> Any:
        return self.emitter.context.cast(self.builder, scalar, self.real, types.float64)


class Variable:
    """A vector that a loop carries along. It starts at 0."""

    def __init__(self, lanes: Lanes) -> None:
        self._lanes = lanes
        self._slot = cgutils.alloca_once_value(lanes.builder, lanes.type(None))

    def get(self) -> Vector:
        return Vector(self._lanes, self._lanes.builder.load(self._slot))

    def set(self, value: Vector) -> None:
        self._lanes.builder.store(value.code, self._slot)
