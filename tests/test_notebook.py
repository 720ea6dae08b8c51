"""What a notebook's user meets: reprs, HTML views, the progress bar, saving, and a monitor's model."""

import base64
import copy
import json
import sys
import xml.etree.ElementTree as ElementTree
from html.parser import HTMLParser
from types import SimpleNamespace

import numpy as np
import pytest

import nnrun
from nnrun.events import Progress
from nnrun.notebook import progress_bar

ODD_NAME = "<script>$a$"
X = np.random.default_rng(0).normal(size=(120, 12))
ROWS = {
    ODD_NAME: 1000 + 50 * X[:, 0],
    **{f"x{column}": X[:, column] for column in range(1, 12)},
    "town": ["north", "south"] * 60,
    "price": 5000 + 300 * X[:, 0] + 10 * X[:, 1],
}
CONFIG = {
    "name": "shop",
    "data": {"train": ROWS, "targets": ["price"], "test": 0.2},
    "layers": [{"neurons": 1}],
    "training": {"optimizer": "lm", "epochs": 5, "l2": 0, "restarts": 1},
}


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    return nnrun.train(CONFIG, tmp_path_factory.mktemp("notebook") / "run", jobs=1, plots=False)


class Page(HTMLParser):
    def __init__(self, shown):
        super().__init__()
        self.tags, self.texts = {}, []
        self.feed(shown._repr_html_())

    def handle_starttag(self, tag, attributes):
        self.tags[tag] = dict(attributes)

    def handle_data(self, data):
        self.texts.append(data)


def test_reprs_are_a_line(run):
    assert repr(run) == f"<Run 'shop': {run.summary['verdict']['text']} Saved in {run.directory}>"
    assert repr(run.model) == "<Model 'shop': 'price' from 13 columns, by 1 network of 15 parameters>"
    assert repr(run.model.networks[0]) == "<Network: 14 inputs, 1 output, 15 parameters>"


def test_the_views_have_the_diagram_and_keep_names_as_text(run):
    for page in (Page(run), Page(run.model)):
        assert "script" not in page.tags
        assert any(ODD_NAME in text for text in page.texts)
        diagram = ElementTree.fromstring(base64.b64decode(page.tags["img"]["src"].partition(",")[2]))
        assert {ODD_NAME, "price"} <= set(diagram.itertext())
    texts = Page(run).texts
    assert texts[:5] == [run.summary["verdict"]["text"], "train", "test", "linear (test)", "baseline (test)"]
    assert texts[texts.index("RMSE") + 2] == f"{run.metrics['test']['rmse']:.4g}"


def test_rankings_are_short_and_stay_plain_data(run):
    explanation = nnrun.explain(run, ROWS, rows=True)
    lines = repr(explanation).splitlines()
    assert lines[1].startswith(ODD_NAME) and lines[11:] == ["... and 3 more"]
    assert ODD_NAME in Page(explanation).texts

    entries = nnrun.compare(CONFIG, vary="training.l2=0,1", folds=2, jobs=1)
    header, best, _ = repr(entries).splitlines()
    assert header.split() == ["candidate", "rmse", "std", "parameters", "verdict"]
    assert best.startswith(entries[0]["name"]) and best.endswith("15     best")
    assert json.loads(json.dumps(entries)) == entries == copy.deepcopy(entries)


@pytest.fixture
def shell(monkeypatch):
    """Stands in for IPython's, and keeps the text of all that is displayed."""
    shell = SimpleNamespace(kernel=object(), shown=[])

    def display(content, **options):
        shell.shown.append(content["text/plain"])
        return SimpleNamespace(update=display)

    monkeypatch.setitem(sys.modules, "IPython", SimpleNamespace(get_ipython=lambda: shell))
    monkeypatch.setitem(sys.modules, "IPython.display", SimpleNamespace(display=display))
    monkeypatch.setattr(progress_bar, "BAR_SECONDS", 0)
    return shell


def test_the_bar_moves_and_goes(shell, run):
    model = nnrun.train(CONFIG, jobs=1).model
    first, *lines, last = shell.shown
    assert first == last == "" and "epoch 1  loss" in lines[1]
    assert [line.split()[0] for line in lines[:2]] == ["0%", "20%"]
    assert np.array_equal(model.members, run.model.members)
    nnrun.compare(CONFIG, folds=2, jobs=1)
    assert shell.shown[-2].startswith("100%") and shell.shown[-1] == ""


def test_no_bar_unless_wanted_and_in_a_notebook(shell):
    nnrun.train(CONFIG, jobs=1, progress=False)
    shell.kernel = None
    nnrun.train(CONFIG, jobs=1)
    assert shell.shown == []


@pytest.mark.parametrize("training", [CONFIG["training"], {"optimizer": "adam", "epochs": 3, "folds": 2}])
def test_a_monitor_predicts_in_the_units_of_the_file(training):
    last = {}

    def monitor(event):
        if isinstance(event, Progress):
            last[event.restart] = event.model.predict(ROWS)

    monitor.every = 1
    model = nnrun.train(CONFIG | {"training": training}, callbacks=monitor, jobs=1).model
    assert all(abs(predictions.mean() - 5000) < 300 for predictions in last.values())
    if "folds" not in training:
        assert last[1] == pytest.approx(model.predict(ROWS))


def test_save_replaces_only_a_lone_model(run, tmp_path):
    for path in (tmp_path, tmp_path / "model.json", tmp_path / "new" / "shop.json"):
        run.model.save(path)
        assert np.array_equal(nnrun.load(path).predict(ROWS), run.model.predict(ROWS))
    (tmp_path / "rows.csv").write_text("a,b\n")
    with pytest.raises(nnrun.OutputError, match="not a model"):
        run.model.save(tmp_path / "rows.csv")
    with pytest.raises(nnrun.OutputError, match="part of a run"):
        run.model.save(run.directory)
    assert (tmp_path / "rows.csv").read_text() == "a,b\n"


def test_export_writes_what_the_command_does(run, tmp_path, cli, caplog):
    run.model.export(tmp_path / "method.c", name="till", precision="single", data=run.directory / "train.csv")
    said = cli(
        "export",
        run.directory,
        "--out",
        "command.c",
        "--name",
        "till",
        "--precision",
        "single",
        "--data",
        run.directory / "train.csv",
    )
    assert (tmp_path / "method.c").read_text() == (tmp_path / "command.c").read_text()
    assert caplog.messages and all(message in said.stderr + said.stdout for message in caplog.messages)
