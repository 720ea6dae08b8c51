"""Cuts a network into columns of units. A unit is one neuron or, where there are too many, a run of them."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import groupby
from typing import Literal

from nnrun.errors import counted
from nnrun.network.blocks import Block, Layer
from nnrun.network.topology import Topology
from nnrun.network.wiring import Window
from nnrun.report.words import shape_text, shown

MOST_COLUMNS = 18
MOST_BOXES = 10  # in a column
NAME_LETTERS = 30
CAPTION_LETTERS = 20


@dataclass(frozen=True, eq=False)
class Unit:
    """Taken column by column, the units hold every neuron once, in order."""

    first: int
    count: int
    form: Literal["neuron", "node", "box", "image"]  # a node is a neuron of a graph, with its name inside
    kind: str  # what its colour stands for
    lines: tuple[str, ...]  # written inside it
    blocks: Sequence[Block] = ()
    caption: str = ""  # written above it
    channels: int = 1

    @property
    def is_single(self) -> bool:
        return self.form in ("neuron", "node")


@dataclass(frozen=True, eq=False)
class Column:
    title: str
    details: tuple[str, ...]
    units: list[Unit]


def cut_columns(topology: Topology, input_names: Sequence[str], most_neurons: int) -> list[Column]:
    """A column with more than `most_neurons` collapses."""
    levels = [
        (layer, tuple(blocks))
        for layer in topology.layers
        for _, blocks in groupby(topology.blocks_of(layer), lambda block: block.level)
    ]
    columns = [_input_column(topology, input_names, most_neurons)]
    if len(levels) < MOST_COLUMNS:
        return columns + [_column(*level, most_neurons) for level in levels]
    # A network this deep mostly repeats itself, so its two ends tell the most.
    before, after = ([_column(*level, most_neurons) for level in end] for end in (levels[:6], levels[-4:]))
    return [*columns, *before, _folded_column(levels[6:-4]), *after]


def kind_of(block: Block) -> str:
    if not block.wiring.has_weights and block.transfer == "linear":
        return "pooling"
    return f"leaky_relu {block.slope:g}" if block.transfer == "leaky_relu" else block.transfer


def _input_column(topology: Topology, names: Sequence[str], most_neurons: int) -> Column:
    count, shape = topology.inputs, topology.input_shape
    if len(shape) > 1:
        units = [Unit(0, count, "image", "input", (shape_text(shape),), channels=shape[-1])]
    elif count <= most_neurons:
        units = [Unit(at, 1, "neuron", "input", (str(at + 1),)) for at in range(count)]
    else:
        ends = (shown(names[0], 16), "…", shown(names[-1], 16)) if len(names) > 2 else ()
        units = [Unit(0, count, "box", "input", (counted(count, "input"), *ends))]
    return Column("input", (counted(count, "value"),), units)


def _column(layer: Layer, blocks: Sequence[Block], most_neurons: int) -> Column:
    block, count = blocks[0], blocks[-1].span.stop - blocks[0].first
    title = shown(layer.title, 26)
    details = [counted(count, "neuron")]
    if isinstance(block.wiring, Window):
        details = _window_details(block, block.wiring)
        channels = layer.shape[-1]
        units = [Unit(block.first, count, "image", kind_of(block), (shape_text(layer.shape),), blocks, "", channels)]
    elif block.level:
        title, details = f"{title}, level {block.level}", [counted(count // block.wiring.width, "node")]
        units = list(_level_units(blocks, most_neurons))
    elif count <= most_neurons:
        units = [unit for group in blocks for unit in _neurons(group, block.first)]
    else:
        step = -(-len(blocks) // MOST_BOXES)
        units = [_box(blocks[at : at + step], block.first) for at in range(0, len(blocks), step)]
    if len(blocks) == 1 and block.name and block.name == layer.name:  # the heading has it already
        units[0] = replace(units[0], caption=_caption(replace(block, name="")))
    if block.dropout:
        details.append(f"dropout {block.dropout:.3g}")
    return Column(title, tuple(details), units)


def _window_details(block: Block, window: Window) -> list[str]:
    size = shape_text(window.size if window.shape[0] > 1 else window.size[1:])
    if not window.has_weights:
        return [f"{block.aggregate} pool {size}", f"stride {window.stride}"]
    return [f"conv {size}", f"stride {window.stride}, {'same' if window.padded else 'valid'}"]


def _caption(block: Block) -> str:
    parts = [
        block.name,
        block.aggregate * (block.aggregate != "sum"),
        block.share and f"shares {block.share}",
    ]
    return ", ".join(shown(part, CAPTION_LETTERS) for part in (*parts, "frozen" * block.frozen) if part)


def _neurons(block: Block, origin: int) -> Iterator[Unit]:
    for neuron in range(block.first, block.span.stop):
        caption = _caption(block) if neuron == block.first else ""
        yield Unit(neuron, 1, "neuron", kind_of(block), (str(neuron - origin + 1),), (block,), caption)


def _level_units(blocks: Sequence[Block], most_units: int) -> Iterator[Unit]:
    """A level's outputs are a block of their own, so they may keep their names while the rest collapses."""
    origin, width = blocks[0].first, blocks[0].wiring.width
    neurons = sum(block.neurons for block in blocks)
    step = 1 if neurons <= most_units else width  # a node of several neurons may become one unit
    for block in blocks:
        if neurons // step > most_units and block.wiring.patches > most_units // 3:
            box = _box((block,), origin)
            yield replace(box, lines=(counted(block.wiring.patches, "node"), *box.lines[1:]))
            continue
        for first in range(block.first, block.span.stop, step):
            name = shown((block.labels or block.nodes)[(first - block.first) // width], NAME_LETTERS)
            numbers, caption = _numbers(first - origin, step), _caption(block) * (first == block.first)
            if step == 1:
                yield Unit(first, 1, "node", kind_of(block), (numbers, name), (block,), caption)
            else:
                yield Unit(first, step, "box", kind_of(block), (name, numbers), (block,), caption)


def _numbers(before: int, count: int) -> str:
    return f"{before + 1:,}" + f"\N{EN DASH}{before + count:,}" * (count > 1)


def _box(blocks: Sequence[Block], origin: int) -> Unit:
    first, stop = blocks[0].first, blocks[-1].span.stop
    kinds = {kind_of(block) for block in blocks}
    kind = kinds.pop() if len(kinds) == 1 else "mixed"
    numbers = _numbers(first - origin, stop - first)
    if len(blocks) > 1:
        return Unit(first, stop - first, "box", kind, (counted(len(blocks), "group"), numbers), blocks)
    lines = (counted(stop - first, "neuron"), numbers)
    return Unit(first, stop - first, "box", kind, lines, blocks, _caption(blocks[0]))


def _folded_column(levels: Sequence[tuple[Layer, Sequence[Block]]]) -> Column:
    blocks = [block for _, own in levels for block in own]
    box = _box(blocks, blocks[0].first)
    first, last = levels[0][0].number, levels[-1][0].number
    title, noun = (f"layer {first}", "level") if first == last else (f"layers {first} to {last}", "layer")
    count = len(levels) if first == last else len({layer.number for layer, _ in levels})
    unit = replace(box, lines=(counted(count, noun), "· · ·"))
    return Column(shown(title, 30), (counted(box.count, "neuron"),), [unit])
