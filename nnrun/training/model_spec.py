"""Fits the encoder to the training rows, and builds the network between its inputs and its targets."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from nnrun import limits
from nnrun.arrays import Array
from nnrun.config.loading import Config
from nnrun.config.mistakes import KeyPath, Mistakes
from nnrun.config.schema import Settings
from nnrun.data.dataset import Dataset, Rows, image_shape, load_dataset
from nnrun.data.edges import Edges, read_graphs
from nnrun.data.encoder import Encoder
from nnrun.data.inputs import InputEncoder, describe_inputs, describe_spellings, fit_inputs, why_left_out
from nnrun.data.placement import OutputSpec, Part, Placement
from nnrun.data.table import name_key
from nnrun.errors import ConfigError, DataError, ModelError, listing
from nnrun.formulas.losses import output_losses
from nnrun.model import Model
from nnrun.network.blocks import Block
from nnrun.network.builder.sources import Source
from nnrun.network.builder.walker import build_network
from nnrun.network.initializers import NetworkSpec
from nnrun.network.topology import Topology
from nnrun.storage.model_file import load


@dataclass(frozen=True, eq=False)
class LoadedInputs:
    """All that a config's files hold. Nothing after this reads a file."""

    settings: Settings
    mistakes: Mistakes
    dataset: Dataset
    graphs: Mapping[KeyPath, Edges]
    start: Model | None


@dataclass(frozen=True, eq=False)
class ModelSpec:
    encoder: Encoder
    network: NetworkSpec
    losses: list[str]
    start: Array | None  # networks x parameters
    notes: list[str]

    def start_values(self, seed: int, restart: int) -> Array:
        """`restart` counts from 0."""
        return self.network.draw(seed, restart) if self.start is None else self.start[restart % len(self.start)]


def load_inputs(config: Config) -> LoadedInputs:
    settings, mistakes = config.settings, config.mistakes
    graphs = read_graphs(settings.layers, mistakes)
    start, dataset, failure = None, None, None
    try:
        start = load(settings.training.start_from) if settings.training.start_from else None
    except ModelError as error:
        mistakes.add(("training", "start_from"), str(error))
    try:
        dataset = load_dataset(settings, mistakes, start.hints if start else None)
    except DataError as error:
        failure = error
    if dataset is None:  # the wiring's own mistakes can still be reported
        try:
            unknown = replace(Source.of_input([1]), guessed=True)
            build_network(settings.layers, unknown, graphs, mistakes, lambda wishes: [[] for _ in wishes])
        except ConfigError as error:
            raise ConfigError(f"{error}\n{failure}" if failure else str(error)) from failure
        raise failure or AssertionError("there was a mistake to raise")
    return LoadedInputs(settings, mistakes, dataset, graphs, start)


def make_model_spec(loaded: LoadedInputs, train: Rows) -> ModelSpec:
    """Raises all of the config's mistakes."""
    start = loaded.start
    notes: list[str] = []
    if start:
        _check_same_columns(loaded, start.encoder)
        encoder, network = start.encoder, _as_before(loaded, start)
    else:
        encoder, network, notes = _afresh(loaded, train)
    losses = _check_training(loaded, encoder, network.topology)
    return ModelSpec(encoder, network, losses, start.members if start else None, notes)


def _afresh(loaded: LoadedInputs, train: Rows) -> tuple[Encoder, NetworkSpec, list[str]]:
    settings, mistakes, roles = loaded.settings, loaded.mistakes, loaded.dataset.roles
    table = train.features
    shape = image_shape(settings.data, table, len(roles.inputs), mistakes)
    scale = settings.data.scale or ("unit" if shape else "standard")
    inputs, notes = _fit_inputs(loaded, train, scale, shape is not None)
    link_columns = [table.names[column] for column in roles.inputs]
    placement = Placement(train.labels, roles.targets, roles.categorical_targets, scale)
    source = _source(inputs, link_columns, shape)
    network = build_network(settings.layers, source, loaded.graphs, mistakes, placement)
    notes += [note for target in placement.targets for note in describe_spellings(target.name, target.classes)]
    return Encoder(inputs, placement.targets, table.names, link_columns, table.decimal_comma), network, notes


def _fit_inputs(loaded: LoadedInputs, train: Rows, scale: str, is_image: bool) -> tuple[InputEncoder, list[str]]:
    table, roles = train.features, loaded.dataset.roles
    unasked = [] if roles.inputs_listed else [at for at in roles.inputs if at not in roles.categorical_inputs]
    reasons = {column: reason for column in unasked if (reason := why_left_out(table, column))}
    notes = [f"Left out column '{table.names[column]}': {reason}." for column, reason in reasons.items()]
    columns = [column for column in roles.inputs if column not in reasons]
    if not columns:
        raise DataError(f"{table.source}: no input is left. {' '.join(notes)} To use one, list it in `data.inputs`.")
    inputs = fit_inputs(table, columns, roles.categorical_inputs, scale, loaded.settings.data.missing, is_image)
    if is_image and inputs.categories:
        name = inputs.names[min(inputs.categories)]
        raise DataError(f"{table.source}, column '{name}': an image holds only numbers. Add it to `data.ignore`.")
    return inputs, [*notes, *describe_inputs(inputs)]


