"""Turns each block into calls of the C routines in `routines.c.jinja`, and collects the tables that they read."""

from collections import defaultdict
from dataclasses import dataclass
from typing import assert_never

import numpy as np

from nnrun.errors import counted
from nnrun.export.c import literals
from nnrun.export.c.expressions import TransferExpression
from nnrun.export.c.tables import ArrayTable, Column, StructTable, Table
from nnrun.export.conventions import is_consecutive
from nnrun.network.blocks import Block
from nnrun.network.topology import Topology
from nnrun.network.wiring import Convolution, LinkList, Lookup, Neurons, Pooling, Window

WINDOW_FIELDS = ("height", "width", "channels", "rows", "columns", "stride", "top", "left", "down", "across", "filters")


@dataclass(frozen=True)
class BlockCalls:
    title: str  # safe in a comment
    calls: list[str]  # C statements


class CNetwork:
    """One network's forward pass in C. `suffix` is `f` for single precision.

    The calls work on two arrays: `value`, the inputs that are read and then every neuron, and `p`, the parameters.
    """

    def __init__(self, topology: Topology, suffix: str) -> None:
        self._suffix = suffix
        self.titles = _block_titles(topology)
        has_place = topology.read()
        has_place[topology.inputs :] = True
        self.read_inputs: list[int] = np.flatnonzero(has_place[: topology.inputs]).tolist()
        self.places = np.cumsum(has_place) - 1  # in `value`, of each input and neuron
        self.value_count = int(has_place.sum())
        self.index_type = Column.of_whole([self.value_count - 1]).c_type

        # Writing the calls fills these in. The file gets nothing else, since C warns of what is never used.
        self.index_tables: dict[tuple[str, bytes], ArrayTable] = {}  # by purpose and content
        self.windows: list[Window] = []
        self.aggregates: defaultdict[str, set[str]] = defaultdict(set)  # by routine
        self.transfers: dict[str, TransferExpression] = {}
        self.has_residuals = False
        self.has_lookups = False

        self.blocks = [self._block_calls(block) for block in topology.blocks]

    @property
    def tables(self) -> dict[str, Table]:
        """By C name."""
        tables: dict[str, Table] = {table.name: table for table in self.index_tables.values()}
        if self.windows:
            numbers = np.array([_window_numbers(window) for window in self.windows])
            fields = dict(zip(WINDOW_FIELDS, map(Column.of_whole, numbers.T), strict=True))
            tables["windows"] = StructTable("window", "windows", fields)
        return tables

    @property
    def largest_count(self) -> int:
        """A bound on what the routines count to, apart from the sizes of tables."""
        return max([self.value_count, *(len(window.sources) + window.taps for window in self.windows)])

    def _block_calls(self, block: Block) -> BlockCalls:
        calls = [self._aggregate_call(block), *self._residual_calls(block), *self._transfer_calls(block)]
        return BlockCalls(self.titles[block], calls)

    def _aggregate_call(self, block: Block) -> str:
        """The call that sets each neuron to the aggregate of its weighted sources, plus its bias."""
        wiring = block.wiring
        match wiring:
            case LinkList():
                return self._link_list_call(block, wiring)
            case Convolution():
                routine = self._use_routine("convolve", block)
                return self._call(routine, block, self._window_arguments(wiring), _weight_arguments(block))
            case Pooling():
                routine = self._use_routine("pool", block)
                return self._call(routine, block, self._window_arguments(wiring))
            case Lookup():
                self.has_lookups = True
                number = f"value[{self.places[wiring.sources[0]]}]"
                return self._call("look_up", block, wiring.width, number, wiring.rows, f"p + {block.offset}")
            case _:
                assert_never(wiring)

    def _link_list_call(self, block: Block, wiring: LinkList) -> str:
        group_routine = self._use_routine("group", block)  # the routine for a graph's nodes calls it too
        weights = _weight_arguments(block)
        if wiring.patches == 1:
            sources = self._source_arguments(wiring.sources)
            return self._call(group_routine, block, wiring.width, sources, len(wiring.sources), weights)
        starts = self._use_table("starts", Column("int32_t", wiring.starts))
        links = self._use_links_table(wiring.sources)
        nodes_routine = self._use_routine("nodes", block)
        return self._call(nodes_routine, block, wiring.patches, wiring.width, "value", links, starts, weights)

    def _residual_calls(self, block: Block) -> list[str]:
        if block.residuals:
            self.has_residuals = True
        return [
            self._call("add_residual", block, block.neurons, self._source_arguments(residual))
            for residual in block.residuals
        ]

    def _transfer_calls(self, block: Block) -> list[str]:
        """One call, or none for a linear block."""
        expression = self.transfers.get(block.transfer) or TransferExpression.trace(block.transfer, self._suffix)
        if expression.is_identity:
            return []
        self.transfers[block.transfer] = expression
        routine = f"apply_{block.transfer}"
        if not expression.takes_slope:
            return [self._call(routine, block, block.neurons)]
        is_fixed = block.slope_at is None
        slope = literals.number(block.slope, self._suffix) if is_fixed else f"parameter(p + {block.slope_at})"
        return [self._call(routine, block, block.neurons, slope)]

    def _window_arguments(self, window: Window) -> str:
        """The arguments `window, in, links`."""
        self.windows.append(window)
        return f"&windows[{len(self.windows) - 1}], {self._source_arguments(window.sources)}"

    def _source_arguments(self, neurons: Neurons) -> str:
        """The arguments `in, links`."""
        if is_consecutive(self.places[neurons]):
            return f"value + {self.places[neurons[0]]}, NULL"
        return f"value, {self._use_links_table(neurons)}"

    def _use_routine(self, routine: str, block: Block) -> str:
        """Adds the routine, for this block's aggregate, to the file, and returns its C name."""
        self.aggregates[routine].add(block.aggregate)
        return f"{routine}_{block.aggregate}"

    def _use_links_table(self, neurons: Neurons) -> str:
        return self._use_table("links", Column(self.index_type, self.places[neurons]))

    def _use_table(self, purpose: str, items: Column) -> str:
        """Adds the table to the file, unless an equal one is there, and returns its C name."""
        key = (purpose, np.asarray(items.values).tobytes())
        if key not in self.index_tables:
            self.index_tables[key] = ArrayTable(f"{purpose}_{len(self.index_tables) + 1}", items)
        return self.index_tables[key].name

    def _call(self, routine: str, block: Block, *arguments: str | int) -> str:
        """A C statement. Every routine's first argument is where the block's neurons go."""
        return f"{routine}(value + {self.places[block.first]}, {', '.join(map(str, arguments))});"


def _window_numbers(window: Window) -> list[int]:
    """In the order of WINDOW_FIELDS."""
    return [*window.shape, *window.size, window.stride, *window.padding, *window.positions, window.channels]


def _weight_arguments(block: Block) -> str:
    """The arguments `w, biased`."""
    biased = "BIASED" if block.biased else "UNBIASED"
    return f"p + {block.offset}, {biased}"


def _block_titles(topology: Topology) -> dict[Block, str]:
    """A comment for each block, such as `layer 2, group 1: 3 tanh neurons`."""
    titles = {}
    for layer in topology.layers:
        for number, block in enumerate(topology.blocks_of(layer), 1):
            place = layer.title
            if block.level:
                place += f", level {block.level}"
            elif len(layer.blocks) > 1:
                place += f", group {block.name or number}"
            neurons = counted(block.neurons, f"{block.transfer} neuron")
            titles[block] = f"{literals.comment(place)}: {neurons}"
    return titles
