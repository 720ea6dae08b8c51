import tracemalloc

import numpy as np
import pytest

import nnrun
from nnrun.config.loading import read_config
from nnrun.data.edges import Edges
from nnrun.errors import ConfigError
from nnrun.network.builder.graph import describe_graph, sort_graph
from nnrun.network.builder.sources import Source
from nnrun.training.loaded_inputs import load_inputs
from nnrun.training.model_spec import make_model_spec

ROWS = "a,b,c,kind,y\n1,2,3,red,0.1\n2,1,0,green,0.2\n0,3,1,blue,0.4\n4,0,2,red,0.3\n"
NAMED = {"from": "from", "to": "to"}


@pytest.fixture
def make_config(tmp_path):
    """`edges` has a word per row, such as `a,P`. Layers may stand `before` and `after` the graph."""

    def make(edges, rows=ROWS, columns=NAMED, before=(), after=({},), layer=(), **graph):
        (tmp_path / "rows.csv").write_text(rows)
        (tmp_path / "edges.csv").write_text("\n".join((["from,to"] if columns is NAMED else []) + edges.split()))
        graph["edges"] = [{"file": str(tmp_path / "edges.csv"), **columns}]
        return {
            "data": {"train": str(tmp_path / "rows.csv"), "targets": ["y"]},
            "layers": [*before, {"graph": graph, "transfer": "tanh", **dict(layer)}, *after],
        }

    return make


def design_of(config):
    loaded = load_inputs(read_config(config))
    return make_model_spec(loaded, loaded.dataset.splits()["train"])


def wiring_of(config):
    """What each node reads, by name."""
    spec = design_of(config)
    names, wiring = spec.encoder.inputs.input_names(), {}
    for block in spec.network.topology.blocks:
        names += [name for name in block.nodes or [block.name] for _ in range(block.wiring.width)]
        patches = np.split(block.wiring.sources, block.wiring.starts[1:-1])
        for node, sources in zip(block.nodes, patches, strict=False):
            wiring[node] = " ".join(sorted(names[source] for source in sources))
    return wiring


def facts_of(config):
    return next(layer.graph for layer in design_of(config).network.topology.layers if layer.graph)


def test_an_edge_may_skip_levels_with_no_dummy_neurons(make_config):
    config = make_config("a,P b,P P,Q Q,R c,R P,R b,S") | {"training": {"epochs": 1, "restarts": 1}}
    model = nnrun.train(config).model
    assert wiring_of(config) == {"P": "a b", "S": "b", "Q": "P", "R": "P Q c"}
    assert [(block.level, block.nodes) for block in model.topology.blocks[:-1]] == [
        (1, ("P",)), (1, ("S",)), (2, ("Q",)), (3, ("R",)),
    ]  # fmt: skip
    assert model.topology.parameter_count == (7 + 4) + (2 + 1)


def test_the_facts_count_what_was_merged_and_dropped(make_config):
    facts = facts_of(make_config("a,P a,P b,P ghost,Lost Lost,Top P,Top c,"))
    assert describe_graph(facts) == [
        "2 nodes in 2 levels, 3 links, 1 output; 2 input names matched. Merged 1 duplicate edge. "
        "Dropped 1 node that no input reaches.",
        "2 inputs with no edge: c, kind",
        "1 name in the edge files with no input: ghost",
    ]


def test_the_order_of_the_rows_does_not_matter(make_config):
    edges = ["a,P", "b,Q", "c,Q", "P,R", "Q,R"]
    wirings = [list(wiring_of(make_config(" ".join(rows))).items()) for rows in (edges, edges[::-1])]
    assert wirings[0] == wirings[1]


def test_two_spellings_of_a_column_make_one_link(make_config):
    assert wiring_of(make_config("a,P A,P B,P")) == {"P": "a b"}


def test_a_node_with_a_columns_name_reads_that_column(make_config):
    assert wiring_of(make_config("a,b b,P")) == {"b": "a b", "P": "b"}


def test_a_category_brings_all_its_codes_and_a_node_all_its_neurons(make_config):
    config = make_config("kind,P P,Q a,Q", neurons=2)
    assert wiring_of(config) == {"P": "kind=blue kind=green kind=red", "Q": "P P a"}


@pytest.mark.parametrize("header", ["", "gene,pathway"])
def test_columns_by_position_lose_no_edge_with_or_without_a_header(make_config, header):
    config = make_config(f"{header} a,P b,Q c,Q", columns={})
    assert wiring_of(config) == {"P": "a", "Q": "b c"}
    assert (facts_of(config)["names_without_inputs"], facts_of(config)["dropped_nodes"]) == (0, 0)


@pytest.mark.parametrize(("edges", "expected"), [("a,P", {"P": "a"}), ("P,Q a,P", {"P": "a", "Q": "P"})])
def test_the_first_row_may_be_the_only_edge_or_an_inner_one(make_config, edges, expected):
    assert wiring_of(make_config(edges, columns={})) == expected


