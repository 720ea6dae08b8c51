"""The controls of a wiring: the same links shuffled, a dense network and a linear model."""

from dataclasses import replace
from itertools import pairwise
from typing import Any

import numpy as np

from nnrun.analysis.compare.cross_validation import Candidate
from nnrun.arrays import Array
from nnrun.config.loading import read_layers
from nnrun.config.references import as_ranges
from nnrun.errors import counted
from nnrun.network.topology import Topology
from nnrun.network.wiring import LinkList
from nnrun.training.model_spec import LoadedInputs, ModelSpec

CONTROLS = ("rewired", "dense", "linear")
DENSE_WIDTHS = (8, 64)

Group = dict[str, Any]  # as a config writes it


def make_controls(own: Candidate, spec: ModelSpec, notes: list[str]) -> list[Candidate]:
    loaded, topology = own.loaded, spec.network.topology
    columns = _reached_columns(spec)
    hidden, output, links = _dense_layers(topology), _output_groups(topology), as_ranges(columns)
    widths = " + ".join(str(group["neurons"]) for group in hidden)
    notes.append(
        f"The controls share the {counted(len(columns), 'reached input column')} and the `training` section of "
        f"{own.name}. `rewired` is drawn anew for each fold; `dense` has {widths} {hidden[0]['transfer']} neurons."
    )
    if not _has_choice_of_links(topology):
        notes.append(f"{own.name} has no links that could be swapped, so `rewired` is the same network.")
    return [
        Candidate("rewired", loaded, rewired=True),
        Candidate("dense", _with_layers(loaded, hidden, output, links)),
        Candidate("linear", _with_layers(loaded, [], output, links)),
    ]


def _reached_columns(spec: ModelSpec) -> Array:
    """The link numbers, from 0, of the columns that have a path to an output."""
    topology, inputs = spec.network.topology, spec.encoder.inputs
    reached = {inputs.names[column] for column in inputs.coding.column[topology.reaching()[: topology.inputs]].tolist()}
    return np.flatnonzero([name in reached for name in spec.encoder.link_columns])


def _has_choice_of_links(topology: Topology) -> bool:
    """Whether some layer has a neuron that lacks a link which another has, and the other way round."""
    for layer in topology.layers:
        wirings = [block.wiring for block in topology.blocks_of(layer) if isinstance(block.wiring, LinkList)]
        patches = [patch for wiring in wirings for patch in np.split(wiring.sources, wiring.starts[1:-1])]
        if any(not np.isin(fewer, more).all() for fewer, more in pairwise(sorted(patches, key=len))):
            return True
    return False


def _dense_layers(topology: Topology) -> list[Group]:
    """One hidden layer or two, with the network's transfer function and about as many neurons."""
    blocks = [block for layer in topology.layers[:-1] for block in topology.blocks_of(layer)]
    bending = [block for block in blocks if block.transfer not in ("linear", "softmax")]
    is_deep = len(topology.layers) > 2 or any(block.level > 1 for block in topology.blocks)
    depth = 2 if is_deep else 1
    width = int(np.clip(sum(block.neurons for block in bending) // depth, *DENSE_WIDTHS))
    return [{"neurons": width, "transfer": bending[0].transfer if bending else "tanh"}] * depth


def _output_groups(topology: Topology) -> list[Group]:
    """The network's own outputs, so that the targets are read and scaled in the same way."""
    last = topology.layers[-1]
    if last.form != "groups":
        return [{}]
    return [{"neurons": block.neurons, "transfer": block.transfer} for block in topology.blocks_of(last)]


def _with_layers(loaded: LoadedInputs, hidden: list[Group], output: list[Group], links: Any) -> LoadedInputs:
    groups = [*([group] for group in hidden), output]
    groups[0] = [group | {"links": links} for group in groups[0]]
    layers, _ = read_layers([{"groups": own} for own in groups])
    training = loaded.settings.training
    if hidden and training.optimizer == "lm":  # it may refuse a dense network as too large
        training = training.model_copy(update={"optimizer": "lbfgs"})
    settings = loaded.settings.model_copy(update={"layers": layers, "training": training})
    return replace(loaded, settings=settings, graphs={})
