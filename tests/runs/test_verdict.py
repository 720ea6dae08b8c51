"""The first line of a result says whether the goal was met, and whether the model beats the baseline."""

import json

import numpy as np
import pytest
import yaml

import nnrun
from nnrun.scoring.skill import measure_skill
from tests.data.tables import fit, shop, write_csv


def noise(rows, seed=0):
    return dict(zip("abcdy", np.random.default_rng(seed).normal(size=(5, rows)), strict=True))


@pytest.mark.parametrize(
    ("stop", "is_met", "start"),
    [
        ({}, None, "The model beats the baseline on 36 test rows."),
        ({"loss": 0.05}, True, "Met the goal of loss 0.05. The model beats"),
        ({"loss": 1e-12}, False, "Missed the goal of loss 1e-12 (reached "),
        ({"correct_rate": 0.99}, False, "Missed the goal of correct rate 0.99 (reached "),
    ],
)
def test_goals(stop, is_met, start):
    verdict = fit(shop(), ["price"], training={"stop": stop, "tolerance": 1e-6}, test=0.3).summary["verdict"]
    assert (verdict["goal_met"], verdict["beats_baseline"], verdict["split"]) == (is_met, True, "test")
    assert verdict["text"].startswith(start)


def test_a_failed_run_says_so_first_everywhere(cli, tmp_path):
    data = {"train": write_csv(tmp_path / "noise.csv", noise(100)), "targets": ["y"], "test": 0.3}
    training = {"optimizer": "lm", "l2": 0, "restarts": 1, "stop": {"loss": 1e-9}}
    (tmp_path / "a.yaml").write_text(yaml.safe_dump({"data": data, "layers": [{}], "training": training}))
    result = cli("train", "a.yaml", "--quiet", "--out", "run")
    verdict = json.loads((tmp_path / "run" / "summary.json").read_text())["verdict"]
    page = (tmp_path / "run" / "report.html").read_text(encoding="utf-8")
    assert verdict["goal_met"] is False
    assert not verdict["beats_baseline"]
    assert result.stderr.startswith("Missed the goal")
    assert verdict["text"] in page.split("</h1>")[1].split("</p>")[0]
    assert not any(word in result.stderr + page for word in ("Finished", "onverged", "honest"))
    assert "linear (test)" in result.stdout
    assert "<th>linear (test)</th>" in page


def test_four_rows_of_xor_are_a_fit(configs):
    verdict = nnrun.train(configs / "xor.yaml").summary["verdict"]
    assert (verdict["beats_baseline"], verdict["split"]) == (True, "train")


def test_rows_learnt_by_rote_are_no_skill():
    rows = noise(30)
    verdict = fit(rows, ["y"], training={"epochs": 300}, test=rows).summary["verdict"]
    assert verdict["beats_baseline"] is None
    assert "only with the 30 repeats" in verdict["text"]


def test_repeats_of_a_few_discrete_inputs_are_fair():
    random = np.random.default_rng(0)
    a, b = random.integers(2, size=(2, 300))
    rows = {"a": a, "b": b, "y": a ^ b ^ (random.random(300) < 0.1)}
    assert fit(rows, ["y"], test=0.3).summary["verdict"]["beats_baseline"]


@pytest.mark.parametrize("rate", [0.02, 0.5])
def test_luck_seldom_passes_and_skill_does(rate):
    train = {"x": np.arange(100.0), "y": (np.arange(100) < 100 * rate) * 1}
    encoder = fit(train, ["y"], {"neurons": 1}, {"epochs": 0}).model.encoder
    random = np.random.default_rng(0)
    lucky = skilled = 0
    for _ in range(100):
        truth = (random.random((400, 1)) < rate) * 1.0
        guesses = rate * random.uniform(0.9, 1.1, truth.shape)
        lucky += measure_skill(encoder, guesses, truth).is_significant
        skilled += measure_skill(encoder, guesses + 0.3 * (truth - rate), truth).is_significant
    assert lucky <= 5
    assert skilled >= 95
