"""Checks freshly compiled machine code against NumPy, on a tiny fixed network, before it is trusted.

The engine leans on Numba's internals and on LLVM's code for the processor at hand. A fault in either would give
wrong numbers with no error, and the cache would keep it.
"""

import itertools
from collections.abc import Callable
from importlib import metadata
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from nnrun.arrays import Array
from nnrun.engine.codegen.machine import PROCESSOR_NAME, Entry
from nnrun.engine.memory import allocate
from nnrun.engine.runtime.descent import Descent
from nnrun.engine.runtime.predictor import Predictor, member_matrix
from nnrun.engine.runtime.program import Program
from nnrun.engine.runtime.stepper import Stepper, StepPlan, StepSettings
from nnrun.engine.runtime.workspace import EncodedRows, Workspace
from nnrun.errors import NnrunError
from nnrun.formulas.codings import Coding
from nnrun.formulas.optimizers import EPSILON
from nnrun.network.blocks import Block, Layer
from nnrun.network.monotonic import WeightBounds
from nnrun.network.topology import Topology
from nnrun.network.wiring import LinkList


class _DenseLayer(NamedTuple):
    neurons: int
    transfer: str
    function: Callable[[Array], Any]
    derivative: Callable[[Array], Any]  # from the function's value


# Some layers are narrower than a vector and some wider, and none fills a whole number of them.
INPUTS = 5
LAYERS = (
    _DenseLayer(19, "tanh", np.tanh, lambda y: 1 - y * y),
    _DenseLayer(7, "relu", lambda x: np.maximum(x, 0), lambda y: y > 0),
    _DenseLayer(10, "sigmoid", lambda x: 1 / (1 + np.exp(-x)), lambda y: y * (1 - y)),
    _DenseLayer(2, "linear", lambda x: x, np.ones_like),
)
OUTPUTS = LAYERS[-1].neurons
ROW_COUNTS = (1, 21)  # a single row takes other paths through the kernels than a tile does
RATE = 0.25
TOLERANCE = 200  # in units of the precision's epsilon: far above rounding, and far below any real fault
LBFGS_TOLERANCE = 2e-3  # it stops by the loss, which is flat near its lowest point


class _Example(NamedTuple):
    parameters: Array
    inputs: Array
    targets: Array
    # The answers
    outputs: Array
    loss: float
    gradient: Array


def _scattered(*shape: int) -> Array:
    """Fixed numbers from -1 to 1 with no pattern, which both precisions hold exactly."""
    numbers: Array = np.sin(np.arange(1, np.prod(shape) + 1) ** 2.0)
    return numbers.astype(np.float32).astype(np.float64).reshape(shape)


def _topology() -> Topology:
    blocks: list[Block] = []
    layers = []
    sources = np.arange(INPUTS, dtype=np.int32)
    offset = 0
    for index, layer in enumerate(LAYERS):
        first = int(sources[-1]) + 1
        neurons = np.arange(first, first + layer.neurons, dtype=np.int32)
        wiring = LinkList.of_group(sources, layer.neurons)
        blocks.append(
            Block(first=first, wiring=wiring, offset=offset, biased=True, aggregate="sum", transfer=layer.transfer)
        )
        layers.append(
            Layer(
                number=str(index + 1),
                name="",
                form="groups",
                blocks=range(index, index + 1),
                neurons=neurons,
                shape=neurons.shape,
                sources=sources,
            )
        )
        offset += blocks[-1].parameter_count
        sources = neurons
    return Topology(INPUTS, (INPUTS,), tuple(blocks), tuple(layers), parameter_count=offset)


def _worked_example(rows: int) -> _Example:
    """The network's outputs, mean squared loss and gradient, by NumPy in double precision."""
    widths = [INPUTS, *(layer.neurons for layer in LAYERS)]
    matrices = [_scattered(fan_in + 1, width) / 2 for fan_in, width in itertools.pairwise(widths)]  # biases last
    targets = _scattered(rows, OUTPUTS)
    values = [_scattered(rows, INPUTS)]
    for layer, matrix in zip(LAYERS, matrices, strict=True):
        values.append(layer.function(values[-1] @ matrix[:-1] + matrix[-1]))

    errors = values[-1] - targets
    by_values = errors / rows
    gradients: list[Array] = []
    for index in reversed(range(len(LAYERS))):
        by_sums = by_values * LAYERS[index].derivative(values[index + 1])
        gradients.insert(0, np.vstack([values[index].T @ by_sums, by_sums.sum(axis=0)]))
        by_values = by_sums @ matrices[index][:-1].T
    return _Example(
        parameters=np.concatenate(matrices, axis=None),
        inputs=values[0],
        targets=targets,
        outputs=values[-1],
        loss=0.5 * float(np.sum(errors**2)) / rows,
        gradient=np.concatenate(gradients, axis=None),
    )


