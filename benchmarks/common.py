"""Timing, and the jobs that several benchmarks share."""

import statistics
import subprocess
import sys
import time
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import yaml

import nnrun

ROOT = Path(__file__).parents[1]
NNRUN = [sys.executable, "-m", "nnrun"]
_PEAK = """
import resource, subprocess, sys
subprocess.run(sys.argv[1:], check=True, capture_output=True)
print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)
"""


@dataclass
class Row:
    work: str
    peer: str
    ours: float  # seconds
    theirs: float
    goal: float  # the least ratio aimed for


def seconds(call, repeats=7, inner=1, warm=True):
    """The median time of a call, after one to warm up."""
    if warm:
        call()
    times = []
    for _ in range(repeats):
        began = time.perf_counter()
        for _ in range(inner):
            call()
        times.append((time.perf_counter() - began) / inner)
    return statistics.median(times)


def command(*words, cwd=None, env=None):
    subprocess.run([*map(str, words)], check=True, capture_output=True, cwd=cwd, env=env)


def peak_megabytes(*words, cwd=None):
    """Runs a command from a small process, since a child's peak counts that of its parent."""
    return int(subprocess.check_output([sys.executable, "-S", "-c", _PEAK, *map(str, words)], cwd=cwd)) // 1024


def layers_of(name):
    return yaml.safe_load((ROOT / "configs" / f"{name}.yaml").read_text())["layers"]


def mixed_rows():
    rows = np.loadtxt(ROOT / "datasets" / "mixed-train.csv", np.float32, delimiter=",", skiprows=1)
    return rows[:, :4].copy(), rows[:, 4:].copy()


def digit_like_rows(count):
    """Random rows of MNIST's shape: the work does not depend on the values, and nothing has to be downloaded."""
    random = np.random.default_rng(0)
    x = random.random((count, 784), np.float32)
    return x, (x[:, :10] + x[:, 300:310]).argmax(axis=1)


def train(layers, x, y, data=None, callbacks=(), **training):
    source = {"train": {"inputs": x, "targets": y}, "scale": "none"}
    return nnrun.train({"data": source | (data or {}), "layers": layers, "training": training}, callbacks=callbacks)


def epoch_seconds(run):
    """The median epoch, but for the last, which also measures the loss."""
    return statistics.median(np.diff([row["seconds"] for row in run.history[:-1]]))


def require_same(ours, theirs, what, tolerance=2e-3):
    ours, theirs = np.asarray(ours, float), np.asarray(theirs, float)
    gap = np.abs(ours - theirs).max() / np.abs(theirs).max()
    if not gap <= tolerance:
        raise AssertionError(f"{what}: nnrun and its peer differ by {gap:.2g} of the largest value")
