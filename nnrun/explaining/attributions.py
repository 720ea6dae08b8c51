"""Splits a prediction among the inputs by integrated gradients, and among neurons by their counterpart, conductance.

A row is reached from the mean row along a straight path. A neuron's attribution is the integral, along that path, of
the output's derivative by the neuron times the neuron's change. Those of the inputs add up to the output's change.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from scipy import sparse

from nnrun.arrays import Array, ratio
from nnrun.data.targets import Target
from nnrun.engine.runtime.predictor import encode
from nnrun.engine.runtime.program import Program
from nnrun.engine.runtime.workspace import EncodedRows, Workspace
from nnrun.explaining.nodes import Nodes, membership
from nnrun.model import Model
from nnrun.network.rules import RULE_HEIGHT, layers_with_rules

# Where the path is sampled: closer together near the mean row, since a confident network saturates soon after it.
PATH_FRACTIONS = np.linspace(0, 1, 13) ** 2
# A step is halved until the gradients account for the output's change, to within this fraction of its deviation.
STEP_TOLERANCE = 0.04
SHORTEST_STEP = 1e-6  # single precision can tell no closer points apart
MOST_TRACES = 500  # for one tile; then the remaining steps are taken as they are


class Attributions(NamedTuple):
    """Of some rows to one target, in the units of its prediction."""

    rows: slice
    target: Target
    neurons: Array  # by row, the output that is explained
    baselines: Array  # networks x rows: that output at the mean row
    columns: Array  # networks x input columns x rows
    nodes: Array  # networks x nodes x rows


class _PathPoint(NamedTuple):
    """The network at one point of each row's path. The last axis of each array runs over the rows."""

    fractions: Array  # of the way from the mean row
    sums: Array  # of the neurons
    gradients: Array  # by the inputs and the neurons' sums
    outputs: Array
    slopes: Array  # of the explained output along the path