def _expect(what: str, found: ArrayLike, expected: ArrayLike, dtype: np.dtype[Any], tolerance: float = 0) -> None:
    tolerance = tolerance or TOLERANCE * float(np.finfo(dtype).eps)
    if not np.allclose(found, expected, rtol=tolerance, atol=tolerance):
        versions = " and ".join(f"{package} {metadata.version(package)}" for package in ("numba", "llvmlite"))
        raise NnrunError(
            f"The engine, as {versions} compiled it for this processor ({PROCESSOR_NAME}), gets {what} wrong in "
            f"{dtype.name}, so it was neither used nor cached. Install nnrun in a fresh environment, which brings "
            "the versions that it was tested with. If that does not help, report this message as a bug."
        )


def check_predict(entry: Entry, dtype: np.dtype[Any]) -> None:
    """Raise an `NnrunError` unless the entry point gives the right outputs."""
    program = Program(_topology(), dtype)
    for rows in ROW_COUNTS:
        example = _worked_example(rows)
        members = member_matrix(example.parameters[None].astype(dtype))
        predictor = Predictor(program, members, Coding.identity(INPUTS), np.ones(OUTPUTS), np.zeros(OUTPUTS), entry)
        outputs, _ = predictor(example.inputs)
        _expect("a prediction", outputs[:, 0], example.outputs, dtype)


def check_train(entry: Entry, dtype: np.dtype[Any]) -> None:
    """Raise an `NnrunError` unless the entry point gives the right outputs, loss, gradient and steps."""
    workspace = Workspace(Program(_topology(), dtype), ["squared"] * OUTPUTS, entry=entry)
    for rows in ROW_COUNTS:
        example = _worked_example(rows)
        encoded = EncodedRows(example.inputs.astype(dtype), example.targets.astype(dtype), np.ones(rows, dtype))
        workspace.parameters[:] = example.parameters
        loss, outputs = workspace.measure(encoded)
        _expect("a network's outputs", outputs, example.outputs, dtype)
        _expect("a loss", loss, example.loss, dtype)
        _, gradient = workspace.loss_and_gradient(encoded)
        _expect("a gradient", gradient, example.gradient, dtype)

        # In Adam's first step, the corrected moments are the gradient and its square.
        directions = {"sgd": gradient, "adam": gradient / (np.abs(gradient) + EPSILON)}
        for optimizer, direction in directions.items():
            workspace.parameters[:] = example.parameters
            _take_step(workspace, encoded, optimizer)
            _expect(f"a step of {optimizer}", workspace.parameters, example.parameters - RATE * direction, dtype)


def _take_step(workspace: Workspace, rows: EncodedRows, optimizer: str) -> None:
    settings = StepSettings(optimizer=optimizer, batch=len(rows), momentum=0, l2=0, decays=None, shift=0, noise_key=0)
    stepper = Stepper(workspace, rows, settings)
    order = np.arange(len(rows), dtype=np.int32)
    bounds = np.array([0, len(rows)], np.int32)
    stepper.follow(StepPlan(first_step=0, order=order, bounds=bounds, rates=np.array([RATE])))
    stepper.run(0, until=1)


def check_lbfgs(entry: Entry, dtype: np.dtype[Any]) -> None:
    """Raise an `NnrunError` unless the entry point finds the lowest point of a bowl, with a penalty and bounds."""
    count = LAYERS[0].neurons
    centre, steepness, decay = _scattered(count), np.linspace(1, 9, count), 0.5
    parameters, gradient = allocate(count, dtype), allocate(count, dtype)

    def measure() -> float:
        gradient[:] += steepness * (parameters - centre)
        return float(steepness @ (parameters - centre) ** 2 / 2)

    bounds = WeightBounds(np.full(count, -0.5), np.full(count, np.inf))
    descent = Descent(parameters, gradient, measure, decays=np.full(count, decay), bounds=bounds, unit=1, entry=entry)
    for _ in range(2 * count):
        descent.iterate()
    lowest_point = np.maximum(centre * steepness / (steepness + decay), bounds.lowest)
    _expect("a minimum", parameters, lowest_point, dtype, tolerance=LBFGS_TOLERANCE)


CHECKS = {"predict": check_predict, "train": check_train, "lbfgs": check_lbfgs}
