"""What a pruned run holds, and what it may and may not depend on."""

import csv
import shutil

import numpy as np
import pytest
import yaml

import nnrun
from nnrun.errors import ConfigError, DataError, ModelError, NnrunError
from nnrun.pruning import running
from nnrun.pruning.folds import plan_judging
from nnrun.pruning.teacher import load_teacher
from nnrun.pruning.teaching import Classroom
from tests.pruning.teachers import NOISE, product_rows, prune, train

ROWS = 900


@pytest.fixture(scope="module")
def full(tmp_path_factory):
    return train(product_rows(ROWS), tmp_path_factory.mktemp("full") / "run", test=0.2)


@pytest.fixture(scope="module")
def small(full):
    return prune(full, full.directory.with_name("small"), plots=True)


def test_only_the_inputs_that_matter_stay(full, small):
    assert small.model.inputs == ["a", "b", "c"]
    assert "The pruned model no longer needs 'd', 'e', 'f'." in small.summary["notes"]
    assert small.metrics["test"]["rmse"] < 1.15 * full.metrics["test"]["rmse"]

    rows = product_rows(20, seed=1)
    stored = nnrun.load(small.directory)
    assert np.array_equal(stored.predict({name: rows[name] for name in "cab"}), small.model.predict(rows))


def test_the_curve_is_kept_and_the_choice_is_within_the_tolerance(small):
    outcome = small.summary["pruning"]
    with (small.directory / "pruning.csv").open() as stream:
        path = list(csv.DictReader(stream))
    links = [int(row["links"]) for row in path]
    assert links == sorted(set(links), reverse=True)
    (chosen,) = (index for index, row in enumerate(path) if row["chosen"] == "1")
    assert outcome["error_limit"] == pytest.approx(1.05 * outcome["teacher"]["error"])
    assert float(path[chosen]["error"]) <= outcome["error_limit"] < float(path[chosen + 1]["error"])
    assert (small.directory / "pruning.png").read_bytes().startswith(b"\x89PNG")


def test_the_page_shows_the_curve_and_how_to_prune_again(small):
    page = (small.directory / "report.html").read_text("utf-8")
    assert 'id="plot-pruning"' in page and "that of the full model" in page
    assert ">nnrun prune ../run --tolerance 0.05<" in page


def test_the_config_names_each_link_and_can_be_edited_and_trained(small):
    config = yaml.safe_load((small.directory / "config.yaml").read_text())
    groups = [group for layer in config["layers"] for group in layer["groups"]]
    assert sum(len(group["links"]) for group in groups) == small.summary["pruning"]["links"]
    assert {link for group in groups for link in group["links"]} == {*"abc", *(group["name"] for group in groups[:-1])}

    config["layers"][0]["groups"].append({"name": "mine", "neurons": 2, "transfer": "tanh", "links": ["a", "b"]})
    groups[-1]["links"].append("mine")
    config["training"] = {"restarts": 2, "keep": 1}
    edited = small.directory / "edited.yaml"
    edited.write_text(yaml.safe_dump(config))
    again = nnrun.train(edited, jobs=1)
    assert again.summary["parameters"] == small.summary["parameters"] + 2 * 3 + 2
    assert again.summary["data"]["test"] == small.summary["data"]["test"]
    assert again.metrics["test"]["r2"] > 0.9


def test_training_can_start_from_a_pruned_model(small):
    overrides = [f"training.start_from={small.directory}", "training.epochs=1"]
    tuned = nnrun.train(small.directory / "config.yaml", overrides=overrides, jobs=1)
    assert tuned.metrics["test"]["rmse"] == pytest.approx(small.metrics["test"]["rmse"], rel=0.1)


def test_intervals_cover_new_rows_and_skill_is_known(small):
    rows = product_rows(4000, seed=2)
    model = nnrun.load(small.directory)
    low, high = model.predict_interval(rows, 0.9)
    assert 0.87 < np.mean((low <= rows["y"]) & (rows["y"] <= high)) < 0.96
    assert np.mean(high - low) < 2 * 2 * 1.645 * NOISE
    assert model.has_skill is True


def test_a_model_of_noise_is_pruned_to_one_with_no_skill(tmp_path):
    rows = product_rows(300) | {"y": product_rows(300, seed=3)["y"]}
    assert prune(train(rows, tmp_path / "run", test=0.2), links=20).model.has_skill is False


