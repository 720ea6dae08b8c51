"""The decision tree, its place in a network's weights, and all that is then done with such a network."""

import itertools

import numpy as np
import pytest

import nnrun
from nnrun.explaining.attributions import Attributor
from nnrun.explaining.nodes import find_nodes
from nnrun.network.rules import RULE_HEIGHT, Condition, rule_layers
from nnrun.scaffold.default_layers import default_layers
from nnrun.training.trees.criteria import Entropy, SquaredError
from nnrun.training.trees.search import TreeSearch
from tests.support.folds import config_of, train, train_and_look

LIMITS = (1.7, 0.6)


def ruled_rows(count, seed, flipped=0.0):
    """The class is 1 where just one of the first two columns is over its limit. The others are noise."""
    random = np.random.default_rng(seed)
    x = random.lognormal(size=(count, 5))
    return x, (x[:, 0] > LIMITS[0]) ^ (x[:, 1] > LIMITS[1]) ^ (random.random(count) < flipped)


def rules_of(x, criterion, most_leaves=33):
    return list(TreeSearch(x, criterion).best_tree(most_leaves).rules(range(x.shape[1])))


def by_class(y, weights=None):
    return Entropy(y.astype(int), np.ones(len(y)) if weights is None else weights)


def conditions_of(rules):
    return set(itertools.chain.from_iterable(rules))


@pytest.mark.parametrize("seed", range(4))
def test_the_search_finds_the_planted_rules_and_no_more(seed):
    x, y = ruled_rows(1500, seed, flipped=0.05)
    rules = rules_of(x, by_class(y))
    assert len(rules) == 4
    for condition in conditions_of(rules):
        assert condition.threshold == pytest.approx(LIMITS[condition.input], abs=0.06)


def test_it_finds_the_steps_of_several_numbers():
    x, _ = ruled_rows(800, 0)
    y = (x[:, :2] > LIMITS) * [1, 1000] + np.random.default_rng(1).normal(size=(800, 2)) * [0.2, 200]
    rules = rules_of(x, SquaredError(y, np.ones(800)))
    assert len(rules) == 4
    assert {(each.input, round(each.threshold, 1)) for each in conditions_of(rules)} == set(enumerate(LIMITS))


@pytest.mark.parametrize("seed", range(4))
def test_noise_and_constants_give_no_split(seed):
    x, y = ruled_rows(400, seed, flipped=0.5)
    assert rules_of(x, by_class(y)) == [()]
    assert rules_of(np.ones((400, 2)), by_class(y)) == [()]
    assert rules_of(x, SquaredError(np.ones((400, 1)), np.ones(400))) == [()]


def test_a_threshold_spans_the_gap_that_the_rows_leave():
    x = np.append(np.linspace(0, 1, 200), np.linspace(3, 4, 200))[:, None]
    for condition in conditions_of(rules_of(x, by_class(x[:, 0] > 2))):
        assert condition.threshold == pytest.approx(2, abs=0.01)
        assert condition.width == pytest.approx(2, rel=0.05)


def test_light_rows_count_little():
    x, _ = ruled_rows(1000, 0)
    is_heavy = np.arange(1000) % 2 == 0
    y = np.where(is_heavy, x[:, 0], x[:, 2]) > 1
    assert {each.input for each in conditions_of(rules_of(x, by_class(y, np.where(is_heavy, 2, 1e-4))))} == {0}


def test_the_tree_fits_the_layers():
    x, _ = ruled_rows(2000, 0)
    assert len(rules_of(x, SquaredError(np.log(x).sum(axis=1, keepdims=True), np.ones(2000)), most_leaves=11)) == 8


@pytest.mark.parametrize("transfer", ["relu", "silu", "gelu"])
def test_a_neuron_is_high_where_its_rule_holds(transfer):
    x, y = ruled_rows(300, 0)
    layers = [{"neurons": 4, "transfer": transfer}, {"neurons": 2, "transfer": transfer, "name": "rules"}, {}]
    model = train(config_of((x, y), layers, {"scale": "none"}, epochs=0)).model
    members, holder = model.members[:1].copy(), rule_layers(model.topology)
    assert not holder.are_in(members[0])
    high, low = Condition(3, 1.5, 1e-4, is_above=True), Condition(0, 2.0, 1e-4, is_above=False)
    holder.write([(high, low), (low,)], members[0])
    assert holder.are_in(members[0])
    expected = np.column_stack([(x[:, 3] > 1.5) & (x[:, 0] < 2), x[:, 0] < 2]) * RULE_HEIGHT
    np.testing.assert_allclose(model.with_members(members).neurons(x, "rules"), expected, atol=0.01)


