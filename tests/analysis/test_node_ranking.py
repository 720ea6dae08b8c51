"""Nodes are planted in a generated graph: 30 sets of several sizes, under 6 parents."""

import numpy as np
import pytest
from scipy import stats

import nnrun
from nnrun.errors import ConfigError
from nnrun.explaining.enrichment import Effects, RandomSets
from nnrun.explaining.nodes import membership
from nnrun.scoring.discoveries import q_values

SIZES = [6, 20, 60, *[10] * 27]
STARTS = np.cumsum([0, *SIZES])
GENES = [f"g{index}" for index in range(STARTS[-1])]
PLANTED = {"set0": 1, "set1": -1, "set2": 1}


def study(folder, correlation=0.0, shuffled=False, test=0.2, more_edges=(), **training):
    random = np.random.default_rng(0)
    sets = np.repeat(np.arange(len(SIZES)), SIZES)
    factors = random.normal(size=(700, len(SIZES)))[:, sets]
    x = np.sqrt(1 - correlation) * random.normal(size=factors.shape) + np.sqrt(correlation) * factors
    sums = [sign * x[:, sets == index].sum(axis=1) for index, sign in enumerate(PLANTED.values())]
    y = sum(total / total.std() for total in sums) + random.normal(0, 0.5, len(x))
    lines = [f"{gene},set{index}" for gene, index in zip(GENES, sets, strict=True)] + list(more_edges)
    (folder / "edges.csv").write_text("\n".join(lines + [f"set{index},top{index % 6}" for index in range(len(SIZES))]))
    table = dict(zip(GENES, x.T, strict=True)) | {"y": random.permutation(y) if shuffled else y}
    layers = [{"graph": {"edges": [{"file": str(folder / "edges.csv")}]}, "transfer": "tanh"}, {}]
    config = {"data": {"train": table, "targets": ["y"], "test": test}, "layers": layers, "training": training}
    return nnrun.train(config, jobs=1).model, table


@pytest.fixture(scope="module", params=[0.0, 0.5], ids=["independent", "correlated"])
def planted(request, tmp_path_factory):
    return study(tmp_path_factory.mktemp("planted"), request.param)


def test_small_and_large_planted_nodes_lead_and_no_stranger_is_called(planted):
    nodes = nnrun.explain(*planted, level=1)["nodes"]
    assert {node["name"] for node in nodes[:3]} == PLANTED.keys()
    assert {node["name"] for node in nodes if node["q"] <= 0.05} == PLANTED.keys()
    assert [node["score"] for node in nodes] == sorted((node["score"] for node in nodes), reverse=True)


def test_a_called_parent_is_shown_to_inherit(planted):
    called = [node for node in nnrun.explain(*planted, level=2)["nodes"] if node["called"]]
    assert called
    assert all(node["inherits"] == node["name"].replace("top", "set") for node in called)


def test_rows_are_signed_and_add_up_to_the_prediction(planted):
    model, table = planted
    rows = nnrun.explain(model, table, rows=True)["rows"]
    np.testing.assert_allclose(rows["baseline"] + sum(rows[gene] for gene in GENES), model.predict(table), atol=1e-4)
    np.testing.assert_allclose(rows["set0"], sum(rows[gene] for gene in GENES[:6]), atol=1e-6)
    for index, (name, sign) in enumerate(PLANTED.items()):
        total = sum(table[gene] for gene in GENES[STARTS[index] : STARTS[index + 1]])
        assert sign * np.corrcoef(rows[name], total)[0, 1] > 0.8


def test_an_absent_level_is_refused(planted):
    with pytest.raises(ConfigError, match="Choose from: 1, 2"):
        nnrun.explain(*planted, level=3)


@pytest.mark.parametrize("training", [{}, {"optimizer": "adam", "l2": 0.002, "epochs": 60}], ids=["default", "overfit"])
def test_shuffled_labels_call_nothing(tmp_path, caplog, training):
    result = nnrun.explain(*study(tmp_path, 0.5, shuffled=True, **training))
    assert result["has_skill"] is False
    assert {node["q"] for node in result["nodes"]} == {1}
    assert "does not clearly beat a constant" in caplog.text


def test_a_model_that_no_rows_have_tested_calls_nothing(tmp_path, caplog):
    result = nnrun.explain(*study(tmp_path, test="none", optimizer="adam", epochs=20))
    assert not any(node["called"] for node in result["nodes"])
    assert "No held-out rows" in caplog.text


@pytest.mark.parametrize("size", [10, 80])
def test_p_values_are_those_of_drawing_sets_at_random(size):
    """Importances are skewed, so a normal approximation would find the tail several times too thin."""
    random = np.random.default_rng(0)
    sizes = np.tile(random.exponential(size=400), (2, 1))
    random_sets = RandomSets(Effects(sizes, None), np.ones(400, int), random.normal(size=(1000, 400)))
    p_values = random_sets.test(membership([random.choice(400, size, replace=False) for _ in range(20_000)], 400))[1]
    for level in (0.1, 0.01, 0.002):
        assert 0.4 * level < np.mean(p_values < level) < 1.3 * level


def test_correlation_within_a_set_and_many_readers_widen_its_null():
    random = np.random.default_rng(0)
    slopes = random.normal(size=400)
    slopes[:20] += 1
    independent = random.normal(size=(100, 400))
    correlated = independent.copy()
    correlated[:, :20] = 0.3 * correlated[:, :20] + 0.95 * random.normal(size=(100, 1))

    def score(effects, readers, rows):
        return RandomSets(effects, readers, rows).test(membership([np.arange(20)], 400)).scores[0]

    signed, even = Effects(np.ones((2, 400)), np.tile(slopes, (2, 1))), np.ones(400, int)
    assert score(signed, even, correlated) < 0.9 * score(signed, even, independent)
    readers = np.where(np.arange(400) < 100, 5, 1)
    biased = Effects(np.tile(readers * random.uniform(0.5, 1.5, 400), (2, 1)), None)
    assert score(biased, readers, independent) < 2.5 < 4 < score(biased, even, independent)


def test_q_values_are_benjamini_and_hochbergs():
    p_values = np.random.default_rng(0).beta(0.3, 1, 200).round(3)
    np.testing.assert_allclose(q_values(p_values), stats.false_discovery_control(p_values))


def test_a_large_set_is_not_called_for_lacking_the_inputs_that_matter():
    slopes = np.random.default_rng(0).normal(0, 0.01, 120)
    slopes[:10] += 1
    effects = Effects(np.tile(np.abs(slopes), (2, 1)), np.tile(slopes, (2, 1)))
    random_sets = RandomSets(effects, np.ones(120, int), np.random.default_rng(1).normal(size=(500, 120)))
    signal, rest = random_sets.test(membership([np.arange(10), np.arange(30, 120)], 120)).p_values
    assert signal < 1e-4 < 0.5 < rest


def test_a_set_that_only_shares_inputs_with_a_planted_one_is_shown_to_overlap(tmp_path):
    sharing = [f"{gene},borrower" for gene in GENES[:5] + GENES[-3:]]
    nodes = {node["name"]: node for node in nnrun.explain(*study(tmp_path, more_edges=sharing), level=1)["nodes"]}
    assert nodes["borrower"]["called"]
    assert {name: node["overlaps"] for name, node in nodes.items() if node["overlaps"]} == {"borrower": "set0"}
