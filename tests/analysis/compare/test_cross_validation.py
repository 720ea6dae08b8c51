import numpy as np
import pytest

from nnrun.analysis.compare.candidates import read_candidates
from nnrun.analysis.compare.comparison import make_comparison
from nnrun.analysis.compare.cross_validation import cross_validate, fold_setup
from nnrun.errors import ConfigError
from nnrun.training.parallel.workers import Workers


def comparison_of(*paths, vary=(), folds=3):
    return make_comparison(read_candidates(paths, vary, (), False, []), folds, [])


def results_of(comparison, jobs=1):
    return cross_validate(comparison, Workers(jobs), lambda done: None)


def test_every_row_but_the_test_rows_is_scored_once(write_config):
    comparison = comparison_of(write_config("plain"), write_config(data={"test": 0.25}), vary=["seed=0,1"])
    usable = comparison.candidates[2].loaded.dataset.parts["train"].tolist()
    assert len(usable) == 45
    assert sorted(np.concatenate([held for _, held in comparison.folds])) == usable
    assert all(sorted([*training, *held]) == usable for training, held in comparison.folds)


def test_classes_are_spread_evenly(write_config):
    comparison = comparison_of(write_config(data={"targets": ["flag"]}))
    assert [int((held % 4 == 0).sum()) for _, held in comparison.folds] == [5, 5, 5]


def test_ordered_folds_train_only_on_the_past(write_config):
    comparison = comparison_of(write_config(data={"split": "ordered"}))
    for (training, held), (start, end) in zip(comparison.folds, [(20, 33), (33, 47), (47, 60)], strict=True):
        assert (training.tolist(), held.tolist()) == (list(range(start)), list(range(start, end)))


def test_a_group_stays_together_in_the_outer_and_the_inner_split(write_config):
    comparison = comparison_of(
        write_config("plain"), write_config(data={"split": {"group": "site"}, "validation": 0.25})
    )
    for fold, (_, held) in enumerate(comparison.folds):
        splits = fold_setup(comparison, 1, fold).splits
        parts = [held, splits["train"].numbers - 1, splits["validation"].numbers - 1]
        assert sorted(site for rows in parts for site in set(rows // 5)) == list(range(12))


def test_a_validation_file_gives_way_to_an_inner_split(write_config):
    splits = fold_setup(comparison_of(write_config(data={"validation": "rows.csv"})), 0, 0).splits
    assert {name: len(split.raw) for name, split in splits.items()} == {"train": 32, "validation": 8}


def test_the_encoder_is_fitted_inside_each_fold(write_config):
    comparison = comparison_of(write_config(data={"inputs": ["row"], "split": "ordered"}))
    assert [fold_setup(comparison, 0, fold).spec.encoder.inputs.offset[0] for fold in range(3)] == [9.5, 16, 23]


def test_a_linear_network_scores_as_least_squares_does(write_config):
    comparison = comparison_of(write_config(layers=[{}], training={"optimizer": "lbfgs"}))
    cells = comparison.candidates[0].loaded.dataset.rows.features.cells
    x, y = np.column_stack([cells[:, :3], np.ones(60)]), cells[:, 5]
    for (training, held), fold in zip(comparison.folds, results_of(comparison)[0], strict=True):
        errors = x[held] @ np.linalg.lstsq(x[training], y[training])[0] - y[held]
        assert fold.metrics["mse"] == pytest.approx(np.mean(errors**2), rel=1e-3)


@pytest.mark.parametrize("optimizers", ["sgd,adam", "lbfgs,lm,adam"])
def test_the_jobs_do_not_change_the_scores(write_config, optimizers):
    comparison = comparison_of(write_config(), vary=[f"training.optimizer={optimizers}", "training.restarts=1,2"])
    assert results_of(comparison, 1) == results_of(comparison, 2)


def test_a_candidate_that_diverges_does_not_end_the_others(write_config):
    path = write_config(layers=[{}], training={"optimizer": "sgd", "recoveries": 0, "epochs": 20})
    calm, wild = results_of(comparison_of(path, vary=["training.learning_rate=0.1,1e9"]))
    assert [fold.metrics["rows"] for fold in calm] == [20, 20, 20]
    assert all("failed" in fold for fold in wild)


def test_comparisons_that_cannot_be_made_are_refused(write_config):
    with pytest.raises(ConfigError, match="differ in their rows or targets"):
        comparison_of(write_config(), write_config("other", {"targets": ["flag"]}))
    with pytest.raises(ConfigError, match="12 groups cannot fill 13 folds"):
        comparison_of(write_config(data={"split": {"group": "site"}}), folds=13)


def test_a_fold_may_hold_out_all_rows_of_a_class(write_config):
    sorted_classes = {"targets": ["site"], "categorical": ["site"], "split": "ordered"}
    (folds,) = results_of(comparison_of(write_config(data=sorted_classes, layers=[{"neurons": 12}])))
    assert [len(fold.metrics["classes"]) for fold in folds] == [12] * len(folds)
