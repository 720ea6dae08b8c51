"""What is compared: configs, their `--vary` grids, and the controls of a wiring."""

import itertools
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from nnrun.config.loading import read_config, read_layers
from nnrun.config.overrides import alternatives
from nnrun.config.references import as_ranges
from nnrun.errors import ConfigError
from nnrun.training.design import Design, Materials, gather, make_design

CONTROLS = ("rewired", "dense", "linear")
DENSE_WIDTHS = (8, 64)


@dataclass(frozen=True, eq=False)
class Candidate:
    name: str
    materials: Materials
    rewired: bool = False
    first_of_its_file: bool = True


def read_candidates(
    configs: Sequence[Path], vary: Sequence[str], overrides: Sequence[str], controls: bool, notes: list[str]
) -> list[Candidate]:
    grid = list(itertools.product(*map(alternatives, vary)))
    if controls and len(configs) * len(grid) > 1:
        raise ConfigError("--controls tests one wiring. Give one config, and no --vary.")
    candidates: list[Candidate] = []
    for path, (index, choices) in itertools.product(configs, enumerate(grid)):
        config = read_config(path, [*overrides, *choices])
        if config.settings.training.start_from:
            config.mistakes.add(
                ("training", "start_from"), "that model may have trained on the folds' rows. Remove it."
            )
        same_data = index and not any(choice.startswith(("data", "seed", "layers")) for choice in vary)
        materials = (
            replace(candidates[-1].materials, settings=config.settings, mistakes=config.mistakes)
            if same_data
            else gather(config)
        )
        design = make_design(materials, materials.dataset.splits()["train"])  # every mistake, before any training
        name = " ".join([config.name, *choices])
        name = name if all(name != other.name for other in candidates) else " ".join([str(path), *choices])
        candidates.append(Candidate(name, materials, first_of_its_file=not index))
        notes += [note for note in (*config.notes, *materials.dataset.notes) if note not in notes]
        if controls:
            candidates += _controls(materials, design, notes)
    return candidates


def _controls(materials: Materials, design: Design, notes: list[str]) -> list[Candidate]:
    topology, encoder = design.blueprint.topology, design.encoder
    reaching = topology.reaching()[: topology.inputs]
    reached = {encoder.inputs.names[column] for column in encoder.inputs.coding.column[reaching].tolist()}
    links = as_ranges(np.flatnonzero([name in reached for name in encoder.link_columns]))
    hidden = [
        block for layer in topology.layers[:-1] for block in topology.blocks_of(layer) if block.transfer != "linear"
    ]
    depth = min(max(len(topology.layers) - 1, *(block.level for block in topology.blocks), 1), 2)
    width = int(np.clip(sum(block.neurons for block in hidden) // depth, *DENSE_WIDTHS))
    transfer = next((block.transfer for block in hidden if block.transfer != "softmax"), "tanh")
    last = topology.layers[-1]
    outputs = [(block.neurons, block.transfer) for block in topology.blocks_of(last)] if last.form == "groups" else []
    notes.append(
        f"All four read the same {len(reached):,} input columns. `rewired` keeps each neuron's links in and out, "
        f"drawn anew for each fold; `dense` has {' + '.join([str(width)] * depth)} {transfer} neurons."
    )

    def plain(name: str, depth: int) -> Candidate:
        hidden_layers: list[list[dict[str, Any]]] = [[{"neurons": width, "transfer": transfer}] for _ in range(depth)]
        groups = [*hidden_layers, [{"neurons": neurons, "transfer": own} for neurons, own in outputs] or [{}]]
        for group in groups[0]:
            group["links"] = links
        training = materials.settings.training
        training = (
            training.model_copy(update={"optimizer": "lbfgs"}) if depth and training.optimizer == "lm" else training
        )
        layers, _ = read_layers([{"groups": own} for own in groups])
        settings = materials.settings.model_copy(update={"layers": layers, "training": training})
        return Candidate(name, replace(materials, settings=settings, graphs={}), first_of_its_file=False)

    return [Candidate("rewired", materials, True, False), plain("dense", depth), plain("linear", 0)]
