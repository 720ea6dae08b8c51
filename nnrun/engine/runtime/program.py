"""Lays a topology out as the structs that the kernels walk."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any, assert_never

import numpy as np

from nnrun import limits
from nnrun.arrays import Array
from nnrun.engine import structs
from nnrun.engine.memory import LINE_BYTES, allocate, lanes_of
from nnrun.engine.runtime.fast_paths import most_slices
from nnrun.engine.structs import KernelBlock, TileBuffers
from nnrun.errors import ConfigError
from nnrun.formulas.aggregates import AGGREGATES
from nnrun.formulas.transfers import TRANSFER_CODES
from nnrun.network.blocks import Block
from nnrun.network.topology import Topology
from nnrun.network.wiring import Convolution, LinkList, Lookup, Pooling, Window

TILE_VECTORS = 4  # the rows of a tile, in vectors: as many as the product's widest tall panel holds
SLICED_TILE_VECTORS = 8  # threads can share a first layer only where a whole batch is one tile
TILE_BYTES = 64 * 2**20  # a huge network takes fewer rows at a time


def _can_merge(before: Block, block: Block) -> bool:
    """Whether two groups can run as patches of one block."""

    def settings(group: Block) -> tuple[Any, ...]:
        return (
            group.wiring.width,
            group.biased,
            group.aggregate,
            group.transfer,
            group.slope,
            group.dropout,
            group.frozen,
        )

    return (
        all(isinstance(group.wiring, LinkList) and not group.residuals for group in (before, block))
        and block.transfer not in ("softmax", "prelu")
        and block.offset == before.offset + before.parameter_count
        and settings(before) == settings(block)
    )


def _merged_blocks(topology: Topology) -> Iterator[Block]:
    """The blocks, with neighbouring groups joined, so that many tiny groups cost what a graph level does."""
    for layer in topology.layers:
        runs: list[list[Block]] = []
        for block in topology.blocks_of(layer):
            if layer.form == "groups" and runs and _can_merge(runs[-1][-1], block):
                runs[-1].append(block)
            else:
                runs.append([block])
        for run in runs:
            lists = [block.wiring.sources for block in run]
            starts = np.cumsum([0, *map(len, lists)], dtype=np.int32)
            joined = LinkList(np.concatenate(lists), starts, run[0].wiring.width) if run[1:] else run[0].wiring
            yield replace(run[0], wiring=joined)


def _wiring_fields(block: Block, bias_neuron: int) -> dict[str, Any]:
    """The fields of a `KernelBlock` that depend on the kind of wiring."""
    wiring = block.wiring
    match wiring:
        case LinkList():
            sources = wiring.sources
            starts = wiring.starts
            if block.biased:  # each patch gets one more link
                sources = np.insert(sources, starts[1:], bias_neuron)
                starts = _indexes(starts + np.arange(len(starts)))
            return {"wiring": structs.LINK_LIST, "sources": _indexes(sources), "source_starts": _indexes(starts)}
        case Convolution():
            return {"wiring": structs.CONVOLUTION} | _window_fields(wiring)
        case Pooling():
            return {"wiring": structs.POOLING} | _window_fields(wiring)
        case Lookup():
            return {"wiring": structs.LOOKUP, "sources": _indexes(wiring.sources), "lookup_rows": wiring.rows}
        case _:
            assert_never(wiring)


def _window_fields(wiring: Window) -> dict[str, Any]:
    return {
        "sources": _indexes(wiring.sources),
        "window_stride": wiring.stride,
        "positions_across": wiring.positions[1],
        **dict(zip(("image_height", "image_width", "channels"), wiring.shape, strict=True)),
        **dict(zip(("window_height", "window_width"), wiring.size, strict=True)),
        **dict(zip(("pad_top", "pad_left"), wiring.padding, strict=True)),
    }


def _indexes(values: Any) -> Array:
    return np.ascontiguousarray(values, np.int32)


class Program:
    """A topology in one precision. Any number of tiles, on any threads, may run it.

    With `tracing`, the backward pass gives every input and neuron its gradient, and no parameter one.
    """

    def __init__(self, topology: Topology, dtype: np.dtype[Any], tracing: bool = False) -> None:
        self.topology = topology
        self.dtype = dtype
        self.tracing = tracing
        most_vectors = SLICED_TILE_VECTORS if most_slices(topology) > 1 else TILE_VECTORS
        vectors = min(TILE_BYTES // (topology.size * LINE_BYTES), most_vectors)
        self.tile_rows = max(vectors * lanes_of(dtype), 1)

        blocks = list(_merged_blocks(topology))
        self._kernel_blocks = KernelBlock.array(len(blocks))
        needs_gradient = np.full(topology.size, tracing)
        for kernel_block, block in zip(self._kernel_blocks, blocks, strict=True):
            learns = block.parameter_count > 0 and not block.frozen and not tracing
            feeds_back = bool(needs_gradient[block.wiring.sources].any())
            needs_gradient[block.span] = learns or feeds_back or bool(block.residuals)
            kernel_block.set(learns=learns, feeds_back=feeds_back, **self._block_fields(block))

        self._widest = max(block.wiring.width for block in blocks)
        # Both counts of links leave room for the bias.
        window_sizes = [block.wiring.taps for block in blocks if isinstance(block.wiring, Window)]
        self._window_links = max(window_sizes, default=0) + 1
        most_links = max(int(block.wiring.fan_ins.max(initial=0)) for block in blocks) + 1
        self._identity = np.arange(max(self.tile_rows, self._widest, self._window_links, most_links), dtype=np.int32)

    def _block_fields(self, block: Block) -> dict[str, Any]:
        outputs = np.arange(*np.searchsorted(self.topology.outputs, [block.first, block.span.stop]))
        return _wiring_fields(block, bias_neuron=self.topology.size) | {
            "first_neuron": block.first,
            "neuron_count": block.neurons,
            "patch_count": block.wiring.patches,
            "width": block.wiring.width,
            "offset": block.offset,
            "biased": block.biased,
            "aggregate": AGGREGATES.index(block.aggregate),
            "transfer": TRANSFER_CODES[block.transfer],
            "slope": block.slope,
            "slope_index": -1 if block.slope_at is None else block.slope_at,
            "residual_count": len(block.residuals),
            "residuals": _indexes(block.residuals),
            "dropout": block.dropout,
            "output_count": len(outputs),
            "outputs": _indexes(outputs),
        }

    def allocate_buffers(self, tile: TileBuffers, losses: Sequence[int] | None = None) -> dict[str, Array]:
        """Give a tile its buffers, and return them by name. Without each output's loss code, it can only predict."""
        topology = self.topology
        rows = self.tile_rows
        outputs = len(topology.outputs)
        neuron_cells = (topology.size + 1) * rows  # with the bias neuron
        sizes = {
            "values": neuron_cells,
            "input_rows": (topology.inputs + 1) * max(rows, 2),  # the look-ahead keeps two rows, each with a bias
            "scratch": (self._widest + 2 * lanes_of(self.dtype)) * rows,  # a padded patch, or softmax's two vectors
        }
        if losses is not None:
            sizes |= {"sums": neuron_cells, "gradients": neuron_cells, "parameter_gradient": topology.parameter_count}
            sizes |= {"targets": outputs * rows, "row_weights": rows, "row_losses": rows}
        if sum(sizes.values()) * self.dtype.itemsize > limits.WORKING_BYTES:
            raise ConfigError(f"The network is past the limit of {limits.WORKING_BYTES >> 30} GiB. Make it smaller.")
        buffers = {name: allocate(size, self.dtype) for name, size in sizes.items()}
        buffers.setdefault("sums", buffers["values"])  # to predict, the values may overwrite the sums
        tile.set(
            blocks=self._kernel_blocks,
            block_count=len(self._kernel_blocks),
            input_count=topology.inputs,
            bias_neuron=topology.size,
            output_count=outputs,
            outputs=_indexes(topology.outputs),
            identity=self._identity,
            most_rows=rows,
            window_sources=allocate(self._window_links, np.int32),
            window_weight_rows=allocate(self._window_links, np.int32),
            losses=_indexes(losses or ()),
            **buffers,
        )
        return buffers
