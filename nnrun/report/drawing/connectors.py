"""Finds which glyphs a line must join. The time follows the number of links; no matrix of neurons is made."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Literal, NamedTuple

import numpy as np

from nnrun.arrays import Array
from nnrun.network.blocks import Block
from nnrun.network.wiring import Neurons
from nnrun.report.drawing.glyphs import Glyph


@dataclass(frozen=True)
class Connector:
    """A line between two glyphs: one link, a bundle of all the links to or from a box or image, or a residual."""

    source: int  # the index of a glyph
    target: int
    kind: Literal["single", "bundle", "residual"]
    weight: float | None = None  # of a single link, once trained


class NeuronInputs(NamedTuple):
    sources: Neurons
    weights: Array | None  # one per source; None before training
    bias: float | None  # None before training, or if it has none


def neuron_inputs(glyph: Glyph, parameters: Array | None) -> NeuronInputs:
    """What the glyph of a single neuron reads."""
    assert glyph.link_range is not None
    block = glyph.blocks[0]
    start, stop = glyph.link_range
    sources = block.wiring.sources[start:stop]
    if parameters is None:
        return NeuronInputs(sources, None, None)
    patch, column = divmod(glyph.first - block.first, block.wiring.width)
    earlier_bias_rows = patch if block.biased else 0
    values = block.matrix(parameters)[start + earlier_bias_rows :, column]
    bias = float(values[len(sources)]) if block.biased else None
    return NeuronInputs(sources, values[: len(sources)], bias)


def find_connectors(glyphs: Sequence[Glyph], parameters: Array | None) -> list[Connector]:
    """For each glyph in turn, the single links, bundles and residuals that reach it."""
    # 16 bits keep this small for millions of neurons; a diagram has under a thousand glyphs.
    glyph_of_neuron = np.repeat(np.arange(len(glyphs), dtype=np.int16), [glyph.count for glyph in glyphs])
    is_single = np.array([glyph.is_single for glyph in glyphs])
    connectors: list[Connector] = []
    for target, glyph in enumerate(glyphs):
        sends_bundle = np.zeros(len(glyphs), bool)
        if glyph.is_single and not glyph.is_input:
            sources, weights, _ = neuron_inputs(glyph, parameters)
            source_glyphs = glyph_of_neuron[sources]
            sends_bundle[source_glyphs] = ~is_single[source_glyphs]
            for link in np.flatnonzero(is_single[source_glyphs]):
                weight = None if weights is None else float(weights[link])
                connectors.append(Connector(int(source_glyphs[link]), target, "single", weight))
        else:
            for block in glyph.blocks:
                sends_bundle[glyph_of_neuron[_sources(glyph, block)]] = True

        sends_residual = np.zeros(len(glyphs), bool)
        for neurons in _residual_sources(glyph):
            sends_residual[glyph_of_neuron[neurons]] = True

        # Only earlier glyphs count: the layers in a folded column also link among themselves.
        for source in np.flatnonzero(sends_bundle[:target]).tolist():
            connectors.append(Connector(source, target, "bundle"))
        for source in np.flatnonzero(sends_residual[:target]).tolist():
            connectors.append(Connector(source, target, "residual"))
    return connectors


def _sources(glyph: Glyph, block: Block) -> Neurons:
    """The neurons that the glyph's part of this block reads."""
    if glyph.link_range is None:
        return block.wiring.sources
    start, stop = glyph.link_range
    return block.wiring.sources[start:stop]


def _residual_sources(glyph: Glyph) -> Iterator[Neurons]:
    """For each residual of the glyph's blocks, the neurons that are added to those of the glyph."""
    for block in glyph.blocks:
        start = max(glyph.first - block.first, 0)
        for residual in block.residuals:
            yield residual[start : start + glyph.count]
