"""What training costs, in the seconds of a nominal core.

Costs are worked out from sizes and never measured, so that a config gets the same settings on every machine. The
constants are rough fits to timings of the kernels on a core with AVX-512.
"""

from nnrun.formulas.optimizers import FullBatchOptimizer, ProblemSize
from nnrun.network.topology import Topology

MULTIPLY_ADD = 3.3e-11  # with its two counterparts in the backward pass
FETCH = 2e-10  # following one entry of a link list, which is what a sparse network spends its time on
PATCH = 8e-8  # starting on one patch of one tile
UPDATE = 3e-10  # updating one parameter
EPOCH = 2e-5  # the training loop's own work at the end of an epoch
LEAST_TILE_ROWS = 16  # a smaller batch takes about as long
TILE_ROWS = 64


def step_cost(topology: Topology, batch: int) -> float:
    """Of one step on a batch of so many rows."""
    patches = sum(block.wiring.patches for block in topology.blocks)
    fetches = sum(len(block.wiring.sources) for block in topology.blocks)
    per_row = topology.work * MULTIPLY_ADD + fetches * FETCH
    tiles = 1 + batch // TILE_ROWS
    return max(batch, LEAST_TILE_ROWS) * per_row + tiles * patches * PATCH + topology.parameter_count * UPDATE


def iteration_cost(topology: Topology, rows: int, optimizer: FullBatchOptimizer) -> float:
    size = ProblemSize(
        rows=rows,
        outputs=len(topology.outputs),
        parameters=topology.parameter_count,
        gradient_cost=step_cost(topology, rows),
        row_cost=step_cost(topology, 1) / LEAST_TILE_ROWS,
        epoch_cost=EPOCH,
    )
    return optimizer.iteration_cost(size)
