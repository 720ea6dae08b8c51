"""Sound configs, with their data and their runs: what the damaged configs, models and checkpoints start from."""

import copy
import json
from datetime import date, timedelta
from pathlib import Path
from random import Random
from typing import Any

import nnrun
from fuzzing.tables import Columns, csv_text, rows_of
from nnrun.events import Epoch

ROWS = 30
EDGES = "from,to\na,left\nb,left\nb,right\nc,right\nleft,top\nright,top\n"
SETS = "left\tthe first\ta\tb\nright\thttp://example.org\tb\tc\n"
LABELS = "id,name\nleft,Left\nright,Right\n"
_GROUPS = [
    {"name": "left", "neurons": 2, "transfer": "prelu", "links": ["1-2"], "share": "s", "bias": "none"},
    {"name": "right", "neurons": 2, "transfer": "prelu", "links": ["b", 1], "share": "s", "bias": "none"},
    {"neurons": 1, "transfer": "sin", "aggregate": "max", "weights": {"uniform": [-1, 1]}},
]
_GRAPH = {"edges": [{"file": "edges.csv", "from": 1, "to": "to"}], "neurons": 1, "labels": {"file": "labels.csv"}}
CONFIGS: dict[str, dict[str, Any]] = {
    "groups": {
        "name": "shop",
        "seed": 1,
        "data": {"targets": ["y", "kind"], "inputs": ["a", "b", "c", "t"], "log": ["y"], "validation": 0.3},
        "layers": [{"name": "first", "groups": _GROUPS}, {"neurons": 3, "from": ["first", "input"]}],
        "training": {"optimizer": "adam", "learning_rate": 0.01, "batch": 8, "l2": 0.1, "restarts": 2, "keep": 2},
    },
    "graph": {
        "data": {
            "targets": ["kind"],
            "ignore": ["t", "y", "d"],
            "weight": "balanced",
            "bins": 2,
            "split": {"group": "id"},
        },
        "layers": [{"graph": _GRAPH, "transfer": "tanh"}, {"neurons": 1}],
        "training": {"optimizer": "adamw", "folds": 2, "stop": {"patience": 2, "correct_rate": 0.99}},
    },
    "image": {
        "data": {"targets": ["y"], "inputs": ["a", "b", "d", "id"], "shape": [2, 2], "scale": "minmax", "test": 0.2},
        "layers": [
            {"conv": {"filters": 2, "size": [2, 1], "stride": 1, "padding": "same"}, "transfer": "relu"},
            {"pool": {"size": 2, "aggregate": "mean"}},
            {"repeat": 2, "layers": [{"neurons": 2, "transfer": "gelu", "add": "input", "dropout": 0.1}]},
            {"neurons": 1, "weights": [[1, 2]], "bias": [0.5]},
        ],
        "training": {"optimizer": "sgd", "learning_rate": 0.01, "momentum": 0.5, "l2": 0, "tolerance": 0.1},
    },
    "series": {
        "data": {
            "targets": ["y"],
            "inputs": ["a"],
            "time": ["t"],
            "lags": {"y": ["1-2", 4], "a": [1]},
            "monotonic": {"a": "increasing"},
            "validation": 0.3,
        },
        "layers": [{"neurons": 1}],
        "training": {"optimizer": "adam", "l2": 0, "restarts": 1},
    },
}


def sound_columns() -> Columns:
    random = Random(0)
    numbers = {name: [f"{random.uniform(1, 9):.2f}" for _ in range(ROWS)] for name in "abdy"}
    return numbers | {
        "c": random.choices(["red", "green", "blue"], k=ROWS),
        "t": [str(date(2024, 1, 20) + timedelta(row)) for row in range(ROWS)],
        "kind": random.choices(["yes", "no"], k=ROWS),
        "id": [str(row // 3) for row in range(ROWS)],
    }


def sound_config(name: str) -> dict[str, Any]:
    config = copy.deepcopy(CONFIGS[name])
    config["data"]["train"] = "rows.csv"
    config["training"]["epochs"] = 3
    return config


def write_projects(folder: Path) -> None:
    """For each config, a finished run under its name, and one that was stopped, as NAME-stopped."""
    rows = csv_text(rows_of(sound_columns()))
    for name, text in {"rows.csv": rows, "edges.csv": EDGES, "labels.csv": LABELS}.items():
        (folder / name).write_text(text, "utf-8")
    for name in CONFIGS:
        config = folder / f"{name}.yaml"
        config.write_text(json.dumps(sound_config(name)), "utf-8")
        nnrun.train(config, folder / name, jobs=1, plots=False)
        nnrun.train(config, folder / f"{name}-stopped", _stop_early, jobs=1, plots=False)


def _stop_early(event: object) -> bool:
    return isinstance(event, Epoch) and event.epoch == 1
