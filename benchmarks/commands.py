"""Whole commands, against the times that they should keep to."""

import os
import tempfile
from pathlib import Path

import numpy as np

from benchmarks.common import NNRUN, ROOT, Row, command, peak_megabytes, seconds
from nnrun.data.writer import csv_bytes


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
    def cold_seconds(*words):
        with tempfile.TemporaryDirectory() as cache:
            environment = os.environ | {"NUMBA_CACHE_DIR": cache}
            return seconds(lambda: command(*NNRUN, *words, cwd=folder, env=environment), 1, warm=False)

    with tempfile.TemporaryDirectory() as folder:
        first_train = cold_seconds("train", ROOT / "configs/mixed.yaml", "--out", "run")
        yield Row("train of mixed, from a cold cache", "the limit", first_train, 6, 1)
        first_predict = cold_seconds("predict", "run", "--input", "1,2,3,0")
        yield Row("predict of one row, from a cold cache", "the limit", first_predict, 2.5, 1)
