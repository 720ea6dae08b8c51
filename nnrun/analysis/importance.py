"""Importance by integrated gradients for inputs, and by its counterpart, conductance, for named neurons."""

from typing import Any

import numpy as np

from nnrun.errors import DataError
from nnrun.model import Model
from nnrun.network.blocks import Array
from nnrun.network.predictor import encode
from nnrun.network.stages import Program
from nnrun.network.topology import Topology
from nnrun.network.workspace import Examples, Workspace

PATH_STEPS = 16
MOST_ROWS = 2000
WORK = 2e10  # multiply-adds; a large network is explained on fewer rows


def _named_parts(topology: Topology) -> tuple[list[dict[str, Any]], list[tuple[int, int]]]:
    """Graph nodes and named groups, and the first neuron and the end of each."""
    parts: list[dict[str, Any]] = []
    spans: list[tuple[int, int]] = []
    for layer in topology.layers:
        blocks, level = topology.blocks_of(layer), int(layer.number.split(".")[0])
        for block in blocks:
            width = block.wiring.width
            for at, node in enumerate(block.nodes):
                parts.append({"name": node, "label": (block.labels or block.nodes)[at], "level": block.level})
                spans.append((block.first + at * width, block.first + (at + 1) * width))
            if block.name and block.name != layer.name:
                parts.append({"name": block.name, "label": block.name, "level": level})
                spans.append((block.first, block.span.stop))
        if layer.name and layer.form != "graph":
            parts.append({"name": layer.name, "label": layer.name, "level": level})
            spans.append((blocks[0].first, blocks[-1].span.stop))
    return parts, spans


def _attributions(workspace: Workspace, start: Array, inputs: Array, probes: Array) -> Array:
    """Inputs and neurons x rows: how much of the probed output's change from `start` flows through each."""
    count, weights = workspace.topology.inputs, np.ones(len(inputs), inputs.dtype)
    total = np.zeros((workspace.topology.size, len(inputs)))
    before: tuple[Array, Array] | None = None
    for share in np.linspace(0, 1, PATH_STEPS + 1):
        points = (start + share * (inputs - start)).astype(inputs.dtype)
        levels, slopes = workspace.trace(Examples(points, probes, weights))
        levels[:count] = points.T
        if before:
            total += (levels - before[0]) * (slopes + before[1]) / 2
        before = levels, slopes
    return total


def explain(model: Model, raw: Array) -> dict[str, list[dict[str, Any]]]:
    """`inputs` and `nodes`, largest first: each one's mean absolute attribution, and its spread over the networks."""
    if len(raw) < 2:
        raise DataError("Importance compares rows with their mean, and so needs 2 rows or more. Give more.")
    topology, encoder = model.topology, model.encoder
    program = Program(topology, model.members.dtype, tracing=True)
    row_work = 3 * PATH_STEPS * (topology.work + 20 * topology.size) * len(model.members) * len(encoder.targets)
    count = min(len(raw), MOST_ROWS, max(int(WORK / row_work), 64))
    raw = raw[np.sort(np.random.default_rng(0).permutation(len(raw))[:count])]
    inputs, outputs = (
        encode(encoder.inputs.coding, raw, program.dtype),
        model.member_outputs(raw).mean(axis=1),
    )
    parts, spans = _named_parts(topology)
    ends = np.cumsum(encoder.inputs.widths)
    firsts, stops = np.array([*zip(ends - encoder.inputs.widths, ends, strict=True), *spans]).T
    workspace = Workspace(program, ["probe"] * len(topology.outputs))
    importance, start = np.zeros((len(model.members), len(firsts))), inputs.mean(axis=0)
    for target in encoder.targets:
        probes = np.zeros(outputs.shape, program.dtype)  # a number itself, or the score of the predicted class
        probes[np.arange(count), target.first + (target.decide(outputs) if target.width > 1 else 0)] = 1
        probes *= target.scale if len(encoder.targets) == 1 or target.classes else 1
        for member, parameters in enumerate(model.members):
            workspace.parameters[:] = parameters
            for first in range(0, count, program.tile_rows):
                rows = slice(first, first + program.tile_rows)
                flows = _attributions(workspace, start, inputs[rows], probes[rows])
                running = np.vstack([np.zeros(flows.shape[1]), np.cumsum(flows, axis=0)])
                importance[member] += np.abs(running[stops] - running[firsts]).sum(axis=1) / count
    spread = importance.std(axis=0, ddof=1) if len(importance) > 1 else np.zeros(len(firsts))
    named = [*({"name": name} for name in model.inputs), *parts]
    entries = [
        part | {"importance": mean, "std": std}
        for part, mean, std in zip(named, importance.mean(axis=0).tolist(), spread.tolist(), strict=True)
    ]
    return {
        kind: sorted(own, key=lambda entry: -entry["importance"])
        for kind, own in (("inputs", entries[: len(ends)]), ("nodes", entries[len(ends) :]))
    }
