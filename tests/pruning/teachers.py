"""Seeded rows, and a quick way to train a model on them."""

import numpy as np

import nnrun

NOISE = 0.2


def product_rows(count, seed=0):
    """y = a * b + c + noise. The other three columns say nothing."""
    random = np.random.default_rng(seed)
    rows = {name: random.normal(size=count) for name in "abcdef"}
    return rows | {"y": rows["a"] * rows["b"] + rows["c"] + NOISE * random.normal(size=count)}


def train(rows, out=None, outputs=1, training=None, **data):
    config = {
        "data": {"train": rows, "targets": ["y"], **data},
        "layers": [{"neurons": 24, "transfer": "relu"}, {"neurons": outputs}],
        "training": {"optimizer": "adam", "learning_rate": 0.01, "batch": 32, "epochs": 60}
        | ({"folds": 3} if training is None else training),
    }
    return nnrun.train(config, out, jobs=1, plots=False)


def prune(model, out=None, **options):
    return nnrun.prune(model, out, **{"jobs": 1, "plots": False} | options)
