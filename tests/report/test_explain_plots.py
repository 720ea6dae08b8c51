from itertools import combinations
from pathlib import Path
from xml.etree import ElementTree

import matplotlib as mpl
import numpy as np
import pytest
from matplotlib.patches import FancyBboxPatch

from nnrun.errors import OutputError
from nnrun.explaining.responses import ResponseCurve, ResponseCurves, ResponseOutput
from nnrun.report.picture_formats import picture_format
from nnrun.report.plots import importance_plot, leading_nodes_plot, response_plot
from nnrun.report.plots.canvas import Canvas
from tests.report.runs import HOSTILE

LONG = "Regulation of Insulin-like Growth Factor (IGF) transport and uptake by Insulin-like Growth Factor Binding"
INPUTS = [{"name": f"$g{rank}^$", "importance": 1 / (1 + rank), "direction": 1 - rank / 3} for rank in range(7)]


def node(name, q=0.01, **keys):
    defaults = {"label": name, "level": 1, "inputs": 7, "score": 3.0, "inherits": None, "parents": []}
    return defaults | {"name": name, "q": q, "leading_inputs": [entry["name"] for entry in INPUTS]} | keys


NODES = [node("a", label="<b>&", parents=["b"]), node("b", inherits="a", parents=["c"]), node("c", q=0.0501)]


def responses(outputs, grid=(0.0, 1.0), kind="number", scale=1):
    grid = np.array(grid)
    mean = scale * np.outer([0.1, 0.9], np.arange(1, len(outputs) + 1)) / len(outputs)
    curve = ResponseCurve("$g0^$", kind, grid, [], 0, mean, mean[None], grid, np.ones(1), 0.0, None)
    return ResponseCurves(outputs, [curve], rows=1)


PLOTS = {
    "bars": lambda format: importance_plot(INPUTS, NODES, "title", format),
    "nodes": lambda format: leading_nodes_plot(NODES, INPUTS, 3, "title", format),
    "curves": lambda format: response_plot(responses([ResponseOutput("y", "number")]), "title", format),
}


@pytest.fixture
def figures(monkeypatch):
    """The figures behind the PNG plots that the test draws."""
    drawn = []
    png = Canvas.png
    monkeypatch.setattr(Canvas, "png", lambda canvas: drawn.append(canvas.figure) or png(canvas))
    return drawn


def words_in(svg):
    return {element.text for element in ElementTree.fromstring(svg).findall(".//{*}text")}


@pytest.mark.parametrize("plot", PLOTS.values(), ids=PLOTS)
def test_each_format_repeats_and_keeps_text_as_text(plot):
    settings = dict(mpl.rcParams.find_all("^(svg|pdf)"))
    files = {format: plot(format) for format in ("png", "svg", "pdf")}
    assert files == {format: plot(format) for format in files}
    assert files["png"].startswith(b"\x89PNG")
    assert "$g0^$" in words_in(files["svg"])
    assert b"<dc:date>" not in files["svg"]
    assert files["pdf"].startswith(b"%PDF")
    assert b"/FontFile2" in files["pdf"]
    assert b"/CreationDate" not in files["pdf"]
    assert dict(mpl.rcParams.find_all("^(svg|pdf)")) == settings


def test_the_suffix_names_the_format():
    assert [picture_format(Path(name)) for name in ("a.PDF", "a.b.svg", "a.png")] == ["pdf", "svg", "png"]
    for name in ("a.jpg", "a"):
        with pytest.raises(OutputError, match=r"End the name with \.png, \.svg or \.pdf"):
            picture_format(Path(name))


def test_the_bars_of_nodes_show_scores_and_differ_without_colour(figures):
    importance_plot(INPUTS, NODES, "title")
    axes = figures[0].axes[1]
    assert (axes.get_xlabel(), axes.patches[0].get_width()) == ("score", 3)
    assert len({(bar.get_hatch(), bar.get_facecolor()[:3] == (1, 1, 1)) for bar in axes.patches}) == 3
    assert [text.get_text() for text in axes.texts] == ["q = 0.01", "q = 0.01", "q = 0.0501"]


def test_the_boxes_of_nodes_differ_without_colour(figures):
    leading_nodes_plot(NODES, INPUTS, 3, "title")
    axes = figures[0].axes[0]
    assert len({(box.get_linewidth(), box.get_linestyle()) for box in axes.findobj(FancyBboxPatch)[:3]}) == 3
    assert {"1. <b>&", "from <b>&", "rank 3, q = 0.0501", "parents"} <= {text.get_text() for text in axes.texts}


@pytest.mark.parametrize("has_parents", [True, False])
def test_long_names_stay_in_their_boxes_and_nothing_overlaps(figures, has_parents):
    labels = [LONG, LONG * 9, "HALLMARK_" * 9, "W" * 90, *HOSTILE]
    names = [f"n{rank}" for rank in range(len(labels))]
    nodes = [
        node(name, label=label, parents=[names[rank // 2], "unranked", "x"] if has_parents else [])
        for rank, (name, label) in enumerate(zip(names, labels, strict=True))
    ]
    leading_nodes_plot(nodes, INPUTS, 99, "title")
    figure = figures[0]
    boxes = [box.get_window_extent() for box in figure.axes[0].findobj(FancyBboxPatch)]
    texts = [text.get_window_extent() for text in (*figure.texts, *figure.axes[0].texts)]
    assert not any(one.overlaps(other) for one, other in combinations(boxes, 2))
    assert all(figure.bbox.contains(*part.p0) and figure.bbox.contains(*part.p1) for part in boxes + texts)
    assert all(box.x0 < text.x0 and text.x1 < box.x1 for box in boxes for text in texts if box.overlaps(text))


def test_the_figure_says_when_nothing_is_called():
    nodes = [node("a", q=0.9), node("b", q=None, score=None, leading_inputs=[])]
    words = words_in(leading_nodes_plot(nodes, INPUTS, 5, "title", "svg"))
    assert "the top 2 of 2 nodes: none is called" in words
    assert "parents" not in words
    assert "the top 0 of 0 nodes: none is called" in words_in(leading_nodes_plot([], [], 5, "title", "svg"))


def test_of_many_classes_those_that_respond_most_are_drawn():
    outputs = [ResponseOutput("digit", "probability", str(digit)) for digit in range(10)]
    words = words_in(response_plot(responses(outputs), "title", "svg"))
    assert {"digit=4", "digit=9", "P(digit)", "Not shown: 4 flatter class curves."} <= words
    assert "digit=3" not in words


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("seconds", [50, 4e3, 1e5, 3e6, 5e7, 4e9])
def test_dates_get_a_few_ticks_over_any_span(figures, seconds):
    curves = responses([ResponseOutput("due", "date")], grid=(1e9, 1e9 + seconds), kind="date", scale=seconds)
    response_plot(curves, "title")
    axes = figures[0].axes[0]
    assert 2 <= len(axes.get_xticks()) <= 5
    assert 2 <= len(axes.get_yticks()) <= 5
