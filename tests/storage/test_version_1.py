"""Files that the first release wrote. Every later one must read them, so they are never made again."""

import csv
import shutil
from pathlib import Path

import numpy as np
import pytest

import nnrun
from nnrun import events
from tests.runs.project import StopAt

STORED = Path(__file__).parents[1] / "fixtures" / "v1"


def test_the_stored_model_predicts_what_it_did():
    model = nnrun.load(STORED / "finished")
    with (STORED / "expected.csv").open(newline="") as stream:
        expected = list(csv.DictReader(stream))
    predicted = model.predict(STORED / "rows.csv")
    assert {layer.form for layer in model.topology.layers} == {"groups", "graph", "conv", "pool"}
    assert predicted[:, 0].astype(float) == pytest.approx([float(row["y_pred"]) for row in expected], abs=1e-4)
    assert predicted[:, 1].tolist() == [row["kind_pred"] for row in expected]


def test_the_stored_run_resumes_elsewhere(tmp_path):
    run, seen = shutil.copytree(STORED, tmp_path / "moved") / "interrupted", []
    resumed = nnrun.train(run, callbacks=[seen.append], resume=True, plots=False)
    epochs = [(event.restart, event.epoch) for event in seen if isinstance(event, events.Epoch)]
    assert epochs == [(2, epoch) for epoch in range(6, 11)]
    # Another processor rounds differently, so the last digits may differ.
    np.testing.assert_allclose(resumed.model.members, nnrun.load(STORED / "finished").members, atol=1e-3)


def test_a_run_keeps_the_encoding_that_it_began_with_however_often_it_resumes(tmp_path):
    """Its table has gaps, dates, a sentinel and a skewed target, all of which a new run encodes otherwise."""
    run = shutil.copytree(STORED / "gaps", tmp_path / "moved") / "interrupted"
    assert nnrun.train(run, callbacks=[StopAt(30)], resume=True, plots=False).summary["stopped"] == "interrupted"
    resumed, finished = nnrun.train(run, resume=True, plots=False).model, nnrun.load(STORED / "gaps" / "model.json")
    rows = STORED / "gaps" / "rows.csv"
    assert resumed.topology.inputs == 3
    np.testing.assert_allclose(resumed.predict(rows), finished.predict(rows), atol=1e-3)


def test_a_balanced_run_resumes_with_its_weighted_loss(tmp_path):
    run = shutil.copytree(STORED / "balanced", tmp_path / "moved") / "interrupted"
    resumed = nnrun.train(run, resume=True, plots=False).model
    finished = nnrun.load(STORED / "balanced" / "model.json")
    rows = STORED / "balanced" / "rows.csv"
    np.testing.assert_allclose(resumed.members, finished.members, atol=1e-3)
    expected = np.where(finished.outputs(rows)[:, 0] > 0.5, "usual", "rare").tolist()
    assert resumed.predict(rows).tolist() == finished.predict(rows).tolist() == expected
