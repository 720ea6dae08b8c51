"""Traces a transfer function: runs it on symbols, so that an exporter sees each operation and can write it out."""

from abc import ABC, abstractmethod
from dataclasses import dataclass

from nnrun.formulas.ops import Value


@dataclass(frozen=True)
class Symbol:
    """A value that is known only by its `text`: a C expression, or the name of a tensor."""

    tracer: "Tracer"
    text: str
    precedence: int = 0  # in C, that of its outermost operator; 0 binds tightest

    def __add__(self, other: Value) -> "Symbol":
        return self.tracer.apply("+", self, other)

    def __radd__(self, other: float) -> "Symbol":
        return self.tracer.apply("+", other, self)

    def __sub__(self, other: Value) -> "Symbol":
        return self.tracer.apply("-", self, other)

    def __rsub__(self, other: float) -> "Symbol":
        return self.tracer.apply("-", other, self)

    def __mul__(self, other: Value) -> "Symbol":
        return self.tracer.apply("*", self, other)

    def __rmul__(self, other: float) -> "Symbol":
        return self.tracer.apply("*", other, self)

    def __truediv__(self, other: Value) -> "Symbol":
        return self.tracer.apply("/", self, other)

    def __rtruediv__(self, other: float) -> "Symbol":
        return self.tracer.apply("/", other, self)

    def __lt__(self, other: Value) -> "Symbol":
        return self.tracer.apply("<", self, other)

    def __gt__(self, other: Value) -> "Symbol":
        return self.tracer.apply(">", self, other)

    def __neg__(self) -> "Symbol":
        return self.tracer.apply("negate", self)

    def __abs__(self) -> "Symbol":
        return self.tracer.apply("abs", self)


class Tracer(ABC):
    """An `Ops` that hands every operation to `apply`, by its name or its sign."""

    @abstractmethod
    def apply(self, operation: str, *operands: Symbol | float) -> Symbol:
        """Records one operation, such as `+`, `negate` or `exp`, and returns the symbol of its result."""

    def where(self, condition: Value, if_true: Value, if_false: Value, /) -> Value:
        return self.apply("where", condition, if_true, if_false)

    def exp(self, x: Value, /) -> Value:
        return self.apply("exp", x)

    def expm1(self, x: Value, /) -> Value:
        return self.apply("expm1", x)

    def log(self, x: Value, /) -> Value:
        return self.apply("log", x)

    def log1p(self, x: Value, /) -> Value:
        return self.apply("log1p", x)

    def tanh(self, x: Value, /) -> Value:
        return self.apply("tanh", x)

    def sigmoid(self, x: Value, /) -> Value:
        return self.apply("sigmoid", x)

    def erf(self, x: Value, /) -> Value:
        return self.apply("erf", x)

    def sin(self, x: Value, /) -> Value:
        return self.apply("sin", x)

    def cos(self, x: Value, /) -> Value:
        return self.apply("cos", x)
