"""A topology as C: the calls that run each block, and the tables and routines that those calls need."""

from collections import defaultdict
from dataclasses import dataclass

import numpy as np

from nnrun.arrays import Array
from nnrun.errors import counted
from nnrun.export import c_text
from nnrun.export.c_formulas import Formula
from nnrun.export.common import is_run
from nnrun.network.blocks import Block
from nnrun.network.topology import Topology
from nnrun.network.wiring import LinkList, Neurons, Window

WINDOW_BYTES = 11 * 4  # `struct window`


@dataclass(frozen=True)
class Step:
    title: str
    calls: list[str]


class CNetwork:
    """The calls work on `value`, the inputs and then every neuron, and `p`, one network's parameters."""

    def __init__(self, topology: Topology, suffix: str) -> None:
        self.suffix = suffix
        self.index_type = np.dtype(np.uint16 if topology.size <= 2**16 else np.uint32)
        self.lists: dict[tuple[str, bytes], tuple[str, Array]] = {}
        self.windows: dict[str, Window] = {}
        # C warns of a function that is never called, so the file gets only these.
        self.aggregates: defaultdict[str, set[str]] = defaultdict(set)  # by routine
        self.formulas: dict[str, Formula] = {}
        self.has_residuals = False
        self.titles = {
            block: _title(layer.title, block, number if len(layer.blocks) > 1 else 0)
            for layer in topology.layers
            for number, block in enumerate(topology.blocks_of(layer), 1)
        }
        self.steps = [Step(self.titles[block], self._calls(block)) for block in topology.blocks]

    @property
    def table_bytes(self) -> int:
        return sum(values.nbytes for _, values in self.lists.values()) + WINDOW_BYTES * len(self.windows)

    def _calls(self, block: Block) -> list[str]:
        wiring = block.wiring
        combine = self._listed(block, wiring) if isinstance(wiring, LinkList) else self._window(block, wiring)
        return [combine, *self._residuals(block), *self._transfer(block)]

    def _listed(self, block: Block, wiring: LinkList) -> str:
        group, weights = self._routine("group", block), _weights(block)
        if wiring.patches == 1:
            return _call(group, block, wiring.width, self._read(wiring.sources), len(wiring.sources), weights)
        starts = self._list("starts", wiring.starts.astype(np.int32))
        links = self._links(wiring.sources)
        nodes = self._routine("nodes", block)
        return _call(nodes, block, wiring.patches, wiring.width, "value", links, starts, weights)

    def _window(self, block: Block, wiring: Window) -> str:
        name, sources = f"window_{len(self.windows) + 1}", self._read(wiring.sources)
        self.windows[name] = wiring
        if wiring.has_weights:
            return _call(self._routine("convolve", block), block, f"&{name}", sources, _weights(block))
        return _call(self._routine("pool", block), block, f"&{name}", sources)

    def _residuals(self, block: Block) -> list[str]:
        self.has_residuals |= bool(block.residuals)
        return [_call("add_residual", block, block.neurons, self._read(each)) for each in block.residuals]

    def _transfer(self, block: Block) -> list[str]:
        formula = self.formulas.get(block.transfer) or Formula.of(block.transfer, self.suffix)
        if formula.expression == "x":
            return []
        self.formulas[block.transfer] = formula
        slope = c_text.number(block.slope, self.suffix) if block.slope_at is None else f"p[{block.slope_at}]"
        return [_call(f"apply_{block.transfer}", block, block.neurons, *[slope] * formula.takes_slope)]

    def _routine(self, kind: str, block: Block) -> str:
        self.aggregates[kind].add(block.aggregate)
        return f"{kind}_{block.aggregate}"

    def _read(self, neurons: Neurons) -> str:
        """The arguments `in, links`."""
        return f"value + {neurons[0]}, NULL" if is_run(neurons) else f"value, {self._links(neurons)}"

    def _links(self, neurons: Neurons) -> str:
        return self._list("links", neurons.astype(self.index_type))

    def _list(self, kind: str, values: Array) -> str:
        """The name of a table. Equal tables are stored once."""
        return self.lists.setdefault((kind, values.tobytes()), (f"{kind}_{len(self.lists) + 1}", values))[0]


def _call(routine: str, block: Block, *arguments: str | int) -> str:
    return f"{routine}(value + {block.first}, {', '.join(map(str, arguments))});"


def _weights(block: Block) -> str:
    """The arguments `w, biased`."""
    return f"p + {block.offset}, {'BIASED' if block.biased else 'UNBIASED'}"


def _title(layer: str, block: Block, number: int) -> str:
    part = f", level {block.level}" if block.level else f", group {block.name or number}" if number else ""
    return f"{c_text.comment(layer + part)}: {counted(block.neurons, f'{block.transfer} neuron')}"
