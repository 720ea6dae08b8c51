"""Writes the linear model of the training rows into a network's direct links from the input to the output."""

import numpy as np

from nnrun.arrays import Array
from nnrun.engine.runtime.workspace import EncodedRows
from nnrun.network.topology import Topology
from nnrun.network.wiring import LinkList
from nnrun.scoring.linear_model import input_scales
from nnrun.scoring.linear_solvers import PrincipalAxes, fit_ridge

MOST_INPUTS = 1000  # the solution's time grows with their square


def can_hold_linear_model(topology: Topology) -> bool:
    """Given that each output block has direct links."""
    outputs = [topology.blocks[index] for index in topology.layers[-1].blocks]
    are_plain = all(block.transfer == "linear" and block.biased and block.wiring.patches == 1 for block in outputs)
    return are_plain and not topology.lookups and topology.inputs <= MOST_INPUTS


def linear_parameters(topology: Topology, rows: EncodedRows) -> Array:
    """Ridge regression of each output on the inputs that it reads. All other parameters are 0."""
    parameters = np.zeros(topology.parameter_count)
    is_used = rows.weights > 0
    first_output = 0
    for index in topology.layers[-1].blocks:
        block = topology.blocks[index]
        assert isinstance(block.wiring, LinkList)
        inputs = rows.inputs[is_used][:, block.wiring.sources].astype(np.float64)
        targets = rows.targets[is_used, first_output : first_output + block.neurons].astype(np.float64)
        first_output += block.neurons
        scales = input_scales(inputs)
        axes = PrincipalAxes(inputs * scales, rows.weights[is_used].astype(np.float64))
        weights, intercepts = fit_ridge(axes, targets)
        block.matrix(parameters)[:] = np.vstack([weights * scales[:, None], intercepts])
    return parameters
