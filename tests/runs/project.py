"""A small table and configs for it, with every training setting spelt out."""

import json
from pathlib import Path

import numpy as np

from nnrun import events

HIDDEN = {"neurons": 5, "transfer": "tanh"}
COMMON = {"epochs": 12, "l2": 0, "restarts": 1}
ADAM = COMMON | {"optimizer": "adam", "learning_rate": 0.01, "batch": 8}
SGD = ADAM | {"optimizer": "sgd", "momentum": 0.5}
LM = COMMON | {"optimizer": "lm"}
LBFGS = COMMON | {"optimizer": "lbfgs"}
ENDLESS = ADAM | {"epochs": 10**9, "batches_per_epoch": 5000}


def write_rows(folder: Path, count=60) -> Path:
    random = np.random.default_rng(0)
    lines = ["a,b,colour,y"]
    for a, b, noise in random.normal(size=(count, 3)):
        colour = random.choice(["red", "green", "blue"])
        lines.append(f"{a:.4f},{b:.4f},{colour},{np.sin(a) + b * (colour == 'red') + noise / 10:.4f}")
    (folder / "rows.csv").write_text("\n".join(lines) + "\n")
    return folder / "rows.csv"


def write_project(folder: Path, training=ADAM, hidden=HIDDEN, rows=60, **data) -> Path:
    """Writes rows.csv and small.yaml, and returns the config's path."""
    write_rows(folder, rows)
    config = {
        "data": {"train": "rows.csv", "targets": ["y"], "validation": 0.2} | data,
        "layers": [hidden, {"neurons": 1}],
        "training": training,
    }
    (folder / "small.yaml").write_text(json.dumps(config, indent=1))
    return folder / "small.yaml"


def contents(folder: Path) -> dict[str, bytes]:
    return {path.name: path.read_bytes() for path in folder.iterdir() if path.is_file()}


def summary_of(run: Path) -> dict:
    return json.loads((run / "summary.json").read_text())


class StopAt:
    """A callback that stops the run after a step of a restart."""

    every = 1

    def __init__(self, step, restart=1):
        self.place = (restart, step)

    def __call__(self, event):
        return isinstance(event, events.Progress) and (event.restart, event.step) == self.place
