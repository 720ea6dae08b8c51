"""The network that is pruned: single neurons in up to three layers, each of which may read all that comes before it.

A config's `links` name whole columns. So a column with several coded inputs, such as a category, is first summed up by
a few linear *code neurons*, and the hidden neurons link to those.
"""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import groupby
from typing import Any, NamedTuple

import numpy as np

from nnrun.arrays import Array
from nnrun.config.loading import read_layers
from nnrun.data.encoder import Encoder
from nnrun.data.input_fitting import MOST_ONE_HOT
from nnrun.data.inputs import InputEncoder
from nnrun.errors import ModelError
from nnrun.model import Model
from nnrun.network.builder.sources import Source
from nnrun.network.builder.walker import build_network
from nnrun.network.initializers import NetworkSpec
from nnrun.network.monotonic import WeightBounds
from nnrun.pruning.student_encoder import keep_inputs
from nnrun.training.monotonic import promised_trends

CODES, FIRST, SECOND, OUTPUT = LAYERS = ("codes", "first", "second", "output")
NAME_PREFIXES = {FIRST: "a", SECOND: "b"}
HIDDEN_NEURONS = {FIRST: 48, SECOND: 24}  # at the start, unless many links are asked for
MOST_CODE_NEURONS = 3  # of a column
S_SHAPED = {"tanh", "sigmoid", "softsign"}


class Group(NamedTuple):
    """One hidden neuron, or the output neurons of a target."""

    layer: str
    transfer: str
    neurons: int = 1
    column: str = ""  # the one that a code neuron reads
    reads_all: bool = False  # whether its links can only go all together


@dataclass(frozen=True, eq=False)
class Student:
    """Its *sources* are numbered as in its topology: the coded inputs, then the neurons."""

    encoder: Encoder
    groups: tuple[Group, ...]
    links: Array  # groups x sources: True where there is a link
    weights: Array  # neurons x sources, with 0 where there is none
    biases: Array  # by neuron
    first_inputs: Array  # for each coded input, its place among those that the student began with

    @property
    def input_count(self) -> int:
        return len(self.first_inputs)

    @cached_property
    def widths(self) -> Array:
        """By group, its number of neurons."""
        return np.array([group.neurons for group in self.groups])

    @cached_property
    def spans(self) -> list[slice]:
        """By group, its rows of `weights`."""
        ends = np.cumsum(self.widths).tolist()
        return [slice(end - group.neurons, end) for end, group in zip(ends, self.groups, strict=True)]

    @cached_property
    def hidden_count(self) -> int:
        """The groups before the outputs. Group i of these is source `input_count + i`."""
        return sum(group.layer != OUTPUT for group in self.groups)

    @property
    def size(self) -> int:
        """Its number of weights."""
        return int(self.links.sum(axis=1) @ self.widths)

    def layers(self) -> list[dict[str, Any]]:
        """As a config writes them."""
        inputs = self.encoder.inputs
        names = list(self._hidden_names())
        source_names = np.array([*(inputs.names[column] for column in inputs.coding.column), *names], object)
        layers: list[dict[str, Any]] = []
        for layer, indexes in groupby(range(len(self.groups)), lambda index: self.groups[index].layer):
            groups = []
            for index in indexes:
                group = self.groups[index]
                links = list(dict.fromkeys(source_names[np.flatnonzero(self.links[index])]))
                name = {} if layer == OUTPUT else {"name": names[index]}
                groups.append(name | {"neurons": group.neurons, "transfer": group.transfer, "links": links})
            earlier = {"from": ["input", *(before["name"] for before in layers)]} if layers else {}
            layers.append({"name": layer, **earlier, "groups": groups})
        return layers

    def _hidden_names(self) -> Iterator[str]:
        """Such as `colour_1`, `a3` and `b1`. None is also a column's."""
        taken = set(self.encoder.link_columns)
        counts = Counter[str]()
        for group in self.groups[: self.hidden_count]:
            prefix = f"{group.column}_" if group.layer == CODES else NAME_PREFIXES[group.layer]
            counts[prefix] += 1
            name = f"{prefix}{counts[prefix]}"
            while name in taken:
                name += "_"
            taken.add(name)
            yield name

    @cached_property
    def network(self) -> NetworkSpec:
        """Built from `layers`, so the run's config describes exactly what was trained. Each group is a block."""
        layers, mistakes = read_layers(self.layers())
        source = Source.of_columns(self.encoder.inputs, self.encoder.link_columns, shape=None)
        return build_network(layers, source, {}, mistakes)

    def parameters(self) -> Array:
        """The flat vector of its topology."""
        topology = self.network.topology
        parameters = np.zeros(topology.parameter_count)
        for block, span in zip(topology.blocks, self.spans, strict=True):
            block.matrix(parameters)[:] = np.vstack([self.weights[span, block.wiring.sources].T, self.biases[span]])
        return parameters

    def with_parameters(self, parameters: Array) -> "Student":
        weights = np.zeros_like(self.weights)
        biases = np.zeros_like(self.biases)
        for block, span in zip(self.network.topology.blocks, self.spans, strict=True):
            weights[span, block.wiring.sources] = block.weights(parameters).T
            biases[span] = block.biases(parameters)
        changed = replace(self, weights=weights, biases=biases)
        vars(changed)["network"] = self.network  # the wiring is the same
        return changed

    def bounds(self) -> WeightBounds | None:
        """Those within which it keeps the teacher's promise of `data.monotonic`, for the inputs that it still reads."""
        trends = promised_trends(self.encoder)
        try:
            return trends.bounds(self.network.topology, self.parameters()) if trends else None
        except ValueError as error:
            raise ModelError(f"A pruned network could not keep `data.monotonic`: its {error}") from None

    def without_unread(self) -> "Student":
        """Without the inputs and hidden neurons that nothing links to."""
        is_read = np.asarray(self.links.any(axis=0))
        is_read[self.input_count + self.hidden_count :] = True
        is_input_kept, is_neuron_kept = np.split(is_read, [self.input_count])
        is_group_kept = is_neuron_kept[[span.start for span in self.spans]]
        inputs = keep_inputs(self.encoder.inputs, is_input_kept)
        lags = self.encoder.lags.only(inputs.names) if self.encoder.lags else None
        return Student(
            encoder=replace(self.encoder, inputs=inputs, lags=lags),
            groups=tuple(group for group, is_kept in zip(self.groups, is_group_kept, strict=True) if is_kept),
            links=self.links[is_group_kept][:, is_read],
            weights=self.weights[is_neuron_kept][:, is_read],
            biases=self.biases[is_neuron_kept],
            first_inputs=self.first_inputs[is_input_kept],
        )


