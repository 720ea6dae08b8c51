"""Write the synthetic data sets in this folder. The seeds are fixed, so the files always come out the same."""

import itertools
import sys
from pathlib import Path

import numpy as np


def table(header, rows, digits=6):
    return "\n".join([",".join(header), *(",".join(f"{v:.{digits}g}" for v in row) for row in rows)]) + "\n"


def mixed(seed):
    x = np.random.default_rng(seed).uniform(-np.pi, np.pi, (3000, 4))
    y = [np.sin(x[:, 3]), np.cos(x[:, 2]), np.minimum(0.1 * np.exp(x[:, 1]), 1), 1 / (1 + np.exp(-x[:, 0]))]
    return table(["x1", "x2", "x3", "x4", "y1", "y2", "y3", "y4"], np.column_stack([x, *y]))


def parabola():
    x = np.linspace(-1, 1, 300)
    return table(["x", "y"], np.column_stack([x, x**2 - 0.5 + np.random.default_rng(3).normal(0, 0.05, 300)]))


def sine():
    x = np.random.default_rng(4).uniform(-2, 2, 10_000)
    return table(["x", "y"], np.column_stack([x, 1 + np.sin(3 * np.pi / 4 * x)]))


def parity(bits, drawn=None, seed=None):
    """All rows of so many bits, or `drawn` of them at random, with replacement."""
    rows = np.array(list(itertools.product((0, 1), repeat=bits)))
    if drawn:
        rows = rows[np.random.default_rng(seed).integers(len(rows), size=drawn)]
    return table([*(f"b{bit + 1}" for bit in range(bits)), "parity"], np.column_stack([rows, rows.sum(1) % 2]))


def pathways():
    """120 genes. The outcome is 1 where the six of `signalling` are, in sum, too active or too quiet.

    The 60 of `hub` have nothing to do with it. As in real files, one edge is repeated and one name has a version.
    """
    random = np.random.default_rng(8)
    genes = [f"G{number:03}" for number in range(1, 121)]
    members = {"signalling": genes[:6], "hub": [*genes[60:119], genes[60], f"{genes[119]}.2"]}
    members |= {f"side_{index + 1}": genes[6 + 6 * index : 12 + 6 * index] for index in range(9)}
    edges = [(gene, pathway) for pathway, own in members.items() for gene in own]
    edges += [(pathway, f"process_{index % 3 + 1}") for index, pathway in enumerate(members)]
    x = random.normal(size=(600, len(genes))).round(1)
    activity = x[:, :6].sum(1) / np.sqrt(6) + random.normal(0, 0.1, len(x))
    outcome = (activity > 0.4) | (activity < -1)
    return {
        "pathway-samples.csv": table([*genes, "outcome"], np.column_stack([x + 0.0, outcome])),  # no -0
        "pathway-edges.csv": "source,target\n" + "".join(f"{source},{target}\n" for source, target in edges),
    }


def plant():
    """A nonlinear system of second order, driven by random steps of `u`. Its output `y` is measured with noise."""
    random = np.random.default_rng(11)
    rows = 4000
    u = np.repeat(random.uniform(-2, 2, rows), random.integers(1, 9, rows))[:rows].round(3)
    y = np.zeros(rows)
    for t in range(2, rows):
        y[t] = y[t - 1] * y[t - 2] * (y[t - 1] + 2.5) / (1 + y[t - 1] ** 2 + y[t - 2] ** 2) + u[t - 1]
    return table(["t", "u", "y"], np.column_stack([np.arange(rows), u, (y + random.normal(0, 0.02, rows)).round(3)]))


def visits():
    """Three years of a daily count, with a trend, a season, a weekly pattern and noise that lingers."""
    random = np.random.default_rng(12)
    days = np.arange(1096)
    noise = random.normal(0, 12, len(days))
    for day in days[1:]:
        noise[day] += 0.7 * noise[day - 1]
    weekly = np.array([-20, -25, -15, -10, 15, 70, 40])[days % 7]
    counts = 300 + 0.05 * days - 60 * np.cos(2 * np.pi * days / 365.25) + weekly + noise
    dates = np.datetime64("2022-01-03") + days
    return "date,visits\n" + "".join(f"{date},{count:.0f}\n" for date, count in zip(dates, counts, strict=True))


def files():
    return {
        "mixed-train.csv": mixed(1),
        "mixed-validation.csv": mixed(2),
        "parabola.csv": parabola(),
        "sine.csv": sine(),
        **{f"parity-{bits}.csv": parity(bits) for bits in (2, 3, 6)},
        "parity-3-drawn-8.csv": parity(3, 8, 5),
        "parity-3-drawn-24.csv": parity(3, 24, 6),
        "parity-3-validation.csv": parity(3, 20, 7),
        "parity-6-drawn-64.csv": parity(6, 64, 9),
        "parity-6-validation.csv": parity(6, 64, 10),
        "plant.csv": plant(),
        "visits.csv": visits(),
        **pathways(),
    }


if __name__ == "__main__":
    folder = Path(sys.argv[1]) if sys.argv[1:] else Path(__file__).parent
    for name, text in files().items():
        (folder / name).write_text(text, newline="\n")
