"""`start_from` with no other settings keeps what the stored model knows, and learns what the new rows add."""

import numpy as np
import pytest

from tests.support.folds import config_of, rmse, run_out_of_time, train
from tests.support.jobs import smooth_rows

HELD_OUT = smooth_rows(2000, seed=99, noise=0.3)


@pytest.fixture(scope="module")
def start(tmp_path_factory):
    config = config_of(smooth_rows(700, noise=0.3), data={"bins": 8}, epochs=30)
    return train(config, tmp_path_factory.mktemp("fine_tuning") / "start")


def fine_tune(start, rows, callbacks=(), **training):
    return train(config_of(rows, start_from=str(start.directory), **training), callbacks=callbacks).model


def shifted(rows):
    return rows[0], rows[1] + 0.6 * rows[0][:, 1]


@pytest.mark.parametrize(("count", "seed"), [(4, 1), (12, 1), (25, 1), (40, 1), (180, 2), (180, 3)])
def test_fewer_rows_of_the_same_kind_do_no_harm(start, count, seed):
    model = fine_tune(start, smooth_rows(count, seed, noise=0.3))
    assert rmse(model, HELD_OUT) <= 1.01 * rmse(start.model, HELD_OUT)


def test_it_follows_rows_that_differ(start):
    model = fine_tune(start, shifted(smooth_rows(180, seed=1, noise=0.3)))
    assert rmse(model, shifted(HELD_OUT)) < 0.75 * rmse(start.model, shifted(HELD_OUT))
    assert model.encoder.inputs.bins == start.model.encoder.inputs.bins


def test_rows_that_it_cannot_improve_on_leave_the_model_as_it_was(start):
    x, _ = smooth_rows(100, seed=1)
    model = fine_tune(start, (x, np.ravel(start.model.predict(x)) + np.random.default_rng(0).normal(size=100)))
    np.testing.assert_array_equal(model.members, start.model.members)


def test_stored_networks_that_there_was_no_time_for_stay_in_the_model(start, monkeypatch):
    rows = shifted(smooth_rows(400, seed=1, noise=0.3))
    model = fine_tune(start, rows, [run_out_of_time(monkeypatch, restart=3)], stop={"seconds": 600})
    assert rmse(model, shifted(HELD_OUT)) < rmse(start.model, shifted(HELD_OUT))
    np.testing.assert_array_equal(model.members[2:], start.model.members[2:])
