"""Which networks can take the training kernel's shortcuts: direct updates, the look-ahead and slices."""

import numpy as np

from nnrun.network.topology import Topology
from nnrun.network.wiring import LinkList

CACHED_PARAMETERS = 8192  # 32 KiB in single precision: a first-level cache
LEAST_SLICE_INPUTS = 256  # with fewer, adding up the slices' sums would show


def uses_each_weight_once(topology: Topology) -> bool:
    weighted = [block for block in topology.blocks if block.parameter_count]
    rereads = any(block.wiring.reuses_weights or block.aggregate not in ("sum", "mean") for block in weighted)
    return not rereads and len(weighted) == len(topology.owners)


def starts_wide(topology: Topology) -> bool:
    """Whether the first layer is one plain dense group, too large for the first-level cache."""
    first = topology.blocks[0]
    is_one_group = len(topology.layers[0].blocks) == 1 and isinstance(first.wiring, LinkList)
    is_dense = first.wiring.patches == 1 and np.array_equal(first.wiring.sources, np.arange(topology.inputs))
    is_plain = first.aggregate == "sum" and not first.frozen
    return is_one_group and is_dense and is_plain and first.parameter_count > CACHED_PARAMETERS


def most_slices(topology: Topology) -> int:
    """Into how many parts the first layer's links may be cut. It must be most of the work, and alone read the input."""
    first, *others = topology.blocks
    if not (starts_wide(topology) and uses_each_weight_once(topology)) or 2 * first.parameter_count < topology.work:
        return 1
    other_reads = [*first.residuals, *(read for block in others for read in (block.wiring.sources, *block.residuals))]
    if any((sources < topology.inputs).any() for sources in other_reads):
        return 1
    return max(topology.inputs // LEAST_SLICE_INPUTS, 1)
