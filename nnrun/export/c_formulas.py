"""Transfer functions as C expressions."""

from dataclasses import dataclass

from nnrun.export.c_text import number
from nnrun.export.symbols import Symbol, Tracer
from nnrun.formulas.transfers import TRANSFERS

ATOM, SIGN, PRODUCT, SUM, COMPARISON, CHOICE = range(6)
BINDINGS = {"*": PRODUCT, "/": PRODUCT, "+": SUM, "-": SUM, "<": COMPARISON, ">": COMPARISON}


class Expressions(Tracer):
    """Writes only the brackets that C needs. `suffix` is `f` for single precision, as in `expf`."""

    def __init__(self, suffix: str) -> None:
        self.suffix = suffix

    def apply(self, operation: str, *operands: Symbol | float) -> Symbol:
        if binding := BINDINGS.get(operation):
            left, right = self.text(operands[0], binding), self.text(operands[1], binding - 1)
            return Symbol(self, f"{left} {operation} {right}", binding)
        if operation == "where":
            condition, if_true, if_false = (self.text(operand, COMPARISON) for operand in operands)
            return Symbol(self, f"{condition} ? {if_true} : {if_false}", CHOICE)
        if operation == "negate":
            return Symbol(self, f"-{self.text(operands[0], ATOM)}", SIGN)
        if operation == "sigmoid":
            return self.apply("/", 1.0, 1.0 + self.exp(-operands[0]))
        function = "fabs" if operation == "abs" else operation
        return Symbol(self, f"{function}{self.suffix}({self.text(operands[0], CHOICE)})")

    def text(self, operand: Symbol | float, loosest: int) -> str:
        if not isinstance(operand, Symbol):
            operand = Symbol(self, number(operand, self.suffix), SIGN if operand < 0 else ATOM)
        return operand.text if operand.binding <= loosest else f"({operand.text})"


@dataclass(frozen=True)
class Formula:
    """An expression in `x` and maybe `slope`."""

    expression: str

    @classmethod
    def of(cls, transfer: str, suffix: str) -> "Formula":
        ops = Expressions(suffix)
        result = TRANSFERS[transfer].function(ops, Symbol(ops, "x"), Symbol(ops, "slope"))
        return cls(ops.text(result, CHOICE))

    @property
    def takes_slope(self) -> bool:
        return "slope" in self.expression
