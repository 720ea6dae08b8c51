"""A model before training: fits the inputs, fits the targets, and builds the network between them."""

from dataclasses import dataclass

from nnrun.arrays import Array
from nnrun.data.dataset import Rows, image_shape
from nnrun.data.encoder import Encoder
from nnrun.data.inputs import InputEncoder, describe_inputs, describe_spellings, fit_inputs, why_left_out
from nnrun.data.output_layout import OutputLayout, TargetColumns
from nnrun.errors import ConfigError, DataError
from nnrun.formulas.losses import output_losses
from nnrun.formulas.optimizers import FULL_BATCH_OPTIMIZERS
from nnrun.network.builder.outputs import output_specs, report_output_mistake
from nnrun.network.builder.sources import Source
from nnrun.network.builder.walker import build_network
from nnrun.network.initializers import NetworkSpec
from nnrun.network.topology import Topology
from nnrun.training.loaded_inputs import LoadedInputs
from nnrun.training.start_from import rebuild_network


@dataclass(frozen=True, eq=False)
class ModelSpec:
    encoder: Encoder
    network: NetworkSpec
    losses: list[str]  # by output neuron
    start: Array | None  # networks x parameters, from `start_from`
    notes: list[str]  # what the user should know of the columns

    def start_values(self, seed: int, restart: int) -> Array:
        """`restart` counts from 0."""
        return self.network.draw(seed, restart) if self.start is None else self.start[restart % len(self.start)]


def make_model_spec(loaded: LoadedInputs, train: Rows) -> ModelSpec:
    """Raises all of the config's mistakes."""
    if start := loaded.start:
        encoder, network, notes = start.encoder, rebuild_network(loaded, start), list[str]()
    else:
        encoder, network, notes = _fit_afresh(loaded, train)
    _check_training_keys(loaded, encoder, network.topology)
    losses = _losses(loaded, encoder, network.topology)
    loaded.mistakes.raise_any()
    return ModelSpec(encoder, network, losses, start.members if start else None, notes)


def _fit_afresh(loaded: LoadedInputs, train: Rows) -> tuple[Encoder, NetworkSpec, list[str]]:
    settings, roles, table = loaded.settings, loaded.dataset.roles, train.features
    shape = image_shape(settings.data, table, len(roles.inputs), loaded.mistakes)
    scale = settings.data.scale or ("unit" if shape else "standard")

    inputs, notes = _fit_inputs(loaded, train, scale, is_image=shape is not None)
    link_columns = [table.names[column] for column in roles.inputs]
    source = Source.of_columns(inputs, link_columns, shape)
    layout = _fit_targets(loaded, train, scale, source)
    network = build_network(settings.layers, source, loaded.graphs, loaded.mistakes, layout.segments)

    notes += [note for target in layout.targets for note in describe_spellings(target.name, target.classes)]
    return Encoder(inputs, layout.targets, table.names, link_columns, table.decimal_comma), network, notes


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


def _fit_targets(loaded: LoadedInputs, train: Rows, scale: str, source: Source) -> OutputLayout:
    """After a mistake, an empty layout: the builder can then still check the other layers."""
    layers, roles = loaded.settings.layers, loaded.dataset.roles
    columns = TargetColumns(
        train.labels, roles.targets, roles.categorical_targets, scale, loaded.settings.training.loss
    )
    if specs := output_specs(layers, source, loaded.graphs):
        try:
            return columns.fit(specs)
        except ValueError as error:
            report_output_mistake(layers, str(error), loaded.mistakes)
    return OutputLayout(targets=[], segments=[])


def _check_training_keys(loaded: LoadedInputs, encoder: Encoder, topology: Topology) -> None:
    """Those that depend on the targets or on the network's size."""
    training, mistakes, is_class = loaded.settings.training, loaded.mistakes, encoder.output_is_class
    if training.stop.correct_rate and training.tolerance is None and not all(is_class):
        mistakes.add(("training", "stop", "correct_rate"), "numbers are correct only within a `tolerance`. Add one.")
    if loaded.dataset.roles.balanced and not any(is_class):
        message = "`balanced` needs a class target. List the target in `categorical`, or remove this."
        mistakes.add(("data", "weight"), message)
    full_batch = FULL_BATCH_OPTIMIZERS.get(training.optimizer)
    if full_batch and (most := full_batch.most_parameters) and (free := int(topology.free.sum())) > most:
        message = f"`{training.optimizer}` takes up to {most:,} parameters, not {free:,}. Use `lbfgs` or `adam`."
        mistakes.add(("training", "optimizer"), message)
    if training.keep and training.restarts and training.keep > training.restarts:
        mistakes.add(("training", "keep"), f"there are only {training.restarts} restarts to keep. Lower this.")


def _losses(loaded: LoadedInputs, encoder: Encoder, topology: Topology) -> list[str]:
    try:
        return output_losses(loaded.settings.training.loss, topology.output_transfers, encoder.output_is_class)
    except ConfigError as error:
        loaded.mistakes.add(("training", "loss"), str(error))
        return []
