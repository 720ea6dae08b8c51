"""Copies, later rows and appended rows do not carry the held-out rows into training."""

import itertools

import numpy as np
import pytest

from nnrun.config.loading import read_config
from nnrun.data.splits import Splitter
from nnrun.errors import DataError
from nnrun.runs.checkpoint import restore_defaults
from nnrun.training.loaded_inputs import load_inputs


def config_of(rows, seed=0, **data):
    data = {"train": rows, "targets": ["out"], "test": 0.25} | data
    return read_config({"seed": seed, "data": data, "layers": [{"name": "last"}]})


def dataset_of(rows, seed=0, **data):
    return load_inputs(config_of(rows, seed, **data)).dataset


def picked(columns, rows):
    return {name: np.asarray(values)[rows] for name, values in columns.items()}


def noise(rows, inputs=3, seed=0):
    random = np.random.default_rng(seed)
    return {name: random.normal(size=rows) for name in [*"abcdef"[:inputs], "out"]}


def choices(rows, inputs, levels):
    random = np.random.default_rng(1)
    return {f"q{number}": random.integers(levels, size=rows) for number in range(inputs)}


def cuts_of(dataset):
    """The test cut, an inner cut, and the folds of the training rows' own splitter."""
    train = dataset.parts["train"]
    folds = dataset.splitter.take(train).folds(np.arange(len(train)), 4, 3)
    inner = dataset.splitter.hold_out(train, 0.3, 1)
    return [(train, dataset.parts["test"]), inner, *((train[fitted], train[held]) for fitted, held in folds)]


COPIED = {
    "numbers": noise(160),
    "one input": noise(160, inputs=1) | {"out": np.arange(160) % 2},
    "bits": choices(160, 9, 2) | {"out": np.random.default_rng(5).integers(2, size=160)},
    "settings with a measured target": choices(160, 2, 3) | noise(160, inputs=0),
    "gaps": noise(160) | {"b": np.where(np.arange(160) % 3, np.nan, 0.5)},
}


@pytest.mark.parametrize("split", ["auto", "random"])
@pytest.mark.parametrize("kind", COPIED)
def test_copies_stay_on_one_side(kind, split):
    origins = np.random.default_rng(2).permutation(np.arange(480) % 160)
    for training, held in cuts_of(dataset_of(picked(COPIED[kind], origins), split=split)):
        assert not np.isin(origins[held], origins[training]).any()
        assert 0.18 < len(held) / (len(held) + len(training)) < 0.36


def test_copies_may_differ_in_their_targets_and_in_ignored_columns():
    origins = np.arange(240) % 120
    rows = picked(noise(120), origins) | noise(240, inputs=0, seed=4) | {"serial": np.arange(240)}
    for training, held in cuts_of(dataset_of(rows, ignore=["serial"])):
        assert not np.isin(origins[held], origins[training]).any()


def test_an_oversampled_class_is_still_stratified():
    origins = np.concatenate([np.arange(200), np.repeat(np.arange(200, 216), 15)])
    rows = picked(noise(216) | {"out": np.where(np.arange(216) < 200, "sound", "cracked")}, origins)
    dataset = dataset_of(rows)
    assert np.bincount(origins[dataset.parts["test"]] >= 200).tolist() == [50, 60]
    assert [int((origins[held] >= 200).sum()) for _, held in cuts_of(dataset)[2:]] == [45] * 4


