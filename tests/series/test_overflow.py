import numpy as np

from nnrun.analysis.evaluation import evaluate
from tests.series.generated import driven, fit, write


def test_a_forecast_that_overflows_has_an_infinite_error_and_no_warning(tmp_path):
    rows = driven(100)
    model = fit(rows, neurons=0, time="t", lags={"y": [1], "u": [1]}, wild="keep").model
    metrics, _ = evaluate(model, write(tmp_path / "rows.csv", rows | {"u": rows["u"] * 1e200}), None, tmp_path)
    assert metrics["forecast"]["horizons"][0]["rmse"] == np.inf