def dense_student(teacher: Model, encoder: Encoder, widening: int = 1) -> Student:
    """One with all its links, and no start values yet. `widening` multiplies its hidden neurons."""
    inputs = encoder.inputs
    groups = list(_code_groups(inputs))
    transfer = _hidden_transfer(teacher)
    for layer, count in HIDDEN_NEURONS.items():
        groups += [Group(layer, transfer)] * (count * widening)
    groups += _output_groups(teacher)

    input_columns = np.array(inputs.names, object)[inputs.coding.column]
    is_plain = inputs.widths[inputs.coding.column] == 1
    neuron_depths = np.array([LAYERS.index(group.layer) for group in groups for _ in range(group.neurons)])
    links = []
    for group in groups:
        reads_input = input_columns == group.column if group.layer == CODES else is_plain
        links.append(np.append(reads_input, neuron_depths < LAYERS.index(group.layer)))
    return Student(
        encoder=encoder,
        groups=tuple(groups),
        links=np.array(links),
        weights=np.zeros((len(neuron_depths), len(links[0]))),
        biases=np.zeros(len(neuron_depths)),
        first_inputs=np.arange(len(input_columns)),
    )


def _code_groups(inputs: InputEncoder) -> Iterator[Group]:
    for column in np.flatnonzero(inputs.widths > 1).tolist():
        width = int(inputs.widths[column])
        name = inputs.names[column]
        if column in inputs.categories and width > MOST_ONE_HOT:
            yield Group(CODES, "linear", column=name)  # so many categories must be able to go one by one
            continue
        free_values = width - (column in inputs.categories)  # one-hot codes add up to 1
        yield from [Group(CODES, "linear", column=name, reads_all=True)] * min(free_values, MOST_CODE_NEURONS)


def _hidden_transfer(teacher: Model) -> str:
    """Relu costs a chip least, but takes many neurons to follow a smooth teacher closely. Both are monotone."""
    topology = teacher.topology
    hidden = {block.transfer for block in topology.blocks[: topology.layers[-1].blocks.start]} - {"linear"}
    return "tanh" if hidden and hidden <= S_SHAPED else "relu"


def _output_groups(teacher: Model) -> Iterator[Group]:
    for target in teacher.encoder.targets:
        for transfer, neurons in groupby(teacher.topology.output_transfers[target.span]):
            without_learnt_slope = "leaky_relu" if transfer == "prelu" else transfer
            yield Group(OUTPUT, without_learnt_slope, len(list(neurons)))
