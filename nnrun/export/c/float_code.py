"""A model in floating point: its tables for `float.c.jinja`, and the same arithmetic in NumPy."""

import math
import re
import sys
from dataclasses import dataclass

import numpy as np

from nnrun.arrays import Array
from nnrun.data.inputs import InputEncoder
from nnrun.engine.runtime.network import Network
from nnrun.errors import OutputError
from nnrun.export.c import literals
from nnrun.export.c.arithmetic import Arithmetic
from nnrun.export.c.block_calls import CNetwork
from nnrun.export.c.expressions import coding_expression
from nnrun.export.c.tables import Column, Processor, StructTable
from nnrun.export.c.units import Units
from nnrun.export.numpy_formulas import CODING_KINDS, coded_values
from nnrun.formulas.codings import CodedInput
from nnrun.model import Model

PARAMETER_BYTES_PER_LINE = 24  # 6 floats or 3 doubles, which keeps a line near 100 columns
PARAMETER_INDENT = 8  # they stand inside two pairs of braces
C_TYPES = {np.dtype(np.float32): "float", np.dtype(np.float64): "double"}
AVR_MATH_NEEDS = {"expm1": ["exp"], "tanh": ["exp"], "erf": ["exp"], "log1p": ["log"], "cos": ["sin"]}
CODING_NUMBERS = ("a", "b", "low", "high", "fill", "offset", "scale")


@dataclass(frozen=True, eq=False)
class ParameterTable:
    """Networks x parameters, with a comment above each block's. Shared ones come once."""

    model: Model
    network: CNetwork
    members: Array

    @property
    def definition(self) -> str:
        lines = ["static const real parameters[NETWORKS][PARAMETERS] NNRUN_FLASH = {"]
        for member in self.members:
            lines += ["    {", *self._member_lines(member), "    },"]
        return "\n".join([*lines, "};"])

    def _member_lines(self, member: Array) -> list[str]:
        indent = " " * PARAMETER_INDENT
        max_per_line = PARAMETER_BYTES_PER_LINE // member.itemsize
        lines = []
        for block in self.model.topology.owners:
            width = block.wiring.width
            per_line = width if 1 < width <= max_per_line else max_per_line  # a narrow matrix gets a line per row
            parameters = member[block.offset : block.offset + block.parameter_count]
            lines.append(f"{indent}/* p + {block.offset}, {self.network.titles[block]} */")
            lines.append(literals.table(parameters, per_line, PARAMETER_INDENT))
        return lines or [f"{indent}0 /* it has none, but C has no empty arrays */"]

    def size_on(self, processor: Processor) -> int:
        return self.members.size * processor.size_of(C_TYPES[self.members.dtype])


