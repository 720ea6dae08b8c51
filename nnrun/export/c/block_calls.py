"""Turns each block into calls of the C routines in `routines.c.jinja`, and collects the tables that they read."""

from collections import defaultdict
from dataclasses import dataclass
from typing import assert_never

import numpy as np

from nnrun.arrays import Array
from nnrun.errors import counted
from nnrun.export.c import literals
from nnrun.export.c.expressions import TransferExpression
from nnrun.export.conventions import is_consecutive
from nnrun.network.blocks import Block
from nnrun.network.topology import Topology
from nnrun.network.wiring import Convolution, LinkList, Lookup, Neurons, Pooling, Window

WINDOW_BYTES = 11 * 4  # `struct window` has 11 fields of int32_t
MAX_16_BIT_NEURONS = 2**16  # up to here, the tables of links take half the space


@dataclass(frozen=True)
class BlockCalls:
    title: str  # safe in a comment
    calls: list[str]  # C statements


@dataclass(frozen=True)
class IndexTable:
    """A constant C array of whole numbers."""

    name: str
    c_type: str
    values: Array


class CNetwork:
    """One network's forward pass in C. `suffix` is `f` for single precision.

    The calls work on two arrays: `value`, the inputs and then every neuron, and `p`, the parameters.
    """

    def __init__(self, topology: Topology, suffix: str) -> None:
        self._suffix = suffix
        self.index_type = np.dtype(np.uint16 if topology.size <= MAX_16_BIT_NEURONS else np.uint32)
        self.titles = _block_titles(topology)

        # Writing the calls fills these in. The file gets nothing else, since C warns of what is never used.
        self.index_tables: dict[tuple[str, bytes], IndexTable] = {}  # by purpose and content
        self.windows: dict[str, Window] = {}  # by C name
        self.aggregates: defaultdict[str, set[str]] = defaultdict(set)  # by routine
        self.transfers: dict[str, TransferExpression] = {}
        self.has_residuals = False
        self.has_lookups = False

        self.blocks = [self._block_calls(block) for block in topology.blocks]

    @property
    def table_bytes(self) -> int:
        index_bytes = sum(table.values.nbytes for table in self.index_tables.values())
        return index_bytes + WINDOW_BYTES * len(self.windows)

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
                return _call(routine, block, self._window_arguments(wiring), _weight_arguments(block))
            case Pooling():
                routine = self._use_routine("pool", block)
                return _call(routine, block, self._window_arguments(wiring))
            case Lookup():
                self.has_lookups = True
                return _call(
                    "look_up", block, wiring.width, f"value[{wiring.sources[0]}]", wiring.rows, f"p + {block.offset}"
                )
            case _:
                assert_never(wiring)

    def _link_list_call(self, block: Block, wiring: LinkList) -> str:
        group_routine = self._use_routine("group", block)  # the routine for a graph's nodes calls it too
        weights = _weight_arguments(block)
        if wiring.patches == 1:
            sources = self._source_arguments(wiring.sources)
            return _call(group_routine, block, wiring.width, sources, len(wiring.sources), weights)
        starts = self._use_table("starts", "int32_t", wiring.starts.astype(np.int32))
        links = self._use_links_table(wiring.sources)
        nodes_routine = self._use_routine("nodes", block)
        return _call(nodes_routine, block, wiring.patches, wiring.width, "value", links, starts, weights)

    def _residual_calls(self, block: Block) -> list[str]:
        if block.residuals:
            self.has_residuals = True
        return [
            _call("add_residual", block, block.neurons, self._source_arguments(residual))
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
            return [_call(routine, block, block.neurons)]
        is_fixed = block.slope_at is None
        slope = literals.number(block.slope, self._suffix) if is_fixed else f"p[{block.slope_at}]"
        return [_call(routine, block, block.neurons, slope)]

    def _window_arguments(self, window: Window) -> str:
        """The arguments `window, in, links`."""
        name = f"window_{len(self.windows) + 1}"
        self.windows[name] = window
        return f"&{name}, {self._source_arguments(window.sources)}"

    def _source_arguments(self, neurons: Neurons) -> str:
        """The arguments `in, links`."""
        if is_consecutive(neurons):
            return f"value + {neurons[0]}, NULL"
        return f"value, {self._use_links_table(neurons)}"

    def _use_routine(self, routine: str, block: Block) -> str:
        """Adds the routine, for this block's aggregate, to the file, and returns its C name."""
        self.aggregates[routine].add(block.aggregate)
        return f"{routine}_{block.aggregate}"

    def _use_links_table(self, neurons: Neurons) -> str:
        return self._use_table("links", "neuron_index", neurons.astype(self.index_type))

    def _use_table(self, purpose: str, c_type: str, values: Array) -> str:
        """Adds the table to the file, unless an equal one is there, and returns its C name."""
        key = (purpose, values.tobytes())
        if key not in self.index_tables:
            name = f"{purpose}_{len(self.index_tables) + 1}"
            self.index_tables[key] = IndexTable(name, c_type, values)
        return self.index_tables[key].name


def _call(routine: str, block: Block, *arguments: str | int) -> str:
    """A C statement. Every routine's first argument is where the block's neurons go."""
    return f"{routine}(value + {block.first}, {', '.join(map(str, arguments))});"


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
