"""`start_from`: the stored model's encoder is kept, so the config must agree with it in columns and in wiring."""

from typing import Any

from nnrun.data.encoder import Encoder
from nnrun.data.output_layout import OutputSegment, OutputSpec
from nnrun.data.table import name_key
from nnrun.errors import listing
from nnrun.model import Model
from nnrun.network.blocks import Block
from nnrun.network.builder.outputs import output_specs
from nnrun.network.builder.sources import Source
from nnrun.network.builder.walker import build_network
from nnrun.network.initializers import NetworkSpec
from nnrun.network.topology import Topology
from nnrun.training.loaded_inputs import LoadedInputs

KEY = ("training", "start_from")


def rebuild_network(loaded: LoadedInputs, start: Model) -> NetworkSpec:
    """The config's network, which may freeze other groups than `start` did. Raises the config's mistakes."""
    _check_columns(loaded, start.encoder)
    layers, stored = loaded.settings.layers, start.topology
    source = Source.of_columns(start.encoder.inputs, start.encoder.link_columns, stored.input_shape)
    outputs = _stored_outputs(stored, output_specs(layers, source, loaded.graphs) or [])
    network = build_network(layers, source, loaded.graphs, loaded.mistakes, outputs)
    if list(map(_computation, network.topology.blocks)) != list(map(_computation, stored.blocks)):
        message = (
            f"that model ({stored.parameter_count:,} parameters) is wired differently from these layers "
            f"({network.topology.parameter_count:,} parameters): in sizes, links or transfer functions. "
            "Use the layers that it was trained with."
        )
        loaded.mistakes.add(KEY, message)
        loaded.mistakes.raise_any()
    return network


def _check_columns(loaded: LoadedInputs, encoder: Encoder) -> None:
    def compare(role: str, given: list[str], stored: list[str]) -> None:
        if set(map(name_key, given)) != set(map(name_key, stored)):
            message = f"that model's {role} are {listing(stored)}, but `data` gives {listing(given)}. Make them agree."
            loaded.mistakes.add(KEY, message)

    rows, roles = loaded.dataset.rows, loaded.dataset.roles
    compare("targets", [rows.labels.names[column] for column in roles.targets], encoder.target_columns)
    inputs = [rows.features.names[column] for column in roles.inputs]
    lacks_some = not set(map(name_key, inputs)).issuperset(map(name_key, encoder.inputs.names))
    # Unless `data.inputs` lists them, columns that the model does not read are let be, as in `predict`.
    asks_for_more = roles.inputs_listed and len(inputs) > len(encoder.link_columns)
    if lacks_some or asks_for_more:
        compare("inputs", inputs, encoder.inputs.names)
    promised = {name_key(encoder.inputs.names[column]): trend for column, trend in encoder.inputs.monotonic.items()}
    for column, trend in roles.monotonic.items():
        if promised.get(name_key(name := rows.features.names[column])) != trend:
            message = f"that model does not keep the trend that `data.monotonic` asks of '{name}'. Train afresh."
            loaded.mistakes.add(KEY, message)


def _stored_outputs(stored: Topology, specs: list[OutputSpec]) -> list[list[OutputSegment]]:
    """Completes the config's output groups from the stored network, where a new one would from the targets."""
    last = stored.layers[-1]
    segments = [OutputSegment(block.neurons, block.transfer) for block in stored.blocks_of(last)]
    if len(specs) == 1 and specs[0].neurons in (None, len(last.neurons)) and specs[0].transfer is None:
        return [segments]
    segments += [OutputSegment(1, "linear")] * len(specs)  # for groups beyond the stored ones, which will not match
    return [
        [OutputSegment(spec.neurons or segment.neurons, spec.transfer or segment.transfer)]
        for spec, segment in zip(specs, segments, strict=False)
    ]


def _computation(block: Block) -> tuple[Any, ...]:
    """All that decides what a block computes from given parameters."""
    sources = [neurons.tolist() for neurons in (block.wiring.sources, *block.residuals)]
    return block.offset, block.neurons, block.biased, block.transfer, block.aggregate, sources, block.wiring.geometry
