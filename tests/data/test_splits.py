import numpy as np
import pytest

from nnrun.data.splits import Splitter
from nnrun.errors import DataError
from tests.data.tables import fit, only, shop

ROWS = np.arange(100)


def split_rows(rows, targets, **data):
    run = fit(rows, targets, training={"epochs": 1}, **data)
    return {name: scored.numbers - 1 for name, scored in run.scored.items()}


def test_validation_is_a_share_of_what_test_leaves():
    parts = split_rows(shop(100), ["price"], test=0.2, validation=0.25)
    assert {name: len(rows) for name, rows in parts.items()} == {"train": 60, "validation": 20, "test": 20}
    assert sorted(np.concatenate(list(parts.values()))) == ROWS.tolist()


def test_classes_are_stratified_and_a_lone_row_trains():
    labels = np.repeat(["a", "b", "c"], [79, 20, 1])
    test = split_rows({"x": ROWS, "y": labels}, ["y"], test=0.2)["test"]
    assert sorted(labels[test]) == ["a"] * 16 + ["b"] * 4


def test_rare_combinations_of_labels_reach_the_test_rows():
    rare = np.vstack([np.zeros((50, 50)), np.eye(50)])
    labels = {f"y{at}": column for at, column in enumerate(rare.T)}
    assert (split_rows({"x": ROWS} | labels, list(labels), test=0.2)["test"] >= 50).sum() == 10


def test_ordered_holds_out_the_end():
    parts = split_rows(shop(100), ["grade"], test=0.2, validation=0.25, split="ordered")
    assert [rows[0] for rows in parts.values()] == [0, 60, 80]


def test_a_group_stays_together_and_is_no_input():
    run = fit(only(shop(100), "size", "price") | {"who": ROWS % 10}, ["price"], test=0.3, split={"group": "who"})
    train, test = (set((run.scored[name].numbers % 10).tolist()) for name in ("train", "test"))
    assert (len(train), len(test), train & test, run.model.inputs) == (7, 3, set(), ["size"])


@pytest.mark.parametrize(("who", "message"), [(["a", "a"], "leaves no groups"), (["a", None], "row 2.*no group")])
def test_groups_that_cannot_be_cut(who, message):
    with pytest.raises(DataError, match=message):
        fit({"x": [1, 2], "y": [2, 3], "who": who}, ["y"], test=0.5, split={"group": "who"})


@pytest.mark.parametrize("options", [(False, ROWS % 3, None), (False, ROWS * 0, ROWS % 10)])
def test_folds_hold_each_row_out_once(options):
    folds = Splitter(0, *options).folds(ROWS, 5, 0)
    assert sorted(np.concatenate([held for _, held in folds])) == ROWS.tolist()
    assert all(len(held) == 20 and not np.isin(held, staying).any() for staying, held in folds)


SETTLED = {"batch": "all", "epochs": 600, "schedule": "linear", "learning_rate": 0.05}


def test_row_weights_move_the_fit():
    model = fit({"x": [1, 1], "y": [0, 8], "w": [1, 3]}, ["y"], training=SETTLED, weight="w").model
    assert (model.inputs, model.predict([1])[0]) == (["x"], pytest.approx(6, abs=0.01))


def test_a_balanced_loss_gives_each_class_the_same_weight():
    rows = {"x": [1] * 10, "y": ["a"] * 9 + ["b"]}
    model = fit(rows, ["y"], training=SETTLED, weight="balanced", balance="loss").model
    assert model.outputs([1])[0] == pytest.approx([0.5, 0.5], abs=0.01)


@pytest.mark.parametrize(("weights", "message"), [([1, -1], "row 2"), ([None, 1], "row 1"), ([0, 0], "every weight")])
def test_bad_weights(weights, message):
    with pytest.raises(DataError, match=message):
        fit({"x": [1, 2], "y": [2, 3], "w": weights}, ["y"], weight="w")
