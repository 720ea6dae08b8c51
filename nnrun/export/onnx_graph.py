"""Collects ONNX nodes and constants. The only module that imports `onnx`."""

import hashlib
from typing import Any

import numpy as np
import onnx
from numpy.typing import ArrayLike, DTypeLike
from onnx import helper, numpy_helper

from nnrun.errors import OutputError
from nnrun.export.symbols import Symbol, Tracer
from nnrun.version import __version__

# Old enough for most runtimes, which refuse any version newer than their own.
OPSET, IR_VERSION = 17, 8
MOST_BYTES = 2**31 - 2**26  # of constants: a protocol buffer holds 2 GiB in all
# Any other operation has its own name, with a capital.
OPERATORS = {"+": "Add", "-": "Sub", "*": "Mul", "/": "Div", "<": "Less", ">": "Greater", "negate": "Neg"}


class Graph(Tracer):
    """A tensor is a `Symbol`, whose first axis is the rows. In a formula, a plain number is a float32."""

    def __init__(self) -> None:
        self._nodes: list[onnx.NodeProto] = []
        self._constants: dict[tuple[Any, ...], onnx.TensorProto] = {}
        self._inputs: list[onnx.ValueInfoProto] = []
        self._outputs: list[onnx.ValueInfoProto] = []
        self._bytes = 0

    def apply(self, operation: str, *operands: Symbol | float) -> Symbol:
        if operation == "expm1":
            return self.apply("exp", *operands) - 1.0
        if operation == "log1p":
            return self.apply("log", self.apply("+", 1.0, *operands))
        tensors = (each if isinstance(each, Symbol) else self.constant(each) for each in operands)
        return self.node(OPERATORS.get(operation, operation.capitalize()), *tensors)

    def node(self, operator: str, *inputs: Symbol, **attributes: Any) -> Symbol:
        name = f"{operator.lower()}_{len(self._nodes) + 1}"
        self._nodes.append(helper.make_node(operator, [each.text for each in inputs], [name], **attributes))
        return Symbol(self, name)

    def constant(self, values: ArrayLike, dtype: DTypeLike = np.float32) -> Symbol:
        """Equal constants, such as shared weights and the links of an average's networks, are stored once."""
        try:
            with np.errstate(over="raise"):
                array = np.asarray(values, dtype, order="C")
        except FloatingPointError:
            raise OutputError(
                "The model has a parameter too large for the single precision of ONNX. Export it to C."
            ) from None
        key = (array.dtype, array.shape, hashlib.sha256(array.tobytes()).digest())
        if key not in self._constants:
            self._bytes += array.nbytes
            if self._bytes > MOST_BYTES:
                raise OutputError("The model is past the 2 GiB that an ONNX file holds. Export it to C.")
            self._constants[key] = numpy_helper.from_array(array, f"constant_{len(self._constants) + 1}")
        return Symbol(self, self._constants[key].name)

    def cast(self, tensor: Symbol, dtype: DTypeLike) -> Symbol:
        return self.node("Cast", tensor, to=helper.np_dtype_to_tensor_dtype(np.dtype(dtype)))

    def reshape(self, tensor: Symbol, *row_shape: int) -> Symbol:
        return self.node("Reshape", tensor, self.constant([-1, *row_shape], np.int64))

    def pick(self, tensor: Symbol, indexes: ArrayLike) -> Symbol:
        """`tensor[:, indexes]`."""
        return self.node("Gather", tensor, self.constant(indexes, np.int32), axis=1)

    def join(self, tensors: list[Symbol]) -> Symbol:
        """End to end along the second axis."""
        return self.node("Concat", *tensors, axis=1) if tensors[1:] else tensors[0]

    def reduce(self, aggregate: str, tensor: Symbol, axis: int) -> Symbol:
        if aggregate == "sum":  # in this opset, only ReduceSum takes its axes as an input
            return self.node("ReduceSum", tensor, self.constant([axis], np.int64), keepdims=0)
        return self.node(f"Reduce{aggregate.capitalize()}", tensor, axes=[axis], keepdims=0)

    def add_input(self, name: str, columns: int) -> Symbol:
        self._inputs.append(_matrix(name, columns))
        return Symbol(self, name)

    def add_output(self, name: str, columns: int, tensor: Symbol) -> None:
        self._nodes.append(helper.make_node("Identity", [tensor.text], [name]))
        self._outputs.append(_matrix(name, columns))

    def serialize(self, name: str, description: str, metadata: dict[str, str]) -> bytes:
        model = helper.make_model(
            helper.make_graph(self._nodes, name, self._inputs, self._outputs, list(self._constants.values())),
            ir_version=IR_VERSION,
            opset_imports=[helper.make_opsetid("", OPSET)],
            producer_name="nnrun",
            producer_version=__version__,
            doc_string=description,
        )
        helper.set_model_props(model, metadata)
        return bytes(model.SerializeToString())


def _matrix(name: str, columns: int) -> onnx.ValueInfoProto:
    return helper.make_tensor_value_info(name, onnx.TensorProto.DOUBLE, ["rows", columns])
