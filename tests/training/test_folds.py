"""Runs on folds: which rows each network fits, which settings it obeys, and awkward tables and networks."""

import math

import numpy as np
import pytest

import nnrun
from nnrun import events
from tests.support.folds import LAYERS, config_of, rmse, run_out_of_time, train, train_and_look
from tests.support.jobs import smooth_rows
from tests.support.topologies import structured

ROWS = smooth_rows(100, noise=0.1)
NEW_ROWS = smooth_rows(500, seed=1)


def as_table(rows, **columns):
    return dict(zip("abc", rows[0].T, strict=True)) | {"y": rows[1]} | columns


def test_a_network_knows_nothing_of_the_targets_that_it_holds_out():
    def trainer_for(y):
        return train_and_look(config_of((ROWS[0], y), data={"bins": 4, "scale": "none"}, epochs=3))[1]

    first = trainer_for(ROWS[1])
    fold = first.folds.folds[0]
    second = trainer_for(np.where(np.isin(np.arange(100), fold.held_out), -ROWS[1], ROWS[1]))
    outcomes = {
        (first.folds.fold_of(restart) is fold, np.array_equal(state.kept, second.run_state.states[restart].kept))
        for restart, state in first.run_state.states.items()
        if restart in second.run_state.states
    }
    assert outcomes == {(True, True), (False, False)}


def test_each_row_is_predicted_by_the_members_that_held_it_out():
    run, trainer = train_and_look(config_of(ROWS, data={"bins": 4}, epochs=5))
    selection = trainer.selection
    has_not_seen = np.column_stack(
        [~np.isin(np.arange(100), trainer.folds.fold_of(restart).fitted) for restart in selection.restarts]
    )
    expected = np.average(run.model.member_outputs(ROWS[0])[:, :, 0], axis=1, weights=has_not_seen)
    np.testing.assert_array_equal(selection.held_out.rows, np.arange(100))
    np.testing.assert_allclose(selection.held_out.outputs[:, 0], expected, atol=1e-5)
    assert {row["restart"] for row in run.restarts if row["kept"]} == set(selection.restarts)
    assert len(run.restarts) <= trainer.planned_restarts


def test_rows_in_time_are_judged_by_their_past_and_then_all_fitted():
    run, trainer = train_and_look(config_of(ROWS, data={"split": "ordered"}, epochs=3))
    assert all(fold.fitted.max() < fold.held_out.min() for fold in trainer.folds.folds)
    assert len(run.model.members) == len(trainer.selection.restarts)
    for restart in trainer.selection.restarts:
        np.testing.assert_array_equal(trainer.folds.setup_of(restart).splits["train"].raw, ROWS[0])


def test_the_default_follows_a_threshold_on_a_skewed_column():
    def rows(count, seed):
        x = np.random.default_rng(seed).lognormal(size=(count, 2))
        return x, 2.5 * (x[:, 0] > 0.5)

    binned, plain = (train(config_of(rows(400, 0), data=data, epochs=20)).model for data in ({"bins": 32}, {}))
    assert rmse(binned, rows(1000, 1)) < 0.7 * rmse(plain, rows(1000, 1))


@pytest.mark.parametrize("optimizer", ["sgd", "adam", "adamw", "rmsprop"])
def test_written_settings_train_each_network_as_a_plain_run_on_its_rows(optimizer):
    written = {"optimizer": optimizer, "epochs": 4, "batch": 7, "learning_rate": 0.003, "l2": 0.01}
    written |= {"sampling": "ordered"}
    run, trainer = train_and_look(config_of(ROWS, data={"scale": "none"}, folds=3, **written))
    assert len(run.model.members) == 3
    fitted = trainer.folds.fold_of(1).fitted
    plain = train(config_of((ROWS[0][fitted], ROWS[1][fitted]), data={"scale": "none"}, **written))
    np.testing.assert_array_equal(run.model.members[trainer.selection.restarts.index(1)], plain.model.members[0])