def _source(inputs: InputEncoder, link_columns: list[str], shape: tuple[int, ...] | None) -> Source:
    by_name = dict(zip(inputs.names, inputs.widths.tolist(), strict=True))
    widths = np.array([by_name.get(name, 0) for name in link_columns])
    return Source.of_input(shape or [int(widths.sum())], link_columns, widths)


def _check_same_columns(loaded: LoadedInputs, encoder: Encoder) -> None:
    """The encoder of `start_from` is kept, so a config that asks for other columns would not get them."""
    rows, roles = loaded.dataset.rows, loaded.dataset.roles
    comparisons = [("targets", [rows.labels.names[at] for at in roles.targets], encoder.target_columns)]
    inputs = [rows.features.names[at] for at in roles.inputs]
    # Without `inputs`, columns that the model does not read are let be, as in `predict`.
    is_short = not set(map(name_key, inputs)).issuperset(map(name_key, encoder.inputs.names))
    if is_short or (roles.inputs_listed and len(inputs) > len(encoder.link_columns)):
        comparisons.append(("inputs", inputs, encoder.inputs.names))
    for role, given, stored in comparisons:
        if set(map(name_key, given)) != set(map(name_key, stored)):
            message = f"that model's {role} are {listing(stored)}, but `data` gives {listing(given)}. Make them agree."
            loaded.mistakes.add(("training", "start_from"), message)


def _as_before(loaded: LoadedInputs, start: Model) -> NetworkSpec:
    """The config's network, which must be wired as that of `start` is."""
    topology, mistakes = start.topology, loaded.mistakes
    last = topology.layers[-1]

    def stored_outputs(wishes: list[OutputSpec]) -> list[list[Part]]:
        parts = [(block.neurons, block.transfer) for block in topology.blocks_of(last)]
        if len(wishes) == 1 and wishes[0][0] in (None, len(last.neurons)) and wishes[0][1] is None:
            return [parts]
        stored = [*parts, *[(1, "linear")] * len(wishes)]
        return [
            [(neurons or part[0], transfer or part[1])]
            for (neurons, transfer), part in zip(wishes, stored, strict=False)
        ]

    source = _source(start.encoder.inputs, start.encoder.link_columns, topology.input_shape)
    network = build_network(loaded.settings.layers, source, loaded.graphs, mistakes, stored_outputs)
    if list(map(_wiring_of, network.topology.blocks)) != list(map(_wiring_of, topology.blocks)):
        message = (
            f"that model ({topology.parameter_count:,} parameters) is wired differently from these layers "
            f"({network.topology.parameter_count:,} parameters): in sizes, links or transfer functions. "
            "Use the layers that it was trained with."
        )
        mistakes.add(("training", "start_from"), message)
        mistakes.raise_any()
    return network


def _wiring_of(block: Block) -> tuple[Any, ...]:
    wiring = block.wiring
    sources = [each.tolist() for each in (wiring.sources, *block.residuals)]
    return block.offset, block.neurons, block.biased, block.transfer, block.aggregate, sources, wiring.geometry


def _check_training(loaded: LoadedInputs, encoder: Encoder, topology: Topology) -> list[str]:
    """Check the keys that depend on the targets, and return each output's loss."""
    training, mistakes, is_class = loaded.settings.training, loaded.mistakes, encoder.output_is_class
    if training.stop.correct_rate and training.tolerance is None and not all(is_class):
        mistakes.add(("training", "stop", "correct_rate"), "numbers are correct only within a `tolerance`. Add one.")
    if loaded.dataset.roles.balanced and not any(is_class):
        mistakes.add(
            ("data", "weight"),
            "`balanced` needs a class target. List the target in `categorical`, or remove this.",
        )
    if training.optimizer == "lm" and (free := int(topology.free.sum())) > limits.LM_PARAMETERS:
        message = f"`lm` takes up to {limits.LM_PARAMETERS:,} parameters, not {free:,}. Use `lbfgs` or `adam`."
        mistakes.add(("training", "optimizer"), message)
    if training.keep and training.restarts and training.keep > training.restarts:
        mistakes.add(("training", "keep"), f"there are only {training.restarts} restarts to keep. Lower this.")
    losses = []
    try:
        losses = output_losses(training.loss, topology.output_transfers, is_class)
    except ConfigError as error:
        mistakes.add(("training", "loss"), str(error))
    mistakes.raise_any()
    return losses
