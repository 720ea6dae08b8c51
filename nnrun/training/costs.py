"""What training costs, in the seconds of a nominal core.

They are worked out from sizes and never measured, so that a config gets the same settings on every machine.
"""

from nnrun.network.topology import Topology

MULTIPLY_ADD = 3.3e-11  # with its two counterparts in the backward pass
LEAST_TILE = 16  # a smaller batch takes about as long
EPOCH = 2e-5


def step_cost(topology: Topology, batch: int) -> float:
    """Of one step of SGD, Adam or RMSProp."""
    patches = sum(block.wiring.patches for block in topology.blocks)
    fetches = sum(len(block.wiring.sources) for block in topology.blocks)  # what a sparse network spends its time on
    row = topology.work * MULTIPLY_ADD + fetches * 2e-10
    return max(batch, LEAST_TILE) * row + (1 + batch // 64) * patches * 8e-8 + topology.parameter_count * 3e-10


def iteration_cost(topology: Topology, rows: int, optimizer: str) -> float:
    """Of one iteration of `lm` or `lbfgs`."""
    count = topology.parameter_count
    if optimizer == "lbfgs":
        return 2.5 * step_cost(topology, rows) + count * 5e-8 + 2 * EPOCH
    per_value = 4 * step_cost(topology, 1) / LEAST_TILE + 2e-7 + count * 3e-9 + count**2 * 2.5e-11
    return rows * len(topology.outputs) * per_value + count**3 * 3e-11 + 8 * EPOCH
