"""Ranks a model's input columns by importance, and its named nodes by a score that is fair between their sizes."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from scipy import sparse

from nnrun.arrays import Array
from nnrun.data.targets import Target
from nnrun.explaining.attributions import PATH_FRACTIONS, Attributor
from nnrun.explaining.enrichment import Effects, Enrichment, RandomSets
from nnrun.explaining.nodes import Nodes, membership
from nnrun.model import Model
from nnrun.scoring.discoveries import MOST_CALLED_Q, q_values

LEADING_INPUTS = 5  # named for each node
FEWEST_ROWS = 64  # a mean over fewer is too noisy to rank by, whatever the cost
MOST_ROWS = 2000  # more would hardly change the means
WORK_BUDGET = 2e10  # multiply-adds; a large network is explained on fewer rows
# The cost of one row at one point of the path, in multiply-adds
WORK_PER_LINK = 3  # one forward, and two back
WORK_PER_NEURON = 60  # the sums in NumPy

Entry = dict[str, Any]  # as `explain --json` prints it


def sample_rows(raw: Array) -> Array:
    """At most MOST_ROWS of the rows, in a random order that is the same each time."""
    return raw[np.random.default_rng(0).permutation(len(raw))[:MOST_ROWS]]


def row_work(model: Model) -> int:
    """About how many multiply-adds it takes to explain one row."""
    topology = model.topology
    passes = len(PATH_FRACTIONS) * len(model.members) * len(model.targets)
    return passes * (WORK_PER_LINK * topology.work + WORK_PER_NEURON * topology.size)


def rows_explained(model: Model, rows: int) -> int:
    """How many of so many rows the ranking uses."""
    affordable = int(WORK_BUDGET / row_work(model))
    return min(rows, MOST_ROWS, max(affordable, FEWEST_ROWS))


def rank(attributor: Attributor, sample: Array, used: int, may_call: bool) -> tuple[list[Entry], list[Entry]]:
    """The inputs and the nodes, best first, on the first `used` rows of `sample_rows`.

    Unless it `may_call` nodes, every q is 1.
    """
    model = attributor.model
    standard = _standardised(model, sample)
    means = _MeanAttributions(attributor, sample[:used], standard[:used])
    inputs = [
        {"name": name, **_importance(by_network), "direction": direction}
        for name, by_network, direction in zip(model.inputs, means.sizes[1:].T, means.directions(), strict=True)
    ]
    nodes = _node_entries(attributor, means, standard, may_call) if attributor.nodes.named else []
    inputs.sort(key=lambda entry: -entry["importance"])
    # Of two nodes with the same inputs, the lower comes first.
    nodes.sort(key=lambda entry: (-entry["score"], entry["inherits"] is not None, -entry["importance"]))
    return inputs, nodes


def verdict(node: Entry, labels: Mapping[str, str]) -> str:
    """In words, for a table. `labels` are the nodes' readable names."""
    for key, words in (("inherits", "inherits from"), ("overlaps", "overlaps")):
        if other := node[key]:
            return f"{words} {labels.get(other, other)}"
    return "called" if node["called"] else ""


def _standardised(model: Model, raw: Array) -> Array:
    """Rows x columns, with mean 0 and deviation 1. A gap counts as the mean, as does a value that is taken for one."""
    encoder = model.encoder.inputs
    values = np.array(raw, np.float64)
    for column, fences in encoder.gap_fences.items():
        values[fences.exclude(values[:, column]), column] = np.nan
    values[:, list(encoder.logs)] = np.log(values[:, list(encoder.logs)])
    is_known = ~np.isnan(values)
    values[~is_known] = 0
    values -= is_known * (values.sum(axis=0) / np.maximum(is_known.sum(axis=0), 1))
    deviations = values.std(axis=0)
    standard: Array = values / np.where(deviations > 0, deviations, 1)
    return standard


class _MeanAttributions:
    """Means over the rows. In each array, the first row is the model's and the others are its networks'."""

    def __init__(self, attributor: Attributor, raw: Array, standard: Array) -> None:
        model = attributor.model
        targets = model.encoder.targets
        self.sizes = np.zeros((1 + len(model.members), len(model.inputs)))
        self.slopes = np.zeros(self.sizes.shape)
        self.node_sizes = np.zeros((len(model.members), len(attributor.nodes.named)))
        self._squares = np.zeros(len(model.inputs))
        self._input_squares = (standard**2).mean(axis=0)
        self.has_signs = len(targets) == 1 and targets[0].width <= 2
        self._is_ordered = ~np.isin(np.arange(len(model.inputs)), list(model.encoder.inputs.categories))
        for tile in attributor.tiles(raw):
            for found in tile:
                # Numbers in different units can be added only once they are scaled.
                weight = 1 / len(raw) / (_deviation(found.target) if len(targets) > 1 else 1)
                columns = np.concatenate([found.columns.mean(axis=0, keepdims=True), found.columns])
                self.sizes += weight * np.abs(columns).sum(axis=2)
                self.node_sizes += weight * np.abs(found.nodes).sum(axis=2)
                self.slopes += weight * np.einsum("ncr,rc->nc", columns, standard[found.rows]) * self._is_ordered
                self._squares += weight * (columns[0] ** 2).sum(axis=1)

    def directions(self) -> list[float | None]:
        """By column, the correlation of its attribution with its value. None where there is no one way up."""
        with np.errstate(all="ignore"):
            correlations = np.nan_to_num(self.slopes[0] / np.sqrt(self._squares * self._input_squares))
        return [
            float(np.clip(correlation, -1, 1)) if self.has_signs and is_ordered else None
            for correlation, is_ordered in zip(correlations, self._is_ordered, strict=True)
        ]


