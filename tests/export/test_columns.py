"""Scales, fills, categories and classes are built into both exports."""

import numpy as np
import pytest

from tests.export.harness import assert_close, both_exports
from tests.support.rich_table import rich_rows


def as_numbers(model, raw):
    """What the model decides, with a text class as its 1-based number and a numeric one as its value."""
    decided = model.encoder.decide(model.member_outputs(raw).mean(axis=1))
    for at, target in enumerate(model.encoder.targets):
        if target.classes:
            indexes = decided[:, at].astype(int)
            is_text = isinstance(target.classes[0], str)
            decided[:, at] = indexes + 1 if is_text else np.array(target.classes)[indexes]
    return decided


@both_exports
@pytest.mark.parametrize("which", ["mixed", "awkward"])
def test_predictions_match(exported, which, request, tmp_path):
    model, raw = request.getfixturevalue(which)
    expected = as_numbers(model, raw)
    assert all(len(set(column)) > 1 for column in expected.T)
    assert_close(exported(model, raw, tmp_path), expected)


@both_exports
def test_missing_values_and_unseen_categories(exported, mixed, tmp_path):
    model, raw = mixed
    raw = np.where(np.random.default_rng(0).random(raw.shape) < 0.3, np.nan, raw)
    raw[0] = np.nan
    raw[1:9, model.inputs.index("colour")] = 0
    raw[5:15, model.inputs.index("doors")] = 3
    assert_close(exported(model, raw, tmp_path), as_numbers(model, raw))


@both_exports
def test_a_row_written_by_hand_matches_predict(exported, mixed, tmp_path):
    model, _ = mixed
    row = {"x": 1.5, "far": 1e9, "gappy": None, "colour": "red", "doors": 4, "day": "2020-03-01", "same": 1}
    price, size, grade, sold = model.predict(row)[0]
    raw = np.array([[1.5, 1e9, np.nan, 3, 4, 1583020800, 1]])
    expected = [price, ["large", "medium", "small"].index(size) + 1, grade, ["no", "yes"].index(sold) + 1]
    assert exported(model, raw, tmp_path)[0].tolist() == pytest.approx(expected, abs=1e-4, rel=0)


@both_exports
def test_look_ups_sentinels_flags_logarithms_dates_and_floors(exported, rich, tmp_path):
    model, _ = rich
    raw = model.encoder.raw(model.table(rich_rows(300, seed=1)))
    raw[:20, model.inputs.index("dose")] = np.linspace(-8, 8, 20)
    expected = as_numbers(model, raw)
    assert (raw[:, 0] == 0).any(), "some shops are unseen"
    assert (model.member_outputs(raw)[:, :, 0] == model.encoder.targets[0].floor).any()
    assert_close(exported(model, raw, tmp_path), expected)
