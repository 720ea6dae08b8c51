"""Walks the layers of a config: resolves names, nesting, residual links and dropout."""

from collections import ChainMap
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace

import numpy as np

from nnrun import limits
from nnrun.config import schema
from nnrun.config.mistakes import KeyPath, Mistakes
from nnrun.data.edges import Edges
from nnrun.data.placement import OutputSpec, Part
from nnrun.errors import suggest
from nnrun.network.blocks import Layer
from nnrun.network.builder.assembly import Assembly
from nnrun.network.builder.lowering import Lowered, lower_graph, lower_groups, lower_window, placeholder
from nnrun.network.builder.sources import Source, end_to_end, stacked
from nnrun.network.initializers import NetworkSpec
from nnrun.network.topology import Topology
from nnrun.network.wiring import Neurons

# Completes the output layer's groups from the targets. Raises ValueError, with advice, if they do not match.
OutputRule = Callable[[list[OutputSpec]], list[list[Part]]]
Scope = ChainMap[str, Source]


def without_targets(wishes: list[OutputSpec]) -> list[list[Part]]:
    if any(neurons is None for neurons, _ in wishes):
        raise ValueError("there are no targets to take its size from. Add `neurons`.")
    return [[(neurons or 0, transfer or "linear")] for neurons, transfer in wishes]


def build_network(
    layers: Sequence[schema.LayerConfig],
    source: Source,
    graphs: Mapping[KeyPath, Edges],
    mistakes: Mistakes,
    output_rule: OutputRule = without_targets,
) -> NetworkSpec:
    """Raises all of `mistakes`, if there are any by the end."""
    builder = _Builder(source, graphs, mistakes, output_rule)
    if _count_groups(layers) > limits.GROUPS:
        message = f"with `repeat`, this is past the limit of {limits.GROUPS:,} groups. Make it smaller."
        mistakes.add(("layers",), message)
    else:
        builder.stack(layers, ("layers",), ChainMap({"input": source}), None, is_output=True)
    mistakes.raise_any()
    assembly = builder.assembly
    blocks, count = tuple(assembly.blocks), assembly.parameter_count
    return NetworkSpec(
        Topology(len(source.neurons), source.shape, blocks, tuple(builder.layers), count), assembly.starts
    )


def _count_groups(layers: Sequence[schema.LayerConfig]) -> int:
    return sum(
        layer.repeat * _count_groups(layer.layers) if layer.layers else len(layer.groups or [layer]) for layer in layers
    )


