"""The controls of a wiring: the same links shuffled, a dense network and a linear model."""

from dataclasses import replace
from itertools import pairwise
from typing import Any

import numpy as np

from nnrun.analysis.compare.comparison import Candidate
from nnrun.arrays import Array
from nnrun.config.loading import read_layers
from nnrun.config.references import as_ranges
from nnrun.config.schema import TrainingConfig
from nnrun.errors import counted
from nnrun.network.rewiring import swappable_wirings
from nnrun.network.topology import Topology
from nnrun.training.loaded_inputs import LoadedInputs
from nnrun.training.model_spec import ModelSpec, make_model_spec

CONTROLS = ("rewired", "dense", "linear")
DENSE_WIDTHS = (8, 64)  # the least and the most: wide enough to be a fair rival, and small enough to be quick
KEPT_TRAINING_KEYS = ("loss", "tolerance")  # they say how the targets are read and scored, not how to train

GroupValues = dict[str, Any]  # as a config writes it


def make_controls(original: Candidate, notes: list[str]) -> list[Candidate]:
    """The controls of `original`, in the order of `CONTROLS`. Adds to `notes`."""
    loaded = original.loaded
    spec = original.spec
    topology = spec.network.topology
    columns = _reached_columns(spec)
    links = as_ranges(columns)
    hidden = _dense_layers(topology)
    output = _output_groups(topology)
    widths = " + ".join(str(group["neurons"]) for group in hidden)
    notes.append(
        f"The controls share the {counted(len(columns), 'reached input column')} of {original.name}. `rewired` trains "
        f"as it does, and is drawn anew for each fold. `dense` has {widths} {hidden[0]['transfer']} neurons; it and "
        "`linear` tune their own penalties."
    )
    if not _has_choice_of_links(topology):
        notes.append(f"{original.name} has no links that could be swapped, so `rewired` is the same network.")
    controls = [Candidate("rewired", loaded, spec, original.varied, control="rewired")]
    train = loaded.dataset.splits()["train"]
    for name, hidden_layers in (("dense", hidden), ("linear", [])):
        rival = _with_layers(loaded, hidden_layers, output, links)
        controls.append(Candidate(name, rival, make_model_spec(rival, train), control=name))
    return controls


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
    """The same data, trained by default, with a layer per `hidden` group, then `output`. The first reads `links`."""
    groups_by_layer = [*([group] for group in hidden), output]
    groups_by_layer[0] = [group | {"links": links} for group in groups_by_layer[0]]
    layers, _ = read_layers([{"groups": groups} for groups in groups_by_layer])
    given = loaded.settings.training
    kept = {key: getattr(given, key) for key in KEPT_TRAINING_KEYS if key in given.given()}
    training = TrainingConfig().model_copy(update=kept)
    data_changes: dict[str, Any] = {"validation": None}  # its tuning holds out rows of its own
    if not hidden:
        data_changes["bins"] = None  # with bins, the model would not be linear in its columns
    data = loaded.settings.data.model_copy(update=data_changes)
    settings = loaded.settings.model_copy(update={"layers": layers, "training": training, "data": data})
    return replace(loaded, settings=settings, graphs={})
