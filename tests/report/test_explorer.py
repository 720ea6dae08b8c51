"""The page's diagram, in a browser."""

from dataclasses import replace

import numpy as np
import pytest

import nnrun
from nnrun.report.drawing.schematic import make_schematic
from nnrun.report.page import network_data
from nnrun.report.pictures import RunPictures
from tests.report.runs import made_up_run
from tests.support.topologies import structured

GENES = [f"g{number}" for number in range(200)]
MEMBERS = {f"set {number}": GENES[5 * number : 5 * number + 5] for number in range(40)}
PHONE = {"viewport": {"width": 375, "height": 700}, "has_touch": True, "is_mobile": True}


def page_of(network, inputs, path):
    """A page whose diagram is this network's. It has no plots, which would only cost time."""
    run = made_up_run("x", {"y": ()})
    schematic = make_schematic(network.topology, network.parameters, inputs, [])
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("nnrun.report.pictures._schematic", lambda run: schematic)
        patch.setattr("nnrun.report.pictures._plot_makers", lambda *arguments: {})
        path.write_bytes(RunPictures(replace(run, config="line\n" * 30)).finish()["report.html"])
    return path


@pytest.fixture(scope="module")
def graph(tmp_path_factory):
    """40 sets of 3 neurons, too many to draw one by one; then a frozen group."""
    folder = tmp_path_factory.mktemp("graph")
    edges = "".join(f"{gene},{name}\n" for name, genes in MEMBERS.items() for gene in genes)
    (folder / "edges.csv").write_text(f"from,to\n{edges}")
    layers = [
        {"graph": {"edges": [{"file": str(folder / "edges.csv")}], "neurons": 3}, "transfer": "tanh"},
        {"groups": [{"neurons": 2, "name": "left", "aggregate": "mean", "frozen": True, "transfer": "relu"}]},
        {"neurons": 1},
    ]
    network = nnrun.build(layers, GENES)
    network.parameters[:] = np.random.default_rng(0).normal(size=len(network.parameters))
    return network, page_of(network, GENES, folder / "report.html")


def listed(page, heading):
    return page.locator(f"#details .links:has(.heading:has-text('{heading}')) .row").all_inner_texts()


def find(page, text):
    page.fill("#find", text)
    page.press("#find", "Enter")


def view(page):
    return page.evaluate("(({x, y, width}) => [x, y, width])(document.querySelector('#viewer svg').viewBox.baseVal)")


def test_a_node_inside_a_box_is_found_and_lists_what_it_reads(graph, visit):
    network, path = graph
    page = visit(path)
    page.fill("#find", "SET 3")
    assert listed(page, "Found")[0] == "level 1: set 3"
    find(page, "set 37")
    assert listed(page, "Reads 5") == [f"input {GENES.index(gene) + 1}: {gene}" for gene in MEMBERS["set 37"]]
    page.click("#details .row:has-text('set 37, neuron 2')")
    block = network.topology.blocks[0]
    patch = block.nodes.index("set 37")
    weights = block.weights(network.parameters)[5 * patch : 5 * patch + 5, 1]
    assert [float(row.split("\n")[1]) for row in listed(page, "Reads")] == pytest.approx(weights, rel=1e-3)
    bias = float(page.inner_text("#details .about").removeprefix("tanh, bias "))
    assert bias == pytest.approx(block.biases(network.parameters)[patch, 1], rel=1e-3)
    fed = network.weights(2)[:, 3 * patch + 1]
    assert [float(row.split("\n")[1]) for row in listed(page, "Feeds")] == pytest.approx(fed, rel=1e-3)
    page.click("#back")
    assert page.inner_text("#details .title") == "level 1: set 37"


def test_a_box_lists_all_and_its_tip_claims_no_ranking(graph, visit):
    page = visit(graph[1])
    page.hover('[data-unit="0"]')
    assert "Feeds 40" in page.inner_text("#tip") and "These are the first 8" in page.inner_text("#tip")
    page.click('[data-unit="0"]')
    assert {row.split(": ")[1] for row in listed(page, "Feeds")} == MEMBERS.keys()
    page.click("#details .more")
    assert len(listed(page, "Holds")) == len(GENES)
    page.hover('[data-unit="3"]')  # the group's second neuron
    assert page.inner_text("#tip .about").startswith("relu, left, mean, frozen, bias")
    page.hover("h1")
    assert page.is_hidden("#tip")


