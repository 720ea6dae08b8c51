"""The leading inputs and nodes on a run's page."""

import numpy as np
import pytest

import nnrun
from nnrun.explaining.ranking import FEWEST_ROWS
from nnrun.runs import leaders

GENES = [f"g{number}" for number in range(60)]


@pytest.fixture(scope="module")
def config(tmp_path_factory):
    """Twelve sets of five genes. Only set 7 matters."""
    edges = tmp_path_factory.mktemp("leaders") / "edges.csv"
    edges.write_text("from,to\n" + "".join(f"{gene},set {at // 5}\n" for at, gene in enumerate(GENES)))
    rows = np.random.default_rng(0).normal(size=(400, len(GENES)))
    columns = dict(zip(GENES, rows.T, strict=True)) | {"y": rows[:, 35:40].sum(axis=1)}
    return {
        "data": {"train": columns, "targets": ["y"], "test": 0.2},
        "layers": [{"graph": {"edges": [{"file": str(edges)}]}, "transfer": "tanh"}, {}],
        "training": {"optimizer": "adam", "epochs": 60, "l2": 0.001},
    }


def test_the_page_names_the_true_set_and_opens_it(config, visit, tmp_path):
    nnrun.train(config, out=tmp_path / "run")
    page = visit(tmp_path / "run" / "report.html")
    assert page.locator("#nodes tbody tr:not(.hint) th").all_inner_texts() == ["set 7"]
    assert set(page.locator("#inputs > span").all_inner_texts()[:15:3]) == set(GENES[35:40])
    assert set(GENES[35:40]) <= set(page.locator("#plot-responses .label").all_text_contents())
    page.click("#nodes button")
    assert page.inner_text("#details .title") == "level 1: set 7"


def test_the_cost_sets_the_rows(config, monkeypatch):
    run = nnrun.train(config | {"training": {"optimizer": "adam", "epochs": 1, "l2": 0}})
    monkeypatch.setattr(leaders, "FREE_WORK", 0)
    found = leaders.find_leaders(run)
    assert found.curves.rows == FEWEST_ROWS
    assert f"Ranked on a random {FEWEST_ROWS} of the 320 rows." in found.notes
    monkeypatch.setattr(leaders, "MOST_WORK_OF_SHORT_RUN", 0)
    assert leaders.find_leaders(run) is None


def test_a_run_without_pictures_explains_nothing(config, monkeypatch, tmp_path):
    calls = []
    monkeypatch.setattr(leaders, "find_leaders", calls.append)
    nnrun.train(config, out=tmp_path / "run", plots=False)
    assert calls == []
