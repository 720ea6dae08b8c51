"""Seeded series, and a quick way to fit them."""

import numpy as np
from scipy.signal import lfilter

import nnrun
from nnrun.data.writer import csv_bytes


def autoregressive(count, memory, seed=0):
    return lfilter([1], [1, -memory], np.random.default_rng(seed).normal(size=count))


def driven(count, seed=0):
    random = np.random.default_rng(seed)
    u = random.normal(size=count)
    y = random.normal(0, 0.1, count)
    for t in range(1, count):
        y[t] += 0.8 * y[t - 1] + 0.5 * np.tanh(u[t - 1])
    return {"t": np.arange(count, dtype=float), "u": u, "y": y}


def fit(rows, out=None, neurons=4, members=1, training=None, **data):
    """With no `neurons`, the model is linear."""
    hidden = [{"neurons": neurons, "transfer": "tanh"}] if neurons else []
    is_class = rows["y"].dtype == object
    config = {
        "data": {"train": rows, "targets": ["y"], **data},
        "layers": [*hidden, {"neurons": 3 if is_class else 1}],
        "training": {"optimizer": "lm", "epochs": 30} | (training or {"restarts": members, "keep": members}),
    }
    return nnrun.train(config, out=out, jobs=1, plots=False)


def write(path, rows):
    path.write_bytes(csv_bytes({name: v.astype(str) if v.dtype.kind == "M" else v for name, v in rows.items()}))
    return path