class FloatCode(Arithmetic):
    """With `is_single`, all is float. Else it scales in double, and runs the network in the model's precision."""

    template = "float.c.jinja"

    def __init__(self, model: Model, units: Units, is_single: bool) -> None:
        self._model = model
        self._units = units
        self._dtype = np.dtype(np.float32 if is_single else np.float64)
        inputs = model.encoder.inputs
        self._codings = [_as_passed(coded, inputs, units) for coded in inputs.coding.inputs()]
        if is_single:
            _require_single_range(model, self._codings)
        self._members = model.members.astype(np.float32) if is_single else model.members

        self.scalar = C_TYPES[self._dtype]
        self.real = C_TYPES[self._members.dtype]
        self.scalar_suffix = literals.float_suffix(self._dtype)
        self.suffix = literals.float_suffix(self._members.dtype)
        self.description = f"in {'single' if self.suffix else 'double'} precision"
        self.network = CNetwork(model.topology, self.suffix)
        self.largest_count = self.network.largest_count

        read = [self._codings[index] for index in self.network.read_inputs]
        kinds = [CODING_KINDS[code] for code in sorted({coded.kind for coded in read})]
        self.coding_expressions = {kind: coding_expression(kind, self.scalar_suffix) for kind in kinds}
        self.has_logs = any(target.is_log for target in model.encoder.targets)
        self.has_floors = any(target.floor is not None for target in model.encoder.targets)
        self.tables = {
            "codings": self._coding_table(read),
            "outputs": self._output_table(),
            "parameters": ParameterTable(model, self.network, self._members),
            **self.network.tables,
        }

    @property
    def math_functions(self) -> set[str]:
        """Those of libm that it calls, by their names for doubles."""
        texts = [*self.coding_expressions.values(), *(transfer.text for transfer in self.network.transfers.values())]
        names = {name for text in texts for name in re.findall(r"(erf|\w+?)f?\(", text)}
        if self.has_logs:
            names.add("exp")
        if "softmax" in self.network.transfers:
            names.add("log")
        return names

    def _coding_table(self, codings: list[CodedInput]) -> StructTable:
        names = self._model.encoder.inputs.input_names()
        fields = {name: Column(self.scalar, [getattr(coded, name) for coded in codings]) for name in CODING_NUMBERS}
        fields["column"] = Column.of_whole([coded.column for coded in codings])
        fields["kind"] = Column("uint8_t", [f"KIND_{CODING_KINDS[coded.kind].upper()}" for coded in codings])
        notes = dict(enumerate(names[index] for index in self.network.read_inputs))
        return StructTable("coding", "codings", fields, notes)

    def _output_numbers(self) -> dict[str, Array]:
        """By output neuron, the `scale`, `offset` and `least` that make its score."""
        encoder = self._model.encoder
        origins = np.array([unit.origin for unit in self._units.of_scores(encoder.targets)])
        floors = [-math.inf if target.floor is None else target.floor for target in encoder.targets]
        least = np.repeat(floors, [target.width for target in encoder.targets])
        return {"scale": encoder.output_scale, "offset": encoder.output_offset - origins, "least": least - origins}

    def _output_is_log(self) -> list[bool]:
        return [target.is_log for target in self._model.encoder.targets for _ in range(target.width)]

    def _output_table(self) -> StructTable:
        fields = {name: Column(self.scalar, values) for name, values in self._output_numbers().items()}
        fields["neuron"] = Column.of_whole(self.network.places[self._model.topology.outputs])
        fields["is_log"] = Column.of_whole(self._output_is_log())
        return StructTable("output", "outputs", fields, dict(enumerate(self._model.encoder.output_names())))

    def value_bytes(self, processor: Processor) -> int:
        return self.network.value_count * processor.size_of(self.real)

    def avr_parts(self) -> list[str]:
        network = self.network
        functions = self.math_functions
        parts = ["floats", *functions.union(*(AVR_MATH_NEEDS.get(function, ()) for function in functions))]
        parts += [routine for routine, aggregates in network.aggregates.items() for _ in aggregates]
        parts += ["float coding"] * len(self.coding_expressions)
        parts += ["softmax" if transfer == "softmax" else "transfer" for transfer in network.transfers]
        if network.has_lookups:
            parts.append("look_up")
        if network.has_residuals:
            parts.append("add_residual")
        parts += ["argument" for block in network.blocks for call in block.calls for _ in call.split(",")]
        return parts

    def outputs(self, raw: Array) -> Array:
        inputs = self._model.encoder.inputs
        passed = [self._units.passed(inputs, column, values).astype(self._dtype) for column, values in enumerate(raw.T)]
        coded = np.column_stack([coded_values(coding, passed[coding.column]) for coding in self._codings])
        numbers = {name: values.astype(self._dtype) for name, values in self._output_numbers().items()}
        is_log = self._output_is_log()
        total = np.zeros((len(raw), len(is_log)), self._dtype)
        for member in self._members:
            scores = Network(self._model.topology, member).forward(coded) * numbers["scale"] + numbers["offset"]
            scores[:, is_log] = np.exp(scores[:, is_log])
            total += np.maximum(scores, numbers["least"])
        means = (total / len(self._members)).astype(np.float64)
        units = self._units.of_scores(self._model.encoder.targets)
        return np.column_stack([unit.in_file(mean) for unit, mean in zip(units, means.T, strict=True)])


def _as_passed(coded: CodedInput, inputs: InputEncoder, units: Units) -> CodedInput:
    """The same coding, of the number that the caller passes."""
    column = coded.column
    low, high = units.passed(inputs, column, np.array([coded.low, coded.high])).tolist()
    if low == sys.float_info.min:
        # It keeps 0 from a logarithm, but no float can hold it. Where the column is used, 0 is refused earlier.
        low = 0.0 if inputs.is_used[column] else math.inf
    coded = coded._replace(low=low, high=high)
    origin = units.inputs[column].origin
    kind = CODING_KINDS[coded.kind]
    if not origin or kind == "constant":
        return coded
    moved = {
        "identity": coded._replace(fill=coded.fill - origin, offset=coded.offset - origin),
        "ramp": coded._replace(b=coded.b - origin),
        "sine": coded._replace(b=math.remainder(coded.b + coded.a * origin, 2 * math.pi)),
    }
    return moved[kind]


def _require_single_range(model: Model, codings: list[CodedInput]) -> None:
    numbers = [model.members.ravel(), model.encoder.output_scale, model.encoder.output_offset]
    numbers += [np.array([coded.a, coded.b, coded.fill, coded.offset, coded.scale]) for coded in codings]
    if np.abs(np.concatenate(numbers)).max() > np.finfo(np.float32).max:
        raise OutputError(
            "This model holds numbers too large for single precision. Leave out --precision, or change the unit of "
            "the columns whose values are so large or so small."
        )
