"""Seeded random layers, as a config writes them."""

import numpy as np

from nnrun.formulas.aggregates import AGGREGATES
from nnrun.formulas.transfers import TRANSFERS

TAME = [name for name in TRANSFERS if name not in ("exp", "softmax")]


def _group(random, sources, transfers, aggregates):
    links = random.permutation(sources)[: random.integers(1, sources + 1)] + 1
    return {
        "neurons": int(random.choice([2, 2, 3, 5, 9, 19])),
        "transfer": str(random.choice(transfers)),
        "aggregate": str(random.choice(aggregates)),
        "links": links.tolist(),
        "bias": {"normal": 0.3} if random.random() < 0.8 else "none",
        "weights": {"normal": 0.7 / len(links) ** 0.5},
    }


def random_groups(seed, inputs, transfers=TAME, aggregates=AGGREGATES):
    """One to three layers of groups, with random links."""
    random, layers, sources = np.random.default_rng(seed), [], inputs
    for _ in range(random.integers(1, 4)):
        groups = [_group(random, sources, transfers, aggregates) for _ in range(random.integers(1, 4))]
        layers.append({"groups": groups})
        sources = sum(group["neurons"] for group in groups)
    return layers


def structured(edge_file):
    """By name: the inputs and the layers of a network with each form. Writes `edge_file` for the graphs."""
    edge_file.write_text("from,to\na,p\nb,p\nb,q\nc,q\np,r\nq,r\na,r\nd,s\nr,t\nq,t\nz,u\n")
    graph = {"edges": [{"file": str(edge_file), "from": "from", "to": "to"}]}
    out, tanh = {"neurons": 2}, {"transfer": "tanh"}
    return {
        "conv same": ((5, 7, 2), [{"conv": {"filters": 3, "size": 3}, **tanh}, out]),
        "conv even strided": ((7, 6), [{"conv": {"filters": 10, "size": 4, "stride": 2}, "transfer": "prelu"}, out]),
        "conv valid": (
            (6, 7, 3),
            [{"conv": {"filters": 2, "size": [2, 3], "stride": 3, "padding": "valid"}, **tanh}, out],
        ),
        "conv mean": ((4, 4), [{"conv": {"filters": 2, "size": 3}, "aggregate": "mean", "bias": "none", **tanh}, out]),
        "conv max": ((4, 3), [{"conv": {"filters": 2, "size": 2}, "aggregate": "max", **tanh}, out]),
        "sequence": (
            11,
            [
                {"conv": {"filters": 3, "size": 4}, **tanh},
                {"pool": {"size": 2, "aggregate": "min"}},
                {"conv": {"filters": 2, "size": 3, "stride": 2}, "transfer": "elu"},
                out,
            ],
        ),
        "pools": (
            (7, 9, 2),
            [
                {"conv": {"filters": 3, "size": 1}, **tanh},
                {"pool": {"size": 3, "stride": 2}},
                {"pool": {"size": 2, "stride": 1, "aggregate": "mean"}},
                {"pool": {"size": 2, "aggregate": "sum"}},
                out,
            ],
        ),
        "skips": (
            4,
            [
                {"neurons": 3, "name": "a", **tanh},
                {"neurons": 5, "name": "b", "transfer": "silu"},
                {"groups": [{"neurons": 2, "from": ["b", "input"], "links": [1, "5-7"]}, {"neurons": 1, "from": "a"}]},
            ],
        ),
        "shared": (
            6,
            [
                {"groups": [{"neurons": 3, "links": links, "share": "w", **tanh} for links in ("1-3", "4-6")]},
                {"neurons": 3, "links": [6, 1, 3], "share": "w", **tanh},
                out,
            ],
        ),
        "residual": (
            3,
            [
                {"neurons": 4, "name": "stem", **tanh},
                {
                    "layers": [{"neurons": 5, "transfer": "gelu"}, {"neurons": 4, "add": "input", **tanh}],
                    "repeat": 3,
                    "add": "stem",
                },
                {"neurons": 3, "add": "input"},
            ],
        ),
        "residual images": (
            (5, 4),
            [
                {"conv": {"filters": 2, "size": 3}, "name": "a", "dropout": 0.2, **tanh},
                {"conv": {"filters": 2, "size": 3}, "name": "b", "add": "a", **tanh},
                {"conv": {"filters": 3, "size": 2}, "from": ["a", "b", "input"], **tanh},
                {"pool": {"size": 2}},
                {"neurons": 3, "transfer": "softmax"},
            ],
        ),
        "graph": (list("abcde"), [{"graph": graph, **tanh}, out]),
        "wide graph": (
            list("abcde"),
            [
                {"graph": graph | {"neurons": 3}, "name": "g", "transfer": "softplus", "aggregate": "mean"},
                {"neurons": 2, "from": ["g", "input"], "links": ["t", "s", "e"]},
            ],
        ),
    }