def test_the_keyboard_reaches_every_glyph_and_leaves_again(graph, visit):
    page = visit(graph[1])
    page.focus("#reset")
    for key in ("Tab", "ArrowRight", "ArrowRight", "ArrowDown", "+"):
        page.keyboard.press(key)
    assert page.get_attribute(":focus", "aria-label") == "layer 2, neuron 2"
    assert view(page)[0] > 0
    page.keyboard.press("Enter")
    page.keyboard.press("Tab")
    page.keyboard.press("Enter")
    assert page.inner_text(":focus").endswith(", neuron 1")
    page.keyboard.press("Escape")
    assert page.get_attribute(":focus", "data-unit") == "1"
    page.keyboard.press("Tab")
    assert page.get_attribute(":focus", "id") == "find"


def test_the_wheel_scrolls_the_page_and_zooms_only_with_ctrl(graph, visit):
    page = visit(graph[1])
    page.hover('[data-unit="1"]')
    whole = view(page)
    page.keyboard.down("Control")
    page.mouse.wheel(0, -200)
    page.keyboard.up("Control")
    page.wait_for_function("() => document.querySelector('#viewer svg').viewBox.baseVal.x > 0")
    zoomed = view(page)
    top = page.evaluate("scrollY")
    page.mouse.wheel(0, -30)
    page.wait_for_function(f"() => scrollY < {top}")
    assert view(page) == zoomed
    page.mouse.down()
    page.mouse.move(1270, 710, steps=2)
    page.mouse.up()
    assert view(page)[0] == 0  # the edge of the drawing stops a drag
    assert page.is_hidden("#back")  # and a drag opens nothing
    page.click("#reset")
    assert view(page) == whole


def test_fingers_open_pinch_and_still_scroll(graph, visit):
    page = visit(graph[1], **PHONE)
    page.tap('[data-unit="1"]')
    assert len(listed(page, "Holds")) == len(MEMBERS) and page.is_hidden("#tip")
    page.locator("#viewer").evaluate("viewer => viewer.scrollIntoView({block: 'center'})")
    box = page.locator("#viewer").bounding_box()
    x, y = box["x"] + box["width"] / 2, box["y"] + box["height"] / 2
    session = page.context.new_cdp_session(page)

    def gesture(moments):
        for kind, points in [("touchStart", moments[0]), *(("touchMove", at) for at in moments), ("touchEnd", [])]:
            touches = [{"x": x + dx, "y": y + dy, "id": index} for index, (dx, dy) in enumerate(points)]
            session.send("Input.dispatchTouchEvent", {"type": kind, "touchPoints": touches})

    whole = view(page)
    gesture([[(-reach, 0), (reach, 0)] for reach in (30, 50, 70, 90)])
    page.wait_for_function(f"() => document.querySelector('#viewer svg').viewBox.baseVal.width < {whole[2] / 2}")
    assert page.evaluate("visualViewport.scale") == 1
    top = page.evaluate("scrollY")
    gesture([[(0, down)] for down in (0, 30, 60, 90)])
    page.wait_for_function(f"() => scrollY < {top}")


def test_every_form_opens_and_its_reads_mirror_its_feeds(visit, tmp_path):
    links = """() => {
      const units = network.search("").filter((part) => part.title.includes("neuron") || part.count > 1 || part.name);
      const pairs = (headings, pair) => [...new Set(units.flatMap((part) => network.describe(part).lists
        .filter(([heading]) => headings.includes(heading))
        .flatMap(([, ends]) => ends.map((end) => pair(part, end)))))];
      network.glyphs.forEach(network.describe);
      return [pairs(["Reads", "Adds"], (part, end) => [end.first, end.count, part.first, part.count]),
              pairs(["Feeds"], (part, end) => [part.first, part.count, end.first, end.count])];
    }"""
    page = None
    for name, (inputs, layers) in structured(tmp_path / "edges.csv").items():
        network = nnrun.build(layers, inputs)
        path = page_of(network, [f"x{at}" for at in range(network.topology.inputs)], tmp_path / "report.html")
        page = page or visit(path)
        page.reload()
        reads, feeds = (np.array(pairs) for pairs in page.evaluate(links))
        for own, other in ((reads, feeds), (feeds, reads)):
            starts, stops = own[:, None, ::2], own[:, None, ::2] + own[:, None, 1::2]
            overlaps = (starts < other[:, ::2] + other[:, 1::2]) & (other[:, ::2] < stops)
            assert overlaps.all(axis=2).any(axis=1).all(), name


@pytest.mark.parametrize(("most", "lists"), [(500, ["Reads 5", "Feeds 2", "Holds 3"]), (100, ["Holds 3"])])
def test_a_huge_network_gives_up_its_weights_and_then_its_links(most, lists, graph, visit, monkeypatch, tmp_path):
    monkeypatch.setattr(network_data, "MAX_NUMBERS", most)
    page = visit(page_of(graph[0], GENES, tmp_path / "report.html"))
    find(page, "set 7")
    assert page.locator("#details .heading").all_inner_texts() == lists
    assert "too large for this page" in page.inner_text("body")
