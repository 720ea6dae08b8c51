"""How well `explain` finds nodes that are planted in a graph, and whether it stays silent on shuffled labels.

    python -m benchmarks.explanations planted EDGES [--correlated]
    python -m benchmarks.explanations shuffled CONFIG DATA TARGET

EDGES is a GMT file, or a tab-separated file of parents and children. Its networks have no `training` section.
"""

import argparse
import logging
import tempfile
from collections import defaultdict
from functools import cache
from itertools import combinations
from pathlib import Path

import numpy as np
import pandas as pd

import nnrun

ROWS = 1500
SIZES = {"small": (8, 40), "middling": (41, 150), "large": (151, 500)}  # inputs under a planted node
NOISE = 0.5
CORRELATION = 0.5  # within a block
BLOCK = 20  # inputs


def read_members(path):
    """The inputs under each node. An edge file has the parent first."""
    children = defaultdict(set)
    for line in path.read_text().splitlines():
        parent, *others = line.split("\t")
        children[parent].update(others[1:] if path.suffix == ".gmt" else others[:1])

    @cache
    def under(name):
        return frozenset().union(*map(under, children[name])) if name in children else frozenset([name])

    return {name: under(name) for name in children}


def plant(members, correlated, random):
    """A table whose target is the signed and scaled sums of three nodes' inputs, plus noise; and those nodes."""
    inputs = sorted(frozenset().union(*members.values()))
    x = random.normal(size=(ROWS, len(inputs)))
    if correlated:
        # Neighbours in this order mostly share a node, so that whole nodes are correlated, as genes are.
        nodes = sorted(random.permutation(sorted(members)), key=lambda name: len(members[name]) > SIZES["large"][1])
        order = list(dict.fromkeys(name for node in nodes for name in sorted(members[node])))
        blocks = pd.Series(np.arange(len(order)) // BLOCK, order)[inputs].to_numpy()
        factors = random.normal(size=(ROWS, blocks.max() + 1))
        x = np.sqrt(1 - CORRELATION) * x + np.sqrt(CORRELATION) * factors[:, blocks]
    table = pd.DataFrame(x, columns=inputs)
    planted = {
        size: random.choice([name for name in sorted(members) if least <= len(members[name]) <= most])
        for size, (least, most) in SIZES.items()
    }
    sums = [table[sorted(members[name])].sum(axis=1) for name in planted.values()]
    y = sum(random.choice([-1, 1]) * total / total.std() for total in sums) + random.normal(0, NOISE, ROWS)
    return pd.concat([table, y.rename("y")], axis=1), planted


def planted_nodes(options):
    members = read_members(options.edges)
    edges = {"file": str(options.edges)} | ({} if options.edges.suffix == ".gmt" else {"from": 2, "to": 1})
    found = called = strays = 0
    for seed in range(options.first_seed, options.first_seed + options.seeds):
        table, planted = plant(members, options.correlated, np.random.default_rng(seed))
        layers = [{"graph": {"edges": [edges]}, "transfer": "tanh"}, {"neurons": 1}]
        config = {"seed": seed, "data": {"train": table, "targets": ["y"], "test": 0.2}, "layers": layers}
        run = nnrun.train(config, jobs=options.jobs)
        nodes = nnrun.explain(run, table)["nodes"]
        words = []
        for size, name in planted.items():
            node = next(node for node in nodes if node["name"] == name)
            rank = [other for other in nodes if other["level"] == node["level"]].index(node) + 1
            found += rank <= 10 and node["called"]
            words.append(f"{size} ({node['inputs']}) rank {rank}, q {node['q']:.1g}")
        signal = frozenset().union(*(members[name] for name in planted.values()))
        is_stray = [signal.isdisjoint(members[node["name"]]) for node in nodes if node["called"]]
        called += len(is_stray)
        strays += sum(is_stray)
        print(
            f"seed {seed}: r2 {run.metrics['test']['r2']:.2f}; {'; '.join(words)}; {len(is_stray)} called", flush=True
        )
    print(f"{found} of {options.seeds * len(SIZES)} are called and in the top ten of their level.")
    print(f"{strays} of {called} called nodes share no input with a planted one.")


def shuffled_labels(options):
    def ranking(file, seed):
        run = nnrun.train(options.config, overrides=[f"data.train={file}", f"seed={seed}"], jobs=options.jobs)
        return nnrun.explain(run, file)["nodes"]

    tops = [{node["name"] for node in ranking(options.data, seed)[:20]} for seed in range(5)]
    print("Of the top twenty, pairs of seeds share:", sorted(len(one & other) for one, other in combinations(tops, 2)))
    table = pd.read_csv(options.data)
    counts = []
    with tempfile.TemporaryDirectory() as folder:
        file = Path(folder) / "shuffled.csv"
        for seed in range(options.shuffles):
            labels = np.random.default_rng(seed).permutation(table[options.target])
            table.assign(**{options.target: labels}).to_csv(file, index=False)
            counts.append(sum(node["called"] for node in ranking(file, seed)))
    print("Nodes called under each shuffle:", counts)


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--jobs", type=int)
    commands = parser.add_subparsers(required=True)
    planted = commands.add_parser("planted")
    planted.add_argument("edges", type=lambda text: Path(text).resolve())
    planted.add_argument("--correlated", action="store_true")
    planted.add_argument("--seeds", type=int, default=10)
    planted.add_argument("--first-seed", type=int, default=100)
    planted.set_defaults(run=planted_nodes)
    shuffled = commands.add_parser("shuffled")
    shuffled.add_argument("config", type=Path)
    shuffled.add_argument("data", type=lambda text: Path(text).resolve())
    shuffled.add_argument("target")
    shuffled.add_argument("--shuffles", type=int, default=20)
    shuffled.set_defaults(run=shuffled_labels)
    options = parser.parse_args()
    logging.getLogger("nnrun").setLevel(logging.ERROR)
    options.run(options)


if __name__ == "__main__":
    main()
