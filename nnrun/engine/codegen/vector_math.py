"""exp and its kin on whole vectors, good to a few units in the last place. libm would take a lane at a time."""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from llvmlite import ir

from nnrun.engine.codegen.vectors import Lanes, Vector

# log(2) in two parts. The first has so few bits that its product with an exponent is exact.
LN2_HIGH = 0.693145751953125
LN2_LOW = 1.42860682030941723212e-6
PI_TAIL = 1.2246467991473532e-16  # what math.pi leaves out
ERF_LIMIT = 6.0  # erf is 1 from here on, in double precision too
EXPM1_LIMIT = 80  # exp is still finite here in single precision, so tanh never divides infinity by itself
WAVE_LIMIT = 2  # a little past pi / 2: keeps the sine's series bounded where x is too large to reduce


class Precision(NamedTuple):
    """A floating-point format, and how far each series must run to reach its last place."""

    mantissa_bits: int
    exponent_bias: int
    nearly_denormal: float  # far enough above the denormals that a product with a rate stays clear of them
    exp_degree: int
    log_terms: int
    sine_terms: int
    erf_degree: int


PRECISION_BY_BITS = {
    32: Precision(23, 127, nearly_denormal=1e-30, exp_degree=7, log_terms=8, sine_terms=7, erf_degree=8),
    64: Precision(52, 1023, nearly_denormal=1e-290, exp_degree=13, log_terms=17, sine_terms=12, erf_degree=19),
}


def _polynomial(x: Vector, coefficients: Sequence[float]) -> Any:
    """The sum of coefficients[n] * x ** n, by Horner's rule."""
    result: Any = coefficients[-1]
    for coefficient in coefficients[-2::-1]:
        result = result * x + coefficient
    return result


class VectorMath(Lanes):
    """The `ops` that a formula is given inside a kernel."""

    @property
    def _precision(self) -> Precision:
        return PRECISION_BY_BITS[self.bits]

    def _integers(self, value: int) -> Any:
        return ir.VectorType(ir.IntType(self.bits), self.count)([value] * self.count)

    def _as_integers(self, x: Vector) -> Any:
        return self.builder.bitcast(x.code, self._integers(0).type)

    def _from_integers(self, code: Any) -> Vector:
        return Vector(self, self.builder.bitcast(code, self.type))

    def clamp(self, x: Vector, low: float, high: float) -> Vector:
        x = self.where(x < low, low, x)
        return self.where(x > high, high, x)

    def flushed(self, x: Vector) -> Vector:
        """0 in place of numbers on their way to denormal, which some processors take 100 times longer over."""
        return self.where(abs(x) < self._precision.nearly_denormal, 0.0, x)

    def multiply_add(self, a: Any, b: Any, c: Any) -> Vector:
        return self.call("fmuladd", a, b, c)

    def sqrt(self, x: Vector) -> Vector:
        return self.call("sqrt", x)

    def _exp_parts(self, x: Vector) -> tuple[Vector, Vector]:
        """q and s, where exp(x) = (1 + q) * s and s is a power of 2."""
        mantissa_bits = self._precision.mantissa_bits
        bias = self._precision.exponent_bias
        x = self.clamp(x, -bias * math.log(2), (bias + 1) * math.log(2))
        # Adding this constant rounds to a whole number and leaves the biased exponent in the low bits.
        rounder = 1.5 * 2**mantissa_bits + bias
        rounded = x * math.log2(math.e) + rounder
        power = rounded - rounder
        rest = x - power * LN2_HIGH - power * LN2_LOW
        series = _polynomial(rest, [1 / math.factorial(n) for n in range(2, self._precision.exp_degree + 1)])
        scale = self.builder.shl(self._as_integers(rounded), self._integers(mantissa_bits))
        return rest + rest * rest * series, self._from_integers(scale)

    def exp(self, x: Vector) -> Any:
        fraction, scale = self._exp_parts(x)
        return (1 + fraction) * scale

    def expm1(self, x: Vector) -> Any:
        fraction, scale = self._exp_parts(self.where(x > EXPM1_LIMIT, EXPM1_LIMIT, x))
        return fraction * scale + (scale - 1)

    def sigmoid(self, x: Vector) -> Any:
        return 1 / (1 + self.exp(-x))

    def tanh(self, x: Vector) -> Any:
        grown = self.expm1(x + x)
        return grown / (grown + 2)

    def log1p(self, x: Vector) -> Any:
        """For x from 0 to 1, by the series of 2 * atanh(x / (2 + x))."""
        ratio = x / (2 + x)
        return ratio * _polynomial(ratio * ratio, [2 / (2 * n + 1) for n in range(self._precision.log_terms)])

    def log(self, x: Vector) -> Any:
        """For x above 0 and not denormal."""
        mantissa_bits = self._precision.mantissa_bits
        bias = self._precision.exponent_bias
        bits = self._as_integers(x)
        exponent = self.builder.sitofp(self.builder.lshr(bits, self._integers(mantissa_bits)), self.type)
        fraction = self.builder.and_(bits, self._integers(2**mantissa_bits - 1))
        mantissa = self._from_integers(self.builder.or_(fraction, self._integers(bias << mantissa_bits)))
        result = (Vector(self, exponent) - bias) * math.log(2) + self.log1p(mantissa - 1)
        return self.where(x.is_nan(), x, result)

    def _wave(self, x: Vector, phase: float) -> Any:
        """sin(x + phase * pi)."""
        turns = self.call("rint", x * (1 / math.pi) + phase)
        pi_high = float(np.float32(math.pi)) if self.bits == 32 else math.pi
        rest = self.call("fma", phase - turns, pi_high, x)
        rest = self.clamp(self.call("fma", phase - turns, math.pi - pi_high + PI_TAIL, rest), -WAVE_LIMIT, WAVE_LIMIT)
        terms = [(-1) ** n / math.factorial(2 * n + 1) for n in range(self._precision.sine_terms)]
        odd = abs(turns - 2 * self.call("rint", turns * 0.5))
        return (1 - 2 * odd) * rest * _polynomial(rest * rest, terms)

    def sin(self, x: Vector) -> Any:
        return self._wave(x, 0.0)

    def cos(self, x: Vector) -> Any:
        return self._wave(x, 0.5)

    def erf(self, x: Vector) -> Any:
        # erfc(x) * exp(x * x) is smooth in u = 16 / (6 + 3 * x) - 5 / 3, which maps 0..6 onto 1..-1.
        def scaled_tail(nodes: Any) -> Any:
            return [math.erfc(point) * math.exp(point * point) for point in 16 / (3 * nodes + 5) - 2]

        fit = np.polynomial.chebyshev.chebinterpolate(scaled_tail, self._precision.erf_degree)
        size = self.clamp(abs(x), 0, ERF_LIMIT)
        tail = _polynomial(16 / (6 + 3 * size) - 5 / 3, np.polynomial.chebyshev.cheb2poly(fit).tolist())
        result = 1 - tail * self.exp(-size * size)
        return self.where(x < 0, -result, result)
