"""A network's wiring, without its parameters."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from nnrun.arrays import Array
from nnrun.errors import ConfigError, listing
from nnrun.network.blocks import Block, Layer
from nnrun.network.wiring import LinkList, Neurons

# In multiply-adds: applying a transfer function, and laying one input out for the kernel.
NEURON_WORK, INPUT_WORK = 8, 2
NODE_LINK_PENALTY = 0.1  # beside 1 for other weights; at 1, a deep graph collapses before its inputs are tamed


@dataclass(frozen=True, eq=False)
class Topology:
    inputs: int
    input_shape: tuple[int, ...]
    blocks: tuple[Block, ...]
    layers: tuple[Layer, ...]  # with nested layers laid flat
    parameter_count: int

    @property
    def outputs(self) -> Neurons:
        return self.layers[-1].neurons

    @property
    def size(self) -> int:
        """Inputs and neurons together."""
        return self.blocks[-1].first + self.blocks[-1].neurons

    @cached_property
    def work(self) -> int:
        """About how many multiply-adds a row takes."""
        return sum(block.wiring.links + NEURON_WORK * block.neurons for block in self.blocks) + INPUT_WORK * self.inputs

    @property
    def has_dropout(self) -> bool:
        return any(block.dropout for block in self.blocks)

    @property
    def has_graph(self) -> bool:
        return any(layer.form == "graph" for layer in self.layers)

    @property
    def lookups(self) -> tuple[Block, ...]:
        """The blocks that look categories up. They come first, and stand for their columns in all later layers."""
        return self.blocks_of(self.layers[0]) if self.layers[0].form == "lookup" else ()

    def with_lookups_as_inputs(self) -> "Topology":
        """The rest of the network, with the looked-up vectors as further inputs. Neurons and offsets stay the same."""
        if not (count := len(self.lookups)):
            return self
        inputs = self.blocks[count].first
        layers = tuple(
            replace(layer, blocks=range(layer.blocks.start - count, layer.blocks.stop - count))
            for layer in self.layers[1:]
        )
        return Topology(inputs, (inputs,), self.blocks[count:], layers, self.parameter_count)

    def with_outputs(self, neurons: Neurons) -> "Topology":
        """The same network, read at other neurons, which must be in rising order. It can only predict."""
        return replace(self, layers=(*self.layers[:-1], replace(self.layers[-1], neurons=neurons)))

    def column_spans(self, widths: Array) -> list[slice]:
        """For columns that make so many inputs each, the neurons that stand for them: those inputs, or a look-up."""
        looked_up = {int(block.wiring.sources[0]): block.span for block in self.lookups}
        ends = np.cumsum(widths).tolist()
        return [
            looked_up.get(end - 1, slice(end - width, end)) for end, width in zip(ends, widths.tolist(), strict=True)
        ]

    def blocks_of(self, layer: Layer) -> tuple[Block, ...]:
        return self.blocks[layer.blocks.start : layer.blocks.stop]

    @cached_property
    def owners(self) -> list[Block]:
        """The first block that uses each set of parameters."""
        by_offset = {block.offset: block for block in reversed(self.blocks) if block.parameter_count}
        return list(by_offset.values())[::-1]

    @cached_property
    def output_transfers(self) -> list[str]:
        firsts = [block.first for block in self.blocks]
        return [self.blocks[index].transfer for index in np.searchsorted(firsts, self.outputs, "right") - 1]

    @cached_property
    def free(self) -> Array:
        """True for each parameter that training may change."""
        free = np.zeros(self.parameter_count, bool)
        for block in self.owners:
            free[block.offset : block.offset + block.parameter_count] = not block.frozen
        return free

    @cached_property
    def penalised(self) -> Array:
        """True for each parameter that L2 reaches: the weights that are not frozen."""
        penalised = np.zeros(self.parameter_count, bool)
        for block in self.owners:
            block.matrix(penalised)[~block.bias_rows] = not block.frozen
        return penalised

    def node_scaled(self) -> Array:
        """As `penalised`, but a link that leaves a graph's node pays only NODE_LINK_PENALTY.

        Those links scale all that the node reads. Where they are cheap, the data sets each node's penalty: a node
        that helps grows them, and then needs only small weights on its inputs, while any other shrinks to nothing.
        """
        is_node = np.zeros(self.size, bool)
        for block in self.blocks:
            is_node[block.span] = bool(block.level)
        factors = self.penalised.astype(np.float64)
        for block in self.owners:
            if isinstance(block.wiring, LinkList):
                rows = np.flatnonzero(~block.bias_rows)
                block.matrix(factors)[rows[is_node[block.wiring.sources]]] *= NODE_LINK_PENALTY
        return factors

    def layer(self, which: int | str) -> Layer:
        """By its 1-based number or its name."""
        for layer in self.layers:
            if str(which) in (layer.number, layer.name):
                return layer
        known = listing((layer.number for layer in self.layers), 20)
        raise ConfigError(f"There is no layer {which!r}. Choose from: {known}.")

    def read(self) -> Array:
        """True for each input and neuron that some block reads, and for the outputs."""
        read = np.zeros(self.size, bool)
        read[self.outputs] = True
        for block in self.blocks:
            for sources in (block.wiring.sources, *block.residuals):
                read[sources] = True
        return read

    def reaching(self) -> Array:
        """True for each input and neuron with a path to an output."""
        reaching = np.zeros(self.size, bool)
        reaching[self.outputs] = True
        for block in reversed(self.blocks):
            wiring = block.wiring
            reached = reaching[block.span]
            if block.transfer == "softmax":
                reached[:] = reached.any()  # each of its neurons affects all the others
            for residual in block.residuals:
                reaching[residual[reached]] = True
            patches = np.asarray(reached.reshape(wiring.patches, wiring.width).any(axis=1))
            reaching[wiring.sources_of(patches)] = True
        return reaching

    def unreached(self, widths: Array) -> list[int]:
        """Of columns that make so many inputs each, those with no path to an output."""
        reaching = np.add.reduceat(self.reaching()[: self.inputs], np.cumsum(widths) - widths)
        return [int(column) for column in np.flatnonzero(reaching == 0)]

    def matrix(self, layer: Layer, parameters: Array) -> Array:
        """A layer of groups as a dense matrix, neurons x sources, with 0 where there is no link."""
        if layer.form != "groups":
            raise ConfigError(f"{layer.title.capitalize()} is a `{layer.form}` layer. Only groups have a matrix.")
        order = np.argsort(layer.sources, kind="stable")
        matrix = np.zeros((len(layer.neurons), len(layer.sources)), parameters.dtype)
        for block in self.blocks_of(layer):
            columns = order[np.searchsorted(layer.sources, block.wiring.sources, sorter=order)]
            top = block.first - layer.neurons[0]
            matrix[top : top + block.neurons, columns] = block.weights(parameters).T
        return matrix

    def mask(self, layer: Layer) -> Array:
        return self.matrix(layer, np.ones(self.parameter_count, bool))
