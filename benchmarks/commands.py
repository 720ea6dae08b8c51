"""Whole commands, against the times that they should keep to."""

import os
import sys
import tempfile
from pathlib import Path

import numpy as np

from benchmarks.common import NNRUN, ROOT, Row, command, peak_megabytes, seconds
from nnrun.data.writer import csv_bytes

_LOAD = """
import numpy, sys
from nnrun.engine.runtime.entries import load_entry
for name in sys.argv[2:]:
    load_entry(name, numpy.dtype(sys.argv[1]))
"""


def commands():
    with tempfile.TemporaryDirectory() as folder:
        configs, rows = ROOT / "configs", np.random.default_rng(0).uniform(-3, 3, (4, 1_000_000)).round(6)
        (Path(folder) / "rows.csv").write_bytes(csv_bytes({f"x{at + 1}": column for at, column in enumerate(rows)}))
        command(*NNRUN, "train", configs / "mixed.yaml", "--out", "run", "--no-plots", cwd=folder)
        many = [*NNRUN, "predict", "run", "rows.csv", "--out", "out.csv"]
        peak = peak_megabytes(*many, cwd=folder)
        for work, words, limit in (
            ("--help", [*NNRUN, "--help"], 0.2),
            ("inspect of a config", [*NNRUN, "inspect", configs / "mixed.yaml"], 0.6),
            ("predict of one row", [*NNRUN, "predict", "run", "--input", "1,2,3,0"], 0.9),
            ("train of XOR, with pictures", [*NNRUN, "train", configs / "xor.yaml"], 2),
            (f"predict of a million-row CSV ({peak} MB)", many, 3),
        ):
            yield Row(work, "the limit", seconds(lambda words=words: command(*words, cwd=folder), 5), limit, 1)


def pictures():
    with tempfile.TemporaryDirectory() as folder:
        words = [*NNRUN, "train", ROOT / "configs/xor.yaml"]
        drawn, plain = (seconds(lambda more=more: command(*words, *more, cwd=folder)) for more in ([], ["--no-plots"]))
    yield Row("what the pictures add to XOR", "the limit", drawn - plain, 0.25, 1)


def compiling():
    for precision in ("float32", "float64"):
        for work, entries, limit in (("to predict", ["predict"], 2.5), ("all", ["predict", "train"], 6)):
            with tempfile.TemporaryDirectory() as cache:
                words, environment = (
                    [sys.executable, "-c", _LOAD, precision, *entries],
                    os.environ | {"NUMBA_CACHE_DIR": cache},
                )
                ours = seconds(
                    lambda words=words, environment=environment: command(*words, env=environment),
                    1,
                    warm=False,
                )
            yield Row(f"compiling {work}, {precision}", "the limit", ours, limit, 1)
