import numpy as np
import pytest

import nnrun
from tests.runs.project import write_rows


def group(neurons=3, **more):
    return {"neurons": neurons, "transfer": "tanh"} | more


def conv(size=3, **more):
    return {"conv": {"filters": 2, "size": size} | more, "transfer": "relu"}


OUT = {"neurons": 1}


@pytest.mark.parametrize(
    ("layers", "words"),
    [
        ([group(links=[0]), OUT], "layers.1.links.1: there is no link 0"),
        ([group(links=[17]), OUT], "link 17 is past the end: the input has 16"),
        ([group(links=["1-3", 2]), OUT], "layers.1.links.2: link 2 is repeated"),
        ([group(links=["3-1"]), OUT], "Write 1-3"),
        ([group(links=["1:3"]), OUT], "Write 1-3"),
        ([group(links=["2"]), OUT], "write 2 unquoted"),
        ([{"groups": [group(name="left")]}, OUT | {"links": ["lfet"]}], "Did you mean 'left'?"),
        ([{"groups": [group(name="a"), group(name="a")]}, OUT], "already has a group 'a'"),
        ([group(name="a"), group(name="a"), OUT], "the name 'a' is taken"),
        ([group(name="first"), OUT | {"from": "frist"}], "layers.2.from: no earlier layer has the name 'frist'. Did"),
        ([{"neurons": 3}, OUT], "needs a transfer function"),
        ([{"transfer": "tanh"}, OUT | {"links": [7]}], "needs its size"),
        ([group(0), OUT | {"links": [7]}], "a whole number of 1 or more"),
        ([group(), {}], "no targets to take its size from"),
        ([OUT | {"transfer": "softmax"}], "always 1"),
        ([OUT | {"dropout": 0.5}], "would silence the outputs"),
        ([group(name="a"), group(5, add="a"), OUT], "layer 1 (a) has 3 neurons and this layer has 5"),
        ([conv() | {"add": "input"}, OUT], "the input has 4 x 4 x 1 neurons and this layer has 4 x 4 x 2"),
        (
            [group(share="s"), group(share="s"), OUT],
            "3 neurons x 3 links, but layers.1, which also shares 's', has 3 neurons x 16",
        ),
        ([group(16, share="s"), group(16, share="s", frozen=True), OUT], "16 links, frozen, but"),
        ([group(2, links=[1, 2], weights=[[1, 2, 3]]), OUT], "1 row of 3 values. Write 2 rows (one per neuron) of 2"),
        ([conv(5, padding="valid"), {"pool": {"size": 2}}, OUT], "5 x 5 does not fit the input, which is 4 x 4"),
        ([group(), {"pool": {"size": 4}}, OUT], "a window of 4 does not fit layer 1, which is 3"),
        ([{"pool": {"size": 2}, "share": "s"}, group(share="s"), OUT], "no effect beside `pool`"),
        ([{"repeat": 9, "layers": [group(links=[0])]}, OUT], "layers.1.layers.1.links.1"),
    ],
)
def test_one_mistake_gives_one_line(layers, words):
    with pytest.raises(nnrun.ConfigError) as caught:
        nnrun.build(layers, inputs=(4, 4))
    (message,) = str(caught.value).splitlines()
    assert words in message


@pytest.mark.parametrize("options", [{"inputs": 0}, {"inputs": 10**9}, {"seed": -1}, {"precision": "half"}], ids=str)
def test_bad_arguments(options):
    with pytest.raises(nnrun.ConfigError, match=next(iter(options))):
        nnrun.build([OUT], **{"inputs": 2} | options)


def test_links_by_number_range_and_name():
    first = {"groups": [group(1, links=["c", 1], name="left"), group(2, links=["2-3"])], "name": "hidden"}
    network = nnrun.build([first, OUT | {"from": ["hidden", "input"], "links": ["left", "d"]}], list("abcd"))
    np.testing.assert_array_equal(network.mask(1), [[1, 0, 1, 0], [0, 1, 1, 0], [0, 1, 1, 0]])
    np.testing.assert_array_equal(network.mask(2), [[1, 0, 0, 0, 0, 0, 1]])


def test_mistakes_of_every_kind_are_reported_together(tmp_path):
    write_rows(tmp_path)
    (tmp_path / "c.yaml").write_text(
        "data: {train: rows.csv, targets: [y], scael: none}\n"
        "layers:\n"
        "  - groups:\n"
        "      - {neurons: 2, transfer: tanh, links: [color]}\n"
        "      - {nuerons: 2, transfer: leaky_rleu, slope: 0.1}\n"
        "  - {neurons: 2, links: [5]}\n"
        "training: {optimizer: lbfgs, momentum: 0.9}\n"
    )
    with pytest.raises(nnrun.ConfigError) as caught:
        nnrun.train(tmp_path / "c.yaml", tmp_path / "run")
    expected = [
        (1, "'scale'?"), (4, "'colour'?"), (5, "'neurons'?"), (5, "'leaky_relu'?"), (6, "has 2 neurons"),
        (6, "past the end"), (7, "no effect"),
    ]  # fmt: skip
    for message, (line, words) in zip(str(caught.value).splitlines(), expected, strict=True):
        assert f"c.yaml, line {line}: " in message
        assert words in message
    assert not (tmp_path / "run").exists()