@pytest.mark.parametrize("columns", [NAMED, {}, {"from": "c1", "to": "c2"}])
def test_names_that_look_like_numbers_stay_as_typed(make_config, columns):
    config = make_config("7157,01 007,1.0 7,1 7,1.0", "7157,007,7,y\n1,2,3,4\n2,1,5,3\n0,4,4,1\n", columns)
    assert wiring_of(config) == {"01": "7157", "1.0": "007 7", "1": "7"}


def test_labels_name_the_nodes_that_have_one(make_config, tmp_path):
    (tmp_path / "labels.tsv").write_text("P\tBlood clotting, early\nZ\tNot in the graph\n")
    spec = design_of(make_config("a,P b,Q", labels={"file": str(tmp_path / "labels.tsv")}))
    assert spec.network.topology.blocks[0].labels == ("Blood clotting, early", "Q")


def test_a_graph_reads_the_named_groups_of_a_layer(make_config):
    groups = [{"name": name, "neurons": size, "transfer": "relu"} for name, size in (("left", 2), ("right", 1))]
    config = make_config("left,P right,Q both,Q", before=[{"name": "both", "groups": groups}])
    assert wiring_of(config) == {"P": "left left", "Q": "left left right"}


def test_a_graph_may_be_the_output_layer(make_config):
    config = make_config("a,P b,P P,Top c,Top", after=())
    config["training"] = {"optimizer": "lbfgs", "epochs": 200}
    assert nnrun.train(config).metrics["train"]["r2"] > 0.9
    with pytest.raises(ConfigError, match="has 2 neurons, but the targets need 1"):
        design_of(make_config("a,P b,Q", after=()))


def test_a_covariate_bypasses_the_graph(make_config):
    output = {"from": ["genes", "input"], "links": ["genes", "c"]}
    topology = design_of(make_config("a,P b,P", layer={"name": "genes"}, after=[output])).network.topology
    assert topology.blocks[-1].wiring.sources.tolist() == [topology.inputs, 2]


@pytest.mark.parametrize(
    ("edges", "options", "message"),
    [
        ("a,P P,Q Q,R R,P R,S", {}, "a cycle: P -> Q -> R -> P. Remove"),
        ("a,P P,P", {}, "a cycle: P -> P."),
        ("P,a Q,b", {"rows": "x,z,y\n1,2,3\n2,1,1\n"}, "start at: P, Q; the input has: x, z.*right way round"),
        ("k-ind,P", {}, "no edge starts.*kind ~ k-ind"),
        ("a,P", {"before": [{"neurons": 2, "transfer": "relu"}]}, "layer 1 has no names.*from: input"),
        ("a, ,P", {}, "no row has a name in both columns"),
        ("gene,path a,P", {"columns": {"from": "genes", "to": "path"}}, "Did you mean 'gene'"),
        ("a,P b,P", {"columns": {"from": 1, "to": 1}}, "two different columns"),
        ("a,P b,P", {"columns": {"from": 1, "to": 3}}, "column 3 is past the end"),
    ],
)
def test_mistakes_are_spelt_out(make_config, edges, options, message):
    with pytest.raises(ConfigError, match=message):
        design_of(make_config(edges, **options))


def test_near_misses_are_versions_punctuation_and_slips_but_not_other_ids(make_config):
    rows = "ENSG01.7,IL_6,insulin,gene1,fine,y\n1,2,3,4,5,6\n2,1,0,3,1,2\n"
    facts = facts_of(make_config("ENSG01,P IL6,P insluin,P gene2,P fine,P", rows))
    assert facts["near_misses"] == [["ENSG01.7", "ENSG01"], ["IL_6", "IL6"], ["insulin", "insluin"]]


def test_memory_follows_the_edges():
    inputs, nodes, count = 20_000, 5_000, 100_000
    random = np.random.default_rng(0)
    names = [f"n{index}" for index in range(inputs + nodes)]
    fed = random.integers(inputs, inputs + nodes, count)
    edges, source = Edges(names, random.integers(0, fed), fed, {}), Source.of_input([inputs], names[:inputs])
    tracemalloc.start()
    graph = sort_graph(edges, source)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    inner = graph.feeders >= 0
    assert (graph.levels[graph.feeders[inner]] < graph.levels[graph.fed[inner]]).all()
    assert graph.facts["links"] == len(set(zip(edges.feeders.tolist(), fed.tolist(), strict=True)))
    assert peak < inputs * nodes / 3  # a dense mask would take a byte for each pair


def test_the_reactome_files_are_read_as_they_are(public_data):
    folder = public_data / "pathways"
    edges = [
        {"file": str(folder / "translation.tsv"), "from": "input", "to": "translation"},
        {"file": str(folder / "pathways.tsv"), "from": "child", "to": "parent"},
    ]
    data = {"train": str(folder / "samples.csv"), "targets": ["group"]}
    facts = facts_of({"data": data, "layers": [{"graph": {"edges": edges}, "transfer": "tanh"}, {}]})
    keys = ("matched", "inputs_without_edges", "nodes", "depth", "links", "outputs")
    assert [facts[key] for key in keys] == [458, 96, 1014, 8, 4144, 28]
