"""A table that needs every coding: a look-up, a sentinel, gaps, a logarithm, a date, and all kinds of target."""

import numpy as np


def rich_rows(count, seed=0):
    random = np.random.default_rng(seed)
    shop, dose = random.integers(90 + 5 * seed, size=count), random.normal(size=count)
    mass = np.exp(random.normal(size=count))
    return {
        "shop": [None if row % 17 == 0 else f"shop {each}" for row, each in enumerate(shop)],
        "dose": np.where(np.arange(count) % 11 == 0, -999, dose),
        "mass": np.where(np.arange(count) % 13 == 0, np.nan, mass),
        "time": np.datetime64("2020-01-01T00:00:00") + random.integers(10**8, size=count),
        "colour": random.choice(["red", "green"], count).tolist(),
        "price": np.exp(shop % 4 + dose),
        "cost": mass**0.5 * (1 + shop % 4),
        "grade": np.where(shop % 4 > 1, "high", "low").tolist(),
    }


def rich_config():
    return {
        "data": {"train": rich_rows(1200), "targets": ["price", "cost", "grade"], "log": ["mass", "cost"]},
        "layers": [{"neurons": 12, "transfer": "tanh"}, {}],
        "training": {"optimizer": "adam", "epochs": 30, "restarts": 2, "keep": 2},
    }
