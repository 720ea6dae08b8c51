"""Importance by integrated gradients for inputs, and by its counterpart, conductance, for named neurons.

A row is reached from the mean row along a straight path. A neuron's attribution is the integral, along that path, of
the output's derivative by the neuron times the neuron's change. Those of the inputs add up to the output's change.
"""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from nnrun.arrays import Array
from nnrun.data.targets import Target
from nnrun.engine.runtime.predictor import encode
from nnrun.engine.runtime.program import Program
from nnrun.engine.runtime.workspace import EncodedRows, Workspace
from nnrun.errors import DataError
from nnrun.model import Model
from nnrun.network.blocks import Block
from nnrun.network.topology import Topology

# Where the path is sampled: closer together near the mean row, since a confident network saturates soon after it.
PATH_FRACTIONS = np.linspace(0, 1, 25) ** 2
FEWEST_ROWS = 64  # a mean over fewer is too noisy to rank by, whatever the cost
MOST_ROWS = 2000  # more would hardly change the means
WORK_BUDGET = 2e10  # multiply-adds; a large network is explained on fewer rows
# The cost of one row at one point of the path, in multiply-adds
WORK_PER_LINK = 3  # one forward, and two back
WORK_PER_NEURON = 60  # the sums in NumPy

RankingRow = dict[str, Any]  # as `explain --json` prints it


class NamedSpan(NamedTuple):
    """Something to rank: an input column, a graph's node, or a named group or layer."""

    identity: RankingRow  # its `name`; but for a column, also its `label` and `level`
    neurons: slice


def explain(model: Model, raw: Array) -> dict[str, list[RankingRow]]:
    """Rank the `inputs` and the named `nodes` by their importance on `raw` (rows x input columns), largest first.

    `importance` is the mean absolute attribution, and `std` its deviation over the model's networks.
    """
    if len(raw) < 2:
        raise DataError("Importance compares rows with their mean, and so needs 2 rows or more. Give more.")
    columns = list(_input_columns(model))
    nodes = list(_named_neurons(model.topology.with_lookups_as_inputs()))
    if (count := rows_explained(model, len(raw))) < len(raw):
        sample = np.random.default_rng(0).choice(len(raw), count, replace=False)
        raw = raw[np.sort(sample)]
    importances = _importances(model, raw, [span.neurons for span in (*columns, *nodes)])
    return {
        "inputs": _ranking(columns, importances[:, : len(columns)]),
        "nodes": _ranking(nodes, importances[:, len(columns) :]),
    }


def rows_explained(model: Model, rows: int) -> int:
    """How many of so many rows are used. They are drawn at random, the same each time."""
    topology = model.topology
    passes = len(PATH_FRACTIONS) * len(model.members) * len(model.targets)
    pass_work = WORK_PER_LINK * topology.work + WORK_PER_NEURON * topology.size
    affordable = int(WORK_BUDGET / (passes * pass_work))
    return min(rows, MOST_ROWS, max(affordable, FEWEST_ROWS))


def _input_columns(model: Model) -> Iterator[NamedSpan]:
    spans = model.topology.column_spans(model.encoder.inputs.widths)
    return (NamedSpan({"name": name}, span) for name, span in zip(model.inputs, spans, strict=True))


def _named_neurons(topology: Topology) -> Iterator[NamedSpan]:
    """Graph nodes, and named groups and layers, whose level is their layer's number."""
    for layer in topology.layers:
        blocks = topology.blocks_of(layer)
        level = int(layer.number.split(".")[0])
        spans: dict[str, slice] = {}
        for block in blocks:
            yield from _graph_nodes(block)
            # An output group is several blocks where its targets need different transfer functions.
            first = spans.get(block.name, block.span).start
            spans[block.name] = slice(first, block.span.stop)
        if layer.form != "graph":
            spans.setdefault(layer.name, slice(blocks[0].first, blocks[-1].span.stop))
        for name, neurons in spans.items():
            if name:
                yield NamedSpan({"name": name, "label": name, "level": level}, neurons)


def _graph_nodes(block: Block) -> Iterator[NamedSpan]:
    width = block.wiring.width
    for index, (name, label) in enumerate(zip(block.nodes, block.labels or block.nodes, strict=True)):
        first = block.first + index * width
        yield NamedSpan({"name": name, "label": label, "level": block.level}, slice(first, first + width))


