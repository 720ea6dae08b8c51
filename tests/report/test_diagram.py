import subprocess
import sys
from xml.etree import ElementTree

import numpy as np
import pytest

import nnrun
from nnrun.report import palette
from nnrun.report.diagram import draw_network
from nnrun.report.drawing.scene_builder import build_scene
from nnrun.report.drawing.schematic import make_schematic
from tests.report.runs import HOSTILE, pixels_near
from tests.support.topologies import random_groups, structured

RELU = {"transfer": "relu"}


def schematic_of(network):
    return make_schematic(network.topology, network.parameters, [], [])


def texts_of(svg):
    return [text.text for text in ElementTree.fromstring(svg).findall(".//{*}text")]


@pytest.mark.parametrize("seed", range(8))
def test_every_drawn_link_is_a_weight_of_the_network(seed):
    network = nnrun.build(random_groups(seed, 5), 5)
    schematic = schematic_of(network)
    single = {glyph.first for glyph in schematic.glyphs if glyph.is_single}
    expected = {}
    for number, layer in enumerate(network.topology.layers, 1):
        for row, column in np.argwhere(network.mask(number)):
            if {layer.sources[column], layer.neurons[row]} <= single:
                expected[layer.sources[column], layer.neurons[row]] = network.weights(number)[row, column]
    drawn = {
        (schematic.glyphs[link.source].first, schematic.glyphs[link.target].first): link.weight
        for link in schematic.connectors
        if link.kind == "single"
    }
    assert drawn == expected


def test_colour_shows_sign_and_width_shows_size():
    network = nnrun.build([{"neurons": 1, "weights": [[2.0, -1.0, 0.1]]}], 3)
    curves = {curve.ends: curve for curve in build_scene(schematic_of(network), "").curves}
    strong, negative, weak = (curves[source, 3] for source in range(3))
    assert [strong.colour, negative.colour] == [palette.POSITIVE, palette.NEGATIVE]
    assert strong.width > negative.width > weak.width


def test_an_untrained_network_has_numbers_a_legend_and_no_weights():
    groups = [{"neurons": 2, "transfer": "leaky_relu", "slope": slope} for slope in (0.7, 0.01)]
    svg = draw_network(nnrun.build([{"groups": groups}], 1).topology, None, ["x"], list("abcd"), "net", "svg")
    assert {*"1234xabcd", "net", "leaky_relu, slope 0.7", "leaky_relu, slope 0.01"} <= set(texts_of(svg))
    assert palette.POSITIVE.encode() not in svg
    assert len(set(palette.fills_for(["leaky_relu 0.7", "leaky_relu 0.01"]).values())) == 2


def test_every_form_fits_its_page_and_no_link_crosses_a_glyph(tmp_path):
    for name, (inputs, layers) in structured(tmp_path / "edges.csv").items():
        schematic = schematic_of(nnrun.build(layers, inputs))
        scene = build_scene(schematic, name)
        assert sum(glyph.count for glyph in schematic.glyphs) == schematic.topology.size, name
        assert all(0 < shape.x < scene.width and 0 < shape.y < scene.height for shape in scene.texts), name
        boxes = [box for box in scene.boxes if box.glyph is not None]
        for x, y in (point for curve in scene.curves for point in curve.points[1:-1]):
            assert not any(abs(x - b.x) <= b.width / 2 and abs(y - b.y) <= b.height / 2 for b in boxes), name


@pytest.mark.parametrize(
    ("form", "words"),
    [
        ("graph", {"p", "t", "layer 1, level 3"}),
        ("residual images", {"conv 3 × 3", "5 × 4 × 2", "max pool 2 × 2", "residual: added as it is"}),
        ("shared", {"shares w"}),
    ],
)
def test_forms_are_named(form, words, tmp_path):
    inputs, layers = structured(tmp_path / "edges.csv")[form]
    assert words <= set(texts_of(draw_network(nnrun.build(layers, inputs).topology, None, [], [], "", "svg")))


def test_wide_nodes_collapse_to_named_boxes_with_their_own_links(tmp_path):
    inputs, (graph, output) = structured(tmp_path / "edges.csv")["graph"]
    schematic = schematic_of(nnrun.build([graph | {"graph": graph["graph"] | {"neurons": 40}}, output], inputs))
    names = [glyph.lines[0] for glyph in schematic.glyphs]
    assert {names[link.source] for link in schematic.connectors if names[link.target] == "q"} == {"2", "3"}
    assert {names[link.source] for link in schematic.connectors if names[link.target] == "t"} == {"q", "r"}


@pytest.mark.parametrize(
    ("layers", "inputs", "words"),
    [
        ([{"groups": [{"neurons": 1, **RELU}] * 5000}], 3, "500 groups"),
        ([{"layers": [{"neurons": 30, **RELU}], "repeat": 100}], 30, "90 layers"),
        ([{"neurons": 1000, **RELU}, {"neurons": 10}], 3000, "1,000 neurons"),
    ],
)
def test_a_large_network_collapses(layers, inputs, words):
    network = nnrun.build(layers, inputs)
    svg = draw_network(network.topology, network.parameters, [], [], "large", "svg")
    assert words in texts_of(svg)
    assert len(svg) < 50_000


def test_names_show_as_typed_in_every_format():
    network = nnrun.build([{"neurons": 2, "weights": [[1.0] * 6, [-1.0] * 6]}], 6)
    names = ["<script>", *HOSTILE[1:]]
    svg, png, pdf = (
        draw_network(network.topology, network.parameters, names, ["\uffff", "\U000f0000"], '"$a^$"', format)
        for format in ("svg", "png", "pdf")
    )
    assert {*names[:-1], "bell\\x07", '"$a^$"'} <= set(texts_of(svg))
    assert pixels_near(png, palette.FILLS["linear"]) > 1000
    assert pdf.startswith(b"%PDF")


def test_weights_that_are_not_finite_still_draw():
    network = nnrun.build([{"neurons": 1}], 3)
    network.parameters[:3] = np.nan, np.inf, 0
    widths = [curve.width for curve in build_scene(schematic_of(network), "").curves]
    assert len(widths) == 3 and np.isfinite(widths).all()


def test_svg_needs_no_matplotlib():
    code = (
        "import sys, nnrun; from nnrun.report.diagram import draw_network;"
        "draw_network(nnrun.build([{'neurons': 1}], 1).topology, None, [], [], '', 'svg');"
        "print('matplotlib' in sys.modules)"
    )
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "False"
