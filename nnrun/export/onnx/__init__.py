"""Export to ONNX. Importing this folder does not need the optional `onnx` package; calling `to_onnx` does."""

from nnrun.export.onnx.whole_model import notes_on_onnx, to_onnx

__all__ = ["notes_on_onnx", "to_onnx"]
