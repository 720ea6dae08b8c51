"""What lies under each named part of a network: its input columns, and the named parts that feed it."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import sparse

from nnrun.arrays import Array
from nnrun.model import Model
from nnrun.network.blocks import Block
from nnrun.network.names import NamedNeurons, named_neurons
from nnrun.network.wiring import LinkList

NONE = -1


@dataclass(frozen=True, eq=False)
class Nodes:
    """A *node* is here any named part: a graph's node, a group or a layer."""

    named: list[NamedNeurons]
    columns: list[Array]  # by node, the input columns with a path to it
    children: list[list[int]]  # by node; each comes before its parent
    readers: Array  # by column, how many nodes or groups read it directly; 0 for one that has no effect

    @cached_property
    def inputs(self) -> sparse.csr_array:
        return membership(self.columns, len(self.readers))

    @cached_property
    def spans(self) -> list[slice]:
        return [node.span for node in self.named]

    @cached_property
    def is_in_graph(self) -> Array:
        return np.array([node.is_in_graph for node in self.named], bool)


def membership(sets: Sequence[Array], columns: int) -> sparse.csr_array:
    """Sets x columns, with 1 where the set holds the column."""
    starts = np.cumsum([0, *map(len, sets)])
    members = np.concatenate([np.zeros(0, np.int64), *sets])
    return sparse.csr_array((np.ones(len(members)), members, starts), shape=(len(sets), columns))


def find_nodes(model: Model) -> Nodes:
    topology = model.topology.with_lookups_as_inputs()
    encoder = model.encoder.inputs
    named = named_neurons(model.topology)
    column_count = len(encoder.names)

    # A unit is a column, or neurons that read the same sources. The columns come first.
    unit_of = np.full(topology.size, NONE)
    for column, span in enumerate(model.topology.column_spans(encoder.widths)):
        unit_of[span] = column if encoder.is_used[column] else NONE
    columns_under: list[Array] = []  # by unit, after the columns
    units_read: list[Array] = []
    readers = np.zeros(column_count, np.int64)
    for block in topology.blocks:
        for span, sources in _units(block):
            units = np.setdiff1d(unit_of[sources], [NONE])
            direct, inner = units[units < column_count], units[units >= column_count] - column_count
            readers[direct] += 1
            unit_of[span] = column_count + len(columns_under)
            columns_under.append(np.unique(np.concatenate([direct, *(columns_under[unit] for unit in inner)])))
            units_read.append(inner)

    node_of = np.full(len(columns_under), NONE)  # by unit, the smallest node so far that it is a part of
    columns, children = [], []
    for index, node in enumerate(named):
        units = np.unique(unit_of[node.span]) - column_count
        columns.append(np.unique(np.concatenate([columns_under[unit] for unit in units])))
        below = np.concatenate([units, *(units_read[unit] for unit in units)])
        children.append(np.setdiff1d(node_of[below], [NONE]).tolist())
        node_of[units[node_of[units] == NONE]] = index
    return Nodes(named, columns, children, readers)


def _units(block: Block) -> Iterator[tuple[slice, Array]]:
    """The neurons and the sources of each node of a graph's level; or else of the whole block."""
    wiring = block.wiring
    if not (isinstance(wiring, LinkList) and block.nodes):
        yield block.span, np.concatenate([wiring.sources, *block.residuals])
        return
    for patch in range(wiring.patches):
        own = slice(patch * wiring.width, (patch + 1) * wiring.width)
        sources = wiring.sources[wiring.starts[patch] : wiring.starts[patch + 1]]
        span = slice(block.first + own.start, block.first + own.stop)
        yield span, np.concatenate([sources, *(residual[own] for residual in block.residuals)])
