"""Short runs on folds."""

import time

import numpy as np

import nnrun
from nnrun import events
from nnrun.runs.session import open_session
from nnrun.training.parallel.workers import Workers

# It has a use for every kind of variant: a group large enough for dropout, and direct links to the input.
LAYERS = [{"neurons": 32, "transfer": "silu", "name": "hidden"}, {"from": ["hidden", "input"]}]


def config_of(rows, layers=LAYERS, data=None, **training):
    """`rows` are inputs and targets, or a table with the target `y`."""
    is_table = isinstance(rows, dict)
    source = {"train": rows, "targets": ["y"]} if is_table else {"train": {"inputs": rows[0], "targets": rows[1]}}
    return {"data": source | (data or {}), "layers": layers} | ({"training": training} if training else {})


def train(config, out=None, callbacks=(), jobs=1, resume=False):
    return nnrun.train(config, out, callbacks, jobs=jobs, plots=False, resume=resume)


def train_and_look(config, callbacks=()):
    """The run, and the trainer that made it."""
    with open_session(config, None, (), resume=False) as session:
        return session.run(Workers(), callbacks, painter=None), session.trainer


def rmse(model, rows):
    return float(np.sqrt(np.mean((np.ravel(model.predict(rows[0])) - rows[1]) ** 2)))


def run_out_of_time(monkeypatch, restart):
    """A callback that puts the clock on by an hour as this restart begins."""
    real_clock = time.monotonic

    def callback(event):
        if isinstance(event, events.Epoch) and (event.restart, event.epoch) == (restart, 0):
            monkeypatch.setattr(time, "monotonic", lambda: real_clock() + 3600)

    return callback
