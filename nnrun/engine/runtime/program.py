"""Lays a topology out as the structs that the kernels walk."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any, assert_never

import numpy as np

from nnrun import limits
from nnrun.arrays import Array
from nnrun.engine import structs
from nnrun.engine.memory import VECTOR_BYTES, allocate
from nnrun.engine.structs import Frame, Stage
from nnrun.errors import ConfigError
from nnrun.formulas.aggregates import AGGREGATES
from nnrun.formulas.transfers import TRANSFER_CODES
from nnrun.network.blocks import Block
from nnrun.network.topology import Topology
from nnrun.network.wiring import Convolution, LinkList, Pooling, Window

TILE_VECTORS = 4
TILE_BYTES = 64 * 2**20  # a huge network takes fewer rows at a time


def _joins(before: Block, block: Block) -> bool:
    """Whether two groups can run as patches of one block."""

    def build(of: Block) -> tuple[Any, ...]:
        return (of.wiring.width, of.biased, of.aggregate, of.transfer, of.slope, of.dropout, of.frozen)

    return (
        all(isinstance(of.wiring, LinkList) and not of.residuals for of in (before, block))
        and block.transfer not in ("softmax", "prelu")
        and block.offset == before.offset + before.parameter_count
        and build(before) == build(block)
    )


def _merged(topology: Topology) -> Iterator[Block]:
    """The blocks, with neighbouring groups joined, so that many tiny groups cost what a graph level does."""
    for layer in topology.layers:
        runs: list[list[Block]] = []
        for block in topology.blocks_of(layer):
            if layer.form == "groups" and runs and _joins(runs[-1][-1], block):
                runs[-1].append(block)
            else:
                runs.append([block])
        for run in runs:
            lists = [block.wiring.sources for block in run]
            starts = np.cumsum([0, *map(len, lists)], dtype=np.int32)
            joined = LinkList(np.concatenate(lists), starts, run[0].wiring.width) if run[1:] else run[0].wiring
            yield replace(run[0], wiring=joined)


def _wiring_fields(block: Block, one: int) -> dict[str, Any]:
    wiring = block.wiring
    match wiring:
        case LinkList():
            links = np.insert(wiring.sources, wiring.starts[1:], one) if block.biased else wiring.sources
            starts = wiring.starts + block.biased * np.arange(len(wiring.starts), dtype=np.int32)
            return {"wiring": structs.LISTED, "links": _indexes(links), "starts": _indexes(starts)}
        case Convolution():
            return {"wiring": structs.CONVOLVED} | _window_fields(wiring)
        case Pooling():
            return {"wiring": structs.POOLED} | _window_fields(wiring)
        case _:
            assert_never(wiring)


def _window_fields(wiring: Window) -> dict[str, Any]:
    return {
        "links": _indexes(wiring.sources),
        "step": wiring.stride,
        "across": wiring.positions[1],
        **dict(zip(("image_height", "image_width", "channels"), wiring.shape, strict=True)),
        **dict(zip(("window_height", "window_width"), wiring.size, strict=True)),
        **dict(zip(("pad_top", "pad_left"), wiring.padding, strict=True)),
    }


def _indexes(values: Any) -> Array:
    return np.ascontiguousarray(values, np.int32)


class Program:
    """A topology in one precision. Any number of frames, on any threads, may run it.

    With `tracing`, the backward pass gives every input and neuron its delta, and no parameter a gradient.
    """

    def __init__(self, topology: Topology, dtype: np.dtype[Any], tracing: bool = False) -> None:
        self.topology, self.dtype, self.tracing = topology, dtype, tracing
        self.lanes = VECTOR_BYTES // dtype.itemsize
        vectors = TILE_BYTES // (topology.size * VECTOR_BYTES)
        self.tile_rows = self.lanes * min(vectors, TILE_VECTORS) or 1
        blocks = list(_merged(topology))
        self.stages = Stage.several(len(blocks))
        needs_delta = np.full(topology.size, tracing)
        for stage, block in zip(self.stages, blocks, strict=True):
            learns = block.parameter_count > 0 and not block.frozen and not tracing
            feeds_back = bool(needs_delta[block.wiring.sources].any())
            needs_delta[block.span] = learns or feeds_back or bool(block.residuals)
            self._fill_stage(stage, block, learns, feeds_back)
        self._widest = max(block.wiring.width for block in blocks)
        windows = [block.wiring.taps for block in blocks if isinstance(block.wiring, Window)]
        self._most_taps = max(windows, default=0) + 1
        most_links = max(int(block.wiring.fan_ins.max(initial=0)) for block in blocks) + 1
        self.counting = np.arange(max(self.tile_rows, self._widest, self._most_taps, most_links), dtype=np.int32)

    def _fill_stage(self, stage: Stage, block: Block, learns: bool, feeds_back: bool) -> None:
        outputs = np.arange(*np.searchsorted(self.topology.outputs, [block.first, block.span.stop]))
        stage.set(
            **_wiring_fields(block, self.topology.size),
            first=block.first, neurons=block.neurons, patches=block.wiring.patches, width=block.wiring.width,
            offset=block.offset, biased=block.biased, aggregate=AGGREGATES.index(block.aggregate),
            transfer=TRANSFER_CODES[block.transfer], slope=block.slope,
            slope_at=-1 if block.slope_at is None else block.slope_at,
            adds=len(block.residuals), residuals=_indexes(block.residuals), dropout=block.dropout,
            learns=learns, feeds_back=feeds_back, output_count=len(outputs), outputs=_indexes(outputs),
        )  # fmt: skip

    def furnish(self, frame: Frame, losses: Sequence[int] | None = None) -> dict[str, Array]:
        """Give a frame its buffers, and return them. Without `losses` it can only predict."""
        topology, rows, outputs = self.topology, self.tile_rows, len(self.topology.outputs)
        neurons = (topology.size + 1) * rows
        sizes = {"values": neurons, "staged": (topology.inputs + 1) * max(rows, 2)}
        sizes["scratch"] = (self._widest + 2 * self.lanes) * rows
        if losses is not None:
            sizes |= {"sums": neurons, "deltas": neurons, "gradient": topology.parameter_count}
            sizes |= {"goals": outputs * rows, "shares": rows, "row_losses": rows}
        if sum(sizes.values()) * self.dtype.itemsize > limits.WORKING_BYTES:
            raise ConfigError(f"The network is past the limit of {limits.WORKING_BYTES >> 30} GiB. Make it smaller.")
        buffers = {name: allocate(size, self.dtype) for name, size in sizes.items()}
        frame.set(
            **{"sums": buffers["values"]} | buffers,  # to predict, the values may overwrite the sums
            stages=self.stages, stage_count=len(self.stages), inputs=topology.inputs, one=topology.size,
            output_count=outputs, outputs=_indexes(topology.outputs), counting=self.counting, tile_rows=rows,
            taps=allocate(self._most_taps, np.int32), tap_rows=allocate(self._most_taps, np.int32),
            losses=_indexes(losses or ()),
        )  # fmt: skip
        return buffers
