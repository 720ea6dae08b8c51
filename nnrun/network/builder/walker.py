"""Walks the layers of a config: resolves names and nesting, and adds residual links and dropout."""

import math
from collections import ChainMap
from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np

from nnrun import limits
from nnrun.config.mistakes import KeyPath, Mistakes
from nnrun.config.schema import LAYER_FORMS, GroupConfig, LayerConfig
from nnrun.data.edges import Edges
from nnrun.data.output_layout import OutputSegment
from nnrun.errors import ConfigError, suggest
from nnrun.network.blocks import Block, Layer
from nnrun.network.builder.assembly import Assembly
from nnrun.network.builder.lowering import (
    Lowered,
    PlacedGroup,
    lower_graph,
    lower_groups,
    lower_lookups,
    lower_window,
    placeholder,
)
from nnrun.network.builder.sources import Source, end_to_end, stacked
from nnrun.network.initializers import NetworkSpec
from nnrun.network.topology import Topology
from nnrun.network.wiring import Neurons

Scope = ChainMap[str, Source]  # what `from` and `add` can name, innermost first
# By group of the output layer, its segments as the targets need them. Empty after a mistake; None with no targets.
Outputs = list[list[OutputSegment]] | None


def build_network(
    layers: Sequence[LayerConfig],
    source: Source,
    graphs: Mapping[KeyPath, Edges],
    mistakes: Mistakes,
    outputs: Outputs = None,
) -> NetworkSpec:
    """`source` is the network's input. Raises all of `mistakes`, if there are any by the end."""
    walker = _Walker(source, graphs, mistakes, outputs)
    walker.walk(layers)
    mistakes.raise_any()
    assembly = walker.assembly
    topology = Topology(
        inputs=math.prod(source.input_shape),
        input_shape=source.input_shape,
        blocks=_with_lookups_frozen(assembly.blocks, len(source.lookups)),
        layers=tuple(walker.layers),
        parameter_count=assembly.parameter_count,
    )
    return NetworkSpec(topology, assembly.initializers)


def check_layers(layers: Sequence[LayerConfig], graphs: Mapping[KeyPath, Edges], mistakes: Mistakes) -> None:
    """With no data: add the mistakes that the layers have whatever their input, and raise all."""
    build_network(layers, replace(Source.of_input([1]), guessed=True), graphs, mistakes, outputs=[])


def count_outputs(layers: Sequence[LayerConfig], source: Source, graphs: Mapping[KeyPath, Edges]) -> int | None:
    """The size of the last layer, from a trial build. None if a mistake hides it; the real build reports that."""
    try:
        last = _Walker(source, graphs, Mistakes(""), outputs=[]).walk(layers)
    except ConfigError:
        return None
    return None if last.guessed else len(last.neurons)


def _with_lookups_frozen(blocks: list[Block], count: int) -> tuple[Block, ...]:
    """The first `count` are look-ups. One that only frozen blocks read is frozen too, or their outputs would change."""
    read_by_learners = {
        neuron for block in blocks[count:] if count and not block.frozen for neuron in block.wiring.sources.tolist()
    }
    lookups = [replace(block, frozen=block.first not in read_by_learners) for block in blocks[:count]]
    return (*lookups, *blocks[count:])


def _count_groups(layers: Sequence[LayerConfig]) -> int:
    return sum(
        layer.repeat * _count_groups(layer.layers) if layer.layers else len(layer.groups or [layer]) for layer in layers
    )


