"""A category of numbers is given by its value everywhere, even if it has so many that it is looked up."""

from dataclasses import replace

import numpy as np
import pytest

import nnrun
from nnrun.errors import DataError, ModelError
from nnrun.model import Model
from nnrun.storage.model_file import save_model
from tests.export.harness import assert_close, both_exports

# Single precision cannot tell the large ones apart, nor hold 0.1.
POSTCODES = np.array([-3, 0, 0.1, *range(100, 230, 2), 2**24, 2**24 + 1, 10**14 + 1])
SHOPS = np.arange(128.0)[::-1] * 3
UNSEEN_POSTCODES = [-4, 1, 2, float(np.float32(0.1)), 101, 2**24 + 2, 10**14, 1e15]


@pytest.fixture(scope="module", params=["arrays", "file"])
def model(request, tmp_path_factory):
    """It has been saved and loaded. Only its postcodes had gaps."""
    folder = tmp_path_factory.mktemp("postcodes")
    random = np.random.default_rng(0)
    postcode = np.resize([*POSTCODES, np.nan], 1000)
    effect = np.resize(random.normal(size=len(POSTCODES) + 1), 1000)
    x, shop = random.normal(size=1000), np.resize(SHOPS, 1000)
    train = {"postcode": postcode, "x": x, "shop": shop, "y": effect + x + shop % 2}
    if request.param == "file":
        rows = np.column_stack(list(train.values())).tolist()
        lines = [",".join(train), *(",".join(map(repr, row)).replace("nan", "") for row in rows)]
        (folder / "rows.csv").write_text("\n".join(lines))
        train = str(folder / "rows.csv")
    config = {
        "data": {"train": train, "targets": ["y"], "categorical": ["postcode", "shop"]},
        "layers": [{"neurons": 4, "transfer": "tanh"}, {}],
        "training": {"optimizer": "adam", "epochs": 20, "learning_rate": 0.03},
    }
    save_model(nnrun.train(config).model, folder / "model.nnrun")
    return nnrun.load(folder / "model.nnrun")


def rows_with(postcodes):
    return np.array([[postcode, 0.5, 3] for postcode in postcodes])


def test_the_values_are_stored_as_numbers(model):
    inputs = model.encoder.inputs
    assert inputs.lookups == {0, 2}
    assert inputs.categories == {0: POSTCODES.tolist(), 2: sorted(SHOPS)}


def test_each_value_has_an_answer_and_unseen_ones_share_another(model, caplog):
    known = model.predict(rows_with([*POSTCODES, np.nan]))
    assert not caplog.text
    unseen = model.predict(rows_with(UNSEEN_POSTCODES))
    assert "8 values are of a category unseen in training: 8 in 'postcode'. The first: -4, 1, 2." in caplog.text
    assert unseen == pytest.approx(unseen[0])
    assert len({*known, unseen[0]}) == len(POSTCODES) + 2


def test_an_array_a_dict_and_a_file_agree(model, tmp_path):
    (tmp_path / "new.csv").write_text("postcode,x,shop\n102,0.5,3\n")
    expected = model.predict(rows_with([102]))
    assert model.predict({"postcode": 102, "x": 0.5, "shop": 3}) == expected
    assert model.predict({"postcode": "102", "x": 0.5, "shop": 3}) == expected
    assert model.predict(tmp_path / "new.csv") == expected


def test_an_infinite_value_is_refused(model):
    with pytest.raises(DataError, match="infinite"):
        model.predict(rows_with([np.inf]))


@both_exports
def test_exports_match_predict(exported, model, tmp_path):
    by_shop = [[102, 0.5, shop] for shop in [*SHOPS, -1, 1, 1000, np.nan]]
    rows = np.vstack([rows_with([*POSTCODES, *UNSEEN_POSTCODES, np.nan]), by_shop])
    assert_close(exported(model, rows, tmp_path), model.outputs(rows))


def test_a_file_whose_values_do_not_ascend_is_refused(model, tmp_path):
    inputs = model.encoder.inputs
    inputs = replace(inputs, categories=inputs.categories | {2: SHOPS.tolist()})
    encoder = replace(model.encoder, inputs=inputs)
    save_model(Model("net", encoder, model.topology, model.members, model.losses, None), tmp_path / "model.nnrun")
    with pytest.raises(ModelError, match="do not ascend"):
        nnrun.load(tmp_path / "model.nnrun")
