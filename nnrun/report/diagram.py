"""A picture of a network."""

from collections.abc import Sequence
from typing import Literal

from nnrun.arrays import Array
from nnrun.network.topology import Topology
from nnrun.report.drawing.layout import lay_out
from nnrun.report.drawing.outline import outline_network
from nnrun.report.drawing.svg import scene_svg


def draw_network(
    topology: Topology,
    parameters: Array | None,
    input_names: Sequence[str],
    output_names: Sequence[str],
    title: str,
    format: Literal["svg", "png", "pdf"],
) -> bytes:
    """`parameters` is None before training. There is a name per input and per output neuron, or none."""
    scene = lay_out(outline_network(topology, parameters, input_names, output_names), title)
    if format == "svg":
        return scene_svg(scene).encode()
    from nnrun.report.drawing.painting import paint_scene  # Matplotlib is slow to import

    return paint_scene(scene, format)
