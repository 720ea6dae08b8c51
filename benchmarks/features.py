"""Times each feature under default settings, as a command and from Python, at three sizes ten times apart."""

import argparse
import contextlib
import logging
import tempfile
import time
from pathlib import Path

import numpy as np
import pandas as pd

import nnrun
from benchmarks.common import NNRUN, peak_megabytes, seconds

GRAPH = """data: {train: rows.csv, targets: [y], test: 0.2}
layers: [{graph: {edges: [{file: edges.csv}]}, transfer: tanh}, {}]
"""
ROWS = "rows.csv"
# By feature: its command, and the same from Python
FEATURES = {
    "init": (f"init {ROWS} --target y", None),
    "train": ("train config.yaml --out run", lambda: nnrun.train("config.yaml", "python-run")),
    "monotonic": (
        "train config.yaml --no-plots --set data.monotonic.x0=increasing",
        lambda: nnrun.train("config.yaml", overrides=["data.monotonic.x0=increasing"]),
    ),
    "predict": (f"predict run {ROWS} --out out.csv", lambda: nnrun.load("run").predict(ROWS)),
    "intervals": (f"predict run {ROWS} --interval 0.9 --out out.csv", lambda: nnrun.load("run").predict_interval(ROWS)),
    "neurons": (f"predict run {ROWS} --neurons 1 --out out.csv", lambda: nnrun.load("run").neurons(ROWS, 1)),
    "forecast": (f"predict run {ROWS} --steps 1000 --out out.csv", lambda: nnrun.load("run").predict(ROWS, steps=1000)),
    "explain": (f"explain run {ROWS} --curves", lambda: nnrun.explain("run", ROWS, curves=True)),
    "attributions": (f"explain run {ROWS} --rows out.csv", lambda: nnrun.explain("run", ROWS, rows=True)),
    "prune": ("prune run --out small --links 2000", lambda: nnrun.prune("run", links=2000)),
    "int16": ("export small --out model.h --precision int16", None),
    "evaluate": (f"evaluate run {ROWS}", None),
    "inspect": ("inspect run", None),
    "C": ("export run --out model.c", lambda: nnrun.load("run").export("python.c")),
    "ONNX": ("export run --out model.onnx", lambda: nnrun.load("run").export("python.onnx")),
    "fine-tune": (
        "train config.yaml --no-plots --set training.start_from=run",
        lambda: nnrun.train("config.yaml", overrides=["training.start_from=run"]),
    ),
    "compare": ("compare config.yaml", lambda: nnrun.compare("config.yaml")),
}


def table(random, rows, columns=12):
    x = pd.DataFrame(random.normal(size=(rows, columns)).round(4)).add_prefix("x")
    return x.assign(y=(x.x0 + np.sin(2 * x.x1) * x.x2 + random.normal(0, 0.3, rows)).round(4))


def classes(random, count):
    labels = random.integers(count, size=30 * count)
    x = random.normal(size=(count, 10))[labels] + random.normal(0, 0.3, (len(labels), 10))
    return pd.DataFrame(x.round(4)).add_prefix("x").assign(y=[f"class {label}" for label in labels])


def series(random, rows):
    noise = pd.Series(random.normal(size=rows)).ewm(alpha=0.3).mean()
    times = pd.date_range("2001-01-01", periods=rows, freq="h")
    return pd.DataFrame({"time": times, "y": (np.sin(times.hour / 4) + noise).round(4)})


def graph(random, inputs):
    edges = [(f"x{gene}", f"set{node}") for node in range(inputs // 5) for gene in random.choice(inputs, 20)]
    edges += [(f"set{node}", f"top{node // 10}") for node in range(inputs // 5)]
    pd.DataFrame(edges).to_csv("edges.csv", header=False, index=False)
    Path("config.yaml").write_text(GRAPH)
    return table(random, 500, inputs)


JOBS = {
    "rows": (
        table,
        (300, 3000, 30_000),
        "init train monotonic predict intervals neurons explain attributions prune int16 "
        "evaluate inspect C ONNX fine-tune compare",
    ),
    "columns": (lambda random, size: table(random, 500, size), (30, 300, 3000), "init train predict explain prune"),
    "classes": (classes, (3, 30, 300), "init train predict explain prune"),
    "steps of a series": (series, (1000, 10_000, 100_000), "init train forecast intervals"),
    "inputs of a graph": (graph, (100, 1000, 10_000), "train predict explain"),
}


def timed_command(words):
    """Its seconds and its peak memory in MB."""
    began = time.perf_counter()
    megabytes = peak_megabytes(*NNRUN, *words.split())
    return time.perf_counter() - began, megabytes


def main():
    parser = argparse.ArgumentParser(prog="python -m benchmarks.features", description=__doc__)
    parser.add_argument("units", nargs="*", help=f"default: all of {', '.join(JOBS)}")
    logging.getLogger("nnrun").setLevel(logging.ERROR)
    print("| feature | sizes | command, s | Python, s | peak MB |\n| --- | --- | --- | --- | --- |")
    for unit in parser.parse_args().units or JOBS:
        make, sizes, names = JOBS[unit]
        results = {name: [] for name in names.split()}
        for size in sizes:
            with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
                make(np.random.default_rng(size), size).to_csv(ROWS, index=False)
                for name, found in results.items():
                    words, call = FEATURES[name]
                    found.append((*timed_command(words), seconds(call, 1, warm=False) if call else None))
        for name, found in results.items():
            commands, peaks, calls = zip(*found, strict=True)
            times = [", ".join(f"{time:.2g}" for time in own if time) for own in (commands, calls)]
            print(
                f"| {name} | {sizes[0]:,} to {sizes[-1]:,} {unit} | {' | '.join(times)} | {max(peaks):.0f} |",
                flush=True,
            )


if __name__ == "__main__":
    main()