def _deviation(target: Target) -> float:
    """In the file's units, what a change of 1 in the target's neuron means around its usual value."""
    if target.classes:
        return 1.0
    return float(target.scale * (np.exp(target.offset) if target.is_log else 1))


def _importance(by_network: Array) -> Entry:
    deviation = by_network.std(ddof=1) if len(by_network) > 1 else 0
    return {"importance": float(by_network.mean()), "std": float(deviation)}


def _node_entries(attributor: Attributor, means: _MeanAttributions, standard: Array, may_call: bool) -> list[Entry]:
    nodes, names = attributor.nodes, attributor.model.inputs
    effects = Effects(np.nan_to_num(means.sizes), np.nan_to_num(means.slopes) if means.has_signs else None)
    random_sets = RandomSets(effects, nodes.readers, standard)
    found = random_sets.test(nodes.inputs)
    q = q_values(found.p_values) if may_call else np.ones(len(nodes.named))
    sources = _signal_sources(nodes, random_sets, found, q)
    overlapped = _overlapped(nodes, random_sets, found, q)
    overlapped = {index: other for index, other in overlapped.items() if index not in sources}
    parents: list[list[str]] = [[] for _ in nodes.named]
    for node, children in zip(nodes.named, nodes.children, strict=True):
        for child in children:
            parents[child].append(node.name)

    entries = []
    for index, (node, columns) in enumerate(zip(nodes.named, nodes.columns, strict=True)):
        leading = columns[np.argsort(-effects.sizes[0, columns], kind="stable")[:LEADING_INPUTS]]
        entries.append(
            {
                "name": node.name,
                "label": node.label,
                "level": node.level,
                "inputs": len(columns),
                "score": float(found.scores[index]),
                "q": float(q[index]),
                "called": bool(q[index] <= MOST_CALLED_Q),
                "inherits": nodes.named[sources[index]].name if index in sources else None,
                "overlaps": nodes.named[overlapped[index]].name if index in overlapped else None,
                **_importance(means.node_sizes[:, index]),
                "parents": parents[index],
                "leading_inputs": [names[column] for column in leading],
            }
        )
    return entries


def _signal_sources(nodes: Nodes, random_sets: RandomSets, found: Enrichment, q: Array) -> dict[int, int]:
    """For each node that only inherits its signal, the child that brings most of it.

    Such a node has children that score at least as high, or hold a node that does, and its other inputs would not be
    called by themselves.
    """
    best_under = found.scores.copy()  # by node, the highest score of it and all below it
    stronger: dict[int, list[int]] = {}
    for index, children in enumerate(nodes.children):
        best_under[index] = best_under[[index, *children]].max()
        if better := [
            child for child in children if best_under[child] >= max(found.scores[index], np.finfo(float).tiny)
        ]:
            stronger[index] = better
    return {
        index: max(stronger[index], key=lambda child: (best_under[child], found.scores[child]))
        for index in _explained_by(stronger, nodes, random_sets, found, q)
    }


def _overlapped(nodes: Nodes, random_sets: RandomSets, found: Enrichment, q: Array) -> dict[int, int]:
    """For each node that is called only for inputs shared with better ones of its level, the chief of those."""
    called = np.flatnonzero(q <= MOST_CALLED_Q)
    called = called[np.argsort(-found.scores[called], kind="stable")]
    levels = np.array([nodes.named[index].level for index in called])
    members = nodes.inputs[called]
    shared = sparse.tril(members @ members.T, k=-1, format="csr")  # inputs in common with each better node
    better: dict[int, list[int]] = {}
    for place, index in enumerate(called.tolist()):
        row = slice(*shared.indptr[place : place + 2])
        others = shared.indices[row][np.argsort(-shared.data[row], kind="stable")]
        if rivals := called[others[levels[others] == levels[place]]].tolist():
            better[index] = rivals
    return {index: better[index][0] for index in _explained_by(better, nodes, random_sets, found, q)}


def _explained_by(
    others: dict[int, list[int]], nodes: Nodes, random_sets: RandomSets, found: Enrichment, q: Array
) -> list[int]:
    """The called nodes among the keys that would not be called without the inputs of their `others`."""
    is_called = q <= MOST_CALLED_Q
    called = [index for index in others if is_called[index]]
    own_inputs = [
        np.setdiff1d(nodes.columns[index], np.concatenate([nodes.columns[other] for other in others[index]]))
        for index in called
    ]
    p_values = random_sets.test(membership(own_inputs, len(nodes.readers))).p_values
    highest_called = found.p_values[is_called].max(initial=0)
    return [index for index, p_value in zip(called, p_values, strict=True) if p_value > highest_called]
