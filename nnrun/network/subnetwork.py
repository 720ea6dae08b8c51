"""A network with some of its links left out. It trains faster than the whole one would with those weights at 0."""

from dataclasses import dataclass, replace

import numpy as np

from nnrun.arrays import Array
from nnrun.network.blocks import Block
from nnrun.network.initializers import NetworkSpec
from nnrun.network.wiring import LinkList


@dataclass(frozen=True, eq=False)
class Subnetwork:
    network: NetworkSpec  # with the same neurons as the whole one
    places: Array  # for each of its parameters, the index of that parameter in the whole network
    whole_count: int

    def expand(self, parameters: Array) -> Array:
        """Parameters with which the whole network computes the same."""
        whole = np.zeros(self.whole_count, parameters.dtype)
        whole[self.places] = parameters
        return whole


def subnetwork(whole: NetworkSpec, kept_links: dict[int, Array]) -> Subnetwork:
    """`kept_links` has, for some summing link lists that share no weights, True for each source to keep.

    Its keys are the indexes of their blocks. Each patch must keep a source.
    """
    topology = whole.topology
    blocks, places, initializers = [], [], {}
    new_offsets: dict[int, int] = {}  # by the old
    count = 0
    for index, block in enumerate(topology.blocks):
        is_kept = np.ones(block.parameter_count, bool)
        smaller = _with_links(block, kept_links[index], is_kept) if index in kept_links else block
        if block.parameter_count and block.offset not in new_offsets:
            new_offsets[block.offset] = count
            initializers[count] = whole.initializers[block.offset]
            places.append(block.offset + np.flatnonzero(is_kept))
            count += smaller.parameter_count
        blocks.append(replace(smaller, offset=new_offsets.get(block.offset, count)))
    network = NetworkSpec(replace(topology, blocks=tuple(blocks), parameter_count=count), initializers)
    return Subnetwork(network, np.concatenate([np.zeros(0, np.int64), *places]), topology.parameter_count)


def _with_links(block: Block, links: Array, is_kept: Array) -> Block:
    """Also clears the weights of the other links in `is_kept`, which has a flag for each of the block's parameters."""
    wiring = block.wiring
    assert isinstance(wiring, LinkList)
    replace(block, offset=0).matrix(is_kept)[~block.bias_rows] = links[:, None]
    starts = np.append(0, np.cumsum(links))[wiring.starts].astype(np.int32)
    return replace(block, wiring=LinkList(wiring.sources[links], starts, wiring.width))
