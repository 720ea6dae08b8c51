"""A small pathway carries the signal, beside a large hub that carries none."""

import numpy as np
import pytest

import nnrun
from nnrun.analysis.compare.running import run_comparison
from nnrun.training.parallel.workers import Workers

CONFIG = """
data: {train: samples.csv, targets: [y]}
layers:
  - {graph: {edges: [{file: edges.csv}], neurons: 3}, transfer: tanh, aggregate: mean}
  - {}
training: {optimizer: adam, epochs: 150, batch: 32, learning_rate: 0.01, l2: 0.0003, restarts: 2, keep: 2}
"""


def write_study(folder, seed, shuffled=False):
    random, genes = np.random.default_rng(seed), [f"g{index}" for index in range(80)]
    x = random.normal(size=(400, len(genes)))
    y = np.abs(x[:, :5].sum(axis=1) + random.normal(0, 0.2, len(x))) > 1.5
    table = np.column_stack([x, random.permutation(y) if shuffled else y])
    np.savetxt(folder / "samples.csv", table, "%.3g", ",", header=",".join([*genes, "y"]), comments="")
    pathways = ["signal"] * 5 + [f"side{index // 5}" for index in range(25)] + ["hub"] * 50
    (folder / "edges.csv").write_text(
        "".join(f"{gene},{pathway}\n" for gene, pathway in zip(genes, pathways, strict=True))
    )
    (folder / "study.yaml").write_text(f"seed: {seed}{CONFIG}")
    return folder / "study.yaml"


def sentences_on(config):
    options = {"folds": 5, "vary": (), "overrides": (), "controls": True, "metric": None, "out": None}
    return run_comparison([config], **options, workers=Workers(), tell=print).sentences


@pytest.mark.parametrize("seed", range(3))
def test_the_pathway_ranks_first_and_its_wiring_beats_a_random_one(tmp_path, seed):
    config = write_study(tmp_path, seed)
    model = nnrun.train(config).model
    ranking = nnrun.explain(model, tmp_path / "samples.csv")
    assert ranking["nodes"][0]["name"] == "signal"
    assert {entry["name"] for entry in ranking["inputs"][:5]} == {f"g{index}" for index in range(5)}
    assert sentences_on(config)[0].startswith("study beats rewired")


@pytest.mark.parametrize("seed", range(3))
def test_with_shuffled_labels_no_difference_is_claimed(tmp_path, seed):
    assert ["beats" in sentence for sentence in sentences_on(write_study(tmp_path, seed, shuffled=True))] == [False] * 3


def test_with_no_training_section_a_hub_that_sums_its_links_does_not_win(tmp_path):
    config = write_study(tmp_path, 3)
    model = nnrun.train(config, overrides=["training=null", "layers.1.aggregate=sum"]).model
    ranking = nnrun.explain(model, tmp_path / "samples.csv")
    assert ranking["nodes"][0]["name"] == "signal"
