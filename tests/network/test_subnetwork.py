"""A subnetwork computes what the whole network does with the weights of the other links at 0."""

import numpy as np
import pytest

import nnrun
from nnrun.network.initializers import Initializers, NetworkSpec
from nnrun.network.subnetwork import subnetwork
from nnrun.network.wiring import LinkList
from tests.support import oracle
from tests.support.topologies import random_groups, structured


def spec_of(layers, inputs):
    topology = nnrun.build(layers, inputs).topology
    return NetworkSpec(topology, {block.offset: Initializers("auto", "auto") for block in topology.owners})


def random_links(topology, random):
    """About half the links of each block that can do without some, and the last of each patch."""
    kept_links = {}
    for index, block in enumerate(topology.blocks):
        if isinstance(block.wiring, LinkList) and block.aggregate == "sum" and not block.share:
            kept_links[index] = random.random(len(block.wiring.sources)) < 0.5
            kept_links[index][block.wiring.starts[1:] - 1] = True
    return kept_links


def assert_same_outputs(whole):
    random = np.random.default_rng(0)
    kept_links = random_links(whole.topology, random)
    part = subnetwork(whole, kept_links)
    left_out = sum((~links).sum() * whole.topology.blocks[index].wiring.width for index, links in kept_links.items())
    parameters = part.network.draw(seed=0) + random.normal(0, 0.1, part.network.topology.parameter_count)
    assert len(parameters) == whole.topology.parameter_count - left_out
    x = random.normal(size=(9, whole.topology.inputs))
    expected = oracle.forward(whole.topology, part.expand(parameters), x)
    np.testing.assert_allclose(oracle.forward(part.network.topology, parameters, x), expected, atol=1e-12)


@pytest.mark.parametrize("seed", range(10))
def test_random_groups(seed):
    assert_same_outputs(spec_of(random_groups(seed, 7, aggregates=["sum", "max"][: 1 + seed % 2]), 7))


@pytest.mark.parametrize("form", ["skips", "shared", "residual", "graph", "wide graph", "pools", "conv even strided"])
def test_every_form(form, tmp_path):
    inputs, layers = structured(tmp_path / "edges.csv")[form]
    assert_same_outputs(spec_of(layers, inputs))


def test_with_no_link_left_out_it_starts_as_the_whole_network_does(tmp_path):
    inputs, layers = structured(tmp_path / "edges.csv")["shared"]
    whole = spec_of(layers, inputs)
    part = subnetwork(whole, {})
    np.testing.assert_array_equal(part.expand(part.network.draw(3, 1)), whole.draw(3, 1))
