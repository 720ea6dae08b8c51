"""Writes tables whose targets follow sharp thresholds, as a folder for `benchmarks.default_quality`.

Half the columns are skewed, all are correlated, and at most six have an effect.
"""

import argparse
from itertools import count
from pathlib import Path

import numpy as np
import pandas as pd

SIZES, TEST_ROWS = (400, 1500, 6000), 4000


class Columns:
    def __init__(self, random, rows):
        self.random = random
        width = random.choice([6, 12, 25])
        self.normal = random.normal(size=(rows, width)) + 0.5 * random.normal(size=(rows, 1))
        self.values = np.where(np.arange(width) % 2, self.normal, np.exp(self.normal)).round(3)

    def over(self, column, quantile):
        return self.values[:, column] > np.quantile(self.values[:, column], quantile)

    def drawn(self, chance):
        return self.random.random(len(self.values)) < chance

    def by_log_odds(self, log_odds):
        return self.drawn(1 / (1 + np.exp(-log_odds)))

    def noise(self, deviation):
        return self.random.normal(0, deviation, len(self.values))

    def leaves(self, depth):
        """Each row's leaf in a random tree."""
        leaves, numbers = np.zeros(len(self.values), int), count()

        def split(rows, depth):
            if not depth or len(rows) < len(leaves) / 25:
                leaves[rows] = next(numbers)
                return
            values = self.values[rows, self.random.integers(6)]
            is_above = values > np.quantile(values, self.random.uniform(0.15, 0.85))
            split(rows[~is_above], depth - 1)
            split(rows[is_above], depth - 1)

        split(np.arange(len(leaves)), depth)
        return leaves


TARGETS = {
    "tree": lambda x: x.leaves(3) % 2,
    "noisy-tree": lambda x: (x.leaves(3) % 2) ^ x.drawn(0.05),
    "four-classes": lambda x: (x.leaves(3) + x.drawn(0.01)) % 4,
    "rare": lambda x: (x.over(0, 0.9) & ~x.over(1, 0.5) | x.over(3, 0.985)) & x.drawn(0.9) | x.drawn(0.003),
    "ratio": lambda x: ((x.values[:, 0] < 1.5 * x.values[:, 2]) & x.over(1, 0.3)) ^ x.drawn(0.02),
    "points": lambda x: x.by_log_odds(
        3 * x.over(0, 0.4) - 3 * x.over(1, 0.7) + 2 * x.over(2, 0.5) * x.over(3, 0.3) - 2
    ),
    "vote": lambda x: (sum(x.over(column, 0.4 + column / 15) for column in range(5)) >= 3) ^ x.drawn(0.01),
    "rule-and-slope": lambda x: x.by_log_odds(6 * (x.over(0, 0.7) & ~x.over(1, 0.6)) + 1.5 * x.normal[:, 2] - 2.5),
    "tree-number": lambda x: x.random.normal(size=16)[x.leaves(4)] + 0.3 * x.normal[:, 1] + x.noise(0.25),
    "steps-number": lambda x: (
        2 * x.over(0, 0.6) + x.over(1, 0.3) * x.over(2, 0.5) + np.sin(x.normal[:, 3]) + x.noise(0.3)
    ),
}


def main():
    parser = argparse.ArgumentParser(prog="python -m benchmarks.rule_tables", description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    options.folder.mkdir(parents=True, exist_ok=True)
    random = np.random.default_rng(options.seed)
    for rows in SIZES:
        for name, make_target in TARGETS.items():
            columns = Columns(random, rows + TEST_ROWS)
            target = make_target(columns)
            table = pd.DataFrame(columns.values).add_prefix("x")
            table["target"] = target if target.dtype.kind == "f" else [f"class {int(value)}" for value in target]
            table[:rows].to_csv(options.folder / f"{name}-{rows}-train.csv", index=False)
            table[rows:].to_csv(options.folder / f"{name}-{rows}-test.csv", index=False)


if __name__ == "__main__":
    main()