def test_neither_the_test_rows_nor_the_jobs_steer_anything(tmp_path):
    full = train(product_rows(300), tmp_path / "run", test=product_rows(100, seed=1))
    misleading = product_rows(150, seed=2)
    misleading["y"] = 5 * misleading["f"]
    first, second = prune(full), prune(full, test=misleading, jobs=2)
    assert second.metrics["test"]["rmse"] > 5 * first.metrics["test"]["rmse"]
    assert second.summary["pruning"]["path"] == first.summary["pruning"]["path"]
    assert np.array_equal(second.model.members, first.model.members)
    rows = product_rows(10, seed=3)
    assert np.array_equal(second.model.predict_interval(rows), first.model.predict_interval(rows))


def test_each_fold_is_judged_with_networks_that_never_saw_it(full):
    judging = plan_judging(load_teacher(full.directory))
    assert judging.rows == "folds"
    held_out = np.concatenate([fold.held_out.numbers for fold in judging.folds])
    assert len(set(held_out)) == len(held_out) == full.metrics["train"]["rows"]
    members = [member.tobytes() for fold in judging.folds for member in fold.teacher.members]
    assert sorted(members) == sorted(member.tobytes() for member in full.model.members)
    assert not any(set(fold.fitted.numbers) & set(fold.held_out.numbers) for fold in judging.folds)


def test_a_model_with_no_run_needs_its_rows_and_keeps_wide_enough_intervals(full):
    with pytest.raises(ConfigError, match="--data"):
        prune(full.model)
    rows = product_rows(ROWS)
    run = prune(full.model, data=rows, links=60)
    assert run.summary["pruning"]["links"] <= 60
    assert run.summary["pruning"]["judged_on"] == "seen"
    assert any("flatters" in note for note in run.summary["notes"])
    own_width, full_width = (np.diff(model.predict_interval(rows), axis=0).mean() for model in (run.model, full.model))
    assert own_width > 0.98 * full_width


def test_a_pruned_run_can_be_pruned_again(small):
    assert prune(small, links=8).summary["pruning"]["links"] <= 8


def test_a_model_that_is_smaller_than_any_good_student_is_refused(tmp_path):
    x = np.linspace(-6, 6, 300)
    layers = [{"neurons": 1, "transfer": "sin", "weights": 1.0}, {"neurons": 1}]
    data = {"train": {"x": x, "y": np.sin(x)}, "targets": ["y"], "scale": "none"}
    full = nnrun.train({"data": data, "layers": layers}, tmp_path / "run", jobs=1, plots=False)
    with pytest.raises(ModelError, match="Use it as it is"):
        prune(full)


@pytest.mark.parametrize(
    "options", [{"links": 0}, {"links": 2.5}, {"tolerance": -1}, {"tolerance": np.nan}, {"links": 9, "tolerance": 0.1}]
)
def test_a_bad_goal_is_refused(full, options):
    with pytest.raises(ConfigError, match=f"--{next(iter(options))}"):
        prune(full, **options)


def test_rows_that_have_moved_are_asked_for(full, tmp_path):
    moved = shutil.copytree(full.directory, tmp_path / "run")
    next(moved.glob("train.[cn]*")).unlink()
    with pytest.raises(DataError, match="new place with --data"):
        prune(moved)


def test_a_folder_with_the_users_files_is_left_alone(full, tmp_path):
    (tmp_path / "config.yaml").write_text("mine")
    with pytest.raises(NnrunError, match="already holds files"):
        prune(full, tmp_path)
    assert {file.name: file.read_text() for file in tmp_path.iterdir()} == {"config.yaml": "mine"}


@pytest.mark.parametrize(("owner", "name"), [(Classroom, "measure"), (running, "save_model")])
def test_an_interrupt_leaves_nothing_behind(full, tmp_path, monkeypatch, owner, name):
    def interrupt(*arguments):
        raise KeyboardInterrupt

    monkeypatch.setattr(owner, name, interrupt)
    with pytest.raises(KeyboardInterrupt):
        prune(full, tmp_path / "small", jobs=2)
    assert list(tmp_path.iterdir()) == []