@pytest.fixture(scope="module")
def ruled(tmp_path_factory):
    config = config_of(ruled_rows(800, 0), default_layers(1), {"bins": 8})
    return train(config, tmp_path_factory.mktemp("rules") / "run")


def test_the_default_follows_sharp_rules(ruled):
    x, y = ruled_rows(4000, 1)
    assert all("rules" in row["variant"] for row in ruled.restarts if row["kept"])
    assert np.mean(np.ravel(ruled.model.predict(x)) != y) < 0.005


def test_explain_credits_the_column_whose_threshold_is_crossed(ruled):
    x, _ = ruled_rows(2000, 1)
    inputs = sorted(nnrun.explain(ruled, x)["inputs"], key=lambda entry: entry["name"])
    importances = [entry["importance"] for entry in inputs]
    # From the mean row, each crossing turns the class over.
    crossed = (x[:, :2] > LIMITS) != (x[:, :2].mean(axis=0) > LIMITS)
    np.testing.assert_allclose(importances, [*crossed.mean(axis=0), 0, 0, 0], atol=0.05)


def test_explain_sees_two_crossings_that_cancel():
    random = np.random.default_rng(0)
    x = random.random((1500, 2))
    y = 5.0 * (x[:, 0] > 0.8) - 5.0 * (x[:, 1] > 0.8) + random.normal(0, 0.05, 1500)
    model = train(config_of((x, y), default_layers(1), {"bins": 8})).model
    attributor = Attributor(model, find_nodes(model), x)
    ((found,),) = attributor.tiles(np.array([[0.936, 0.945], [0.99, 0.98], [0.85, 0.86]]))
    np.testing.assert_allclose(found.columns.mean(axis=0), [[5] * 3, [-5] * 3], rtol=0.12)


def test_a_looked_up_category_leaves_the_other_columns_their_rules():
    x, y = ruled_rows(800, 0)
    shops = [f"shop {number}" for number in np.random.default_rng(0).integers(80, size=800)]
    run = train(config_of({"a": x[:, 0], "b": x[:, 1], "shop": shops, "y": y}, default_layers(1), {"test": 0.2}))
    assert run.model.topology.lookups
    assert all("rules" in row["variant"] for row in run.restarts if row["kept"])
    assert run.metrics["test"]["accuracy"] > 0.98


@pytest.mark.parametrize("training", [{}, {"optimizer": "adam", "epochs": 30}, {"optimizer": "lbfgs", "epochs": 10}])
def test_fine_tuning_keeps_the_rules_and_learns_new_answers(ruled, training):
    x, _ = ruled_rows(600, 2)
    y = (x[:, 0] > LIMITS[0]) & (x[:, 1] > LIMITS[1])
    run = train(config_of((x, y), default_layers(1), start_from=str(ruled.directory), **training))
    model = run.model
    assert any("hold rules from a tree" in note for note in run.summary["notes"])
    assert np.mean(np.ravel(model.predict(x)) != y) < 0.02
    for block in rule_layers(model.topology):
        for tuned in model.members:
            assert any(np.array_equal(block.matrix(tuned), block.matrix(old)) for old in ruled.model.members)


def test_the_rules_know_nothing_of_the_rows_that_they_are_judged_on():
    x, y = ruled_rows(200, 0)

    def folds_for(values):
        return train_and_look(config_of((x, values), default_layers(1), {"scale": "none"}, epochs=1))[1].folds

    first = folds_for(y * 2.5)
    restart = first.restart(len(first.variants) - 1, slot=0)
    second = folds_for(np.where(np.isin(np.arange(200), first.fold_of(restart).held_out), 2.5 * ~y, y * 2.5))
    starts = [folds.setup_of(restart).start_values(0) for folds in (first, second)]
    assert first.variants[-1].rules
    np.testing.assert_array_equal(*starts)


@pytest.mark.parametrize(
    ("change", "data"),
    [
        ({}, {"monotonic": {"c1": "increasing"}}),
        ({"transfer": "tanh"}, {}),
        ({"frozen": True}, {}),
        ({"bias": 0.5}, {}),
        ({"dropout": 0.1}, {}),
    ],
)
def test_no_rules_replace_what_the_config_asks_for(change, data):
    first, *others = default_layers(1)
    run = train(config_of(ruled_rows(200, 0), [first | change, *others], data, epochs=1))
    assert not any("rules" in row["variant"] for row in run.restarts)
