"""nnrun in a process that is forked after Polars, or nnrun's own threads, have been used."""

import json
import subprocess
import sys

import pytest

from tests.runs.project import write_project

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="only there do programs commonly fork")
PATIENCE = 120  # seconds, for a loaded machine
IN_A_FORK = f"""
import json, multiprocessing

def attempt(name):
    try:
        return CASES[name]()
    except Exception as error:
        return f"{{type(error).__name__}}: {{error}}"

def in_a_fork():
    with multiprocessing.get_context("fork").Pool(1) as pool:
        return {{name: pool.apply_async(attempt, [name]).get({PATIENCE}) for name in CASES}}
"""
USED_BEFORE = """
import os, tempfile
import numpy as np, pandas as pd, polars as pl
import nnrun
from nnrun.engine.runtime import workspace

workspace.SLOW_WORK = 0  # every call goes to a thread
model = nnrun.train("small.yaml", jobs=1).model
network = nnrun.build([{"neurons": 1}], 2)
frame = pd.read_csv("rows.csv")
polars_frame = pl.read_csv("rows.csv")
polars_frame.write_parquet("rows.parquet")
polars_categories = polars_frame.cast({"colour": pl.Categorical})
frame.to_excel("rows.xlsx", index=False)

def train(source, **data):
    config = {"data": {"train": source} | data, "layers": [{}], "training": {"optimizer": "adam", "epochs": 2}}
    return nnrun.train(config, tempfile.mkdtemp(dir="."), jobs=1, plots=False).model.members.tolist()

def predict_elsewhere():
    os.chdir(tempfile.mkdtemp(dir="."))
    try:
        return model.predict("../rows.csv").tolist()
    finally:
        os.chdir("..")

CASES = {
    "row": lambda: model.predict({"a": 1, "b": 2, "colour": "red"}).tolist(),
    "lists": lambda: model.predict([[1, 2, "red"], ["3", None, "unseen"]]).tolist(),
    "frame": lambda: model.predict(frame).tolist(),
    "categories": lambda: model.predict(frame.astype({"colour": "category", "a": "category"})).tolist(),
    "bad row": lambda: model.predict({"a": "one", "b": 2, "colour": "red"}).tolist(),
    "csv": lambda: model.predict("rows.csv").tolist(),
    "csv from elsewhere": predict_elsewhere,
    "parquet": lambda: model.predict("rows.parquet").tolist(),
    "xlsx": lambda: model.predict("rows.xlsx").tolist(),
    "gradient": lambda: network.loss_and_gradient(np.ones((3, 2)), np.ones((3, 1)))[1].tolist(),
    "train on a file": lambda: train("rows.csv", targets=["y"]),
    "train on arrays": lambda: train({"inputs": frame[["a", "b"]].to_numpy(), "targets": frame["y"].to_numpy()}),
    "train on a frame of numbers": lambda: train(frame[["a", "y"]], targets=["y"]),
    "train on a frame with text": lambda: train(frame, targets=["y"]),
    "train on categories": lambda: train(frame.astype({"colour": "category"}), targets=["y"]),
    "polars frame": lambda: model.predict(polars_frame).tolist(),
    "polars categories": lambda: model.predict(polars_categories).tolist(),
}
print(json.dumps([{name: attempt(name) for name in CASES}, in_a_fork()]))
"""
REFUSED = {"train on a frame with text", "train on categories"}
FIRST_IMPORTED_IN_THE_FORK = """
import polars as pl
{use}

def read():
    import psutil
    from nnrun.data import after_fork
    from nnrun.data.reading import as_table

    after_fork.PROBE_SECONDS = {seconds}
    return [as_table({{"colour": ["red", "blue"]}}, "rows").levels[0], len(psutil.Process().children())]

CASES = {{"read": read}}
print(json.dumps(in_a_fork()))
"""


def run_script(folder, script):
    result = subprocess.run([sys.executable, "-c", IN_A_FORK + script], cwd=folder, capture_output=True, text=True)
    assert result.returncode == 0, result.stderr
    return json.loads(result.stdout)


def test_a_fork_gives_the_parents_results_or_else_the_remedy(tmp_path):
    write_project(tmp_path)
    in_parent, in_fork = run_script(tmp_path, USED_BEFORE)
    assert [name for name, result in in_parent.items() if isinstance(result, str)] == ["bad row"]
    for name, result in in_fork.items():
        if name in REFUSED:
            assert 'get_context("spawn")' in result, name
        else:
            assert result == in_parent[name], name


@pytest.mark.parametrize(("use", "seconds", "workers"), [("pl.read_csv('rows.csv')", 0.2, 1), ("", PATIENCE, 0)])
def test_only_a_polars_that_has_lost_its_threads_costs_a_process(tmp_path, use, seconds, workers):
    write_project(tmp_path)
    levels, children = run_script(tmp_path, FIRST_IMPORTED_IN_THE_FORK.format(use=use, seconds=seconds))["read"]
    assert (sorted(levels), children) == (["blue", "red"], workers)