def _importances(model: Model, raw: Array, spans: list[slice]) -> Array:
    """Networks x spans: the mean over the rows of each span's absolute attribution, summed over the targets."""
    program = Program(model.topology.with_lookups_as_inputs(), model.members.dtype, tracing=True)
    workspace = Workspace(program, ["probe"] * len(model.topology.outputs))
    outputs = model.member_outputs(raw).mean(axis=1)
    encoded = encode(model.encoder.inputs.coding, raw, program.dtype)
    firsts, stops = np.array([(span.start, span.stop) for span in spans]).T
    totals = np.zeros((len(model.members), len(spans)))
    for target in model.encoder.targets:
        probes = _probes(model, target, outputs).astype(program.dtype)
        for total, parameters in zip(totals, model.members, strict=True):
            workspace.parameters[:] = parameters
            inputs = _with_vectors(model.topology, parameters, encoded)
            mean_row = inputs.mean(axis=0, dtype=np.float64).astype(program.dtype)
            for first in range(0, len(raw), program.tile_rows):
                rows = slice(first, first + program.tile_rows)
                attributions = _attributions(workspace, mean_row, inputs[rows], probes[rows])
                total += np.abs(_span_sums(attributions, firsts, stops)).sum(axis=1)
    return totals / len(raw)


def _with_vectors(topology: Topology, parameters: Array, encoded: Array) -> Array:
    """The encoded rows, then their looked-up vectors: a path can run between two vectors, but not two row numbers."""
    columns = [encoded]
    for block in topology.lookups:
        vectors = np.vstack([np.zeros(block.neurons, encoded.dtype), block.matrix(parameters)])
        columns.append(vectors[encoded[:, block.wiring.sources[0]].astype(np.int64)])
    return np.hstack(columns)


def _probes(model: Model, target: Target, outputs: Array) -> Array:
    """Rows x outputs: weights that pick what is explained, a number itself or the score of the predicted class."""
    probes = np.zeros(outputs.shape)
    neurons = target.first + (target.decide(outputs) if target.width > 1 else 0)
    # Numbers in different units can be added only as the network sees them, scaled.
    in_file_units = target.classes or len(model.targets) == 1
    probes[np.arange(len(outputs)), neurons] = target.scale if in_file_units else 1
    return probes


def _attributions(workspace: Workspace, mean_row: Array, inputs: Array, probes: Array) -> Array:
    """(Inputs and neurons) x rows: the sum, along the path, of each change in value times the step's mean gradient.

    `inputs` are encoded, rows x inputs. `probes` (rows x outputs) mix the outputs into the number that is explained.
    """
    weights = np.ones(len(inputs), inputs.dtype)
    distances = inputs - mean_row

    def trace(fraction: float) -> tuple[Array, Array]:
        points = mean_row + fraction * distances
        values, gradients = workspace.trace(EncodedRows(points, probes, weights))
        values[: workspace.topology.inputs] = points.T
        return values, gradients

    values_before, gradients_before = trace(0.0)
    total = np.zeros_like(values_before)
    for fraction in PATH_FRACTIONS[1:].tolist():
        values, gradients = trace(fraction)
        total += (values - values_before) * (gradients + gradients_before)
        values_before = values
        gradients_before = gradients
    return total / 2


def _span_sums(attributions: Array, firsts: Array, stops: Array) -> Array:
    """Spans x rows. Spans may overlap, as a layer and its groups do."""
    running = np.zeros((len(attributions) + 1, attributions.shape[1]))
    np.cumsum(attributions, axis=0, dtype=np.float64, out=running[1:])
    sums: Array = running[stops] - running[firsts]
    return sums


def _ranking(spans: list[NamedSpan], importances: Array) -> list[RankingRow]:
    """`importances` is networks x spans."""
    means = importances.mean(axis=0)
    deviations = importances.std(axis=0, ddof=1) if len(importances) > 1 else np.zeros(len(spans))
    return [
        spans[index].identity | {"importance": float(means[index]), "std": float(deviations[index])}
        for index in np.argsort(-means, kind="stable").tolist()
    ]