def test_groups_that_have_a_row_in_common_stay_together():
    origins = np.arange(200) % 100
    for training, held in cuts_of(dataset_of(picked(noise(100), origins) | {"w": np.arange(200) // 5}, split=GROUP)):
        assert not np.isin(origins[held], origins[training]).any()


GROUP = {"group": "w"}
BITS = choices(150, 5, 2)
GRID = choices(600, 2, 9)
STORES = np.random.default_rng(3).integers(80, size=2400)
BY_CHANCE = {
    "parity": BITS | {"out": sum(BITS.values()) % 2},
    "products": GRID | {"out": GRID["q0"] * GRID["q1"]},
    "survey": choices(900, 5, 4) | {"out": np.arange(900) % 3},
    "stores and their sizes": {"store": STORES, "size": np.sqrt(STORES)} | noise(2400, inputs=0),
}


@pytest.mark.parametrize("kind", BY_CHANCE)
def test_repeats_by_chance_are_no_copies(kind):
    assert dataset_of(BY_CHANCE[kind]).splitter.copies is None


def dates(days):
    return (np.datetime64("2016-02-20") + np.asarray(days)).astype(str)


def calendar(days, names):
    parts = np.array([text.split("-") for text in dates(days)], int).T
    return dict(zip(names, parts, strict=True))


GERMAN = ("Jahr", "Monat", "Tag")
DAYS = np.arange(400)
ORDERS = {
    "oldest first": DAYS,
    "newest first": DAYS[::-1],
    "ties": DAYS // 7 * 7,
    "stacked": DAYS % 80 * 5,
    "stacked, newest first": DAYS[::-1] % 20 * 20,
    "late entries": DAYS + np.random.default_rng(0).integers(8, size=400),
}


@pytest.mark.parametrize("split", ["auto", "ordered"])
@pytest.mark.parametrize(
    ("order", "names"),
    [*itertools.product(ORDERS, [None, ("Yr", "Mo", "Dy")]), ("newest first", GERMAN), ("stacked", GERMAN)],
)
def test_a_series_trains_only_on_the_past(order, names, split):
    days = ORDERS[order]
    when = calendar(days, names) if names else {"stamp": dates(days)}
    dataset = dataset_of(when | noise(400), split=split, ignore=list(when))
    assert all(days[training].max() < days[held].min() for training, held in cuts_of(dataset))
    assert len(dataset.parts["test"]) == pytest.approx(100, abs=4)
    assert any("`split: random`" in note for note in dataset.notes) == (split == "auto")


def test_hours_divide_a_few_days():
    hours = np.arange(72)
    rows = calendar(hours // 24, ("year", "month", "day")) | {"hour": hours % 24} | noise(72)
    assert dataset_of(rows).parts["test"].tolist() == list(range(54, 72))


SHUFFLED = np.random.default_rng(6).permutation(400)
NOT_SERIES = {
    "unsorted dates": {"joined": dates(SHUFFLED)},
    "sorted birthdays": {"date_of_birth": dates(DAYS)},
    "sorted by class": {"joined": dates(SHUFFLED), "out": DAYS // 100},
    "sorted by a target that drifts": {"sold": dates(ORDERS["late entries"]), "out": DAYS * 0.5},
    "model years": {"year": 1990 + DAYS // 40, "doors": SHUFFLED % 12 + 1},
    "unsorted calendar": calendar(SHUFFLED, ("year", "month", "day")),
    "one date": {"exported": dates(DAYS * 0)},
}


@pytest.mark.parametrize("kind", NOT_SERIES)
def test_other_tables_are_cut_at_random(kind):
    assert not dataset_of(noise(400) | NOT_SERIES[kind]).splitter.ordered


def test_a_written_split_is_obeyed():
    series = {"stamp": dates(DAYS), "w": DAYS % 8} | noise(400)
    assert dataset_of(series, split="random").parts["test"].min() < 10
    assert len(set(dataset_of(series, split=GROUP).parts["test"] % 8)) == 2
    assert dataset_of(picked(series, SHUFFLED), split="ordered").parts["test"].min() == 300


@pytest.mark.parametrize(
    ("rows", "times"), [(7, None), (90, None), (90, np.arange(90) // 30), (90, np.arange(90) // 13)]
)
def test_ordered_folds_all_have_rows(rows, times):
    folds = Splitter(0, True, np.zeros(rows, int), times=times).folds(np.arange(rows), 6, 0)
    assert len(folds) == 6
    assert all(len(held) and training.tolist() == list(range(held[0])) != [] for training, held in folds)
    assert folds[-1][1][-1] == rows - 1


def test_ordered_folds_need_a_row_to_start_from():
    with pytest.raises(DataError, match="4 rows in order cannot fill 4 folds"):
        Splitter(0, True, np.zeros(4, int)).folds(np.arange(4), 4, 0)


@pytest.mark.parametrize("kind", ["numbers", "classes", "two classes", "copies", "groups"])
def test_appending_rows_keeps_the_test_rows(kind):
    random = np.random.default_rng(7)
    rows, data = noise(300), {}
    if "classes" in kind:
        rows["out"] = random.choice(["p", "q", "r"], 300, p=[0.7, 0.25, 0.05])
    if kind == "two classes":
        rows["c"], data = random.choice(["u", "v"], 300), {"targets": ["out", "c"]}
    if kind == "copies":
        rows = picked(rows, random.integers(200, size=300))
    if kind == "groups":
        rows["w"], data = random.integers(50, size=300), {"split": GROUP}
    tests = [set(dataset_of(picked(rows, slice(size)), **data).parts["test"]) for size in (41, 42, 97, 230, 300)]
    assert all(earlier <= later for earlier, later in itertools.pairwise(tests))


@pytest.mark.parametrize("fraction", [0.1, 0.35, 0.5, 0.8])
@pytest.mark.parametrize("rows", [13, 47, 500])
def test_the_fraction_and_the_classes_are_as_asked(rows, fraction):
    for seed in range(10):
        strata = np.random.default_rng(seed).choice(3, rows, p=[0.6, 0.3, 0.1])
        _, held = Splitter(seed, False, strata).hold_out(np.arange(rows), fraction, 2)
        assert abs(len(held) - rows * fraction) <= (0.5 if fraction <= 0.5 else 1.5)
        excess = np.bincount(strata[held], minlength=3) - np.bincount(strata, minlength=3) * fraction
        assert -1.5 < excess.min() <= excess.max() < 1


# From version 0.1.0: the test rows, and the first of three folds.
RELEASED = [
    (None, [5, 10, 12, 18, 20, 22], [0, 1, 3, 8, 15, 16, 18, 21]),
    ("random", [5, 10, 12, 18, 20, 22], [0, 1, 3, 8, 15, 16, 18, 21]),
    ("ordered", [18, 19, 20, 21, 22, 23], [0, 1, 2, 3, 4, 5, 6, 7]),
    ({"group": "w"}, [0, 1, 12, 13], [4, 5, 6, 7, 16, 17, 18, 19]),
]


@pytest.mark.parametrize(("split", "test", "fold"), RELEASED)
def test_a_run_of_format_1_keeps_its_cuts(split, test, fold):
    rows = np.arange(24)
    table = {"stamp": dates(-(rows // 2)), "w": rows // 2 % 6, "out": np.array(["p", "q", "q"])[rows // 2 % 3]}
    config = config_of(table, seed=5, **({"split": split} if split else {}))
    restore_defaults(config.settings, version=1)
    dataset = load_inputs(config).dataset
    assert dataset.parts["test"].tolist() == test
    assert dataset.splitter.take(rows).folds(rows, 3, 3)[0][1].tolist() == fold
