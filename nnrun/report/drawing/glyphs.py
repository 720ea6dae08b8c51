"""Cuts a network into columns of glyphs. A glyph is the shape for one neuron or, if there are too many, for several.

This is the only part of the diagram that tells the kinds of wiring apart.
"""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import groupby
from typing import Literal, NamedTuple, assert_never

import numpy as np

from nnrun.errors import counted
from nnrun.network.blocks import Block, Layer
from nnrun.network.topology import Topology
from nnrun.network.wiring import Convolution, LinkList, Lookup, Pooling, Window
from nnrun.report.formatting import display_text, shape_text

# With more columns than this the text is too small to read. A network that deep mostly repeats itself,
# so its two ends are drawn and its middle becomes one column.
MAX_COLUMNS = 18
COLUMNS_BEFORE_FOLD = 6
COLUMNS_AFTER_FOLD = 4
MAX_BOXES_PER_COLUMN = 10  # about as tall as the tallest column of single neurons
SMALL_BLOCK_DIVISOR = 3  # a block of a graph keeps its names if it takes at most a third of a column

# Longer texts, in characters, are shortened so that one name cannot widen a whole column.
MAX_NAME_LENGTH = 30
MAX_TITLE_LENGTH = 26
MAX_CAPTION_LENGTH = 20
MAX_BOXED_INPUT_LENGTH = 16

# neuron: a numbered circle. node: one neuron of a graph, with its name inside.
# box: several neurons. image: all the neurons of an image, as a stack of sheets.
GlyphShape = Literal["neuron", "node", "box", "image"]


@dataclass(frozen=True, eq=False)
class Glyph:
    """Stands for `count` neurons from number `first`. Column by column, the glyphs hold every neuron once, in order."""

    first: int
    count: int
    shape: GlyphShape
    colour_key: str  # what its colour stands for: a transfer function, `input`, `pooling` or `mixed`
    lines: tuple[str, ...]  # written inside it
    blocks: Sequence[Block] = ()  # none for inputs
    caption: str = ""  # written above it
    channels: int = 1  # of an image
    link_range: tuple[int, int] | None = None  # if it lies within one patch, that patch's part of `wiring.sources`

    @property
    def is_single(self) -> bool:
        return self.shape in ("neuron", "node")

    @property
    def is_input(self) -> bool:
        return not self.blocks


@dataclass(frozen=True, eq=False)
class GlyphColumn:
    title: str
    details: tuple[str, ...]  # the lines under the title
    glyphs: list[Glyph]


class _Level(NamedTuple):
    """The blocks that one column shows: a whole layer, or one level of a graph."""

    layer: Layer
    blocks: Sequence[Block]


def make_columns(topology: Topology, input_names: Sequence[str], max_glyphs: int) -> list[GlyphColumn]:
    """The inputs' column, then one per layer or level of a graph. One of over `max_glyphs` neurons gets boxes."""
    levels = [
        _Level(layer, tuple(blocks))
        for layer in topology.layers
        for _, blocks in groupby(topology.blocks_of(layer), lambda block: block.level)
    ]
    inputs = _input_column(topology, input_names, max_glyphs)
    if len(levels) < MAX_COLUMNS:
        return [inputs, *(_level_column(level, max_glyphs) for level in levels)]
    before = [_level_column(level, max_glyphs) for level in levels[:COLUMNS_BEFORE_FOLD]]
    folded = _folded_column(levels[COLUMNS_BEFORE_FOLD:-COLUMNS_AFTER_FOLD])
    after = [_level_column(level, max_glyphs) for level in levels[-COLUMNS_AFTER_FOLD:]]
    return [inputs, *before, folded, *after]


def _input_column(topology: Topology, names: Sequence[str], max_glyphs: int) -> GlyphColumn:
    count = topology.inputs
    shape = topology.input_shape
    if len(shape) > 1:
        glyphs = [Glyph(0, count, "image", "input", (shape_text(shape),), channels=shape[-1])]
    elif count <= max_glyphs:
        glyphs = [Glyph(neuron, 1, "neuron", "input", (str(neuron + 1),)) for neuron in range(count)]
    else:
        lines = [counted(count, "input")]
        if len(names) > 2:
            first_name = display_text(names[0], MAX_BOXED_INPUT_LENGTH)
            last_name = display_text(names[-1], MAX_BOXED_INPUT_LENGTH)
            lines += [first_name, "…", last_name]
        glyphs = [Glyph(0, count, "box", "input", tuple(lines))]
    return GlyphColumn("input", (counted(count, "value"),), glyphs)


