"""The controls of a wiring: the same links shuffled, a dense network and a linear model."""

from dataclasses import replace
from itertools import pairwise
from typing import Any

import numpy as np

from nnrun.analysis.compare.comparison import Candidate
from nnrun.arrays import Array
from nnrun.config.loading import read_layers
from nnrun.config.references import as_ranges
from nnrun.errors import counted
from nnrun.formulas.optimizers import FULL_BATCH_OPTIMIZERS
from nnrun.network.rewiring import swappable_wirings
from nnrun.network.topology import Topology
from nnrun.training.loaded_inputs import LoadedInputs
from nnrun.training.model_spec import ModelSpec

CONTROLS = ("rewired", "dense", "linear")
DENSE_WIDTHS = (8, 64)  # the least and the most: wide enough to be a fair rival, and small enough to be quick

GroupValues = dict[str, Any]  # as a config writes it


def make_controls(original: Candidate, spec: ModelSpec, notes: list[str]) -> list[Candidate]:
    """The controls of `original`, whose network is `spec`, in the order of `CONTROLS`. Adds to `notes`."""
    loaded = original.loaded
    topology = spec.network.topology
    columns = _reached_columns(spec)
    links = as_ranges(columns)
    hidden = _dense_layers(topology)
    output = _output_groups(topology)
    widths = " + ".join(str(group["neurons"]) for group in hidden)
    notes.append(
        f"The controls share the {counted(len(columns), 'reached input column')} and the `training` section of "
        f"{original.name}. `rewired` is drawn anew for each fold; `dense` has {widths} {hidden[0]['transfer']} neurons."
    )
    if not _has_choice_of_links(topology):
        notes.append(f"{original.name} has no links that could be swapped, so `rewired` is the same network.")
    return [
        Candidate("rewired", loaded, rewired=True),
        Candidate("dense", _with_layers(loaded, hidden, output, links)),
        Candidate("linear", _with_layers(loaded, [], output, links)),
    ]


def _reached_columns(spec: ModelSpec) -> Array:
    """The link numbers, from 0, of the columns that have a path to an output."""
    topology = spec.network.topology
    inputs = spec.encoder.inputs
    reaches_output = topology.reaching()[: topology.inputs]
    reached = {inputs.names[column] for column in inputs.coding.column[reaches_output].tolist()}
    return np.flatnonzero([name in reached for name in spec.encoder.link_columns])


def _has_choice_of_links(topology: Topology) -> bool:
    """Whether some layer has a neuron that lacks a link which another has, and the other way round."""
    for layer in topology.layers:
        wirings = swappable_wirings(topology, layer).values()
        patches = [patch for wiring in wirings for patch in np.split(wiring.sources, wiring.starts[1:-1])]
        if any(not np.isin(fewer, more).all() for fewer, more in pairwise(sorted(patches, key=len))):
            return True
    return False


def _dense_layers(topology: Topology) -> list[GroupValues]:
    """One hidden layer or two, with the network's transfer function and about as many neurons."""
    blocks = [block for layer in topology.layers[:-1] for block in topology.blocks_of(layer)]
    nonlinear = [block for block in blocks if block.transfer not in ("linear", "softmax")]
    is_deep = len(topology.with_lookups_as_inputs().layers) > 2 or any(block.level > 1 for block in topology.blocks)
    depth = 2 if is_deep else 1
    width = int(np.clip(sum(block.neurons for block in nonlinear) // depth, *DENSE_WIDTHS))
    return [{"neurons": width, "transfer": nonlinear[0].transfer if nonlinear else "tanh"}] * depth


def _output_groups(topology: Topology) -> list[GroupValues]:
    """The network's own outputs, so that the targets are read and scaled in the same way."""
    last = topology.layers[-1]
    if last.form != "groups":
        return [{}]
    return [{"neurons": block.neurons, "transfer": block.transfer} for block in topology.blocks_of(last)]


def _with_layers(
    loaded: LoadedInputs, hidden: list[GroupValues], output: list[GroupValues], links: list[int | str]
) -> LoadedInputs:
    """The same data and training, with a layer for each `hidden` group, then `output`. The first reads `links`."""
    groups_by_layer = [*([group] for group in hidden), output]
    groups_by_layer[0] = [group | {"links": links} for group in groups_by_layer[0]]
    layers, _ = read_layers([{"groups": groups} for groups in groups_by_layer])
    training = loaded.settings.training
    if hidden and _limits_parameters(training.optimizer):  # it may refuse a dense network as too large
        unlimited = next(name for name in FULL_BATCH_OPTIMIZERS if not _limits_parameters(name))
        training = training.model_copy(update={"optimizer": unlimited})
    settings = loaded.settings.model_copy(update={"layers": layers, "training": training})
    return replace(loaded, settings=settings, graphs={})


def _limits_parameters(optimizer: str) -> bool:
    return optimizer in FULL_BATCH_OPTIMIZERS and FULL_BATCH_OPTIMIZERS[optimizer].most_parameters is not None
