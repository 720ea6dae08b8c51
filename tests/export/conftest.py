"""Trained models, shared by the tests of both exports."""

import csv

import numpy as np
import pytest

import nnrun
from tests.support.rich_table import rich_config, rich_rows

AWKWARD = [
    "*/",
    "/*",
    "??/",
    'say "hi"',
    "two\nlines",
    "back\\",
    "体重",
    "年龄",
    "a b",
    "a-b",
    "A_B_2",
    "int",
    "%s{{x}}",
]


def train_on(folder, columns, data, layers, **training):
    """The model, and the file's rows as the exports read them."""
    path = folder / "rows.csv"
    with path.open("w", newline="", encoding="utf-8") as file:
        csv.writer(file).writerows([columns, *zip(*columns.values(), strict=True)])
    config = {
        "data": {"train": str(path), **data},
        "layers": layers,
        "training": {"optimizer": "adam", "epochs": 20, "learning_rate": 0.03, **training},
    }
    model = nnrun.train(config, out=None).model
    return model, np.array(model.encoder.raw(model.table(path)), np.float64)


@pytest.fixture(scope="session")
def mixed(tmp_path_factory):
    """An average of two networks, with every kind of input and of target."""
    random = np.random.default_rng(0)
    x, colour = random.normal(size=120), random.choice(["red", "green", "blue"], 120)
    columns = {
        "x": x,
        "far": 1e9 + random.normal(size=120),
        "gappy": np.where(random.random(120) < 0.2, "", (x + 5).astype(str)),
        "colour": np.where(random.random(120) < 0.1, "", colour),
        "doors": random.choice([2, 4, 5], 120),
        "day": (np.datetime64("2020-01-01") + random.integers(0, 300, 120)).astype(str),
        "same": np.ones(120),
        "price": 1e9 + x + (colour == "red"),
        "size": np.array(["small", "medium", "large"])[np.digitize(x, [-0.5, 0.5])],
        "grade": np.array([-1, 0.1, 7])[np.digitize(x, [-0.3, 0.6])],
        "sold": np.where(x > 0, "yes", "no"),
    }
    data = {"targets": ["price", "size", "grade", "sold"], "categorical": ["doors", "grade"]}
    outputs = [{"neurons": 1}, {"neurons": 3}, {"neurons": 3}, {"neurons": 1, "transfer": "tanh"}]
    layers = [{"neurons": 8, "transfer": "prelu"}, {"groups": outputs}]
    return train_on(tmp_path_factory.mktemp("mixed"), columns, data, layers, restarts=3, keep=2)


@pytest.fixture(scope="session")
def awkward(tmp_path_factory):
    """Its columns, categories and classes have names that could break source code."""
    random = np.random.default_rng(0)
    columns = {name: random.normal(size=130) for name in AWKWARD}
    columns |= {"kind */": AWKWARD * 10, "class ??/": AWKWARD * 10}
    data, layers = {"targets": ["class ??/"]}, [{"transfer": "softmax", "name": "*/ out"}]
    return train_on(tmp_path_factory.mktemp("awkward"), columns, data, layers, precision="double")


@pytest.fixture(scope="session")
def rich():
    """An average of two networks, with a look-up, a sentinel, gaps, logarithms and a date."""
    model = nnrun.train(rich_config()).model
    return model, np.array(model.encoder.raw(model.table(rich_rows(1200))), np.float64)


@pytest.fixture(scope="session")
def skewed(tmp_path_factory):
    """Long tails, a rare category and bins."""
    random = np.random.default_rng(0)
    area, age = np.exp(random.normal(5, 1.2, 2000)), random.uniform(0, 80, 2000)
    island = np.where(np.arange(2000) % 500 == 0, "yes", "no")
    columns = {
        "area": area,
        "rooms": area / 20 + random.normal(size=2000),
        "age": age,
        "island": island,
        "price": 100 * np.sqrt(area) - 5 * age + 2000 * (island == "yes"),
    }
    data = {"targets": ["price"], "bins": 6, "wild": "keep"}
    layers = [{"neurons": 10, "transfer": "silu"}, {"neurons": 5, "transfer": "relu"}, {}]
    return train_on(tmp_path_factory.mktemp("skewed"), columns, data, layers, restarts=1)
