import numpy as np
import pytest

import nnrun
from nnrun.config.loading import read_layers
from nnrun.data.edges import Edges
from nnrun.network.builder.sources import Source
from nnrun.network.builder.walker import build_network
from nnrun.network.rewiring import rewire

COLUMN_WIDTHS = np.array([3, 1, 1, 1] * 10)  # every fourth is a category


def graph_topology(neurons, output=None):
    """40 columns and 20 nodes, with edges that skip levels."""
    random, names = np.random.default_rng(0), [f"n{index:02}" for index in range(60)]
    fed = np.repeat(np.arange(40, 60), 6)
    edges = Edges(names, random.integers(0, fed), fed, {})
    graph = {"graph": {"edges": [{"file": "unread"}], "neurons": neurons}, "transfer": "tanh"}
    layers, mistakes = read_layers([graph, output or {"neurons": 1}])
    source = Source.of_input([int(COLUMN_WIDTHS.sum())], names[:40], COLUMN_WIDTHS)
    return build_network(layers, source, {("layers", 0): edges}, mistakes).topology


def link_counts(topology):
    """Readers x sources."""
    counts = np.zeros((topology.size, topology.size), int)
    for block in topology.blocks:
        wiring = block.wiring
        for patch, sources in enumerate(np.split(wiring.sources, wiring.starts[1:-1])):
            for neuron in range(wiring.width):
                np.add.at(counts[block.first + patch * wiring.width + neuron], sources, 1)
    return counts


def assert_degrees_are_kept(before, after):
    np.testing.assert_array_equal(after.sum(axis=0), before.sum(axis=0))
    np.testing.assert_array_equal(after.sum(axis=1), before.sum(axis=1))
    assert after.max() == 1
    assert not np.triu(after).any()


@pytest.mark.parametrize("neurons", [1, 3])
@pytest.mark.parametrize("seed", range(3))
def test_a_graph_keeps_its_degrees_and_loses_its_links(neurons, seed):
    topology = graph_topology(neurons)
    before = link_counts(topology)
    after = link_counts(rewire(topology, np.random.default_rng(seed), COLUMN_WIDTHS))
    assert_degrees_are_kept(before, after)
    from_inputs = np.s_[:, : topology.inputs]
    assert (before & after)[from_inputs].sum() < 0.5 * before[from_inputs].sum()
    np.testing.assert_array_equal(link_counts(topology), before)


def test_a_node_or_a_category_is_read_whole_or_not_at_all():
    topology = graph_topology(3)
    counts = link_counts(rewire(topology, np.random.default_rng(0), COLUMN_WIDTHS))
    for unit in np.split(counts, np.cumsum([*COLUMN_WIDTHS, *[3] * 20]), axis=1):
        assert (unit == unit[:, :1]).all()


def test_links_that_split_a_node_are_swapped_singly():
    topology = graph_topology(3, {"groups": [{"neurons": 1, "links": [1, 5]}, {"neurons": 1, "links": [2, 4, 6]}]})
    after = link_counts(rewire(topology, np.random.default_rng(0), COLUMN_WIDTHS))
    assert_degrees_are_kept(link_counts(topology), after)


def test_groups_are_rewired_and_a_full_layer_stays_full():
    groups = [{"neurons": 2, "transfer": "relu", "links": [f"{first}-{first + 4}"]} for first in (1, 6, 11, 16)]
    topology = nnrun.build([{"groups": groups}, {"neurons": 2}], inputs=20).topology
    before = link_counts(topology)
    first, again, other = (link_counts(rewire(topology, np.random.default_rng(seed))) for seed in (0, 0, 1))
    assert_degrees_are_kept(before, first)
    assert first.tolist() == again.tolist()
    assert before.tolist() != first.tolist() != other.tolist()
    np.testing.assert_array_equal(first[-2:], before[-2:])
