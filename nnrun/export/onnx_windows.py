"""Convolution and pooling as ONNX nodes."""

from typing import TYPE_CHECKING, Any

import numpy as np

from nnrun.arrays import Array
from nnrun.export.symbols import Symbol
from nnrun.network.wiring import Window

if TYPE_CHECKING:
    from nnrun.export.onnx_graph import Graph


def convolve(graph: "Graph", window: Window, aggregate: str, sources: Symbol, weights: Array) -> Symbol:
    """Rows x positions x filters, from rows x sources and the weights of each tap."""
    if aggregate in ("max", "min"):
        return _convolve_extremes(graph, window, aggregate, sources, weights)
    kernels = weights.reshape(*window.size, window.shape[2], window.channels).transpose(3, 2, 0, 1)
    sums = _slide(graph, window, "Conv", sources, graph.constant(kernels))
    return sums / graph.constant(_cells_inside(window) * window.shape[2]) if aggregate == "mean" else sums


def pool(graph: "Graph", window: Window, aggregate: str, sources: Symbol) -> Symbol:
    """Rows x positions x channels."""
    if aggregate == "max":
        return _slide(graph, window, "MaxPool", sources)
    if aggregate == "min":
        return -_slide(graph, window, "MaxPool", -sources)
    means = _slide(graph, window, "AveragePool", sources)
    return means * graph.constant(_cells_inside(window)) if aggregate == "sum" else means


def _slide(graph: "Graph", window: Window, operator: str, sources: Symbol, *kernels: Symbol) -> Symbol:
    """ONNX has its channels first, and nnrun last."""
    image = graph.node("Transpose", graph.reshape(sources, *window.shape), perm=[0, 3, 1, 2])
    result = graph.node(operator, image, *kernels, **_geometry(window))
    result = graph.node("Transpose", result, perm=[0, 2, 3, 1])
    return graph.reshape(result, window.positions[0] * window.positions[1], window.channels)


def _geometry(window: Window) -> dict[str, Any]:
    overhang = [max(int(_reach(window, axis).max()) + 1 - window.shape[axis], 0) for axis in (0, 1)]
    return {"kernel_shape": window.size, "strides": [window.stride] * 2, "pads": [*window.padding, *overhang]}


def _reach(window: Window, axis: int) -> Array:
    """Positions x cells along one axis: the coordinate that each cell lies on, maybe outside the image."""
    starts = np.arange(window.positions[axis]) * window.stride - window.padding[axis]
    return np.add.outer(starts, np.arange(window.size[axis]))


def _inside(window: Window, axis: int) -> Array:
    reach = _reach(window, axis)
    return (reach >= 0) & (reach < window.shape[axis])


def _cells_inside(window: Window) -> Array:
    """Positions x 1: how many of the window's cells lie on the image."""
    return np.outer(_inside(window, 0).sum(axis=1), _inside(window, 1).sum(axis=1)).reshape(-1, 1)


def _convolve_extremes(graph: "Graph", window: Window, aggregate: str, sources: Symbol, weights: Array) -> Symbol:
    """ONNX has no such operator, so each position's pixels are gathered, weighted and reduced."""
    height, width, channels = window.shape
    cells = window.size[0] * window.size[1]
    # Both as down x across x the window's rows x its columns.
    pixels = _reach(window, 0)[:, None, :, None] * width + _reach(window, 1)[None, :, None, :]
    inside = _inside(window, 0)[:, None, :, None] & _inside(window, 1)[None, :, None, :]
    image = graph.reshape(sources, height * width, channels, 1)
    taps = graph.pick(image, np.where(inside, pixels, 0).reshape(-1, cells))
    per_cell = graph.reduce(aggregate, taps * graph.constant(weights.reshape(cells, channels, -1)), 3)
    never_wins = np.where(inside, 0, -np.inf if aggregate == "max" else np.inf)
    return graph.reduce(aggregate, per_cell + graph.constant(never_wins.reshape(-1, cells, 1)), 2)
