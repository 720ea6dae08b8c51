"""A model before training: fits the inputs, fits the targets, and builds the network between them."""

from dataclasses import dataclass, replace
from functools import cached_property

from nnrun.arrays import Array
from nnrun.config.schema import Settings
from nnrun.data.dataset import Rows, image_shape
from nnrun.data.encoder import Encoder
from nnrun.data.encoder_notes import describe_encoder
from nnrun.data.input_fitting import fit_inputs, why_left_out
from nnrun.data.inputs import InputEncoder
from nnrun.data.output_layout import OutputLayout, TargetColumns
from nnrun.data.scaling import EncodingOptions
from nnrun.data.target_fitting import fit_decision
from nnrun.errors import ConfigError, DataError, listing
from nnrun.formulas.losses import output_losses
from nnrun.formulas.optimizers import FULL_BATCH_OPTIMIZERS
from nnrun.network.builder.input_use import counts_its_inputs
from nnrun.network.builder.outputs import output_specs, report_output_mistake
from nnrun.network.builder.sources import Source
from nnrun.network.builder.walker import build_network
from nnrun.network.initializers import NetworkSpec
from nnrun.network.monotonic import Trends, WeightBounds
from nnrun.network.rules import layers_with_rules, rule_bounds
from nnrun.network.topology import Topology
from nnrun.training.loaded_inputs import LoadedInputs
from nnrun.training.monotonic import check_promise, fresh_trends, promised_trends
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
        values = self._unbounded_start(seed, restart)
        return self.trends.bounds(self.network.topology, values).mirrored(values) if self.trends else values

    def bounds(self, seed: int, restart: int) -> WeightBounds | None:
        """Those that keep the promise of `data.monotonic` in this restart, or the rules that it starts from."""
        if self.trends:
            return self.trends.bounds(self.network.topology, self._unbounded_start(seed, restart))
        return None if self.start is None else rule_bounds(self.network.topology, self._unbounded_start(seed, restart))

    @cached_property
    def trends(self) -> Trends | None:
        return fresh_trends(self.encoder, self.network) if self.start is None else promised_trends(self.encoder)

    def _unbounded_start(self, seed: int, restart: int) -> Array:
        return self.network.draw(seed, restart) if self.start is None else self.start[restart % len(self.start)]


def make_model_spec(loaded: LoadedInputs, train: Rows) -> ModelSpec:
    """Raises all of the config's mistakes."""
    if start := loaded.start:
        encoder, network, notes = start.encoder, rebuild_network(loaded, start), list[str]()
        if held := sum(layers_with_rules(network.topology, member) is not None for member in start.members):
            notes.append(
                f"Of the `start_from` model's networks, {held:,} of {len(start.members):,} hold rules from a tree, "
                "which stay as they are. To move their thresholds or learn new shapes, train afresh."
            )
    else:
        encoder, network, notes = _fit_afresh(loaded, train)
    is_balanced = loaded.dataset.roles.balanced and loaded.settings.data.balance == "decision"
    encoder = replace(encoder, targets=[fit_decision(target, train.labels, is_balanced) for target in encoder.targets])
    _check_training_keys(loaded, encoder, network.topology)
    check_promise(encoder, network, loaded.mistakes)
    losses = _losses(loaded, encoder, network.topology)
    loaded.mistakes.raise_any()
    return ModelSpec(encoder, network, losses, start.members if start else None, notes)


def _fit_afresh(loaded: LoadedInputs, train: Rows) -> tuple[Encoder, NetworkSpec, list[str]]:
    settings, roles, table = loaded.settings, loaded.dataset.roles, train.features
    shape = image_shape(settings.data, table, len(roles.inputs), loaded.mistakes)
    options = _encoding_options(settings, is_image=shape is not None)

    if options.bins and not options.adds_inputs:
        reason = "with `encoding: basic`, on images, or where the layers count on one input per column"
        loaded.mistakes.add(("data", "bins"), f"this has no effect {reason}. Remove it.")
    inputs, notes = _fit_inputs(loaded, train, options)
    link_columns = [table.names[column] for column in roles.link_columns]
    source = Source.of_columns(inputs, link_columns, shape)
    layout = _fit_targets(loaded, train, options, source)
    network = build_network(settings.layers, source, loaded.graphs, loaded.mistakes, layout.segments)

    lags = loaded.dataset.lags
    encoder = Encoder(
        inputs=inputs,
        targets=layout.targets,
        file_columns=[name for name in table.names if not (lags and name in lags.columns)],
        link_columns=link_columns,
        decimal_comma=table.decimal_comma,
        finds_wild=not options.keeps_wild,
        conventions=table.conventions.merged(train.labels.conventions),
        lags=lags,
        is_autoencoder=train.labels is table and set(roles.targets) == set(roles.inputs),
    )
    if (unreached := network.topology.unreached(inputs.widths)) and not network.topology.has_graph:  # a graph says so
        notes.append(f"These inputs reach no output: {listing(inputs.names[column] for column in unreached)}.")
    return encoder, network, [*notes, *describe_encoder(encoder, train)]


def _encoding_options(settings: Settings, is_image: bool) -> EncodingOptions:
    data = settings.data
    is_basic = data.encoding == "basic"
    return EncodingOptions(
        scale=data.scale or ("unit" if is_image else "standard"),
        missing=data.missing,
        bins=data.bins or 0,
        is_image=is_image,
        is_basic=is_basic,
        keeps_wild=is_basic or is_image or data.wild == "keep" or data.scale == "none",
        adds_inputs=not (is_basic or is_image or counts_its_inputs(settings.layers)),
    )


def _fit_inputs(loaded: LoadedInputs, train: Rows, options: EncodingOptions) -> tuple[InputEncoder, list[str]]:
    table, roles = train.features, loaded.dataset.roles
    asked_for = roles.inputs if roles.inputs_listed else roles.categorical_inputs
    reasons = {
        column: reason
        for column in sorted(set(roles.inputs).difference(asked_for))
        if (reason := why_left_out(table, column, can_look_up=options.adds_inputs))
    }
    notes = [f"Left out column '{table.names[column]}': {reason}." for column, reason in reasons.items()]
    columns = [column for column in roles.inputs if column not in reasons]
    if not columns:
        raise DataError(f"{table.source}: no input is left. {' '.join(notes)} To use one, list it in `data.inputs`.")
    lags = loaded.dataset.lags
    times = lags.time.columns if lags and lags.time and not loaded.settings.data.trend else ()
    inputs = fit_inputs(table, columns, roles.categorical_inputs, roles.log_inputs, options, times)
    if options.is_image and inputs.categories:
        name = inputs.names[min(inputs.categories)]
        raise DataError(f"{table.source}, column '{name}': an image holds only numbers. Add it to `data.ignore`.")
    monotonic = {index: roles.monotonic[column] for index, column in enumerate(columns) if column in roles.monotonic}
    cycles = {index: found for index, found in inputs.cycles.items() if index not in monotonic}  # a wave turns back
    return replace(inputs, monotonic=monotonic, cycles=cycles), notes


def _fit_targets(loaded: LoadedInputs, train: Rows, options: EncodingOptions, source: Source) -> OutputLayout:
    """After a mistake, an empty layout: the builder can then still check the other layers."""
    settings, dataset = loaded.settings, loaded.dataset
    columns = TargetColumns(train.labels, dataset.rows.labels, dataset.roles, options, settings.training.loss)
    if specs := output_specs(settings.layers, source, loaded.graphs):
        try:
            return columns.fit(specs)
        except ValueError as error:
            report_output_mistake(settings.layers, str(error), loaded.mistakes)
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