class _Walker:
    def __init__(self, source: Source, graphs: Mapping[KeyPath, Edges], mistakes: Mistakes, outputs: Outputs) -> None:
        self.source = source
        self.graphs = graphs
        self.mistakes = mistakes
        self.outputs = outputs
        self.assembly = Assembly(math.prod(source.input_shape), mistakes)
        self.layers: list[Layer] = []

    def walk(self, layers: Sequence[LayerConfig]) -> Source:
        """Returns the last layer."""
        if _count_groups(layers) > limits.GROUPS:
            message = f"with `repeat`, this is past the limit of {limits.GROUPS:,} groups. Make it smaller."
            self.mistakes.add(("layers",), message)
            self.mistakes.raise_any()
        if self.source.lookups:
            self.layers.append(lower_lookups(self.assembly, self.source.lookups))
        return self._stack(layers, ("layers",), ChainMap({"input": self.source}), prefix="", before=0, is_output=True)

    def _stack(
        self, layers: Sequence[LayerConfig], path: KeyPath, scope: Scope, prefix: str, before: int, is_output: bool
    ) -> Source:
        """Layers in sequence, numbered `prefix` and then `before + 1`, `before + 2`, ... Returns the last."""
        previous = scope["input"]
        for index, layer in enumerate(layers):
            layer_path = (*path, index)
            is_last = is_output and index == len(layers) - 1
            number = f"{prefix}{before + index + 1}"
            sources = self._named_sources(layer.source, (*layer_path, "from"), scope) or [previous]
            if layer.layers:
                previous = self._nested_layer(layer, layer_path, number, scope, stacked(sources), is_last)
            else:
                previous = self._plain_layer(layer, layer_path, number, scope, sources, is_last)
            self._add_residual(layer, layer_path, scope, previous)
            self._add_dropout(layer, layer_path, is_last)
            if layer.name in scope.maps[0]:
                self.mistakes.add((*layer_path, "name"), f"the name '{layer.name}' is taken. Choose another.")
            elif layer.name:
                scope[layer.name] = previous
        return previous

    def _named_sources(self, names: list[str] | None, path: KeyPath, scope: Scope) -> list[Source]:
        guess = replace(scope["input"], guessed=True)
        if path in self.mistakes.removed:
            return [guess]
        names = names or []
        for index, name in enumerate(names):
            name_path = (*path, index) if len(names) > 1 else path
            if name not in scope:
                self.mistakes.add(name_path, f"no earlier layer has the name '{name}'. {suggest(name, scope)}")
            elif name in names[:index]:
                self.mistakes.add(name_path, f"'{name}' is repeated. List it once.")
        return [scope.get(name, guess) for name in names]

    def _nested_layer(
        self, layer: LayerConfig, path: KeyPath, number: str, scope: Scope, source: Source, is_output: bool
    ) -> Source:
        assert layer.layers
        for repetition in range(layer.repeat):
            source = self._stack(
                layer.layers,
                (*path, "layers"),
                scope.new_child({"input": source}),
                prefix=f"{number}.",
                before=repetition * len(layer.layers),
                is_output=is_output and repetition == layer.repeat - 1,
            )
        if layer.name and not self.layers[-1].name:
            self.layers[-1] = replace(self.layers[-1], name=layer.name)
        return replace(source, names=source.names | _name_for_all(layer.name, source.counts.size))

    def _plain_layer(
        self, layer: LayerConfig, path: KeyPath, number: str, scope: Scope, sources: list[Source], is_output: bool
    ) -> Source:
        first_block = len(self.assembly.blocks)
        if layer.graph:
            lowered = self._graph(layer, path, end_to_end(sources), is_output)
        elif layer.conv or layer.pool:
            lowered = self._window(layer, path, stacked(sources), is_output)
        elif not layer.groups and any((*path, form) in self.mistakes.removed for form in LAYER_FORMS):
            lowered = placeholder(self.assembly, path)
        else:
            groups = self._placed_groups(layer, path, scope, end_to_end(sources), is_output)
            lowered = lower_groups(self.assembly, groups)
            sources = list({id(group.source): group.source for group in groups}.values())
        built = Layer(
            number=number,
            name=layer.name or "",
            form="groups" if layer.form == "group" else layer.form,
            blocks=range(first_block, len(self.assembly.blocks)),
            neurons=lowered.neurons,
            shape=lowered.shape,
            sources=_distinct_neurons(sources),
            graph=lowered.graph,
        )
        self.layers.append(built)
        names = _name_for_all(layer.name, len(built.neurons)) | lowered.names
        return Source(built.title, built.neurons, built.shape, names, guessed=lowered.guessed)

    def _placed_groups(
        self, layer: LayerConfig, path: KeyPath, scope: Scope, layer_source: Source, is_output: bool
    ) -> list[PlacedGroup]:
        sources: dict[tuple[str, ...], Source] = {}  # by `from`, so that groups with the same one share it
        placed = []
        for index, group in enumerate(layer.groups or [layer]):
            group_path, source = path, layer_source
            if layer.groups:
                group_path = (*path, "groups", index)
                named = self._named_sources(group.source, (*group_path, "from"), scope)
                names = tuple(group.source or ())
                if names not in sources:
                    sources[names] = end_to_end(named) if named else layer_source
                source = sources[names]
            segments = self._output_segments(group, index, path) if is_output else self._hidden(group, group_path)
            placed.append(PlacedGroup(group, group_path, source, segments))
        return placed

    def _hidden(self, group: GroupConfig, path: KeyPath) -> list[OutputSegment]:
        if group.neurons is None:
            self.mistakes.add((*path, "neurons"), "a hidden group needs its size. Add `neurons: 10`, say.")
        self._require_transfer(group, path)
        return self._as_written(group, (*path, "transfer"), "Use `sigmoid`.")

    def _output_segments(self, group: GroupConfig, index: int, layer_path: KeyPath) -> list[OutputSegment]:
        if self.outputs is not None:
            return self.outputs[index] if self.outputs else []
        if group.neurons is None and not any(removed[-1] == "neurons" for removed in self.mistakes.removed):
            self.mistakes.add(layer_path, "there are no targets to take its size from. Add `neurons`.")
        return self._as_written(group, layer_path, "Use `sigmoid`, or a neuron per class.")

    def _as_written(self, group: GroupConfig, path: KeyPath, softmax_remedy: str) -> list[OutputSegment]:
        if group.transfer == "softmax" and group.neurons == 1:
            self.mistakes.add(path, f"a softmax of one neuron is always 1. {softmax_remedy}")
        return [OutputSegment(group.neurons, group.transfer or "linear")] if group.neurons else []

    def _require_transfer(self, group: GroupConfig, path: KeyPath) -> None:
        if group.transfer is None:
            message = "a hidden layer needs a transfer function. Add `transfer: tanh`, say."
            self.mistakes.add((*path, "transfer"), message)

    def _window_transfer(self, layer: LayerConfig, path: KeyPath, is_output: bool) -> str:
        if not (is_output and self.outputs):
            return layer.transfer or "linear"
        segments = self.outputs[0]
        if len(segments) > 1:
            self.mistakes.add(path, "its targets need different transfer functions. Add a layer of groups.")
        return segments[0].transfer

    def _window(self, layer: LayerConfig, path: KeyPath, source: Source, is_output: bool) -> Lowered:
        if layer.conv and not is_output:
            self._require_transfer(layer, path)
        return lower_window(self.assembly, layer, path, source, self._window_transfer(layer, path, is_output))

    def _graph(self, layer: LayerConfig, path: KeyPath, source: Source, is_output: bool) -> Lowered:
        if is_output and layer.transfer is None:
            message = "all of a graph's nodes share one. Add `transfer: linear`, or put an output layer after it."
            self.mistakes.add((*path, "transfer"), message)
        self._require_transfer(layer, path)
        if layer.transfer == "softmax":
            self.mistakes.add((*path, "transfer"), "a graph cannot be a softmax. Add an output layer after it.")
        return lower_graph(self.assembly, layer, path, source, self.graphs.get(path))

    def _add_residual(self, layer: LayerConfig, path: KeyPath, scope: Scope, built: Source) -> None:
        if not layer.add:
            return
        (added,) = self._named_sources([layer.add], (*path, "add"), scope)
        if added.guessed or built.guessed:
            return
        has_same_rank = len(added.shape) == len(built.shape)
        if len(added.neurons) != len(built.neurons) or (has_same_rank and added.shape != built.shape):
            theirs, ours = (" x ".join(map(str, source.shape)) for source in (added, built))
            message = f"{added.title} has {theirs} neurons and this layer has {ours}. Make them the same."
            self.mistakes.add((*path, "add"), message)
            return
        blocks = self.assembly.blocks
        for index in self.layers[-1].blocks:
            block = blocks[index]
            start, stop = np.searchsorted(built.neurons, [block.first, block.span.stop])
            if stop > start:  # a graph's inner nodes are not among the layer's neurons
                blocks[index] = replace(block, residuals=(*block.residuals, added.neurons[start:stop]))

    def _add_dropout(self, layer: LayerConfig, path: KeyPath, is_output: bool) -> None:
        if not layer.dropout:
            return
        if is_output:
            self.mistakes.add((*path, "dropout"), "this would silence the outputs. Put it on a hidden layer.")
        blocks = self.assembly.blocks
        for index in self.layers[-1].blocks:
            inner = blocks[index].dropout  # the last layer of a nested one may have its own
            blocks[index] = replace(blocks[index], dropout=inner + layer.dropout * (1 - inner))


def _distinct_neurons(sources: list[Source]) -> Neurons:
    """Their neurons end to end, each once."""
    if len(sources) == 1:
        return sources[0].neurons
    neurons = np.concatenate([source.neurons for source in sources])
    _, first_places = np.unique(neurons, return_index=True)
    return neurons[np.sort(first_places)]


def _name_for_all(name: str | None, links: int) -> dict[str, range]:
    return {name: range(links)} if name else {}