class Attributor:
    """The mean of the raw rows `reference` is where every path starts."""

    def __init__(self, model: Model, nodes: Nodes, reference: Array) -> None:
        self.model = model
        self.nodes = nodes
        self.program = Program(model.topology.with_lookups_as_inputs(), model.members.dtype, tracing=True)
        self.workspace = Workspace(self.program, ["probe"] * len(model.topology.outputs))
        self._of_columns = _span_members(model.topology.column_spans(model.encoder.inputs.widths), model.topology.size)
        self._of_nodes = _span_members(nodes.spans, model.topology.size)
        with np.errstate(divide="ignore"):
            neuron_values = model.encoder.as_neurons(model.mean_outputs(reference))
        self._tolerances = STEP_TOLERANCE * neuron_values.std(axis=0)
        encoded = self._encode(reference)
        self.mean_rows = [
            self._with_vectors(parameters, encoded).mean(axis=0, dtype=np.float64).astype(self.program.dtype)
            for parameters in model.members
        ]

    def tiles(self, raw: Array) -> Iterator[list[Attributions]]:
        """For a few of the raw rows at a time, the attributions to each target."""
        for first in range(0, len(raw), self.program.tile_rows):
            rows = slice(first, min(first + self.program.tile_rows, len(raw)))
            encoded = self._encode(raw[rows])
            outputs = self.model.mean_outputs(raw[rows])
            yield [self._attribute(rows, target, encoded, outputs) for target in self.model.encoder.targets]

    def _encode(self, raw: Array) -> Array:
        return encode(self.model.encoder.inputs.coding, raw, self.program.dtype)

    def _with_vectors(self, parameters: Array, encoded: Array) -> Array:
        """The encoded rows, then their looked-up vectors: a path can run between vectors, but not row numbers."""
        columns = [encoded]
        for block in self.model.topology.lookups:
            vectors = np.vstack([np.zeros(block.neurons, encoded.dtype), block.matrix(parameters)])
            columns.append(vectors[encoded[:, block.wiring.sources[0]].astype(np.int64)])
        return np.hstack(columns)

    def _attribute(self, rows: slice, target: Target, encoded: Array, outputs: Array) -> Attributions:
        """A number is explained itself. Of two classes, the later one's score is; of more, the predicted one's."""
        own_neuron = target.decide(outputs) if target.width > 2 else target.width - 1
        neurons = np.broadcast_to(target.first + own_neuron, len(encoded))
        by_network = [
            self._of_network(parameters, mean_row, encoded, neurons)
            for parameters, mean_row in zip(self.model.members, self.mean_rows, strict=True)
        ]
        baselines, columns, nodes = map(np.array, zip(*by_network, strict=True))
        return Attributions(rows, target, neurons, baselines, columns, nodes)

    def _of_network(
        self, parameters: Array, mean_row: Array, encoded: Array, neurons: Array
    ) -> tuple[Array, Array, Array]:
        """One network's `baselines`, `columns` and `nodes`."""
        self.workspace.parameters[:] = parameters
        inputs = self._with_vectors(parameters, encoded)
        probes = np.eye(len(self.model.topology.outputs), dtype=inputs.dtype)[neurons]
        by_neuron, ends = self._integrate(mean_row, inputs, probes)

        picked = np.s_[:, np.arange(len(neurons)), neurons]
        start, end = ends[picked]
        baseline, prediction = self.model.encoder.from_neurons(ends)[picked]
        columns = self._of_columns @ by_neuron
        # The steps miss a little where a transfer function has a corner. Each column takes its part of that.
        sizes = np.abs(columns)
        columns += sizes * ratio(end - start - columns.sum(axis=0), sizes.sum(axis=0))
        nodes = np.where(self.nodes.is_in_graph[:, None], self.nodes.inputs @ columns, self._of_nodes @ by_neuron)
        to_file_units = ratio(prediction - baseline, end - start)
        return baseline, columns * to_file_units, nodes * to_file_units

    def _conditions(self) -> slice | None:
        """If the workspace's network holds rules, the place of their conditions among the neurons."""
        layers = layers_with_rules(self.model.topology, self.workspace.parameters)
        if layers is None:
            return None
        first = layers.conditions.first - self.program.topology.inputs
        return slice(first, first + layers.conditions.neurons)

    def _integrate(self, mean_row: Array, inputs: Array, probes: Array) -> tuple[Array, Array]:
        """The sum, along the path, of each change in value times the step's mean gradient: (inputs and neurons) x rows.

        Also the network's outputs at both ends of the path: 2 x rows x outputs. `probes` (rows x outputs) pick the
        output that is explained.
        """
        topology, rows = self.program.topology, len(inputs)
        distances = inputs - mean_row
        distances_by_input = np.ascontiguousarray(distances.T)
        points = EncodedRows(np.empty_like(inputs), probes, np.ones(rows, inputs.dtype))
        neurons = slice(topology.inputs, None)
        tolerances = probes @ self._tolerances
        conditions = self._conditions()

        def trace(fractions: Array) -> _PathPoint:
            np.multiply(distances, fractions[:, None], out=points.inputs)
            np.add(points.inputs, mean_row, out=points.inputs)
            sums, gradients = self.workspace.trace(points)
            outputs = self.workspace.last_tile("values")[topology.outputs]
            slopes = np.einsum("ir,ir->r", gradients[: topology.inputs], distances_by_input)
            return _PathPoint(fractions, sums[neurons], gradients, outputs, slopes)

        before = first = trace(np.zeros(rows, inputs.dtype))
        total = np.zeros_like(first.gradients)
        grid = PATH_FRACTIONS.astype(inputs.dtype)
        longest = np.ones(rows, inputs.dtype)  # each row's next step
        traces = 0
        while before.fractions.min() < 1:
            next_on_grid = grid.take(np.searchsorted(grid, before.fractions, "right"), mode="clip")
            is_careful = (traces := traces + 1) < MOST_TRACES
            after = trace(np.minimum(next_on_grid, before.fractions + longest) if is_careful else next_on_grid)
            steps = after.fractions - before.fractions
            changes = np.einsum("or,ro->r", after.outputs - before.outputs, probes)
            is_missed = np.abs(changes - steps * (before.slopes + after.slopes) / 2) > tolerances
            if conditions:  # two crossings may cancel in the output. Each turns over a split's two conditions
                products = before.sums[conditions] * after.sums[conditions]
                is_missed |= (products < -(RULE_HEIGHT**2)).sum(axis=0) > 2
            is_missed &= is_careful & (steps > SHORTEST_STEP)
            longest = np.where(is_missed, steps / 2, np.minimum(longest * 2, 1))
            if is_missed.any():  # those rows stay where they were
                for new, old in zip(after, before, strict=True):
                    new[..., is_missed] = old[..., is_missed]

            terms = before.gradients
            terms += after.gradients
            # An input's change is its distance times the step, and the distance can wait until the end.
            terms[: topology.inputs] *= after.fractions - before.fractions
            terms[neurons] *= after.sums - before.sums
            total += terms
            before = after
        total[: topology.inputs] *= distances_by_input
        return total / 2, np.array([first.outputs.T, before.outputs.T], np.float64)


def _span_members(spans: list[slice], size: int) -> sparse.csr_array:
    """Spans x inputs and neurons. Spans may overlap, as a layer and its groups do."""
    return membership([np.arange(span.start, span.stop) for span in spans], size)
