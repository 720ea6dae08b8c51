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
    is_kept: Array  # for each parameter of the whole network, whether this one has it

    def expand(self, parameters: Array) -> Array:
        """Parameters with which the whole network computes the same."""
        whole = np.zeros(len(self.is_kept), parameters.dtype)
        whole[self.is_kept] = parameters
        return whole


def subnetwork(whole: NetworkSpec, kept_links: dict[int, Array]) -> Subnetwork:
    """`kept_links` has, for some summing link lists that share no weights, True for each source to keep.

    Its keys are the indexes of their blocks. Each patch must keep a source.
    """
    topology = whole.topology
    blocks, initializers = [], {}
    is_kept = np.ones(topology.parameter_count, bool)
    new_offsets: dict[int, int] = {}  # by the old
    count = 0
    for index, block in enumerate(topology.blocks):
        smaller = _with_links(block, kept_links[index], is_kept) if index in kept_links else block
        if block.parameter_count and block.offset not in new_offsets:
            new_offsets[block.offset] = count
            initializers[count] = whole.initializers[block.offset]
            count += smaller.parameter_count
        blocks.append(replace(smaller, offset=new_offsets.get(block.offset, count)))
    network = NetworkSpec(replace(topology, blocks=tuple(blocks), parameter_count=count), initializers)
    return Subnetwork(network, is_kept)


def _with_links(block: Block, links: Array, is_kept: Array) -> Block:
    """Also clears the weights of the other links in `is_kept`."""
    wiring = block.wiring
    assert isinstance(wiring, LinkList)
    block.matrix(is_kept)[~block.bias_rows] = links[:, None]
    starts = np.append(0, np.cumsum(links))[wiring.starts].astype(np.int32)
    return replace(block, wiring=LinkList(wiring.sources[links], starts, wiring.width))
