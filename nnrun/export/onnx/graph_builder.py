"""Builds an ONNX graph, node by node. The only module that imports `onnx`."""

import hashlib
from typing import Any

import numpy as np
import onnx
from numpy.typing import ArrayLike, DTypeLike
from onnx import helper, numpy_helper

from nnrun.errors import OutputError
from nnrun.export.tracing import Symbol, Tracer
from nnrun.version import __version__

# Old enough for most runtimes, which refuse any version newer than their own.
OPSET = 17
IR_VERSION = 8
MAX_CONSTANT_BYTES = 2**31 - 2**26  # a protocol buffer holds 2 GiB; this leaves 64 MiB for the nodes
# ONNX's names for traced operations. Any other is only capitalized: `tanh` is `Tanh`.
OPERATORS = {"+": "Add", "-": "Sub", "*": "Mul", "/": "Div", "<": "Less", ">": "Greater", "negate": "Neg"}


class OnnxBuilder(Tracer):
    """Adds nodes to one graph. A tensor is a `Symbol`, whose first axis is the rows; arithmetic on it adds nodes too.

    In such arithmetic, a plain number becomes a constant of `number_type`.
    """

    def __init__(self) -> None:
        self._nodes: list[onnx.NodeProto] = []
        self._constants: dict[tuple[Any, ...], onnx.TensorProto] = {}
        self._inputs: list[onnx.ValueInfoProto] = []
        self._outputs: list[onnx.ValueInfoProto] = []
        self._constant_bytes = 0
        self.number_type: DTypeLike = np.float32

    def apply(self, operation: str, *operands: Symbol | float) -> Symbol:
        # ONNX has neither of these two.
        if operation == "expm1":
            return self.apply("exp", *operands) - 1.0
        if operation == "log1p":
            return self.apply("log", self.apply("+", 1.0, *operands))
        tensors = [
            operand if isinstance(operand, Symbol) else self.constant(operand, self.number_type) for operand in operands
        ]
        return self.node(OPERATORS.get(operation, operation.capitalize()), *tensors)

    def node(self, operator: str, *inputs: Symbol, **attributes: Any) -> Symbol:
        """Adds a node of an ONNX operator, and returns its one output."""
        name = f"{operator.lower()}_{len(self._nodes) + 1}"
        input_names = [tensor.text for tensor in inputs]
        self._nodes.append(helper.make_node(operator, input_names, [name], **attributes))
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
            self._constant_bytes += array.nbytes
            if self._constant_bytes > MAX_CONSTANT_BYTES:
                raise OutputError("The model is past the 2 GiB that an ONNX file holds. Export it to C.")
            self._constants[key] = numpy_helper.from_array(array, f"constant_{len(self._constants) + 1}")
        return Symbol(self, self._constants[key].name)

    def cast(self, tensor: Symbol, dtype: DTypeLike) -> Symbol:
        return self.node("Cast", tensor, to=helper.np_dtype_to_tensor_dtype(np.dtype(dtype)))

    def reshape(self, tensor: Symbol, *row_shape: int) -> Symbol:
        """Rows x `row_shape`."""
        return self.node("Reshape", tensor, self.constant([-1, *row_shape], np.int64))

    def gather(self, tensor: Symbol, indexes: ArrayLike) -> Symbol:
        """`tensor[:, indexes]`."""
        return self.node("Gather", tensor, self.constant(indexes, np.int32), axis=1)

    def concat(self, tensors: list[Symbol]) -> Symbol:
        """End to end along the second axis."""
        if len(tensors) == 1:
            return tensors[0]
        return self.node("Concat", *tensors, axis=1)

    def reduce(self, aggregate: str, tensor: Symbol, axis: int) -> Symbol:
        """The sum, mean, max or min along `axis`, which is dropped."""
        if aggregate == "sum":  # in this opset, only ReduceSum takes its axes as an input
            return self.node("ReduceSum", tensor, self.constant([axis], np.int64), keepdims=0)
        return self.node(f"Reduce{aggregate.capitalize()}", tensor, axes=[axis], keepdims=0)

    def add_input(self, name: str, columns: int) -> Symbol:
        self._inputs.append(_double_matrix(name, columns))
        return Symbol(self, name)

    def add_output(self, name: str, columns: int, tensor: Symbol) -> None:
        self._nodes.append(helper.make_node("Identity", [tensor.text], [name]))
        self._outputs.append(_double_matrix(name, columns))

    def serialize(self, name: str, description: str, metadata: dict[str, str]) -> bytes:
        """The bytes of an ONNX file that holds all that was added."""
        constants = list(self._constants.values())
        graph = helper.make_graph(self._nodes, name, self._inputs, self._outputs, constants)
        model = helper.make_model(
            graph,
            ir_version=IR_VERSION,
            opset_imports=[helper.make_opsetid("", OPSET)],
            producer_name="nnrun",
            producer_version=__version__,
            doc_string=description,
        )
        helper.set_model_props(model, metadata)
        return bytes(model.SerializeToString())


def _double_matrix(name: str, columns: int) -> onnx.ValueInfoProto:
    return helper.make_tensor_value_info(name, onnx.TensorProto.DOUBLE, ["rows", columns])
