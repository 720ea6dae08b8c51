"""Chooses what a diagram shows, before anything has a position: as much detail as stays legible."""

from bisect import bisect_right
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

from nnrun.arrays import Array
from nnrun.network.topology import Topology
from nnrun.report.drawing.connectors import Connector, find_connectors
from nnrun.report.drawing.glyphs import Glyph, GlyphColumn, make_columns

MAX_CONNECTORS = 4_000  # more are a blur, and slow a browser down
GLYPHS_PER_COLUMN = (36, 20, 10, 0)  # limits that are tried in turn, until the connectors are few enough


@dataclass(frozen=True, eq=False)
class Schematic:
    """A network as columns of glyphs and the connectors between them."""

    topology: Topology
    parameters: Array | None  # None before training
    input_names: Sequence[str]
    output_names: dict[int, str]  # by neuron
    columns: list[GlyphColumn]

    @cached_property
    def glyphs(self) -> list[Glyph]:
        return [glyph for column in self.columns for glyph in column.glyphs]

    @cached_property
    def connectors(self) -> list[Connector]:
        return find_connectors(self.glyphs, self.parameters)

    def column_of(self, neuron: int) -> GlyphColumn:
        index = bisect_right(self.columns, neuron, key=lambda column: column.glyphs[0].first) - 1
        return self.columns[index]

    def name_of(self, neuron: int) -> str:
        """An input's or output's name; for any other neuron, the empty text."""
        if neuron < len(self.input_names):
            return self.input_names[neuron]
        return self.output_names.get(neuron, "")


def make_schematic(
    topology: Topology, parameters: Array | None, input_names: Sequence[str], output_names: Sequence[str]
) -> Schematic:
    """The most detailed schematic with at most `MAX_CONNECTORS`. Either list of names may be empty."""
    names_by_neuron = dict(zip(map(int, topology.outputs), output_names, strict=False))
    for max_glyphs in GLYPHS_PER_COLUMN:
        columns = make_columns(topology, input_names, max_glyphs)
        schematic = Schematic(topology, parameters, input_names, names_by_neuron, columns)
        if len(schematic.connectors) <= MAX_CONNECTORS:
            break
    return schematic
