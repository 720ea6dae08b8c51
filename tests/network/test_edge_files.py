"""GMT files, and edge files that are upside down."""

import gzip

import pytest

import nnrun
from nnrun.errors import ConfigError
from nnrun.network.builder.graph import describe_graph
from tests.network.test_graph import facts_of, wiring_of

SETS = "P\thttp://p\ta\tb\nQ\tna\tb\tc\n"
STATED = {"from": 1, "to": 2}


@pytest.fixture
def config_with(tmp_path):
    """Each file is its text, with spaces for line ends in a table, or the name, the bytes and more keys."""

    def make(*files, columns="a,b,c,d"):
        width = columns.count(",") + 2
        rows = [",".join(str((row + 1) * (column + 2) % 7 + row / 8) for column in range(width)) for row in range(5)]
        (tmp_path / "rows.csv").write_text("\n".join([f"{columns},y", *rows]))
        edges = []
        for number, file in enumerate(files, 1):
            if isinstance(file, str):
                is_gmt = "\t" in file
                file = (
                    (f"{number}.gmt", file.encode()) if is_gmt else (f"{number}.csv", file.replace(" ", "\n").encode())
                )
            name, content, *keys = file
            (tmp_path / name).write_bytes(content)
            edges.append({"file": str(tmp_path / name), **dict(*keys)})
        data = {"train": str(tmp_path / "rows.csv"), "targets": ["y"]}
        return {"data": data, "layers": [{"graph": {"edges": edges}, "transfer": "tanh"}, {}]}

    return make


def turned(edges):
    return " ".join(",".join(edge.split(",")[::-1]) for edge in edges.split())


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("s.gmt", SETS.encode()),
        ("h.v7.GMT.GZ", gzip.compress(SETS.encode())),
        ("s.gmt.txt", SETS.encode("utf-16")),
        ("s.gmt", b"P\t\ta\tb\t\t\r\n\r\nEmpty\tnone\t\t\r\nQ\t\t b \t\tC\t"),
        ("s.gmt", b'# sets\n"P"\t"x, y"\t"a"\tb\nQ\t5" long\tb\nQ\t\tc\tc\n'),
        ("s.gmt", b"P\t\ta,1.0\tb,0.5\nQ\t\tb,1.0\tc,1.0\n"),
    ],
)
def test_each_set_reads_its_members(config_with, name, content):
    assert wiring_of(config_with((name, content))) == {"P": "a b", "Q": "b c"}


def test_a_set_with_a_genes_name_is_not_that_gene(config_with):
    sets = "a\ta\ta\tb\nb\tb\ta\tc\nD\t\tb\tghost\nghost\t\tc\n"
    assert wiring_of(config_with(sets)) == {"D": "b", "a": "a b", "b": "a c", "ghost": "c"}
    assert facts_of(config_with(sets))["depth"] == 1


@pytest.mark.parametrize(("table", "depth"), [("a,Top", 2), ("a,Top d,Top", 1)])
def test_a_table_means_the_gene_only_among_other_genes(config_with, table, depth):
    assert facts_of(config_with("a\t\tb\tc\n", table))["depth"] == depth


@pytest.mark.parametrize("above", ["Top\t\tP\tQ\n", "P,Top Q,Top", "Top,P Top,Q"])
def test_sets_may_have_parents(config_with, above):
    assert wiring_of(config_with(SETS, above))["Top"] == "P Q"


@pytest.mark.parametrize(
    ("file", "message"),
    [
        (("s.gmt", b"P,na,a,b\n"), "no set has a member.*tabs"),
        (("s.gmt", b"P\t\ta\n\t\tb\n"), "line 2: the set of 'b' has no name"),
        (("s.gmt", b"P\ta\tb\nQ\tc\td\n"), "'a' stand second"),
        (("s.gmt", SETS.encode(), STATED), "Remove `from` and `to`"),
        ("1,a,P 2,b,P 3,c,Q", "row numbers"),
        ("a,P P,b P,c", "may be upside down: its edges end at 2 inputs"),
    ],
)
def test_unclear_files_are_refused(config_with, file, message):
    with pytest.raises(ConfigError, match=message):
        facts_of(config_with(file))


@pytest.mark.parametrize("upside_down", range(8))
@pytest.mark.parametrize("order", [1, -1])
def test_any_of_a_chain_of_files_may_be_upside_down(config_with, upside_down, order):
    files = ["gene,set a,P b,P c,Q d,R", "P,U Q,U R,V", "child,parent U,Top V,Top"]
    files = [turned(file) if upside_down >> number & 1 else file for number, file in enumerate(files)]
    config = config_with(*files[::order])
    assert wiring_of(config) == {"P": "a b", "Q": "c", "R": "d", "U": "P Q", "V": "R", "Top": "U V"}
    assert sum("parents first" in line for line in describe_graph(facts_of(config))) == upside_down.bit_count()


@pytest.mark.parametrize("files", [("a,P", "P,Q P,R P,S"), ("a,P b,Q", "c,P c,Q"), ("a,b a,c a,d",)])
def test_a_graph_may_widen(config_with, files):
    assert "notes" not in facts_of(config_with(*files))


def test_an_input_that_skips_to_the_top_turns_nothing(config_with):
    assert wiring_of(config_with("Q,Top", "P,Q", "a,P b,Top")) == {"P": "a", "Q": "P", "Top": "Q b"}
    with pytest.raises(ConfigError, match=r"3\.csv may be upside down"):
        facts_of(config_with("a,P b,S c,T", "P,Q", "Q,S Q,T"))


def test_a_small_graph_with_inputs_at_both_ends_needs_its_direction_stated(config_with):
    with pytest.raises(ConfigError, match=r"feed 2 nodes at its top and 1 at its bottom.*from: 2, to: 1"):
        facts_of(config_with("a,P b,Q c,R", "P,Q P,R"))
    assert wiring_of(config_with("a,P b,Q c,R", ("up.csv", b"P,Q\nP,R", STATED))) == {"P": "a", "Q": "P b", "R": "P c"}


def test_a_stated_direction_is_kept_with_a_note(config_with):
    config = config_with(SETS, ("up.csv", b"Top,P\nTop,Q", STATED))
    assert wiring_of(config) == {"P": "a b", "Q": "b c"}
    assert describe_graph(facts_of(config))[0].startswith("up.csv looks upside down")


def test_the_stored_config_builds_the_same_network(config_with, tmp_path):
    config = config_with(SETS, "Top,P Top,Q") | {"training": {"epochs": 1, "restarts": 1}}
    nnrun.train(config, out=tmp_path / "run")
    assert wiring_of(tmp_path / "run" / "config.yaml") == wiring_of(config)


@pytest.mark.parametrize("hierarchy", ["reactome-relations.txt", "pathways.tsv"])
def test_reactome_is_turned(public_data, hierarchy):
    folder = public_data / "pathways"
    edges = [{"file": str(folder / "translation.tsv"), "from": 2, "to": 3}, {"file": str(folder / hierarchy)}]
    data = {"train": str(folder / "samples.csv"), "targets": ["group"]}
    assert facts_of({"data": data, "layers": [{"graph": {"edges": edges}, "transfer": "tanh"}, {}]})["outputs"] == 28
