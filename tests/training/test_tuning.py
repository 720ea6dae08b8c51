"""How trial runs choose `l2`."""

import numpy as np
import pytest

import nnrun
from nnrun import events
from nnrun.formulas.optimizers import OPTIMIZERS
from nnrun.training import tuning
from tests.support.jobs import train

LINEAR = [{}]
SETTINGS = {
    "lbfgs": {"optimizer": "lbfgs", "epochs": 40},
    "adam": {"optimizer": "adam", "epochs": 150, "batch": "all", "learning_rate": 0.03},
}


def linear_rows(noise, seed, count=60):
    """With 20 inputs, so that a fit with no penalty follows the noise."""
    random = np.random.default_rng(seed)
    x = random.normal(size=(count, 20))
    return x, x.sum(axis=1) / np.sqrt(20) + noise * random.normal(size=count)


def tuned(rows, optimizer="lbfgs", jobs=1, **options):
    return train(rows, LINEAR, jobs=jobs, l2="auto", restarts=1, **SETTINGS[optimizer], **options)


def l2_at(strength, rows=60, optimizer="lbfgs"):
    return OPTIMIZERS[optimizer].l2_at_strength(strength, rows)


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("optimizer", SETTINGS)
def test_noisy_rows_get_a_stronger_penalty_and_it_helps_on_fresh_rows(optimizer, seed):
    clean, noisy = (tuned(linear_rows(noise, seed), optimizer) for noise in (0.01, 3.0))
    assert noisy.summary["l2"] >= 30 * clean.summary["l2"]
    free = train(linear_rows(3.0, seed), LINEAR, jobs=1, l2=0, restarts=1, **SETTINGS[optimizer])
    x, y = linear_rows(0, seed + 100, count=2000)
    assert np.mean((noisy.model.predict(x) - y) ** 2) < np.mean((free.model.predict(x) - y) ** 2)


def test_the_lowest_mean_over_the_folds_wins_and_a_failed_trial_loses(monkeypatch):
    def held_out_loss(folds, trial, bus, threads):
        if trial.strength == 0.1:  # the best on all folds but one
            return np.inf if trial.fold == 0 else 0.0
        return 1 + abs(trial.strength - 3.0)

    monkeypatch.setattr(tuning, "_held_out_loss", held_out_loss)
    assert tuned(linear_rows(1, 0)).summary["l2"] == l2_at(3.0)


def test_validation_rows_decide_and_test_rows_do_not():
    x, y = linear_rows(0.01, 0)
    contrary = {"inputs": x + 0.01, "targets": -y}  # on these rows, the less that is learnt the better
    assert tuned((x, y), data={"validation": contrary}).summary["l2"] == l2_at(tuning.STRENGTHS[-1])
    assert tuned((x, y), data={"test": contrary}).summary["l2"] == tuned((x, y)).summary["l2"] < l2_at(1)


def test_too_few_rows_for_folds_get_the_least_penalty():
    rows = tuning.LEAST_ROWS - 1
    assert tuned(linear_rows(3.0, 0, rows)).summary["l2"] == l2_at(tuning.STRENGTHS[0], rows)


def test_the_choice_does_not_depend_on_the_jobs():
    alone, together = (tuned(linear_rows(1.0, 0), "adam", jobs) for jobs in (1, 2))
    assert alone.summary["l2"] == together.summary["l2"]
    np.testing.assert_array_equal(alone.model.members, together.model.members)


def test_a_stop_among_the_trials_leaves_no_half_made_choice(tmp_path):
    x, y = linear_rows(3.0, 0)
    training = SETTINGS["lbfgs"] | {"l2": "auto", "restarts": 1}
    config = {"data": {"train": {"inputs": x, "targets": y}}, "layers": LINEAR, "training": training}
    with pytest.raises(nnrun.TrainingError, match="before its first epoch"):
        nnrun.train(config, tmp_path / "run", lambda event: isinstance(event, events.Progress), jobs=1, plots=False)
    resumed = nnrun.train(tmp_path / "run", resume=True, jobs=1, plots=False)
    assert resumed.summary["l2"] == tuned((x, y)).summary["l2"] > l2_at(tuning.STRENGTHS[0])
