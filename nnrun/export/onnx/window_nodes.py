"""Turns convolution and pooling into ONNX nodes. A *cell* is one pixel's place in the window."""

from typing import TYPE_CHECKING

import numpy as np

from nnrun.arrays import Array
from nnrun.export.tracing import Symbol
from nnrun.network.wiring import Convolution, Pooling, Window

if TYPE_CHECKING:
    from nnrun.export.onnx.graph_builder import OnnxBuilder

DOWN, ACROSS = range(2)  # an image's axes
# nnrun keeps a batch of images as rows x height x width x channels; ONNX wants the channels second.
TO_CHANNELS_FIRST = (0, 3, 1, 2)
TO_CHANNELS_LAST = (0, 2, 3, 1)
TO_ONNX_KERNELS = (3, 2, 0, 1)  # height x width x channels x filters, to filters x channels x height x width


def convolve(builder: "OnnxBuilder", window: Convolution, aggregate: str, sources: Symbol, weights: Array) -> Symbol:
    """Rows x positions x filters, from rows x sources. `weights` is taps x filters."""
    if aggregate in ("max", "min"):
        return _convolve_max_or_min(builder, window, aggregate, sources, weights)
    channels = window.shape[2]
    kernels = weights.reshape(*window.size, channels, window.filters).transpose(TO_ONNX_KERNELS)
    sums = _slide(builder, window, "Conv", sources, builder.constant(kernels))
    if aggregate == "mean":
        return sums / builder.constant(_count_cells_inside(window) * channels)
    return sums


def pool(builder: "OnnxBuilder", window: Pooling, aggregate: str, sources: Symbol) -> Symbol:
    """Rows x positions x channels, from rows x sources. ONNX pools only by max and mean; the rest follow from them."""
    if aggregate == "max":
        return _slide(builder, window, "MaxPool", sources)
    if aggregate == "min":
        return -_slide(builder, window, "MaxPool", -sources)
    means = _slide(builder, window, "AveragePool", sources)
    if aggregate == "sum":
        return means * builder.constant(_count_cells_inside(window))
    return means


def _slide(builder: "OnnxBuilder", window: Window, operator: str, sources: Symbol, *kernels: Symbol) -> Symbol:
    """Rows x positions x channels: one of ONNX's sliding operators, applied to rows x sources."""
    image = builder.node("Transpose", builder.reshape(sources, *window.shape), perm=TO_CHANNELS_FIRST)
    end_padding = [_end_padding(window, axis) for axis in (DOWN, ACROSS)]
    result = builder.node(
        operator,
        image,
        *kernels,
        kernel_shape=window.size,
        strides=[window.stride, window.stride],
        pads=[*window.padding, *end_padding],
    )
    result = builder.node("Transpose", result, perm=TO_CHANNELS_LAST)
    down, across = window.positions
    return builder.reshape(result, down * across, window.channels)


def _convolve_max_or_min(
    builder: "OnnxBuilder", window: Convolution, aggregate: str, sources: Symbol, weights: Array
) -> Symbol:
    """As `convolve`. ONNX has no such operator, so each position's pixels are gathered, weighted and reduced."""
    height, width, channels = window.shape
    cells = window.size[DOWN] * window.size[ACROSS]
    # These broadcast to positions down x positions across x the window's rows x its columns.
    pixel_rows = _cell_coordinates(window, DOWN)[:, None, :, None]
    pixel_columns = _cell_coordinates(window, ACROSS)[None, :, None, :]
    inside = _is_inside(window, DOWN)[:, None, :, None] & _is_inside(window, ACROSS)[None, :, None, :]
    # A cell outside the image reads pixel 0, and is then given a value that cannot win.
    pixels = np.where(inside, pixel_rows * width + pixel_columns, 0)
    losing_value = -np.inf if aggregate == "max" else np.inf
    penalties = np.where(inside, 0, losing_value)

    image = builder.reshape(sources, height * width, channels, 1)
    taps = builder.gather(image, pixels.reshape(-1, cells))  # rows x positions x cells x channels x 1
    terms = taps * builder.constant(weights.reshape(cells, channels, window.filters))
    by_cell = builder.reduce(aggregate, terms, axis=3)
    by_cell += builder.constant(penalties.reshape(-1, cells, 1))
    return builder.reduce(aggregate, by_cell, axis=2)


def _cell_coordinates(window: Window, axis: int) -> Array:
    """Positions x cells, along one axis: the coordinate that each cell lies on, maybe outside the image."""
    starts = np.arange(window.positions[axis]) * window.stride - window.padding[axis]
    return np.add.outer(starts, np.arange(window.size[axis]))


def _end_padding(window: Window, axis: int) -> int:
    """How many pixels the last position overhangs the bottom or the right of the image."""
    end = int(_cell_coordinates(window, axis).max()) + 1
    return max(end - window.shape[axis], 0)


def _is_inside(window: Window, axis: int) -> Array:
    """Positions x cells, along one axis: whether the cell lies on the image."""
    coordinates = _cell_coordinates(window, axis)
    return (coordinates >= 0) & (coordinates < window.shape[axis])


def _count_cells_inside(window: Window) -> Array:
    """Positions x 1: how many of the window's cells lie on the image."""
    rows_inside = _is_inside(window, DOWN).sum(axis=1)
    columns_inside = _is_inside(window, ACROSS).sum(axis=1)
    return np.outer(rows_inside, columns_inside).reshape(-1, 1)
