import numpy as np
import pytest
import yaml


@pytest.fixture
def write_config(tmp_path):
    """Writes a config on 60 rows, in which `row` counts them and each `site` has five."""
    x, rows = np.random.default_rng(0).normal(size=(60, 3)), np.arange(60)
    table = np.column_stack([x, rows, rows // 5, x[:, 0] * x[:, 1], rows % 4 == 0])
    np.savetxt(tmp_path / "rows.csv", table, "%.4g", ",", header="a,b,c,row,site,y,flag", comments="")

    def write(name="net", data=(), **sections):
        config = {
            "data": {"train": "rows.csv", "targets": ["y"], "inputs": ["a", "b", "c"], **dict(data)},
            "layers": [{"neurons": 4, "transfer": "tanh"}, {}],
            "training": {"optimizer": "sgd", "learning_rate": 0.1, "momentum": 0.5, "epochs": 5},
        }
        path = tmp_path / f"{name}.yaml"
        path.write_text(yaml.safe_dump(config | sections))
        return path

    return write
