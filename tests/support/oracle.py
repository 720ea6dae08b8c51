"""Plain NumPy versions of what the engine computes, written from the manual's formulas."""

import numpy as np
from scipy import special

from nnrun.network.wiring import LinkList, Lookup

TRANSFERS = {
    "linear": lambda x, slope: x,
    "sigmoid": lambda x, slope: special.expit(x),
    "tanh": lambda x, slope: np.tanh(x),
    "relu": lambda x, slope: np.maximum(x, 0),
    "leaky_relu": lambda x, slope: np.where(x > 0, x, slope * x),
    "prelu": lambda x, slope: np.where(x > 0, x, slope * x),
    "elu": lambda x, slope: np.where(x > 0, x, np.expm1(np.minimum(x, 0))),
    "gelu": lambda x, slope: x * special.ndtr(x),
    "silu": lambda x, slope: x * special.expit(x),
    "softplus": lambda x, slope: np.logaddexp(0, x),
    "softsign": lambda x, slope: x / (1 + np.abs(x)),
    "sin": lambda x, slope: np.sin(x),
    "gaussian": lambda x, slope: np.exp(-(x**2)),
    "exp": lambda x, slope: np.exp(x),
    "softmax": lambda x, slope: special.softmax(x, axis=1),
}
AGGREGATES = {"sum": np.sum, "mean": np.mean, "max": np.max, "min": np.min}


def loss(name, outputs, targets, transfer=None):
    error = np.abs(outputs - targets)
    if name == "cross_entropy":
        terms = -targets * np.log(outputs)
        terms = terms if transfer == "softmax" else terms - (1 - targets) * np.log1p(-outputs)
    else:
        terms = {"squared": error**2 / 2, "absolute": error, "huber": special.huber(1, error)}[name]
    return terms.sum(axis=1).mean()


def _listed(block, parameters, values):
    wiring, weights, biases = block.wiring, block.weights(parameters), block.biases(parameters)
    patches = []
    for patch in range(wiring.patches):
        links = slice(wiring.starts[patch], wiring.starts[patch + 1])
        terms = values[:, wiring.sources[links], None] * weights[links]
        patches.append(AGGREGATES[block.aggregate](terms, axis=1) + biases[patch])
    return np.hstack(patches)


def _window(block, parameters, values):
    wiring = block.wiring
    image = values[:, wiring.sources].reshape(-1, *wiring.shape)
    pads = [(0, 0)] * 4
    for axis, (side, size) in enumerate(zip(wiring.shape, wiring.size, strict=False), 1):
        total = max((-(-side // wiring.stride) - 1) * wiring.stride + size - side, 0) * wiring.padded
        pads[axis] = (total // 2, total - total // 2)
    image = np.pad(image, pads, constant_values=np.nan)
    windows = np.lib.stride_tricks.sliding_window_view(image, wiring.size, axis=(1, 2))
    windows = windows[:, :: wiring.stride, :: wiring.stride].transpose(0, 1, 2, 4, 5, 3)
    combine = getattr(np, f"nan{block.aggregate}")
    if not wiring.has_weights:
        return combine(windows, axis=(3, 4)).reshape(len(values), -1)
    terms = windows.reshape(*windows.shape[:3], -1, 1) * block.weights(parameters)
    return (combine(terms, axis=3) + block.biases(parameters)).reshape(len(values), -1)


def _looked_up(block, parameters, values):
    one_hot = values[:, block.wiring.sources] == np.arange(1, block.wiring.rows + 1)
    return one_hot @ block.weights(parameters)


def forward(topology, parameters, x):
    parameters, values = parameters.astype(float), np.asarray(x, float).reshape(len(x), -1)
    for block in topology.blocks:
        sums = {LinkList: _listed, Lookup: _looked_up}.get(type(block.wiring), _window)(block, parameters, values)
        sums = sums + sum(values[:, residual] for residual in block.residuals)
        values = np.hstack([values, TRANSFERS[block.transfer](sums, block.slope_in(parameters))])
    return values[:, topology.outputs]


def finite_differences(function, parameters, step=1e-6):
    """The derivative of `function()` by each parameter, along the last axis."""
    slopes = []
    for index, value in enumerate(parameters.copy()):
        parameters[index] = value + step
        above = function()
        parameters[index] = value - step
        slopes.append((above - function()) / (2 * step))
        parameters[index] = value
    return np.stack(slopes, axis=-1)
