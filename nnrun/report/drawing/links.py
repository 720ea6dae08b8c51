"""The links between units. Time follows the link lists; no matrix of neurons is made."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np

from nnrun.arrays import Array
from nnrun.network.blocks import Block
from nnrun.network.wiring import LinkList
from nnrun.report.drawing.columns import Unit


@dataclass(frozen=True)
class Link:
    source: int  # a unit
    target: int
    form: Literal["single", "bundle", "residual"]  # a bundle stands for the links to or from a run of neurons
    weight: float | None = None


def incoming(unit: Unit, parameters: Array | None) -> tuple[Array, Array | None, float | None]:
    """One neuron's sources, their weights, and its bias."""
    block = unit.blocks[0]
    assert isinstance(block.wiring, LinkList)
    patch, place = divmod(unit.first - block.first, block.wiring.width)
    start, stop = block.wiring.starts[patch : patch + 2].tolist()
    sources = block.wiring.sources[start:stop]
    if parameters is None:
        return sources, None, None
    values = block.matrix(parameters)[start + patch * block.biased :, place]
    return sources, values[: stop - start], float(values[stop - start]) if block.biased else None


def find_links(units: Sequence[Unit], parameters: Array | None) -> list[Link]:
    unit_of = np.repeat(np.arange(len(units), dtype=np.int16), [unit.count for unit in units])
    is_single = np.array([unit.is_single for unit in units])
    links: list[Link] = []
    for target, unit in enumerate(units):
        bundled, added = np.zeros((2, len(units)), bool)
        if unit.is_single and unit.blocks:
            sources, weights, _ = incoming(unit, parameters)
            own = unit_of[sources]
            bundled[own] = ~is_single[own]
            for at in np.flatnonzero(is_single[own]):
                links.append(Link(int(own[at]), target, "single", None if weights is None else float(weights[at])))
        else:
            for block in unit.blocks:
                bundled[unit_of[_sources(unit, block)]] = True
        for neurons in _residuals(unit):
            added[unit_of[neurons]] = True
        # Only earlier units count: folded layers also link among themselves.
        links += [Link(source, target, "bundle") for source in np.flatnonzero(bundled[:target]).tolist()]
        links += [Link(source, target, "residual") for source in np.flatnonzero(added[:target]).tolist()]
    return links


def _sources(unit: Unit, block: Block) -> Array:
    wiring = block.wiring
    if unit.count >= block.neurons or not isinstance(wiring, LinkList):
        return wiring.sources
    node = (unit.first - block.first) // wiring.width
    return wiring.sources[wiring.starts[node] : wiring.starts[node + 1]]


def _residuals(unit: Unit) -> Iterator[Array]:
    for block in unit.blocks:
        for neurons in block.residuals:
            yield neurons[max(unit.first - block.first, 0) :][: unit.count]
