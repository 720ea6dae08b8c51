"""Writes a transfer function or an input coding as a C expression, by tracing its formula."""

from dataclasses import dataclass

from nnrun.export.c.literals import number
from nnrun.export.tracing import Symbol, Tracer
from nnrun.formulas.codings import CODINGS
from nnrun.formulas.transfers import TRANSFERS

# C's levels of precedence, from the one that binds tightest.
ATOM, UNARY, PRODUCT, SUM, COMPARISON, CONDITIONAL = range(6)
BINARY_PRECEDENCE = {"*": PRODUCT, "/": PRODUCT, "+": SUM, "-": SUM, "<": COMPARISON, ">": COMPARISON}


class _ExpressionTracer(Tracer):
    """Writes only the brackets that C needs. `suffix` is `f` for single precision, as in `expf`."""

    def __init__(self, suffix: str) -> None:
        self.suffix = suffix

    def apply(self, operation: str, *operands: Symbol | float) -> Symbol:
        if operation in BINARY_PRECEDENCE:
            precedence = BINARY_PRECEDENCE[operation]
            left = self.text(operands[0], precedence)
            right = self.text(operands[1], precedence - 1)  # C groups from the left: a - (b - c) keeps its brackets
            return Symbol(self, f"{left} {operation} {right}", precedence)
        if operation == "where":
            condition, if_true, if_false = (self.text(operand, COMPARISON) for operand in operands)
            return Symbol(self, f"{condition} ? {if_true} : {if_false}", CONDITIONAL)
        if operation == "negate":
            return Symbol(self, f"-{self.text(operands[0], ATOM)}", UNARY)
        if operation == "sigmoid":
            return self.apply("/", 1.0, 1.0 + self.exp(-operands[0]))
        function = "fabs" if operation == "abs" else operation
        argument = self.text(operands[0], CONDITIONAL)
        return Symbol(self, f"{function}{self.suffix}({argument})", ATOM)

    def text(self, operand: Symbol | float, loosest: int) -> str:
        """The operand as C, in brackets if it binds more loosely than the precedence `loosest`."""
        if not isinstance(operand, Symbol):
            operand = Symbol(self, number(operand, self.suffix), UNARY if operand < 0 else ATOM)
        return operand.text if operand.precedence <= loosest else f"({operand.text})"


def coding_expression(kind: str, suffix: str) -> str:
    """A C expression of `x`, and maybe of `coding->a` and `coding->b`. `suffix` is `f` for single precision."""
    tracer = _ExpressionTracer(suffix)
    x, a, b = (Symbol(tracer, name) for name in ("x", "coding->a", "coding->b"))
    return tracer.text(CODINGS[kind](tracer, x, a, b), CONDITIONAL)


@dataclass(frozen=True)
class TransferExpression:
    """A C expression in `x` and maybe `slope`, such as `x > 0.0 ? x : slope * x`."""

    text: str

    @classmethod
    def trace(cls, transfer: str, suffix: str) -> "TransferExpression":
        tracer = _ExpressionTracer(suffix)
        result = TRANSFERS[transfer].function(tracer, Symbol(tracer, "x"), Symbol(tracer, "slope"))
        return cls(tracer.text(result, CONDITIONAL))

    @property
    def takes_slope(self) -> bool:
        return "slope" in self.text

    @property
    def is_identity(self) -> bool:
        return self.text == "x"