def _level_column(level: _Level, max_glyphs: int) -> GlyphColumn:
    layer, blocks = level
    block = blocks[0]  # a level's blocks all have one kind of wiring, and one dropout
    wiring = block.wiring
    title = display_text(layer.title, MAX_TITLE_LENGTH)
    match wiring:
        case LinkList() if block.level:
            title += f", level {block.level}"
            details = [counted(_neuron_count(blocks) // wiring.width, "node")]
            glyphs = _graph_glyphs(blocks, max_glyphs)
        case LinkList():
            details = [counted(_neuron_count(blocks), "neuron")]
            glyphs = _group_glyphs(blocks, max_glyphs)
        case Convolution():
            padding = "same" if wiring.padded else "valid"
            details = [f"conv {_window_size_text(wiring)}", f"stride {wiring.stride}, {padding}"]
            glyphs = [_image_glyph(layer, block)]
        case Pooling():
            details = [f"{block.aggregate} pool {_window_size_text(wiring)}", f"stride {wiring.stride}"]
            glyphs = [_image_glyph(layer, block)]
        case Lookup():
            details = [counted(len(blocks), "look-up")]
            glyphs = _group_glyphs(blocks, max_glyphs=0)  # boxes, since a neuron of one has no links to draw
        case _:
            assert_never(wiring)
    if len(blocks) == 1 and block.name and block.name == layer.name:  # the title has that name already
        glyphs[0] = replace(glyphs[0], caption=block_caption(replace(block, name="")))
    if block.dropout:
        details.append(f"dropout {block.dropout:.3g}")
    return GlyphColumn(title, tuple(details), glyphs)


def block_colour_key(block: Block) -> str:
    """The transfer function, with its slope after a space if that is fixed; or `pooling`, if that is all it does."""
    match block.wiring:
        case Pooling() if block.transfer == "linear":
            return "pooling"
        case LinkList() | Convolution() | Pooling() | Lookup():
            return f"leaky_relu {block.slope:g}" if block.transfer == "leaky_relu" else block.transfer
        case _:
            assert_never(block.wiring)


def colour_key_text(colour_key: str) -> str:
    """For people: `leaky_relu 0.1` becomes `leaky_relu, slope 0.1`."""
    return colour_key.replace(" ", ", slope ")


def node_name(block: Block, neuron: int) -> str:
    """The label, or else the name, of the graph's node that this neuron belongs to."""
    names = block.labels or block.nodes
    return names[(neuron - block.first) // block.wiring.width]


def _folded_column(levels: Sequence[_Level]) -> GlyphColumn:
    """One box for the middle of a deep network."""
    first_layer = levels[0].layer.number
    last_layer = levels[-1].layer.number
    if first_layer == last_layer:
        title = f"layer {first_layer}"
        contents = counted(len(levels), "level")
    else:
        title = f"layers {first_layer} to {last_layer}"
        contents = counted(len({level.layer.number for level in levels}), "layer")
    blocks = [block for level in levels for block in level.blocks]
    box = replace(_box_glyph(blocks, blocks[0].first), lines=(contents, "· · ·"))
    return GlyphColumn(display_text(title, MAX_NAME_LENGTH), (counted(box.count, "neuron"),), [box])


def _image_glyph(layer: Layer, block: Block) -> Glyph:
    return Glyph(
        first=block.first,
        count=block.neurons,
        shape="image",
        colour_key=block_colour_key(block),
        lines=(shape_text(layer.shape),),
        blocks=(block,),
        channels=layer.shape[-1],
    )


def _group_glyphs(blocks: Sequence[Block], max_glyphs: int) -> list[Glyph]:
    """A circle per neuron; or, if those are too many, a box per group or per few groups."""
    origin = blocks[0].first
    if _neuron_count(blocks) <= max_glyphs:
        return [glyph for block in blocks for glyph in _neuron_glyphs(block, origin)]
    per_box = math.ceil(len(blocks) / MAX_BOXES_PER_COLUMN)
    return [_box_glyph(blocks[start : start + per_box], origin) for start in range(0, len(blocks), per_box)]


def _neuron_glyphs(block: Block, origin: int) -> Iterator[Glyph]:
    """A circle for each neuron of a group. `origin`, here and below, is the neuron that the column calls 1."""
    for neuron in range(block.first, block.span.stop):
        yield Glyph(
            first=neuron,
            count=1,
            shape="neuron",
            colour_key=block_colour_key(block),
            lines=(str(neuron - origin + 1),),
            blocks=(block,),
            caption=block_caption(block) if neuron == block.first else "",
            link_range=(0, len(block.wiring.sources)),
        )


def _graph_glyphs(blocks: Sequence[Block], max_glyphs: int) -> list[Glyph]:
    """For one level of a graph, whichever first fits: a glyph per neuron, per node, or per block.

    A level's outputs are a block of their own, so they may keep their names while the rest becomes a box.
    """
    origin = blocks[0].first
    neurons = _neuron_count(blocks)
    neurons_per_glyph = 1 if neurons <= max_glyphs else blocks[0].wiring.width
    is_crowded = neurons // neurons_per_glyph > max_glyphs
    glyphs = []
    for block in blocks:
        nodes = block.wiring.patches
        if is_crowded and nodes > max_glyphs // SMALL_BLOCK_DIVISOR:
            box = _box_glyph((block,), origin)
            glyphs.append(replace(box, lines=(counted(nodes, "node"), *box.lines[1:])))
        else:
            glyphs.extend(_node_glyphs(block, origin, neurons_per_glyph))
    return glyphs


def _node_glyphs(block: Block, origin: int, neurons_per_glyph: int) -> Iterator[Glyph]:
    """Named glyphs for a graph's block: one per neuron, or one per node."""
    link_starts = [0, *np.cumsum(block.wiring.fan_ins).tolist()]
    is_single = neurons_per_glyph == 1
    for first in range(block.first, block.span.stop, neurons_per_glyph):
        node = (first - block.first) // block.wiring.width
        name = display_text(node_name(block, first), MAX_NAME_LENGTH)
        numbers = _range_text(first - origin, neurons_per_glyph)
        yield Glyph(
            first=first,
            count=neurons_per_glyph,
            shape="node" if is_single else "box",
            colour_key=block_colour_key(block),
            lines=(numbers, name) if is_single else (name, numbers),
            blocks=(block,),
            caption=block_caption(block) if first == block.first else "",
            link_range=(link_starts[node], link_starts[node + 1]),
        )


def _box_glyph(blocks: Sequence[Block], origin: int) -> Glyph:
    """One box for all the neurons of these neighbouring blocks."""
    first = blocks[0].first
    count = _neuron_count(blocks)
    colour_keys = {block_colour_key(block) for block in blocks}
    is_one_block = len(blocks) == 1
    contents = counted(count, "neuron") if is_one_block else counted(len(blocks), "group")
    return Glyph(
        first=first,
        count=count,
        shape="box",
        colour_key=colour_keys.pop() if len(colour_keys) == 1 else "mixed",
        lines=(contents, _range_text(first - origin, count)),
        blocks=blocks,
        caption=block_caption(blocks[0]) if is_one_block else "",
    )


def _neuron_count(blocks: Sequence[Block]) -> int:
    return sum(block.neurons for block in blocks)


def block_caption(block: Block) -> str:
    """What is unusual about a block, such as `left, max, frozen`. It may be empty."""
    notes = []
    if block.name:
        notes.append(block.name)
    if block.aggregate != "sum":
        notes.append(block.aggregate)
    if block.share:
        notes.append(f"shares {block.share}")
    if block.frozen:
        notes.append("frozen")
    return ", ".join(display_text(note, MAX_CAPTION_LENGTH) for note in notes)


def _range_text(start: int, count: int) -> str:
    """The numbers, from 1, of the first and last of `count` neurons from index `start`."""
    if count == 1:
        return f"{start + 1:,}"
    return f"{start + 1:,}\N{EN DASH}{start + count:,}"


def _window_size_text(window: Window) -> str:
    is_sequence = window.shape[0] == 1
    return shape_text(window.size[1:] if is_sequence else window.size)
