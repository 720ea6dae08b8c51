import shutil

import pytest

from nnrun.report import pictures, plots
from nnrun.report.pictures import run_pictures
from tests.report.runs import HOSTILE, made_up_run

QUIET = ["--disable-gpu", "--disable-quic", "--disable-background-networking", "--disable-component-update"]


@pytest.fixture(scope="module")
def run():
    return made_up_run(HOSTILE, {"<img src=x>": HOSTILE[:3], "y": ()}, name=HOSTILE[0])


@pytest.fixture(scope="module")
def opened(run, tmp_path_factory):
    """The page in a browser, and all that it requested or complained of."""
    api = pytest.importorskip("playwright.sync_api")
    if not (chromium := shutil.which("chromium") or shutil.which("chromium-browser")):
        pytest.skip("chromium is not on PATH")
    path = tmp_path_factory.mktemp("page") / "report.html"
    path.write_bytes(dict(run_pictures(run))["report.html"])
    with api.sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=chromium, args=QUIET)
        page, events = browser.new_page(offline=True), []
        page.on("request", lambda request: request.url.startswith("data:") or events.append(request.url))
        page.on("pageerror", events.append)
        page.on("console", lambda message: events.append(message.text))
        page.goto(path.as_uri())
        yield page, events
        browser.close()


def test_the_page_needs_nothing_else(opened):
    page, events = opened
    assert events == [page.url]
    assert page.evaluate("[...document.images].map(image => image.naturalWidth > 0)") == [True, True, True]


def test_hostile_names_stay_text(opened):
    page, _ = opened
    assert page.evaluate("window.hacked") is None
    assert page.inner_text("h1") == HOSTILE[0]
    assert page.locator(".confusion tr:first-child th").all_inner_texts() == ["", *HOSTILE[:3]]
    assert {*HOSTILE[1:5], "bell\\x07"} <= set(page.locator("svg text").all_text_contents())
    assert page.inner_text("pre").strip() == f"name: {HOSTILE[0]}\nseed: 0"
    assert all(words in page.inner_text("body") for words in ("baseline", "steered", "A note on"))


def test_hover_lists_a_neurons_links_and_weights(opened, run):
    page, _ = opened
    page.hover(f'[data-unit="{len(HOSTILE) + 1}"]')
    assert page.inner_text("#tip .title") == "layer 1, neuron 2"
    weights, rows = run.model.networks[0].weights(1)[1], page.locator("#tip .row").all_inner_texts()
    assert rows[0] == f"input 1: {HOSTILE[0]}\n{weights[0]:+.4g}"
    assert len(rows) == page.locator("path.lit").count() == len(HOSTILE) + 4
    page.hover("h1")
    assert page.is_hidden("#tip")


def test_zoom_pan_and_fit(opened):
    page, _ = opened
    neuron = page.locator('[data-unit="7"]')
    neuron.hover()
    start = neuron.bounding_box()
    page.mouse.wheel(0, -400)
    page.wait_for_function("() => document.querySelector('svg').viewBox.baseVal.x > 0", timeout=5000)
    zoomed = neuron.bounding_box()
    assert zoomed["width"] > 2 * start["width"]
    x, y = start["x"] + start["width"] / 2, start["y"] + start["height"] / 2
    assert zoomed["x"] + zoomed["width"] / 2 == pytest.approx(x, abs=3)
    page.mouse.down()
    page.mouse.move(x + 60, y + 30, steps=3)
    page.mouse.up()
    moved = neuron.bounding_box()
    assert (moved["x"] - zoomed["x"], moved["y"] - zoomed["y"]) == pytest.approx((60, 30), abs=2)
    page.click("#reset")
    neuron.hover()  # as at the start: it thickens the outline
    assert neuron.bounding_box()["width"] == pytest.approx(start["width"], abs=1)


def test_a_picture_that_fails_costs_no_other(run, monkeypatch):
    def fail(*arguments):
        raise MemoryError("no room")

    monkeypatch.setattr(plots, "fit_plot", fail)
    monkeypatch.setattr(pictures, "make_schematic", fail)
    made = dict(run_pictures(run))
    assert {name: type(content) for name, content in made.items()} == {
        "loss.png": bytes, "fit.png": MemoryError, "network.svg": MemoryError, "report.html": bytes,
        "probabilities.png": bytes,
    }  # fmt: skip
    assert b"fit.png could not be drawn" in made["report.html"]
