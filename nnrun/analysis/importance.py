"""Importance by integrated gradients for inputs, and by its counterpart, conductance, for named neurons.

A row is reached from the mean row along a straight path. A neuron's attribution is the integral, along that path, of
the output's derivative by the neuron times the neuron's change. Those of the inputs add up to the output's change.
"""

from collections.abc import Iterator
from typing import Any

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
PATH = np.linspace(0, 1, 25) ** 2
FEWEST_ROWS, MOST_ROWS = 64, 2000
WORK = 2e10  # multiply-adds; a large network is explained on fewer rows

Entry = dict[str, Any]
Part = tuple[Entry, slice]  # how the ranking names it, and its neurons


def explain(model: Model, raw: Array) -> dict[str, list[Entry]]:
    """`inputs` and `nodes`, largest first: each one's mean absolute attribution, and its spread over the networks."""
    if len(raw) < 2:
        raise DataError("Importance compares rows with their mean, and so needs 2 rows or more. Give more.")
    columns, nodes = list(_columns(model)), list(_named_parts(model.topology))
    if (count := rows_explained(model, len(raw))) < len(raw):
        raw = raw[np.sort(np.random.default_rng(0).choice(len(raw), count, replace=False))]
    importances = _importances(model, raw, [span for _, span in (*columns, *nodes)])
    return {
        "inputs": _ranking(columns, importances[:, : len(columns)]),
        "nodes": _ranking(nodes, importances[:, len(columns) :]),
    }


def rows_explained(model: Model, rows: int) -> int:
    """How many of so many rows are used. They are drawn at random, the same each time."""
    topology = model.topology
    passes = len(PATH) * len(model.members) * len(model.targets)
    pass_work = 3 * topology.work + 60 * topology.size  # forward and back, then the sums in NumPy
    return min(rows, MOST_ROWS, max(int(WORK / (passes * pass_work)), FEWEST_ROWS))


def _columns(model: Model) -> Iterator[Part]:
    widths = model.encoder.inputs.widths
    for name, end, width in zip(model.inputs, np.cumsum(widths).tolist(), widths.tolist(), strict=True):
        yield {"name": name}, slice(end - width, end)


def _named_parts(topology: Topology) -> Iterator[Part]:
    """Graph nodes, and named groups and layers, whose level is their layer's number."""
    for layer in topology.layers:
        blocks, level = topology.blocks_of(layer), int(layer.number.split(".")[0])
        spans: dict[str, slice] = {}
        for block in blocks:
            yield from _graph_nodes(block)
            # An output group is several blocks where its targets need different transfer functions.
            spans[block.name] = slice(spans.get(block.name, block.span).start, block.span.stop)
        if layer.form != "graph":
            spans.setdefault(layer.name, slice(blocks[0].first, blocks[-1].span.stop))
        yield from (({"name": name, "label": name, "level": level}, span) for name, span in spans.items() if name)


def _graph_nodes(block: Block) -> Iterator[Part]:
    width = block.wiring.width
    for at, (name, label) in enumerate(zip(block.nodes, block.labels or block.nodes, strict=True)):
        first = block.first + at * width
        yield {"name": name, "label": label, "level": block.level}, slice(first, first + width)


def _importances(model: Model, raw: Array, spans: list[slice]) -> Array:
    """Networks x spans: the mean over the rows of each span's absolute attribution, summed over the targets."""
    program = Program(model.topology, model.members.dtype, tracing=True)
    workspace = Workspace(program, ["probe"] * len(model.topology.outputs))
    outputs = model.member_outputs(raw).mean(axis=1)
    inputs = encode(model.encoder.inputs.coding, raw, program.dtype)
    start = inputs.mean(axis=0, dtype=np.float64).astype(program.dtype)
    firsts, stops = np.array([(span.start, span.stop) for span in spans]).T
    totals = np.zeros((len(model.members), len(spans)))
    for target in model.encoder.targets:
        probes = _probes(model, target, outputs).astype(program.dtype)
        for total, parameters in zip(totals, model.members, strict=True):
            workspace.parameters[:] = parameters
            for first in range(0, len(raw), program.tile_rows):
                rows = slice(first, first + program.tile_rows)
                flows = _attributions(workspace, start, inputs[rows], probes[rows])
                total += np.abs(_span_sums(flows, firsts, stops)).sum(axis=1)
    return totals / len(raw)


def _probes(model: Model, target: Target, outputs: Array) -> Array:
    """Rows x outputs: weights that pick what is explained, a number itself or the score of the predicted class."""
    probes = np.zeros(outputs.shape)
    neurons = target.first + (target.decide(outputs) if target.width > 1 else 0)
    # Numbers in different units can be added only as the network sees them, scaled.
    in_own_units = target.classes or len(model.targets) == 1
    probes[np.arange(len(outputs)), neurons] = target.scale if in_own_units else 1
    return probes


def _attributions(workspace: Workspace, start: Array, inputs: Array, probes: Array) -> Array:
    """Inputs and neurons x rows, by the trapezoid rule."""
    weights, distances = np.ones(len(inputs), inputs.dtype), inputs - start

    def trace(share: float) -> tuple[Array, Array]:
        points = start + share * distances
        values, slopes = workspace.trace(EncodedRows(points, probes, weights))
        values[: workspace.topology.inputs] = points.T
        return values, slopes

    values_before, slopes_before = trace(0.0)
    total = np.zeros_like(values_before)
    for share in PATH[1:].tolist():
        values, slopes = trace(share)
        total += (values - values_before) * (slopes + slopes_before)
        values_before, slopes_before = values, slopes
    return total / 2


def _span_sums(flows: Array, firsts: Array, stops: Array) -> Array:
    """Spans x rows. Spans may overlap, as a layer and its groups do."""
    running = np.zeros((len(flows) + 1, flows.shape[1]))
    np.cumsum(flows, axis=0, dtype=np.float64, out=running[1:])
    sums: Array = running[stops] - running[firsts]
    return sums


def _ranking(parts: list[Part], importances: Array) -> list[Entry]:
    means = importances.mean(axis=0)
    spreads = importances.std(axis=0, ddof=1) if len(importances) > 1 else np.zeros(len(parts))
    return [
        parts[at][0] | {"importance": float(means[at]), "std": float(spreads[at])}
        for at in np.argsort(-means, kind="stable").tolist()
    ]
