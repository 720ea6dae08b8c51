"""Small training jobs on arrays."""

import numpy as np

import nnrun

TANH = [{"neurons": 6, "transfer": "tanh"}, {}]


def smooth_rows(count=200, seed=0, noise=0.0):
    random = np.random.default_rng(seed)
    x = random.normal(size=(count, 3))
    return x, np.sin(x[:, 0]) + 0.5 * x[:, 1] * np.tanh(x[:, 2]) + noise * random.normal(size=count)


def train(rows, layers=TANH, data=None, seed=0, callbacks=(), jobs=None, **training):
    source = {"train": {"inputs": rows[0], "targets": rows[1]}} | (data or {})
    config = {"seed": seed, "data": source, "layers": layers, "training": training}
    return nnrun.train(config, callbacks=callbacks, jobs=jobs)
