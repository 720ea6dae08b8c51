"""Test error and processor time of `nnrun prune` on a folder of tables, and whether it finds the inputs that matter.

The folder is as for `benchmarks.default_quality`. The full model is `init`'s. Beside each pruned network stands the
better of two dense ones of the same size, with one hidden layer or two, that are trained directly.
"""

import argparse
import logging
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import yaml

import nnrun
from benchmarks.default_quality import Table, geometric_mean
from nnrun.scaffold.default_layers import default_bins, default_layers

SECOND_LAYER_RATIO = 0.6  # as in a network of 20 and 12 neurons
PAIR_ROWS, PAIR_COLUMNS, PAIR_NOISE = 2000, 50, 0.3


def full_run(table, folder):
    """The directory of the default model's run. It is trained only if it is not there yet."""
    folder.mkdir(parents=True, exist_ok=True)
    if not (folder / "run").exists():
        init = [sys.executable, "-m", "nnrun", "init", str(table.train_file), "--target", "target"]
        subprocess.run(init, cwd=folder, check=True, capture_output=True)
        overrides = [f"data.test={table.test_file}"]
        nnrun.train(folder / "config.yaml", folder / "run", overrides=overrides, jobs=1, plots=False)
    return folder / "run"


def error_on_test_rows(metrics):
    return metrics["test"].get("log_loss") or metrics["test"]["rmse"]


def dense_error(table, run, links):
    data = yaml.safe_load((run / "config.yaml").read_text("utf-8"))["data"]
    data.pop("bins", None)
    data |= {"train": str(table.train_file), "test": str(table.test_file)}
    model = nnrun.load(run)
    outputs = len(model.losses)

    def train(widths, **training):
        layers = [{"neurons": width, "transfer": "relu"} for width in widths] + [{"neurons": outputs}]
        return nnrun.train({"data": data, "layers": layers, "training": training}, jobs=1)

    inputs = len(train([1], epochs=0).model.topology.layers[-2].sources)
    errors = []
    for depth in (1, 2):
        shapes = [[width, max(round(SECOND_LAYER_RATIO * width), 1)][:depth] for width in range(1, links)]
        fitting = [shape for shape in shapes if np.dot([inputs, *shape], [*shape, outputs]) <= links]
        errors.append(error_on_test_rows(train((fitting or shapes[:1])[-1], keep=1).metrics))
    return min(errors)


def measure_tables(tables, runs, links, with_dense):
    kinds = ["pruned", "dense"] if with_dense else ["pruned"]
    titles = ["table", "full model", "links", "inputs", *(f"{kind} / full" for kind in kinds), "seconds"]
    print(f"| {' | '.join(titles)} |\n{'| --- ' * len(titles)}|")
    ratios = []
    for table in tables:
        run = full_run(table, runs / table.name)
        began = time.process_time()
        pruned = nnrun.prune(run, links=links, jobs=1)
        seconds = time.process_time() - began
        outcome = pruned.summary["pruning"]
        full = error_on_test_rows(outcome["teacher"]["metrics"])
        ratios.append([error_on_test_rows(pruned.metrics) / full])
        if with_dense:
            ratios[-1].append(dense_error(table, run, links or outcome["links"]) / full)
        kept = len(pruned.model.inputs)
        cells = [f"{full:.5g}", outcome["links"], f"{kept} of {kept + len(outcome['dropped_inputs'])}"]
        cells += [*(f"{ratio:.3f}" for ratio in ratios[-1]), f"{seconds:.1f}"]
        print(f"| {table.name} | {' | '.join(map(str, cells))} |", flush=True)
    means = (f"{kind} {mean:.3f}" for kind, mean in zip(kinds, geometric_mean(ratios), strict=True))
    print(f"\nGeometric mean over the full model: {', '.join(means)}")


def measure_pairs(seeds, runs):
    """y = a * b + c * d + noise, where those are 4 of many normal columns."""
    found = 0
    for seed in seeds:
        random = np.random.default_rng(seed)
        values = random.normal(size=(PAIR_ROWS, PAIR_COLUMNS))
        true = random.choice(PAIR_COLUMNS, 4, replace=False)
        a, b, c, d = values[:, true].T
        rows = {f"x{column}": values[:, column] for column in range(PAIR_COLUMNS)}
        rows["y"] = a * b + c * d + PAIR_NOISE * random.normal(size=PAIR_ROWS)
        data = {"train": rows, "test": 0.2, "targets": ["y"], "bins": default_bins(PAIR_ROWS, PAIR_COLUMNS)}
        run = runs / f"pairs-{seed}"
        if not run.exists():
            nnrun.train({"seed": seed, "data": data, "layers": default_layers(1)}, run, jobs=1, plots=False)
        pruned = nnrun.prune(run, jobs=1)
        outcome = pruned.summary["pruning"]
        is_right = set(pruned.model.inputs) == {f"x{column}" for column in true}
        found += is_right
        full = error_on_test_rows(outcome["teacher"]["metrics"])
        errors = f"RMSE {error_on_test_rows(pruned.metrics):.3f} against {full:.3f}"
        print(f"seed {seed}: {len(pruned.model.inputs)} inputs, {outcome['links']} links, {errors}", flush=True)
    print(f"Just the four inputs on {found} seeds of {len(seeds)}")


def main():
    parser = argparse.ArgumentParser(prog="python -m benchmarks.pruning", description=__doc__)
    parser.add_argument("folder", type=Path, nargs="?")
    parser.add_argument("--tables", nargs="*", metavar="NAME", help="default: all whose target is a number")
    parser.add_argument("--links", type=int, help="default: prune by the default tolerance")
    parser.add_argument("--dense", action="store_true", help="also train the dense networks")
    parser.add_argument("--pairs", type=int, nargs="*", metavar="SEED", help="the task of two pairs among 50 inputs")
    parser.add_argument("--runs", type=Path, help="keep the full models here, and use them again")
    options = parser.parse_args()
    logging.getLogger("nnrun").setLevel(logging.ERROR)
    with tempfile.TemporaryDirectory() as temporary:
        runs = options.runs or Path(temporary)
        if options.folder:
            tables = [Table(file) for file in sorted(options.folder.glob("*-train.csv*"))]
            names = options.tables or [table.name for table in tables if not table.has_classes]
            measure_tables([table for table in tables if table.name in names], runs, options.links, options.dense)
        if options.pairs:
            measure_pairs(options.pairs, runs)


if __name__ == "__main__":
    main()
