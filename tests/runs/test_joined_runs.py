import numpy as np
import pandas as pd
import pytest

import nnrun

COUNT = 30
RANDOM = np.random.default_rng(23)
PLOTS = [f"plot-{number}" for number in range(COUNT)]
LONG = [4_100_000_000_000_000_000 + number for number in range(COUNT)]
SOIL = pd.DataFrame(RANDOM.normal(size=(COUNT, 3)).round(3), columns=["clay", "sand", "silt"])
CROP = (3 * SOIL.clay).rename("crop")


def train(source, layer, out=None):
    config = {"data": {"train": source}, "layers": [layer], "training": {"restarts": 1}}
    return nnrun.train(config, out=out, jobs=1, plots=False).model


def with_column(ids):
    inputs = pd.concat([pd.Series(ids, name="plot"), SOIL], axis=1)
    return {"inputs": inputs, "targets": pd.DataFrame({"plot": ids, "crop": CROP})[::-1]}


@pytest.mark.parametrize("ids", [PLOTS, LONG])
def test_links_count_the_id_that_pairs_the_rows(ids):
    model = train(with_column(ids), {"links": [2]})
    assert np.allclose(model.predict(SOIL), CROP, atol=0.01)


@pytest.mark.parametrize(
    "source",
    [
        with_column(LONG),
        {"inputs": SOIL, "targets": CROP[::-1]},
        {"inputs": SOIL.set_axis(PLOTS), "targets": CROP.set_axis(PLOTS).rename(None)[:3:-1]},
        {"inputs": SOIL.set_axis(PLOTS).T, "targets": CROP.set_axis(PLOTS)[::-1]},
    ],
    ids=["long ids", "shared index", "text index", "transposed"],
)
def test_the_saved_config_pairs_frames_as_the_run_did(tmp_path, source):
    model = train(source, {}, out=tmp_path / "run")
    again = nnrun.train(tmp_path / "run" / "config.yaml", jobs=1).model
    assert again.encoder.target_columns == model.encoder.target_columns
    assert np.array_equal(again.predict(SOIL), model.predict(SOIL))
    assert np.allclose(again.predict(SOIL), CROP, atol=0.01)
