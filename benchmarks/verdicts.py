"""How often does `compare` name a winner: on tables with no signal, between equal models, and where one is better?

A winner is named when any entry's verdict is `worse`. Training is kept cheap, since the test is what is measured.
"""

import argparse
import logging

import numpy as np

import nnrun

TRAINING = {"optimizer": "lbfgs", "epochs": 30, "l2": 0.001}
HIDDEN = [{"neurons": 4, "transfer": "tanh"}, {}]
RIVALS = ["training.l2=0.0001,0.1"]
GRID = ["training.l2=0.0001,0.01,1", "layers.1.neurons=1,6"]
INPUTS = 4


def noise(random, rows=200):
    return random.normal(size=(rows, INPUTS)), random.normal(size=rows)


def noise_classes(random):
    x, y = noise(random)
    return x, (y > 0).astype(int)


def repeats(random):
    x, y = noise(random, 80)
    order = random.permutation(np.repeat(np.arange(80), 3))
    return x[order], y[order]


def drift(random):
    """The target and two inputs are random walks that have nothing to do with one another."""
    x, y = noise(random, 300)
    x[:, :2] = x[:, :2].cumsum(axis=0)
    return x, 0.3 * y.cumsum() + random.normal(size=300)


def rare_class(random, shift=0.0, fraction=0.03, rows=500):
    x, _ = noise(random, rows)
    y = random.permutation(np.arange(rows) < fraction * rows).astype(int)
    x[:, 0] += shift * y
    return x, y


def signal(random, strength=1.0):
    x, y = noise(random)
    return x, strength * x[:, 0] + y


BLIND = ["data.inputs=[x1,x2],[x3,x4]"]  # only x1 ever carries signal
# By name: what makes the table, the keys to vary, and the split.
NO_SIGNAL = {
    "numbers, 2 candidates": (noise, RIVALS, None),
    "classes, 6 candidates": (noise_classes, GRID, None),
    "each row three times, 6 candidates": (repeats, GRID, None),
    "drift, ordered folds, 2 candidates": (drift, BLIND, "ordered"),
    "drift, ordered folds, 6 candidates": (drift, GRID, "ordered"),
    "3% positives, 2 candidates": (rare_class, BLIND, None),
    "3% positives, 6 candidates": (rare_class, GRID, None),
}
SEEDS = ["seed=1,2,3,4,5,6"]
EQUAL = {
    "r2 0.5, 6 seeds of one config": (signal, SEEDS, None),
    "r2 0.14, 6 seeds of one config": (lambda random: signal(random, 0.4), SEEDS, None),
}
BETTER = {
    "r2 0.5 against 0, 200 rows": (signal, BLIND, None),
    "r2 0.5 against 0, ordered folds": (signal, BLIND, "ordered"),
    "r2 0.26 against 0, 200 rows": (lambda random: signal(random, 0.6), BLIND, None),
    "AUC 0.94 against 0.5, 15 positives in 500": (lambda random: rare_class(random, 2.2), BLIND, None),
    "AUC 0.94 against 0.5, 10 positives in 1,000": (lambda random: rare_class(random, 2.2, 0.01, 1000), BLIND, None),
}
GROUPS = {"no signal": NO_SIGNAL, "equal": EQUAL, "better": BETTER}


def names_a_winner(make_table, vary, split, seed):
    x, y = make_table(np.random.default_rng(seed))
    columns = {f"x{index + 1}": values for index, values in enumerate(x.T)} | {"y": y}
    data = {"train": columns, "targets": ["y"]} | ({"split": split} if split else {})
    config = {"seed": seed, "data": data, "layers": HIDDEN, "training": TRAINING}
    return any(entry["verdict"] == "worse" for entry in nnrun.compare(config, vary=vary, jobs=1))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--tables", type=int, default=100, help="seeded tables of each kind")
    parser.add_argument("--only", choices=GROUPS)
    options = parser.parse_args()
    logging.getLogger("nnrun").setLevel(logging.ERROR)
    print(f"| truth | tables | winners in {options.tables} |\n| --- | --- | --- |")
    for group in [options.only] if options.only else GROUPS:
        for name, case in GROUPS[group].items():
            winners = sum(names_a_winner(*case, seed) for seed in range(options.tables))
            print(f"| {group} | {name} | {winners} |", flush=True)


if __name__ == "__main__":
    main()
