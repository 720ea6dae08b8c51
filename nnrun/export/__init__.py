"""Writes a model as C or ONNX, so that it predicts without nnrun."""