class _Builder:
    def __init__(
        self, source: Source, graphs: Mapping[KeyPath, Edges], mistakes: Mistakes, output_rule: OutputRule
    ) -> None:
        self.graphs, self.mistakes, self.output_rule = graphs, mistakes, output_rule
        self.assembly = Assembly(len(source.neurons), mistakes)
        self.layers: list[Layer] = []

    def stack(
        self,
        layers: Sequence[schema.LayerConfig],
        path: KeyPath,
        scope: Scope,
        outer: tuple[str, int] | None,
        is_output: bool,
    ) -> Source:
        """`outer` is the number of the nested layer that these belong to, and how many came before in it."""
        previous = scope["input"]
        for index, layer in enumerate(layers):
            here, last = (*path, index), is_output and index == len(layers) - 1
            number = f"{outer[0]}.{outer[1] + index + 1}" if outer else str(index + 1)
            sources = self._sources(layer.source, (*here, "from"), scope) or [previous]
            if layer.form == "layers":
                previous = self._nested(layer, here, number, scope, stacked(sources), last)
            else:
                previous = self._plain(layer, here, number, scope, sources, last)
            self._add_residual(layer, here, scope, previous)
            self._add_dropout(layer, here, last)
            if layer.name in scope.maps[0]:
                self.mistakes.add((*here, "name"), f"the name '{layer.name}' is taken. Choose another.")
            elif layer.name:
                scope[layer.name] = previous
        return previous

    def _sources(self, names: list[str] | None, path: KeyPath, scope: Scope) -> list[Source]:
        guess = replace(scope["input"], guessed=True)
        if path in self.mistakes.removed:
            return [guess]
        for index, name in enumerate(names or ()):
            here = (*path, index) if names and len(names) > 1 else path
            if name not in scope:
                self.mistakes.add(here, f"no earlier layer has the name '{name}'. {suggest(name, scope)}")
            elif names and name in names[:index]:
                self.mistakes.add(here, f"'{name}' is repeated. List it once.")
        return [scope.get(name, guess) for name in names or ()]

    def _nested(
        self, layer: schema.LayerConfig, path: KeyPath, number: str, scope: Scope, source: Source, is_output: bool
    ) -> Source:
        assert layer.layers
        for turn in range(layer.repeat):
            inner, last = scope.new_child({"input": source}), is_output and turn == layer.repeat - 1
            source = self.stack(layer.layers, (*path, "layers"), inner, (number, turn * len(layer.layers)), last)
        if layer.name and not self.layers[-1].name:
            self.layers[-1] = replace(self.layers[-1], name=layer.name)
        return replace(source, names=source.names | _whole(layer.name, source.counts.size))

    def _plain(
        self,
        layer: schema.LayerConfig,
        path: KeyPath,
        number: str,
        scope: Scope,
        sources: list[Source],
        is_output: bool,
    ) -> Source:
        first_block = len(self.assembly.blocks)
        if any((*path, form) in self.mistakes.removed for form in schema.LAYER_FORMS) and layer.form == "group":
            lowered = placeholder(self.assembly, path)
        elif layer.form in ("group", "groups"):
            lowered, sources = self._groups(layer, path, scope, end_to_end(sources), is_output)
        else:
            lowered = self._structured(layer, path, sources, is_output)
        readable = _readable(sources)
        blocks = range(first_block, len(self.assembly.blocks))
        form = "groups" if layer.form == "group" else layer.form
        made = Layer(number, layer.name or "", form, blocks, lowered.neurons, lowered.shape, readable, lowered.graph)
        self.layers.append(made)
        names = _whole(layer.name, len(made.neurons)) | lowered.names
        return Source(made.title, made.neurons, made.shape, names, guessed=lowered.guessed)

    def _groups(
        self, layer: schema.LayerConfig, path: KeyPath, scope: Scope, source: Source, is_output: bool
    ) -> tuple[Lowered, list[Source]]:
        by_names: dict[tuple[str, ...], Source] = {}
        groups: list[tuple[schema.GroupConfig, KeyPath, Source]] = [] if layer.groups else [(layer, path, source)]
        for index, group in enumerate(layer.groups or ()):
            here, names = (*path, "groups", index), tuple(group.source or ())
            own = self._sources(group.source, (*here, "from"), scope)
            if names not in by_names:
                by_names[names] = end_to_end(own) if own else source
            groups.append((group, here, by_names[names]))
        if is_output:
            parts = self._output_parts([(group.neurons, group.transfer) for group, _, _ in groups], path)
        else:
            parts = [self._hidden_parts(group, here) for group, here, _ in groups]
        return lower_groups(self.assembly, groups, parts), list(by_names.values()) or [source]

    def _hidden_parts(self, group: schema.GroupConfig, path: KeyPath) -> list[Part]:
        if group.neurons is None:
            self.mistakes.add((*path, "neurons"), "a hidden group needs its size. Add `neurons: 10`, say.")
        self._require_transfer(group, path)
        if group.transfer == "softmax" and group.neurons == 1:
            self.mistakes.add((*path, "transfer"), "a softmax of one neuron is always 1. Use `sigmoid`.")
        return [(group.neurons, group.transfer or "linear")] if group.neurons else []

    def _require_transfer(self, group: schema.GroupConfig, path: KeyPath) -> None:
        if group.transfer is None:
            self.mistakes.add(
                (*path, "transfer"), "a hidden layer needs a transfer function. Add `transfer: tanh`, say."
            )

    def _output_parts(self, wishes: list[OutputSpec], path: KeyPath) -> list[list[Part]]:
        try:
            if (1, "softmax") in wishes:
                raise ValueError("a softmax of one neuron is always 1. Use `sigmoid`, or a neuron per class.")
            return self.output_rule(wishes)
        except ValueError as error:
            doubts = (removed[-1] for removed in self.mistakes.removed if removed[: len(path)] == path)
            if not any(key in ("neurons", "transfer") or isinstance(key, int) for key in doubts):
                self.mistakes.add(path, str(error))
            return [[] for _ in wishes]

    def _structured(self, layer: schema.LayerConfig, path: KeyPath, sources: list[Source], is_output: bool) -> Lowered:
        def transfer_for(neurons: int) -> str:
            parts = self._output_parts([(neurons, layer.transfer)], path)[0] if is_output else []
            if len(parts) > 1:
                self.mistakes.add(path, "its targets need different transfer functions. Add a layer of groups.")
            return parts[0][1] if parts else layer.transfer or "linear"

        if layer.graph and is_output and layer.transfer is None:
            message = "all of a graph's nodes share one. Add `transfer: linear`, or put an output layer after it."
            self.mistakes.add((*path, "transfer"), message)
        elif not (layer.pool or is_output):
            self._require_transfer(layer, path)
        if not layer.graph:
            return lower_window(self.assembly, layer, path, stacked(sources), transfer_for)
        if layer.transfer == "softmax":
            self.mistakes.add((*path, "transfer"), "a graph cannot be a softmax. Add an output layer after it.")
        lowered = lower_graph(self.assembly, layer, path, end_to_end(sources), self.graphs.get(path))
        if not lowered.guessed:
            transfer_for(len(lowered.neurons))
        return lowered

    def _add_residual(self, layer: schema.LayerConfig, path: KeyPath, scope: Scope, own: Source) -> None:
        if not layer.add:
            return
        (added,) = self._sources([layer.add], (*path, "add"), scope)
        if added.guessed or own.guessed:
            return
        same_rank = len(added.shape) == len(own.shape)
        if len(added.neurons) != len(own.neurons) or (same_rank and added.shape != own.shape):
            theirs, ours = (" x ".join(map(str, source.shape)) for source in (added, own))
            message = f"{added.title} has {theirs} neurons and this layer has {ours}. Make them the same."
            self.mistakes.add((*path, "add"), message)
            return
        blocks = self.assembly.blocks
        for index in self.layers[-1].blocks:
            block = blocks[index]
            start, stop = np.searchsorted(own.neurons, [block.first, block.span.stop])
            if stop > start:
                blocks[index] = replace(block, residuals=(*block.residuals, added.neurons[start:stop]))

    def _add_dropout(self, layer: schema.LayerConfig, path: KeyPath, is_output: bool) -> None:
        if layer.dropout and is_output:
            self.mistakes.add((*path, "dropout"), "this would silence the outputs. Put it on a hidden layer.")
        blocks = self.assembly.blocks
        for index in self.layers[-1].blocks if layer.dropout else ():
            before = blocks[index].dropout
            blocks[index] = replace(blocks[index], dropout=before + layer.dropout * (1 - before))


def _readable(sources: list[Source]) -> Neurons:
    """Their neurons end to end, each once."""
    if len(sources) == 1:
        return sources[0].neurons
    neurons = np.concatenate([source.neurons for source in sources])
    return neurons[np.sort(np.unique(neurons, return_index=True)[1])]


def _whole(name: str | None, count: int) -> dict[str, range]:
    return {name: range(count)} if name else {}
