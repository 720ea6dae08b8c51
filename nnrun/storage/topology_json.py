"""The `topology` of model.json: its keys, and how it is written. `topology_reader` checks its indices."""

from typing import Annotated, Any, Literal, assert_never

import numpy as np
from pydantic import Field

from nnrun import limits
from nnrun.formulas.aggregates import AGGREGATES
from nnrun.formulas.transfers import TRANSFERS
from nnrun.network.blocks import Block, Layer
from nnrun.network.topology import Topology
from nnrun.network.wiring import Convolution, LinkList, Lookup, Neurons, Pooling
from nnrun.storage.array_json import Int32Array
from nnrun.storage.schema import NonEmpty, Stored, Tuple, one_of

Runs = Int32Array  # neurons, counted from 1, as: first, count, first, count, ...
Size = Annotated[int, Field(ge=1, le=np.iinfo(np.int32).max)]
Shape = Annotated[Tuple[Size], Field(min_length=1, max_length=3)]


class StoredBlock(Stored):
    """The keys of every block. Each kind of wiring adds its own in a subclass."""

    offset: int = Field(ge=0)
    biased: bool
    aggregate: Annotated[str, one_of(AGGREGATES)]
    transfer: Annotated[str, one_of(TRANSFERS)]
    slope: float
    dropout: float = Field(ge=0, lt=1)
    frozen: bool
    name: str
    share: str
    reads: str
    level: int = Field(ge=0, le=limits.GROUPS)
    sources: Runs
    residuals: list[Runs]
    nodes: Tuple[str]
    labels: Tuple[str]


class LinkListBlock(StoredBlock):
    width: int = Field(ge=1, le=limits.NEURONS)
    fan_ins: Int32Array


class WindowBlock(StoredBlock):
    shape: tuple[Size, Size, Size] = Field(strict=False)
    size: tuple[Size, Size] = Field(strict=False)
    stride: int = Field(ge=1, le=limits.NEURONS)
    padded: bool
    filters: int = Field(ge=0, le=limits.NEURONS)  # 0 for pooling


class LookupBlock(StoredBlock):
    rows: int = Field(ge=1, le=limits.LINKS)
    width: int = Field(ge=1, le=limits.NEURONS)


class GraphFacts(Stored):
    matched: int
    inputs_without_edges: int
    names_without_inputs: int
    some_inputs_without_edges: list[str]
    some_names_without_inputs: list[str]
    near_misses: list[Annotated[list[str], Field(min_length=2, max_length=2)]]
    nodes: int
    depth: int
    outputs: int
    links: int
    duplicate_edges: int
    dropped_nodes: int


class _LayerKeys(Stored):
    number: str
    name: str
    form: str
    shape: Shape
    neurons: Runs
    sources: Runs
    graph: Stored  # empty, but for a graph


class GroupLayer(_LayerKeys):
    form: Literal["groups"]
    blocks: NonEmpty[LinkListBlock]


class GraphLayer(_LayerKeys):
    form: Literal["graph"]
    graph: GraphFacts
    blocks: NonEmpty[LinkListBlock]


class WindowLayer(_LayerKeys):
    form: Literal["conv", "pool"]
    blocks: NonEmpty[WindowBlock]


class LookupLayer(_LayerKeys):
    form: Literal["lookup"]
    blocks: NonEmpty[LookupBlock]


AnyBlock = LinkListBlock | WindowBlock | LookupBlock
StoredLayer = Annotated[GroupLayer | GraphLayer | WindowLayer | LookupLayer, Field(discriminator="form")]


class StoredTopology(Stored):
    input_shape: Shape
    parameter_count: int = Field(ge=0, le=limits.LINKS)
    layers: NonEmpty[StoredLayer]


def store_topology(topology: Topology) -> StoredTopology:
    layers = [_layer_fields(layer, topology.blocks_of(layer)) for layer in topology.layers]
    return StoredTopology.of(topology, layers=layers)


def _layer_fields(layer: Layer, blocks: tuple[Block, ...]) -> dict[str, Any]:
    """Its `form` picks the class, which takes the fields that it declares."""
    runs = {"neurons": _runs(layer.neurons), "sources": _runs(layer.sources)}
    return vars(layer) | runs | {"blocks": list(map(_store_block, blocks))}


def _store_block(block: Block) -> StoredBlock:
    wiring = block.wiring
    runs = {"sources": _runs(wiring.sources), "residuals": list(map(_runs, block.residuals))}
    match wiring:
        case LinkList():
            return LinkListBlock.of(block, **runs, width=wiring.width, fan_ins=wiring.fan_ins)
        case Convolution() | Pooling():
            window = {"shape": wiring.shape, "size": wiring.size, "stride": wiring.stride, "padded": wiring.padded}
            return WindowBlock.of(block, **runs, **window, filters=wiring.channels if wiring.has_weights else 0)
        case Lookup():
            return LookupBlock.of(block, **runs, rows=wiring.rows, width=wiring.width)
        case _:
            assert_never(wiring)


def _runs(neurons: Neurons) -> Runs:
    starts = np.flatnonzero(np.diff(neurons, prepend=-2) != 1)  # no neuron follows -2, so the first starts a run
    counts = np.diff(starts, append=len(neurons))
    return np.column_stack([neurons[starts] + 1, counts]).ravel()