@pytest.mark.parametrize("optimizer", ["sgd", "adamw", "lbfgs"])
def test_a_written_optimizer_has_only_its_penalty_tuned(optimizer):
    run, trainer = train_and_look(config_of(ROWS, folds=3, optimizer=optimizer, l2="auto", epochs=4))
    tried = [trainer.folds.setup_of(row["restart"]).settings for row in run.restarts]
    assert {(settings.optimizer, settings.epochs) for settings in tried} == {(optimizer, 4)}
    assert run.summary["l2"] in {settings.l2 for settings in tried}
    assert len({settings.l2 for settings in tried}) > 3


def test_every_variant_takes_the_written_batch():
    seen = []
    train(config_of(ROWS, data={"bins": 4}, folds=4, l2="auto", batch=9, epochs=2), callbacks=[seen.append])
    first_epochs = [event for event in seen if isinstance(event, events.Epoch) and event.epoch == 1]
    assert {event.step for event in first_epochs} == {math.ceil(75 / 9)}


def test_stop_seconds_ends_an_endless_run():
    run = train(config_of(ROWS, folds=3, epochs=10**8, stop={"seconds": 0.1}))
    assert run.summary["stopped"] == "seconds"
    assert np.isfinite(run.model.predict(NEW_ROWS[0])).all()


@pytest.mark.parametrize(("split", "slot"), [("random", 2), ("ordered", 5)], ids=["third fold", "first refit"])
def test_a_network_that_the_clock_cut_short_does_not_displace_finished_ones(split, slot, monkeypatch):
    config = config_of(ROWS, data={"split": split}, epochs=30, stop={"seconds": 600})
    whole, trainer = train_and_look(config)
    late = next(number for number in trainer.run_state.states if number >= trainer.folds.restart(0, slot))
    run = train(config, callbacks=[run_out_of_time(monkeypatch, late)])
    assert [(row["restart"], row["kept"]) for row in run.restarts if row["stopped"] == "seconds"] == [(late, 0)]
    assert rmse(run.model, NEW_ROWS) < 1.5 * rmse(whole.model, NEW_ROWS)


@pytest.mark.parametrize(("count", "training"), [(2, {}), (29, {}), (30, {}), (3, {"folds": 5}), (6, {"folds": 2})])
def test_tiny_tables(count, training):
    rows = smooth_rows(count)
    run = train(config_of(rows, data={"bins": 4}, epochs=30, **training))
    assert rmse(run.model, rows) < 1.2 * rows[1].std()


def test_a_truth_table_that_is_written_many_times_is_learnt():
    x = np.tile([[0.0, 0], [0, 1], [1, 0], [1, 1]], (25, 1))
    rows = (x, 2.5 * (x[:, 0] != x[:, 1]))
    assert rmse(train(config_of(rows, folds=5, optimizer="adam", l2="auto", epochs=60)).model, rows) < 0.2


@pytest.mark.parametrize("count", [1, 2, 3])
def test_a_rare_class_does_not_spoil_the_others(count):
    labels = np.where(ROWS[0][:, 0] > 0, "high", "low")
    labels[:count] = "rare"
    run, trainer = train_and_look(config_of(as_table(ROWS, y=labels.tolist()), epochs=20))
    assert run.model.encoder.targets[0].classes == ["high", "low", "rare"]
    assert all(np.isfinite(state.loss) for state in trainer.run_state.states.values())
    expected = np.where(NEW_ROWS[0][:, 0] > 0, "high", "low")
    assert np.mean(np.ravel(run.model.predict(NEW_ROWS[0])) == expected) > 0.9


@pytest.mark.parametrize("count", [2, 3])
def test_with_fewer_groups_than_folds_each_group_is_a_fold(count):
    groups = np.arange(100) % count
    run, trainer = train_and_look(config_of(as_table(ROWS, site=groups), data={"split": {"group": "site"}}, epochs=20))
    held_out = sorted(fold.held_out.tolist() for fold in trainer.folds.folds)
    assert held_out == [np.flatnonzero(groups == group).tolist() for group in range(count)]
    assert rmse(run.model, NEW_ROWS) < 0.7 * NEW_ROWS[1].std()


