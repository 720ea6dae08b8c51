"""The formats of an export, and the kinds of arithmetic that a C file may use."""

from enum import StrEnum


class Format(StrEnum):
    C = "c"
    ONNX = "onnx"


class Precision(StrEnum):
    DOUBLE = "double"  # doubles in and out; the network runs in the precision that it was trained in
    SINGLE = "single"  # floats throughout
    INT16 = "int16"  # integers throughout: 16 bits for a weight, and 32 for the rest
