"""Export to ONNX. Importing this folder does not need the optional `onnx` package; calling `to_onnx` does."""

from nnrun.export.onnx.whole_model import to_onnx

__all__ = ["to_onnx"]