def test_rows_of_one_group_still_train():
    run = train(config_of(as_table(ROWS, site=np.ones(100)), data={"split": {"group": "site"}}, epochs=20))
    assert rmse(run.model, NEW_ROWS) < 0.7 * NEW_ROWS[1].std()


def test_rows_of_next_to_no_weight_neither_train_nor_choose():
    x, y = smooth_rows(300)
    is_true = np.arange(300) % 3 == 0
    table = as_table((x, np.where(is_true, y, -y)), trust=np.where(is_true, 1, 1e-6))
    run = train(config_of(table, data={"weight": "trust"}, epochs=20))
    assert run.summary["training"]["folds"]
    assert rmse(run.model, NEW_ROWS) < 0.5 * NEW_ROWS[1].std()


def test_several_targets_of_different_kinds():
    x = ROWS[0]
    table = as_table(ROWS, cost=np.exp(x[:, 1]), side=np.where(x[:, 2] > 0, "up", "down").tolist())
    run = train(config_of(table, data={"targets": ["y", "cost", "side"], "log": ["cost"], "bins": 4}, epochs=30))
    assert run.summary["training"]["folds"]
    y, cost, side = np.array(run.model.predict(NEW_ROWS[0]), object).T
    assert np.std(y.astype(float) - NEW_ROWS[1]) < 0.7 * NEW_ROWS[1].std()
    assert np.std(np.log(cost.astype(float)) - NEW_ROWS[0][:, 1]) < 0.3
    assert np.mean((side == "up") == (NEW_ROWS[0][:, 2] > 0)) > 0.85


@pytest.mark.parametrize("form", ["shared", "graph", "wide graph", "conv same", "pools", "residual", "skips"])
def test_a_hand_wired_network_keeps_its_wiring(form, tmp_path):
    inputs, layers = structured(tmp_path / "edges.csv")[form]
    written = nnrun.build(layers, inputs).topology
    random = np.random.default_rng(0)
    x, y = random.normal(size=(60, written.inputs)), random.normal(size=(60, len(written.outputs)))
    table = dict(zip(inputs, x.T, strict=True)) if isinstance(inputs, list) else x.reshape(60, *np.atleast_1d(inputs))
    model = train(config_of((table, y), layers, folds=3, optimizer="adam", l2="auto", epochs=2)).model

    def wiring(topology):
        return [(block.offset, block.transfer, block.dropout, *block.wiring.sources) for block in topology.blocks]

    assert wiring(model.topology) == wiring(written)
    assert model.members.shape[1] == written.parameter_count
    if form not in ("wide graph", "skips"):  # their outputs read the input, so a member may use only those links
        assert model.members[:, written.penalised].all()


def test_with_no_training_section_frozen_weights_stay():
    frozen = {"neurons": 40, "transfer": "tanh", "name": "hidden", "frozen": True, "weights": 0.25, "bias": 0.5}
    run, trainer = train_and_look(config_of(ROWS, [frozen, LAYERS[1]], {"bins": 4}))
    block = run.model.topology.blocks[0]
    for restart, state in trainer.run_state.states.items():
        parameters = trainer.folds.subnetworks[trainer.folds.variant_of(restart)].expand(state.kept)
        assert set(block.weights(parameters).ravel()) == {0.25}
        assert set(block.biases(parameters).ravel()) == {0.5}
    assert rmse(run.model, NEW_ROWS) < 0.7 * NEW_ROWS[1].std()


def test_looked_up_categories_are_learnt():
    shops = np.random.default_rng(0).integers(80, size=600)
    x, y = smooth_rows(600)
    table = as_table((x, 0.2 * y + shops % 4), shop=[f"shop {shop}" for shop in shops])
    run = train(config_of(table, data={"bins": 4, "test": 0.2}, epochs=8))
    assert run.model.topology.lookups
    assert run.summary["training"]["folds"]
    assert run.metrics["test"]["r2"] > 0.9
