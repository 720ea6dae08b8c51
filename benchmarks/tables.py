"""How good is `nnrun init` then `nnrun train`, beside scikit-learn, on a folder of tables?

Rows 5, 10, 15, ... are the test rows, and all others train. The error is the RMSE, or the error rate for classes.
"""

import argparse
import json
import statistics
import tempfile
import time
import warnings
from pathlib import Path

import numpy as np
import yaml
from sklearn import ensemble, neural_network

from benchmarks.common import NNRUN, command
from nnrun.data.cells import as_typed
from nnrun.data.reading import read_table
from nnrun.data.writer import csv_bytes


def write_splits(path, folder):
    table = read_table(path)
    held = np.arange(1, table.rows + 1) % 5 == 0
    for name, rows in (("train.csv", ~held), ("test.csv", held)):
        part = table.take(rows)
        (folder / name).write_bytes(csv_bytes({column: as_typed(part, at) for at, column in enumerate(table.names)}))
    return table, held


def nnrun_error(folder, target, ignored):
    """The test error, the seconds that `train` took, and the config's `data` section."""
    command(*NNRUN, "init", "train.csv", "--target", target, *(f"--ignore={name}" for name in ignored), cwd=folder)
    began = time.perf_counter()
    command(*NNRUN, "train", "config.yaml", "--set", "data.test=test.csv", "--out", "run", cwd=folder)
    took = time.perf_counter() - began
    metrics = json.loads((folder / "run/summary.json").read_text())["metrics"]["test"]
    data = yaml.load((folder / "config.yaml").read_text(), yaml.BaseLoader)["data"]
    return metrics["rmse"] if "mse" in metrics else 1 - metrics["accuracy"], took, "mse" not in metrics, data


def peer_errors(table, held, target, ignored, classes):
    """With mean fills, standard scaling of inputs and targets, and one-hot categories."""
    y, columns = table.cells[:, table.names.index(target)], []
    train, test = ~held & ~np.isnan(y), held & ~np.isnan(y)
    for at, name in enumerate(table.names):
        values = table.cells[:, at]
        if at in table.levels and name not in (target, *ignored):
            columns.append(values[:, None] == np.unique(values[train]))
        elif name not in (target, *ignored):
            values = np.nan_to_num(values, nan=np.nanmean(values[train]))
            columns.append((values - values[train].mean()) / (values[train].std() or 1))
    x, kind = np.column_stack(columns), "Classifier" if classes else "Regressor"
    centre, spread = (0, 1) if classes else (y[train].mean(), y[train].std())
    mlp = getattr(neural_network, f"MLP{kind}")
    errors = []
    for peer in (
        mlp(),
        mlp(hidden_layer_sizes=(64, 64), early_stopping=True),
        getattr(ensemble, f"HistGradientBoosting{kind}")(),
    ):
        with warnings.catch_warnings(action="ignore"):  # the default MLP seldom converges
            peer.set_params(random_state=0).fit(x[train], (y[train] - centre) / spread)
        misses = peer.predict(x[test]) * spread + centre - y[test]
        errors.append(np.mean(misses != 0) if classes else np.sqrt(np.mean(misses**2)))
    return errors


def main():
    parser = argparse.ArgumentParser(prog="python -m benchmarks.tables", description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--target", action="append", default=[], metavar="FILE=COLUMN", help="default: the last column")
    parser.add_argument("--ignore", action="append", default=[], metavar="FILE=COLUMN")
    options = parser.parse_args()
    print("| table | nnrun | seconds | MLP | MLP 64-64 | boosting | nnrun / best peer |\n" + "| --- " * 7 + "|")
    ratios = []
    for path in sorted(path for path in options.folder.iterdir() if path.is_file() and path.suffix != ".md"):
        targets, ignored = (
            [pair.partition("=")[2] for pair in pairs if pair.startswith(f"{path.name}=")]
            for pairs in (options.target, options.ignore)
        )
        with tempfile.TemporaryDirectory() as folder:
            table, held = write_splits(path, Path(folder))
            target = (targets or table.names)[-1]
            ours, took, classes, data = nnrun_error(Path(folder), target, ignored)
        peers = peer_errors(table, held, target, data.get("ignore", ignored), classes)
        least = 0.5 / held.sum() * classes  # half a row, so that a perfect score has a ratio
        ratios.append(max(ours, least) / max(min(peers), least))
        errors = " | ".join(f"{error:.5g}" for error in peers)
        print(f"| {path.name} | {ours:.5g} | {took:.1f} | {errors} | {ratios[-1]:.3f} |", flush=True)
    print(f"\nGeometric mean of the ratios: {statistics.geometric_mean(ratios):.3f}")


if __name__ == "__main__":
    main()
