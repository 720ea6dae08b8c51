"""What a diagram shows, before anything has a place: as much detail as stays legible."""

from bisect import bisect_right
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

from nnrun.arrays import Array
from nnrun.network.topology import Topology
from nnrun.report.drawing.columns import Column, Unit, cut_columns
from nnrun.report.drawing.links import Link, find_links

MOST_LINKS = 4_000
NEURONS_IN_A_COLUMN = (36, 20, 10, 0)  # tried in turn, until the links are few enough


@dataclass(frozen=True, eq=False)
class Outline:
    topology: Topology
    parameters: Array | None
    input_names: Sequence[str]
    output_names: dict[int, str]  # by neuron
    columns: list[Column]

    @cached_property
    def units(self) -> list[Unit]:
        return [unit for column in self.columns for unit in column.units]

    @cached_property
    def links(self) -> list[Link]:
        return find_links(self.units, self.parameters)

    def column_of(self, neuron: int) -> Column:
        return self.columns[bisect_right(self.columns, neuron, key=lambda column: column.units[0].first) - 1]

    def name_of(self, neuron: int) -> str:
        """An input's or output's name; else nothing."""
        return self.input_names[neuron] if neuron < len(self.input_names) else self.output_names.get(neuron, "")


def outline_network(
    topology: Topology, parameters: Array | None, input_names: Sequence[str], output_names: Sequence[str]
) -> Outline:
    outputs = dict(zip(map(int, topology.outputs), output_names, strict=False))
    for most in NEURONS_IN_A_COLUMN:
        outline = Outline(topology, parameters, input_names, outputs, cut_columns(topology, input_names, most))
        if len(outline.links) <= MOST_LINKS:
            break
    return outline
