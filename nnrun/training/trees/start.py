"""Start values in which the hidden layers hold the leaves of a decision tree, for the output layer to weigh."""

import numpy as np

from nnrun.arrays import Array
from nnrun.formulas.codings import CODING_CODES
from nnrun.network.initializers import NetworkSpec
from nnrun.network.rules import Rule, rule_layers
from nnrun.training.model_spec import ModelSpec
from nnrun.training.setup import TrainingSetup
from nnrun.training.trees.criteria import Criterion, Entropy, SquaredError
from nnrun.training.trees.search import TreeSearch

LEAST_LEAVES = 8
MOST_OUTPUTS = 16  # a small tree cannot tell more classes apart
MOST_ROWS = 20_000  # they place a threshold finely enough
MOST_COLUMNS = 32  # of more, those are searched that split the rows best alone
MOST_SCREENED_CELLS = 2**22
MOST_INPUTS = 1000  # with more, rules that read a few would cost as much as the whole first layer


def can_hold_rules(spec: ModelSpec) -> bool:
    """Rules keep no promised trend, and cannot follow a series beyond the values of its past."""
    topology = spec.network.topology
    layers = rule_layers(topology)
    if layers is None or spec.trends or spec.encoder.lags:
        return False
    is_free = not any(block.frozen for block in topology.blocks)
    starts = [(block, spec.network.initializers[block.offset]) for block in topology.owners]
    are_drawn = all(
        block in topology.lookups or (weights == "auto" and (bias == "auto" or not block.biased))
        for block, (weights, bias) in starts
    )
    fits = layers.most_leaves >= LEAST_LEAVES and len(topology.outputs) <= MOST_OUTPUTS
    return is_free and are_drawn and fits and 0 < len(_split_inputs(spec)) <= MOST_INPUTS


def find_rules(setup: TrainingSetup, rows: Array) -> list[Rule]:
    """From these training rows."""
    encoded, inputs, layers = setup.encoded["train"], _split_inputs(setup.spec), rule_layers(setup.topology)
    assert layers
    rows = np.random.default_rng(setup.settings.seed).permutation(rows[encoded.weights[rows] > 0])[:MOST_ROWS]
    if not len(rows):
        return [()]

    def search(rows: Array, inputs: Array) -> TreeSearch:
        return TreeSearch(encoded.inputs[np.ix_(rows, inputs)], _criterion(setup, rows))

    if len(inputs) > MOST_COLUMNS:
        gains = search(rows[: MOST_SCREENED_CELLS // len(inputs) + 1], inputs).column_gains()
        inputs = inputs[np.argsort(-gains, kind="stable")[:MOST_COLUMNS]]
    return list(search(rows, inputs).best_tree(layers.most_leaves).rules(inputs.tolist()))


def rule_parameters(network: NetworkSpec, rules: list[Rule], seed: int) -> Array:
    """The outputs start at 0, so a lone leaf leaves the model linear."""
    topology, parameters = network.topology, network.draw(seed)
    layers = rule_layers(topology)
    assert layers
    layers.write(rules, parameters)
    for block in topology.blocks_of(topology.layers[-1]):
        block.matrix(parameters)[:] = 0
    return parameters


def _split_inputs(spec: ModelSpec) -> Array:
    """Those that the first hidden layer reads, less the bins: a split needs only their column's value."""
    topology, layers = spec.network.topology, rule_layers(spec.network.topology)
    assert layers
    sources = layers.conditions.wiring.sources
    inputs = sources[sources < topology.inputs]
    return np.unique(inputs[spec.encoder.inputs.coding.kind[inputs] != CODING_CODES["ramp"]])


def _criterion(setup: TrainingSetup, rows: Array) -> Criterion:
    encoded = setup.encoded["train"]
    weights = encoded.weights[rows].astype(np.float64)
    weights /= weights.mean()
    first, *others = setup.spec.encoder.targets
    if first.classes and not others:
        return Entropy(setup.splits["train"].truth[rows, 0].astype(np.int64), weights)
    return SquaredError(encoded.targets[rows].astype(np.float64), weights)
