"""The page in a browser: on a screen, on a phone, in the dark and on paper; and its way to repeat a run."""

import json
import shlex
import shutil
import subprocess
import sys

import numpy as np
import pytest
import yaml

import nnrun
from nnrun.report import pictures
from nnrun.report.pictures import RunPictures
from nnrun.report.plots import run_plots
from tests.report.runs import HOSTILE, made_up_run

LONG_CLASSES = [f"a class with a long name, {letter}" for letter in "abcdefghij"]


@pytest.fixture(scope="module")
def run():
    run = made_up_run(HOSTILE, {"<img src=x>": HOSTILE[:3], "y": (), "kind": LONG_CLASSES}, name=HOSTILE[0])
    run.metrics["validation"]["mse"] = 1.126e-05
    return run


@pytest.fixture(scope="module")
def path(run, tmp_path_factory):
    path = tmp_path_factory.mktemp("page") / "report.html"
    long_config = run.config + "".join(f"line{number}: [{'0.25, ' * 30}end{number}]\n" for number in range(60))
    with pytest.MonkeyPatch.context() as patch:
        patch.setitem(vars(run), "config", long_config)
        path.write_bytes(RunPictures(run).finish()["report.html"])
    return path


def test_hostile_names_stay_text(path, visit):
    page = visit(path)
    assert page.evaluate("window.hacked") is None
    assert page.inner_text("h1") == HOSTILE[0]
    assert page.locator(".confusion").first.locator("tbody th").first.inner_text() == f"#1 {HOSTILE[0]}"
    assert {*HOSTILE[1:5], "bell\\x07"} <= set(page.locator("#viewer text").all_text_contents())
    assert page.inner_text("#config").startswith(f"name: {HOSTILE[0]}\nseed: 0")
    page.fill("#find", "hacked")
    assert page.locator("#details .row").first.inner_text() == f"input 1: {HOSTILE[0]}"
    assert all(words in page.inner_text("body") for words in ("baseline", "steered", "A note on"))


def test_a_phone_hides_no_figure_and_shrinks_no_plot_text(path, visit):
    page = visit(path, viewport={"width": 360, "height": 700})
    assert page.evaluate("document.documentElement.scrollWidth") == 360
    is_cut = "cell => cell.getBoundingClientRect().right > 360 || cell.scrollWidth > cell.clientWidth + 1"
    assert page.locator("td").evaluate_all(f"cells => cells.filter({is_cut}).length") == 0
    sizes = "texts => texts.map(text => parseFloat(getComputedStyle(text).fontSize) * text.getScreenCTM().a)"
    assert min(page.locator("figure > svg > text").evaluate_all(sizes)) >= 12
    assert page.locator("#doubts li").first.bounding_box()["y"] < 700


def test_dark_turns_the_page_and_its_pictures_but_not_its_print(path, visit):
    page = visit(path, color_scheme="dark")

    def brightness(selector, style):
        colour = page.locator(selector).first.evaluate(f"element => getComputedStyle(element).{style}")
        return np.mean(json.loads(colour.replace("rgb(", "[").replace(")", "]")))

    def papers_and_inks():
        papers = [brightness("body", "backgroundColor"), brightness("#viewer rect", "fill")]
        return papers, [brightness("#viewer text", "fill"), brightness("figure .label", "fill")]

    papers, inks = papers_and_inks()
    assert max(papers) < 50 and min(inks) > 200
    page.emulate_media(media="print")
    papers, inks = papers_and_inks()
    assert min(papers) == 255 and max(inks) < 50


@pytest.mark.skipif(not shutil.which("pdftotext"), reason="pdftotext is not on PATH")
def test_print_cuts_nothing_and_strands_no_heading(path, visit):
    page = visit(path)
    text = subprocess.check_output(["pdftotext", "-layout", "-", "-"], input=page.pdf(format="A4")).decode()
    assert "1.126e-05" in text
    assert all(f"end{number}]" in text for number in range(60))
    last_lines = {sheet.strip().split("\n")[-1].strip() for sheet in text.split("\f")}
    assert not last_lines & set(page.locator("h2, h3").all_inner_texts())


@pytest.fixture
def project(cli, tmp_path):
    """A trained run, in a folder whose name a shell would mangle."""
    folder = tmp_path / "it's $here"
    folder.mkdir()
    rows = np.random.default_rng(0).uniform(-1, 1, (60, 3))
    np.savetxt(folder / "rows.csv", np.c_[rows, rows[:, 0] * rows[:, 1]], delimiter=",", header="a,b,c,y", comments="")
    data = {"train": "rows.csv", "targets": ["y"], "test": 0.2}
    layers = [{"neurons": 3, "transfer": "tanh"}, {}]
    training = {"optimizer": "adam", "epochs": 20, "l2": 0}
    (folder / "a.yaml").write_text(yaml.safe_dump({"data": data, "layers": layers, "training": training}))
    cli("train", str(folder / "a.yaml"), "--set", "seed=7", "--out", str(folder / "runs/first"), "--jobs", "1")
    return folder / "runs/first"


def run_copied_command(page, folder):
    """In a real shell. Returns the run directory that it makes."""
    page.context.grant_permissions(["clipboard-read", "clipboard-write"])
    page.click("#copy")
    page.wait_for_selector("#copy-status:has-text('Copied')")
    command = page.evaluate("navigator.clipboard.readText()")
    script = f'nnrun() {{ {shlex.quote(sys.executable)} -m nnrun "$@" --no-plots; }}; {command}'
    subprocess.run(["sh", "-c", script], cwd=folder, check=True, capture_output=True)
    return folder / "runs/a-1"


@pytest.mark.skipif(sys.platform == "win32", reason="it runs a POSIX shell")
def test_the_copied_command_and_the_shown_config_repeat_the_run(project, visit, tmp_path):
    first = nnrun.load(project).members
    assert str(tmp_path) not in (project / "report.html").read_text("utf-8")
    page = visit(project / "report.html")
    (tmp_path / "saved.yaml").write_text(page.text_content("#config"))
    np.testing.assert_array_equal(nnrun.train(tmp_path / "saved.yaml").model.members, first)

    (elsewhere := tmp_path / "elsewhere").mkdir()
    np.testing.assert_array_equal(nnrun.load(run_copied_command(page, elsewhere)).members, first)
    moved_page = visit(shutil.copy(project / "report.html", elsewhere / "moved.html"))
    np.testing.assert_array_equal(nnrun.load(run_copied_command(moved_page, tmp_path)).members, first)


def test_a_picture_that_fails_costs_no_other(monkeypatch):
    def fail(*arguments):
        raise MemoryError("no room")

    monkeypatch.setattr(run_plots, "fit_plot", fail)
    monkeypatch.setattr(pictures, "make_schematic", fail)
    made = RunPictures(made_up_run("abc", {"y": ()})).finish(MemoryError("no room"))
    assert {name: type(content) for name, content in made.items()} == {
        "loss.png": bytes, "fit.png": MemoryError, "network.svg": MemoryError, "report.html": bytes,
        "the ranking of inputs": MemoryError,
    }  # fmt: skip
    assert b"Could not make fit.png" in made["report.html"]
