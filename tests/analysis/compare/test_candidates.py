import pytest

from nnrun.analysis.compare.candidates import read_candidates
from nnrun.analysis.compare.comparison import make_comparison
from nnrun.analysis.compare.cross_validation import fold_setup
from nnrun.errors import ConfigError


def read(paths, vary=(), controls=False):
    notes = []
    return read_candidates(paths, vary, (), controls, notes), "\n".join(notes)


def test_a_grid_has_every_combination(write_config):
    candidates, _ = read([write_config()], ["layers.1.neurons=2,3", "data.inputs=[a,b],[c]"])
    assert candidates[0].name == "net layers.1.neurons=2 data.inputs=[a,b]"
    sizes = [
        (candidate.loaded.settings.layers[0].neurons, len(candidate.loaded.dataset.roles.inputs))
        for candidate in candidates
    ]
    assert sizes == [(2, 2), (2, 1), (3, 2), (3, 1)]


def test_keys_that_a_grid_leaves_unused_are_dropped_and_said(write_config):
    candidates, notes = read([write_config()], ["training.optimizer=sgd,lbfgs", "training.learning_rate=0.1,0.2"])
    assert [candidate.name for candidate in candidates] == [
        "net training.optimizer=sgd training.learning_rate=0.1",
        "net training.optimizer=sgd training.learning_rate=0.2",
        "net training.optimizer=lbfgs",
    ]
    assert "Dropped training.momentum" in notes
    assert "Dropped training.learning_rate" in notes


@pytest.mark.parametrize(
    ("vary", "message"),
    [
        (["training.optimizer=lm,lbfgs", "training.momentum=0.1,0.2"], "has no effect"),
        (["seed=1,2", "seed=3"], "given twice"),
        (["training.epochs=5,many"], "many"),
        (["training.epoch=5,6"], "Did you mean 'epochs'"),
        (["training.epochs"], "write KEY=VALUE"),
        (["training.start_from=old.json"], "may have trained on the folds' rows"),
    ],
)
def test_a_mistake_anywhere_in_the_grid_is_found_before_training(write_config, vary, message):
    with pytest.raises(ConfigError, match=message):
        read([write_config()], vary)


def test_names_stay_distinct(write_config):
    path = write_config("dense")
    names = [candidate.name for candidate in read([path, path], controls=True)[0]]
    assert names == [str(path), f"{path} (2)", "rewired", "dense", "linear"]


def test_the_controls_read_only_the_columns_that_the_wiring_reaches(write_config):
    groups = [{"neurons": 2, "transfer": "relu", "links": [name]} for name in "ac"]
    candidates, notes = read([write_config(layers=[{"groups": groups}, {}])], controls=True)
    comparison = make_comparison(candidates, 2, [])
    topologies = [fold_setup(comparison, index, 0).topology for index in range(4)]
    assert [topology.reaching()[:3].tolist() for topology in topologies] == [[True, False, True]] * 4
    assert [topology.parameter_count for topology in topologies] == [13, 13, 8 * 3 + 9, 3]
    assert "the 2 reached input columns" in notes
    assert "same network" not in notes


def test_a_full_network_is_said_to_have_no_rewiring(write_config):
    assert "`rewired` is the same network" in read([write_config()], controls=True)[1]
